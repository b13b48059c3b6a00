"""``evaluate``, ``predict``, ``recommend`` and ``export``.

Their ``model`` is for a run that was trained with ``file.py:Class``, and names that class again.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from tempfile import TemporaryDirectory
from typing import Any, Unpack

import pyarrow as pa

from gaedist import progress
from gaedist.api.compute import ComputeOptions, compute_of, runner_for
from gaedist.api.options import ScoringOptions, reading_of, resources_of
from gaedist.errors import UserError
from gaedist.inference.jobs import Answer, evaluate_file, export_tables, predict_pairs, recommend_items
from gaedist.ingest import Data, ReadOptions, Source, check_output, open_sources
from gaedist.parallel.group import Group
from gaedist.parallel.runner import Compute
from gaedist.runs import Run
from gaedist.storage import PathLike, Place, place

LONGEST_LIST = 10_000
FORMATS = "parquet", "csv", "tsv"

Id = int | float | str
Result = Any
"""An Arrow table; or, if that was written to ``out``, a dict with the file's name and some counts."""


def evaluate(
    run: PathLike, data: Data | None = None, *, model: str | None = None, **options: Unpack[ScoringOptions]
) -> dict[str, Any]:
    """Score a run on held-out pairs, beside the baselines. Without ``data``, repeat its training report."""
    opened, resources = Run.open(place(run)), resources_of(options, ScoringOptions)
    if data is None:
        return opened.report()
    opened = opened.to_serve(model)
    with _sources(data, reading_of(options)) as sources:
        files = [file for source in sources for file in source.files]
        with runner_for(resources, [opened.data, *files], None) as runner:
            metrics = runner.gang(partial(evaluate_file, opened, sources))
        return {"model": opened.model.name, "scored_on": sources[0].label, **metrics}


def predict(
    run: PathLike,
    pairs: Data,
    out: PathLike | None = None,
    *,
    model: str | None = None,
    **options: Unpack[ScoringOptions],
) -> Result:
    """Give ``user, item, prediction`` for each pair, in order. An unknown id counts as an average one."""
    opened, resources = Run.open(place(run)).to_serve(model), resources_of(options, ScoringOptions)
    reading = reading_of(options)
    unused = dict.fromkeys(["rating", "count", "event", "text", *([] if reading.since else ["time"])], "")
    with _sources(pairs, reading.model_copy(update={"columns": unused | reading.columns})) as sources:
        files = [file for source in sources for file in source.files]
        return _answer(partial(predict_pairs, opened, sources), [opened.data, *files], out, resources)


def recommend(
    run: PathLike,
    user: Id | Iterable[Id] | None = None,
    *,
    all: bool = False,
    n: int = 20,
    out: PathLike | None = None,
    model: str | None = None,
    **compute: Unpack[ComputeOptions],
) -> Result:
    """Give ``user, rank, item, score`` for the ``n`` best unseen items. Unknown users get popular ones."""
    if all == (user is not None):
        raise UserError("Say whom to recommend to: give either --user ID or --all.")
    if not 1 <= n <= LONGEST_LIST:
        raise UserError(f"-n must lie between 1 and {LONGEST_LIST:,}, but is {n}.")
    opened = Run.open(place(run)).to_serve(model)
    users = None if user is None else _as_ids(user, opened.graph().users.type)
    return _answer(partial(recommend_items, opened, users, n), [opened.data], out, compute_of(compute))


def export(
    run: PathLike,
    out: PathLike,
    *,
    format: str = "parquet",
    model: str | None = None,
    **compute: Unpack[ComputeOptions],
) -> dict[str, Any]:
    """Write the tables that the run's model offers into the folder ``out``, with raw ids."""
    if format not in FORMATS:
        raise UserError(f"--format is one of {', '.join(FORMATS)}, but got '{format}'.")
    opened, folder = Run.open(place(run)).to_serve(model), place(out)
    if folder.is_file() or folder.name.lower().endswith(tuple(f".{each}" for each in FORMATS)):
        raise UserError(f"{folder} names a file, but export writes several. Give --out a folder.")
    with runner_for(compute_of(compute), [opened.data], folder) as runner:
        return {"out": str(folder), "tables": runner.gang(partial(export_tables, opened, folder, format))}


def _answer(
    work: Callable[[Place | None, Group], Answer],
    reads: Sequence[Place],
    out: PathLike | None,
    resources: Compute,
) -> Result:
    file = None if out is None else place(out)
    if file:
        check_output(file)
        if file in reads:
            raise UserError(f"{file} is an input too, and would be lost. Choose another --out.")
    with runner_for(resources, reads, file and file.parent) as runner:
        table, counts = runner.gang(partial(work, file))
    for kind in ("users", "items"):
        if count := counts.get(f"unknown_{kind}"):
            progress.say(f"{count:,} of the {kind} asked for are unknown to the run, and got its fallback.")
    return table if file is None else {"out": str(file), **counts}


@contextmanager
def _sources(data: Data, reading: ReadOptions) -> Iterator[list[Source]]:
    with TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        yield open_sources(data, place(scratch), reading)


def _as_ids(users: Id | Iterable[Id], stored_type: pa.DataType) -> pa.Array:
    """Each id once, as a number where the run's ids are numbers and nothing is lost by that."""
    many = users if isinstance(users, Iterable) and not isinstance(users, str) else [users]
    whole = (int(user) if isinstance(user, float) and user.is_integer() else user for user in many)
    texts = pa.array(list(dict.fromkeys(str(user).strip() for user in whole)), pa.string())
    if not len(texts):
        raise UserError("The list of users is empty. Give at least one id.")
    are_numbers = all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", text) for text in texts.to_pylist())
    return texts.cast(stored_type) if are_numbers else texts
