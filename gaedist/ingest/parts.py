"""Many files with the same columns, as one table: its columns are found once, and a job reads many files."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, islice

import pyarrow as pa
import pyarrow.compute as pc

from gaedist.ingest.columns import holds_whole_floats, is_number, is_time, role_of, simplify
from gaedist.ingest.hive import period_of, values_of
from gaedist.ingest.table import PREVIEW_ROWS, Chunk, Span, Table, gather_spans
from gaedist.ingest.times import date_orders
from gaedist.ingest.values import is_text
from gaedist.ingest.workbook import SheetTable
from gaedist.storage import Place


@dataclass(frozen=True)
class Parts(Table):
    tables: tuple[Table, ...]
    inner_spans: tuple[tuple[Table, Span], ...]
    keys: tuple[str, ...]
    """Of the folders' names. They are columns, after those in the files."""
    has_dates: bool

    @classmethod
    def of(cls, tables: Sequence[Table], keys: tuple[str, ...], has_dates: bool) -> Parts:
        first = tables[0]
        rows = (
            row + tuple(values_of(table.file.parent)[key] for key in keys)
            for table in tables
            for row in table.preview
        )
        facts = (first.names and first.names + keys, tuple(islice(rows, PREVIEW_ROWS)))
        spans = tuple((table, span) for table in tables for span in table.spans())
        types = first.types and first.types + (pa.string(),) * len(keys)
        return cls(first.file, first.label, *facts, tuple(tables), spans, keys, has_dates, types=types)

    @property
    def files(self) -> list[Place]:
        return [table.file for table in self.tables]

    @property
    def folder_time(self) -> int | None:
        return self.width if self.has_dates else None

    @property
    def format(self) -> str:
        return self.tables[0].format

    def spans(self) -> list[Span]:
        return gather_spans([span.size for _, span in self.inner_spans])

    def chunks(self, span: Span, positions: Sequence[int], skip_bad: bool = False) -> Iterator[Chunk]:
        bytes_before = 0
        for table, inner in self.inner_spans[span.start : span.stop]:
            in_file = [at for at in positions if at < table.width] or [0]
            constants = self._from_folders(table, positions)
            for chunk in table.chunks(inner, in_file, skip_bad):
                columns = dict(zip(in_file, chunk.columns, strict=True))
                columns |= {at: _beside(chunk.columns[0], value) for at, value in constants.items()}
                ordered = [columns[at] for at in positions]
                yield Chunk(ordered, chunk.locate, bytes_before + chunk.bytes_read, chunk.skipped)
            bytes_before += inner.size

    def identity(self, positions: Sequence[int] = ()) -> list[dict[str, object]]:
        files = super().identity() if self.tables[1:] else self.tables[0].identity()
        for table, file in zip(self.tables, files, strict=True):
            if constants := self._from_folders(table, positions):
                file["folders"] = [str(value) for value in constants.values()]
        return files

    def _from_folders(self, table: Table, positions: Sequence[int]) -> dict[int, pa.Scalar]:
        values = [pa.scalar(values_of(table.file.parent)[key]) for key in self.keys]
        if period := period_of(table.file.parent):
            values.append(pa.scalar(period.start, pa.timestamp("us")))
        return {at: values[at - table.width] for at in positions if at >= table.width}


def _beside(column: pa.Array, value: pa.Scalar) -> pa.Array:
    """The value for each row, but not for a blank line, which is to stay empty in every column."""
    is_filled = pc.greater(pc.binary_length(column), 0) if is_text(column.type) else column.is_valid()
    return pc.if_else(is_filled, value, pa.scalar(None, value.type))


def join_alike(tables: Sequence[Table], given_names: Collection[str], needs_dates: bool) -> list[Table]:
    """Join neighbours only, so that rows keep their order."""
    periods = {period_of(folder) for folder in {table.file.parent for table in tables}}
    # One date for all rows says nothing about their order.
    has_dates = None not in periods and (len(periods) > 1 or needs_dates)
    given = set(map(simplify, given_names))

    def keys_of(table: Table) -> tuple[str, ...]:
        """Those with a role that no column in the file has, or that the user named."""
        if table.names is None:
            return ()
        taken, names = {None, "time", *map(role_of, table.names)}, set(map(simplify, table.names))
        keys = values_of(table.file.parent)
        return tuple(
            key
            for key in keys
            if simplify(key) not in names and (simplify(key) in given or role_of(key) not in taken)
        )

    joined: list[Table] = []
    for (_, keys), run in groupby(tables, lambda table: (_form_of(table), keys_of(table))):
        alike = list(run)
        is_needed = not alike[0].layout and (alike[1:] or keys or has_dates)
        joined += [Parts.of(alike, keys, has_dates)] if is_needed else alike
    return joined


def _form_of(table: Table) -> Hashable:
    """Equal for files in which the same columns would be found."""
    first_row = table.preview[0]
    # Without names, only the ids show which comes first. A workbook's identity includes its sheet.
    if table.layout or isinstance(table, SheetTable) or not (table.names or all(map(is_number, first_row))):
        return id(table)
    return table.names, table.types, tuple(_spelling_of(table, at) for at in range(table.width))


def _spelling_of(table: Table, position: int) -> Hashable:
    cell = table.preview[0][position]
    is_time_column = role_of(table.names[position]) == "time" if table.names else position > 2
    return (is_time(cell), *date_orders(cell)) if is_time_column else holds_whole_floats(table, position)
