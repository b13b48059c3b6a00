"""``predict``, ``recommend``, ``similar``, ``explain`` and ``export``.

Their ``model`` is for a run that was trained with ``file.py:Class``, and names that class again.
``history`` holds users' ratings that the run has not seen, and ``new_items`` the features of such items.
"""

import os
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, Unpack

from gaedist import progress
from gaedist.api.compute import ComputeOptions, compute_of, runner_for
from gaedist.api.options import ScoringOptions, reading_of, resources_of
from gaedist.api.requests import (
    Id,
    Items,
    as_ids,
    files_among,
    is_table,
    listing_of,
    only_pairs,
    order_named,
    read_history,
    read_new_items,
    sources_of,
)
from gaedist.errors import UserError
from gaedist.inference import jobs
from gaedist.inference.jobs import Answer, Subject
from gaedist.ingest import Data, ReadOptions, check_output
from gaedist.parallel.group import Group
from gaedist.parallel.runner import Compute
from gaedist.runs import Run
from gaedist.storage import PathLike, Place, place

FORMATS = "parquet", "csv", "tsv"

Result = Any
"""An Arrow table; or, if that was written to ``out``, a dict with the file's name and some counts."""


def predict(
    run: PathLike,
    pairs: Data,
    out: PathLike | None = None,
    *,
    history: Data | None = None,
    new_items: Any = None,
    model: str | None = None,
    **options: Unpack[ScoringOptions],
) -> Result:
    """Give ``user, item, prediction`` for each pair, in order. An unknown id counts as an average one."""
    resources, reading = resources_of(options, ScoringOptions), reading_of(options)
    subject = subject_of(run, model, history, new_items, reading)
    with sources_of(pairs, only_pairs(reading)) as sources:
        files = [file for source in sources for file in source.files]
        work = partial(jobs.predict_pairs, subject, sources)
        return _answer(work, [subject.run.data, *files], files_among(history, new_items), out, resources)


def recommend(
    run: PathLike,
    user: Id | Iterable[Id] | None = None,
    *,
    all: bool = False,
    history: Data | None = None,
    n: int = 20,
    by: str | None = None,
    allow: Items = None,
    deny: Items = None,
    include_seen: bool = False,
    domain: str | None = None,
    new_items: Any = None,
    out: PathLike | None = None,
    model: str | None = None,
    **options: Unpack[ScoringOptions],
) -> Result:
    """Give ``user, rank, item, score`` for the ``n`` best unseen items. Unknown users get popular ones.

    Args:
        history: Without ``user`` and ``all``, its users get the lists.
        by: ``liked``, ``likelihood`` or ``rating``; by default the first that the run offers.
        allow: The only items to list.
        deny: Items never to list.
        include_seen: List the users' own items too, for repeat purchases.
        domain: The only one to list items of.
    """
    if (all and user is not None) or (not all and user is None and history is None):
        raise UserError("Say whom to recommend to: give either --user ID or --all, or --history FILE.")
    resources = resources_of(options, ScoringOptions)
    subject = subject_of(run, model, history, new_items, reading_of(options))
    listing = listing_of((graph := subject.graph()).items, n, by, allow, deny, include_seen, domain)
    users = all if user is None else as_ids(user, graph.users, "users")
    work = partial(jobs.recommend_items, subject, users, listing)
    return _answer(
        work,
        [subject.run.data],
        files_among(history, new_items, *filter(is_table, (allow, deny))),
        out,
        resources,
    )


def similar(
    run: PathLike,
    item: Id | Iterable[Id],
    *,
    n: int = 20,
    allow: Items = None,
    deny: Items = None,
    new_items: Any = None,
    out: PathLike | None = None,
    model: str | None = None,
    **compute: Unpack[ComputeOptions],
) -> Result:
    """Give ``to, rank, item, score`` for the ``n`` items that are most like each of the given ones."""
    items = (subject := subject_of(run, model, None, new_items)).graph().items
    work = partial(
        jobs.similar_items, subject, as_ids(item, items, "items"), listing_of(items, n, None, allow, deny)
    )
    return _answer(
        work,
        [subject.run.data],
        files_among(new_items, *filter(is_table, (allow, deny))),
        out,
        compute_of(compute),
    )


def explain(
    run: PathLike,
    user: Id,
    item: Id,
    *,
    n: int = 10,
    by: str | None = None,
    history: Data | None = None,
    new_items: Any = None,
    out: PathLike | None = None,
    model: str | None = None,
    **options: Unpack[ScoringOptions],
) -> Result:
    """Give ``item, rating, contribution, score`` for the user's ``n`` ratings that most move the score.

    A contribution is how far the score would fall without that rating.
    """
    resources = resources_of(options, ScoringOptions)
    subject = subject_of(run, model, history, new_items, reading_of(options))
    listing = listing_of((graph := subject.graph()).items, n, by)
    pair = as_ids([user], graph.users, "users"), as_ids([item], graph.items, "items")
    work = partial(jobs.explain_score, subject, *pair, listing)
    return _answer(work, [subject.run.data], files_among(history, new_items), out, resources)


def export(
    run: PathLike,
    out: PathLike,
    *,
    by: str | None = None,
    format: str = "parquet",
    new_items: Any = None,
    model: str | None = None,
    **compute: Unpack[ComputeOptions],
) -> dict[str, Any]:
    """Write the users' and items' vectors, and any other tables of the model, into the folder ``out``."""
    if format not in FORMATS:
        raise UserError(f"--format is one of {', '.join(FORMATS)}, but got '{format}'.")
    subject, folder = subject_of(run, model, None, new_items), place(out)
    if folder.is_file() or folder.name.lower().endswith(tuple(f".{each}" for each in FORMATS)):
        raise UserError(f"{folder} names a file, but export writes several. Give --out a folder.")
    with runner_for(compute_of(compute), [subject.run.data], folder) as runner:
        tables = runner.gang(partial(jobs.export_tables, subject, order_named(by), folder, format))
    return {"out": str(folder), "tables": tables}


def subject_of(
    run: PathLike, model: str | None, history: Data | None, new_items: Any, reading: ReadOptions | None = None
) -> Subject:
    opened = Run.open(place(run)).to_serve(model)
    return Subject(
        opened,
        None if history is None else read_history(history, reading or ReadOptions(), opened.graph()),
        read_new_items(new_items, opened),
    )


def _answer(
    work: Callable[[Place | None, Group], Answer],
    workers_read: Sequence[Place],
    was_read: Sequence[Place],
    out: PathLike | None,
    resources: Compute,
) -> Result:
    file = None if out is None else place(out)
    if file:
        check_output(file)
        is_inside = file.is_file() and any(str(file).startswith(f"{each}{os.sep}") for each in was_read)
        if is_inside or file in [*workers_read, *was_read]:
            raise UserError(f"{file} is an input too, and would be lost. Choose another --out.")
    with runner_for(resources, workers_read, file and file.parent) as runner:
        table, counts = runner.gang(partial(work, file))
    for kind in ("users", "items"):
        if count := counts.get(f"unknown_{kind}"):
            progress.say(f"{count:,} of the {kind} asked for are unknown to the run, and got its fallback.")
    return table if file is None else {"out": str(file), **counts}
