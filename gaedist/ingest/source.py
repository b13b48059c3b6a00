"""One table with its columns chosen, read as checked batches."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Literal, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from gaedist.errors import UserError
from gaedist.ingest.columns import ROLES, choose_columns, column_name, holds_whole_floats, is_time, names_ends
from gaedist.ingest.domains import qualified
from gaedist.ingest.meaning import settle_meaning
from gaedist.ingest.options import Meaning, ReadOptions
from gaedist.ingest.rows import Rows
from gaedist.ingest.table import Span, Table
from gaedist.ingest.times import IGNORE_TIMES, DateOrder, as_times, date_orders, settle_order
from gaedist.ingest.values import (
    as_ids,
    as_numbers,
    as_words,
    gives_integer_ids,
    plain_integers,
    refuse,
    tidy,
    without_point_zero,
)
from gaedist.storage import Place

_IF_EMPTY = {
    "rating": "Fill it in, remove the row, or ignore all ratings with --columns rating=",
    "count": "Fill it in, remove the row, or ignore all counts with --columns count=",
    "time": f"Fill it in, remove the row, or {IGNORE_TIMES}",
}


class Batch(NamedTuple):
    rows: pa.RecordBatch
    """``user`` and ``item`` and, if the source has them, ``rating`` (finite float32) or ``weight`` (float32
    above 0), ``time`` (int64 microseconds since 1970), ``text`` and ``type``. No nulls; may have no rows.

    An id is its text. Ids are int64 or string, and the type may change from batch to batch."""
    bytes_read: int
    """This batch's share of ``Piece.size``."""
    skipped: dict[str, int]
    """Rows that were left out, by reason."""


@dataclass(frozen=True)
class Source:
    table: Table
    columns: tuple[tuple[str, int], ...]
    """Each role with the position of its column."""
    meaning: Meaning
    date_order: DateOrder | None
    since: int | None
    options: ReadOptions
    domain: str = ""

    @classmethod
    def of(cls, table: Table, options: ReadOptions, since: int | None, expects_ratings: bool) -> Source:
        are_links = bool(
            _links_in(table, options) or _links_in(table, options.model_copy(update={"links": None}))
        )
        columns = choose_columns(table, options.columns, bool(options.event_weights), are_links)
        meaning, columns = settle_meaning(table, columns, options, expects_ratings)
        in_file = columns["time"] if "time" in columns and columns["time"] != table.folder_time else None
        date_order = None if in_file is None else _date_order(table, in_file, options)
        ordered = tuple((role, columns[role]) for role in ROLES if role in columns)
        return cls(table, ordered, meaning, date_order, since, options)

    @property
    def files(self) -> list[Place]:
        """Many small files of one format are one source."""
        return self.table.files

    @property
    def label(self) -> str:
        return self.table.label

    @property
    def has_ratings(self) -> bool:
        return self.meaning == "ratings"

    @property
    def has_weights(self) -> bool:
        return self.meaning == "counts"

    @property
    def has_times(self) -> bool:
        return "time" in dict(self.columns)

    @property
    def has_dates(self) -> bool:
        """Whether its times are dates or Unix times, and not a counter or a spreadsheet's day numbers."""
        at = dict(self.columns).get("time")
        if at is None or at == self.table.folder_time:
            return at is not None
        return bool(_example(self.table, at))

    @property
    def has_text(self) -> bool:
        return "text" in dict(self.columns)

    @property
    def has_types(self) -> bool:
        return "type" in dict(self.columns)

    @property
    def links(self) -> Literal["directed", "undirected"] | None:
        """None for edges between users and items."""
        return _links_in(self.table, self.options)

    @property
    def integer_ids(self) -> dict[str, bool]:
        """For ``user`` and ``item``, whether the file stores numbers."""
        types = self.table.types
        stored = {role: types is not None and gives_integer_ids(types[at]) for role, at in self.columns[:2]}
        return stored | ({"item": False} if self.domain else {})

    @property
    def takes_ratings_from_training(self) -> bool:
        """Whether these are bare pairs that have their ratings in the training data, as Netflix's probe."""
        return self.table.layout is not None and self.table.layout.rated_in_training

    @property
    def description(self) -> str:
        columns = ", ".join(f"{role} = {column_name(self.table, at)}" for role, at in self.columns)
        order = "" if self.date_order in (None, "year-first") else f" ({self.date_order})"
        files = f"{count:,} files of " if (count := len(self.files)) > 1 else ""
        links = f"{self.links} links, as " if self.links else ""
        return f"{files}{self.table.format}; {links}{self.meaning}; {columns}{order}"

    def identity(self) -> list[dict[str, object]]:
        """What is read from which content, with an entry for each file."""
        # Text that is found by its name follows from the content.
        columns = {role: at for role, at in self.columns if role != "text" or role in self.options.columns}
        read: dict[str, object] = {"columns": columns, **({"domain": self.domain} if self.domain else {})}
        return [{**file, **read} for file in self.table.identity(list(columns.values()))]

    def pieces(self) -> list[Piece]:
        return [Piece(self, span) for span in self.table.spans()]


