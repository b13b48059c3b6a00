"""One table with its columns chosen, read as checked batches."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from gaedist.errors import UserError
from gaedist.ingest.columns import choose_columns, column_name
from gaedist.ingest.options import Meaning
from gaedist.ingest.table import Chunk, Span, Table
from gaedist.ingest.times import IGNORE_TIMES, DateOrder, as_times, date_orders, settle_order
from gaedist.ingest.values import BadValueError, as_ids, as_ratings, refuse, tidy
from gaedist.storage import Place

_IF_EMPTY = {
    "user": "Fill it in or remove the row.",
    "item": "Fill it in or remove the row.",
    "rating": "Fill it in, remove the row, or ignore all ratings with --columns rating=",
    "time": f"Fill it in, remove the row, or {IGNORE_TIMES}",
}


class Batch(NamedTuple):
    rows: pa.RecordBatch
    """``user`` and ``item`` and, if the source has them, ``rating`` (finite float32) or ``weight`` (float32
    above 0), ``time`` (int64 microseconds since 1970) and ``text``. No nulls; may have no rows.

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
    date_order: DateOrder | None

    @classmethod
    def of(cls, table: Table, given: Mapping[str, str]) -> Source:
        columns = choose_columns(table, given)
        date_order = _date_order(table, columns["time"]) if "time" in columns else None
        return cls(table, tuple(columns.items()), date_order)

    @property
    def files(self) -> list[Place]:
        """Many small files of one format are one source."""
        return [self.table.file]

    def identity(self) -> list[dict[str, object]]:
        """What is read from which content, with an entry for each file."""
        return [{**file, "columns": dict(self.columns)} for file in self.table.identity()]

    @property
    def meaning(self) -> Meaning:
        return "ratings" if self.has_ratings else "clicks"

    @property
    def integer_ids(self) -> dict[str, bool]:
        """For ``user`` and ``item``, whether the file stores numbers."""
        schema = next(self.pieces()[0].batches()).rows.schema
        return {role: schema.field(role).type == pa.int64() for role in ("user", "item")}

    @property
    def takes_ratings_from_training(self) -> bool:
        """Whether these are bare pairs that have their ratings in the training data, as Netflix's probe."""
        return False

    @property
    def has_weights(self) -> bool:
        return "count" in dict(self.columns)

    @property
    def has_text(self) -> bool:
        return "text" in dict(self.columns)

    @property
    def label(self) -> str:
        return self.table.label

    @property
    def has_ratings(self) -> bool:
        return "rating" in dict(self.columns)

    @property
    def has_times(self) -> bool:
        return "time" in dict(self.columns)

    @property
    def description(self) -> str:
        columns = ", ".join(f"{role} = {column_name(self.table, at)}" for role, at in self.columns)
        order = "" if self.date_order in (None, "year first") else f" ({self.date_order})"
        return f"{self.table.format}; {columns}{order}"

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
        chunks = self.source.table.chunks(self.span, [position for _, position in self.source.columns])
        reported = 0
        for chunk in chunks:
            rows = self._check(chunk)
            yield Batch(rows, chunk.bytes_read - reported, {"empty_rows": len(chunk.columns[0]) - len(rows)})
            reported = chunk.bytes_read

    def _check(self, chunk: Chunk) -> pa.RecordBatch:
        columns = {}
        for (role, _), column in zip(self.source.columns, chunk.columns, strict=True):
            with self._blaming(role, column, chunk.first_row):
                columns[role] = tidy(column)

        kept = None
        if all(column.null_count for column in columns.values()):
            kept = pc.indices_nonzero(reduce(pc.or_, map(pc.is_valid, columns.values())))
            columns = {role: column.take(kept) for role, column in columns.items()}

        for role, column in columns.items():
            with self._blaming(role, column, chunk.first_row, kept):
                columns[role] = self._convert(role, column)
        return pa.record_batch(columns)

    def _convert(self, role: str, column: pa.Array) -> pa.Array:
        if column.null_count:
            refuse(column.is_null(), f"is missing (empty, null or NaN). {_IF_EMPTY[role]}")
        if role == "time":
            return as_times(column, self.source.date_order)
        return as_ratings(column) if role == "rating" else as_ids(column)

    @contextmanager
    def _blaming(
        self, role: str, column: pa.Array, first_row: int, kept: pa.Array | None = None
    ) -> Iterator[None]:
        """Say where a bad value is. ``kept`` gives the column's rows in the chunk, if it lacks some."""
        try:
            yield
        except BadValueError as bad:
            row = first_row + (bad.index if kept is None else kept[bad.index].as_py())
            value = f" {str(column[bad.index])[:60]!r}" if column[bad.index].is_valid else ""
            raise UserError(f"{self.source.table.locate(row)}: the {role}{value} {bad.problem}") from None


def read_rows(sources: Sequence[Source]) -> Iterator[pa.RecordBatch]:
    """All rows, without times, in one schema: ids are text unless every file stores them as numbers."""

    def batches(source: Source) -> Iterator[pa.RecordBatch]:
        return (batch.rows for piece in source.pieces() for batch in piece.batches())

    kinds = [next(batches(source)).schema for source in sources]
    fields = [
        (role, pa.int64() if all(kind.field(role).type == pa.int64() for kind in kinds) else pa.string())
        for role in ("user", "item")
    ]
    schema = pa.schema([*fields, ("rating", pa.float32())] if sources[0].has_ratings else fields)
    for source in sources:
        yield from (rows.select(schema.names).cast(schema) for rows in batches(source))


def _date_order(table: Table, position: int) -> DateOrder | None:
    example = next((row[position].strip() for row in table.preview if row[position].strip()), "")
    orders = date_orders(example)
    if len(orders) < 2:
        return orders[0] if orders else None
    chunks = (chunk for span in table.spans() for chunk in table.chunks(span, [position]))
    order = settle_order(chunk.columns[0].cast(pa.binary()) for chunk in chunks)
    if order is None:
        raise UserError(
            f"{table.label} has dates such as {example!r}, and none shows whether the day or the month "
            f"comes first. Write them as 2024-01-31, or {IGNORE_TIMES}"
        )
    return order
