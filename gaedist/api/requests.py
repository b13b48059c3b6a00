"""What a user asks of a finished run, read and checked."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from tempfile import TemporaryDirectory
from typing import Any, cast

import pyarrow as pa

from gaedist.errors import UserError
from gaedist.graph import Graph, IdMap
from gaedist.graph.additions import NewItems
from gaedist.graph.ids import are_numbers
from gaedist.inference.orders import ORDERS, By
from gaedist.inference.served import Listing
from gaedist.ingest import Data, ReadOptions, Source, open_sources, read_rows
from gaedist.ingest.domains import by_domain
from gaedist.ingest.files import matches
from gaedist.ingest.side import encode_later, read_ids
from gaedist.runs import Run
from gaedist.storage import Place, place

LONGEST_LIST = 10_000

Id = int | float | str
Items = Any
"""A file or a table with a column of item ids, or the ids themselves in a list."""


@contextmanager
def scratch_folder() -> Iterator[Place]:
    with TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        yield place(scratch)


@contextmanager
def sources_of(data: Data | None, reading: ReadOptions) -> Iterator[list[Source]]:
    with scratch_folder() as scratch:
        yield [] if data is None else open_sources(data, scratch, reading)


def only_pairs(reading: ReadOptions) -> ReadOptions:
    unused = dict.fromkeys(["rating", "count", "event", "text", *([] if reading.since else ["time"])], "")
    return reading.model_copy(update={"columns": unused | reading.columns})


def read_history(data: Data | None, reading: ReadOptions, graph: Graph) -> pa.Table | None:
    if data is None:
        return None
    with scratch_folder() as scratch:
        sources = open_sources(data, scratch, reading, expects_ratings=bool(graph.scale))
        if graph.scale and sources[0].has_weights:
            raise UserError(
                f"The run has ratings, but {sources[0].label} has counts. Add --meaning ratings or clicks."
            )
        return pa.Table.from_batches(read_rows(sources, whole=True))


def read_new_items(data: Any, run: Run) -> NewItems | None:
    if data is None:
        return None
    graph = run.graph()
    if graph.is_one_set or graph.relation.domains:
        raise UserError("--new-items takes no graph with domains or one kind of node. Use 'train --from'.")
    if not (features := graph.features("items")) or not run.model.takes_new_items():
        raise UserError("--new-items needs a resgae run that was trained with --item-features.")
    if not (fits := graph.side.fits("items")):
        raise UserError(
            "This run has not stored how its features were encoded. "
            "Train it again, or continue it with 'train --from' and the new features."
        )
    with scratch_folder() as scratch:
        return NewItems(*encode_later(data, scratch, features.fields, fits))


def listing_of(
    items: IdMap,
    n: int,
    by: str | None,
    allow: Items = None,
    deny: Items = None,
    include_seen: bool = False,
    domain: str | None = None,
) -> Listing:
    if not 1 <= n <= LONGEST_LIST:
        raise UserError(f"-n must lie between 1 and {LONGEST_LIST:,}, but is {n}.")
    return Listing(n, order_named(by), _item_ids(allow, items), _item_ids(deny, items), include_seen, domain)


def order_named(by: str | None) -> By | None:
    if by is not None and by.lower() not in ORDERS:
        raise UserError(f"--by is one of {', '.join(ORDERS)}, but got '{by}'.")
    return cast(By | None, by and by.lower())


def as_text(value: Id) -> str:
    return str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()


def as_ids(values: Id | Iterable[Id], nodes: IdMap, what: str) -> pa.Array:
    """Each id once, as a number where the run's ids are numbers and nothing is lost by that."""
    many = values if isinstance(values, Iterable) and not isinstance(values, str) else [values]
    texts = pa.array(list(dict.fromkeys(map(as_text, many))), pa.string())
    if not len(texts):
        raise UserError(f"The list of {what} is empty. Give at least one id.")
    return texts.cast(nodes.type) if are_numbers(texts) else texts


def is_table(given: Any) -> bool:
    """Whether it is a file or a frame, and not the ids themselves."""
    return isinstance(given, str | os.PathLike | Place) or hasattr(given, "columns")


def files_among(*arguments: Any) -> list[Place]:
    """The paths of files and folders, so that no output replaces what they hold."""
    unnamed = [its for each in arguments for its in by_domain(each).values() or [each]]
    parts = (part for each in unnamed for part in (each if isinstance(each, list | tuple) else [each]))
    paths = (place(part) for part in parts if isinstance(part, str | os.PathLike | Place))
    return [match for path in paths for match in matches(path)]


def _item_ids(items: Items, known: IdMap) -> pa.Array | None:
    if items is None:
        return None
    if isinstance(items, pa.Array | pa.ChunkedArray):
        items = items.to_pylist()
    if not is_table(items):
        return pa.array(map(as_text, items), pa.string())
    with scratch_folder() as scratch:
        return read_ids(items, scratch, known)