@dataclass(frozen=True)
class Piece:
    """A part of a source that one thread or actor reads on its own."""

    source: Source
    span: Span

    @property
    def size(self) -> int:
        return self.span.size

    def batches(self) -> Iterator[Batch]:
        positions = [position for _, position in self.source.columns]
        reported = 0
        for chunk in self.source.table.chunks(self.span, positions, self.source.options.skip_bad_rows):
            rows = Rows([role for role, _ in self.source.columns], chunk, self.source.options.skip_bad_rows)
            self._check(rows)
            yield Batch(self._batch_of(rows), chunk.bytes_read - reported, dict(+rows.skipped))
            reported = chunk.bytes_read

    def _check(self, rows: Rows) -> None:
        rows.convert_all(self._tidy)
        if all(column.null_count for column in rows.columns.values()):
            rows.drop(reduce(pc.and_, map(pc.is_null, rows.columns.values())), "empty_rows")
        rows.convert_all(self._convert)

        layout, since = self.source.table.layout, self.source.since
        if since is not None:
            rows.drop(pc.less(rows.columns["time"], since), "before_since")
        if self.source.has_ratings and layout and layout.not_rated is not None:
            rows.drop(pc.equal(rows.columns["rating"], layout.not_rated), "not_rated")
        for role in rows.columns.keys() & {"count", "event"}:
            rows.drop(pc.equal(rows.columns[role], 0), "zero_weight")

    def _tidy(self, role: str, column: pa.Array) -> pa.Array:
        is_words = role in ("text", "event", "type") or (role == "time" and self.source.date_order)
        return tidy(column if is_words else plain_integers(column))

    def _convert(self, role: str, column: pa.Array) -> pa.Array:
        if role == "text":
            return as_words(column).fill_null("")
        if column.null_count:
            fix = _IF_EMPTY.get(role, "Fill it in or remove the row.")
            refuse(column.is_null(), f"is missing (empty, null or NaN). {fix}")
        if role == "time":
            return as_times(column, self.source.date_order)
        if role == "type":
            return pc.utf8_lower(as_words(column))
        if role == "event":
            return self._weights_of(column)
        if role == "count":
            return self._counts_of(column)
        if role == "rating":
            return as_numbers(column, role)
        is_floats = holds_whole_floats(self.source.table, dict(self.source.columns)[role])
        return as_ids(without_point_zero(column) if is_floats else column)

    def _counts_of(self, column: pa.Array) -> pa.Array:
        counts = as_numbers(column, "count")
        refuse(
            pc.less(counts, 0), "is below 0. Remove the row or, if these are ratings, add --meaning ratings."
        )
        if self.source.meaning == "clicks" and self.source.options.meaning is None:
            problem = "follows rows that all have 1. Say what these are: --meaning ratings, counts or clicks."
            refuse(pc.not_equal(counts, 1), problem, skippable=False)
        return counts

    def _weights_of(self, events: pa.Array) -> pa.Array:
        weights = self.source.options.event_weights
        if not weights:
            return pa.repeat(pa.scalar(1, pa.float32()), len(events))
        found = pc.index_in(as_words(events), pa.array(list(weights)))
        problem = (
            f"has no weight; there are some for {', '.join(weights)}. Give it one, or 0 to leave it out."
        )
        refuse(found.is_null(), problem, skippable=False)
        return pa.array(list(weights.values()), pa.float32()).take(found)

    def _batch_of(self, rows: Rows) -> pa.RecordBatch:
        columns = dict(rows.columns)
        if self.source.domain:
            columns["item"] = qualified(self.source.domain, columns["item"])
        factors = [columns.pop(role) for role in ("count", "event") if role in columns]
        if self.source.has_weights:
            columns["weight"] = reduce(
                pc.multiply, factors, pa.repeat(pa.scalar(1, pa.float32()), len(columns["user"]))
            )
        order = ("user", "item", "rating", "weight", "time", "text", "type")
        return pa.record_batch({name: columns[name] for name in order if name in columns})


def read_rows(sources: Sequence[Source], whole: bool = False) -> Iterator[pa.RecordBatch]:
    """All pairs and ratings in one schema: ids are text unless every file stores them as numbers.

    With ``whole``, any weights and times come too.
    """
    fields = [
        (role, pa.int64() if all(source.integer_ids[role] for source in sources) else pa.string())
        for role in ("user", "item")
    ]
    fields += [("rating", pa.float32())] * sources[0].has_ratings
    fields += [("weight", pa.float32())] * (whole and sources[0].has_weights)
    schema = pa.schema(fields + [("time", pa.int64())] * (whole and all(each.has_times for each in sources)))
    for piece in (piece for source in sources for piece in source.pieces()):
        yield from (batch.rows.select(schema.names).cast(schema) for batch in piece.batches())


def _links_in(table: Table, options: ReadOptions) -> Literal["directed", "undirected"] | None:
    if options.links:
        return None if options.links == "none" else options.links
    is_named = names_ends(table.names or ()) and not options.columns.keys() & {"user", "item"}
    return "undirected" if is_named else None


def _example(table: Table, position: int) -> str:
    """The first time that is one, since a bad row may come before it."""
    cells = [cell for row in table.preview if (cell := row[position].strip())]
    return next(filter(is_time, cells), "")


def _date_order(table: Table, position: int, options: ReadOptions) -> DateOrder | None:
    example = _example(table, position)
    orders = date_orders(example)
    if len(orders) < 2:
        return orders[0] if orders else None
    chunks = table.read([position], options.skip_bad_rows)
    order = options.date_order or settle_order(chunk.columns[0].cast(pa.binary()) for chunk in chunks)
    if order is None:
        raise UserError(
            f"{table.label} has dates such as {example!r}, and none shows whether the day or the month comes "
            f"first. Add --date-order day-first or --date-order month-first, or {IGNORE_TIMES}"
        )
    return order
