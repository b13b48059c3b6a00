"""Excel workbooks. A sheet has about a million rows at most, so it is held in memory."""

from __future__ import annotations

import re
import zipfile
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from io import BytesIO
from typing import IO, Any

import pyarrow as pa

from gaedist.errors import UserError
from gaedist.ingest.archives import ARCHIVE_ERRORS
from gaedist.ingest.columns import role_of
from gaedist.ingest.encoding import damaged_error
from gaedist.ingest.header import find_start
from gaedist.ingest.table import Chunk, NoRowsError, Span, Table, among, check_size, numbered_from, preview_of
from gaedist.ingest.values import as_column, as_text
from gaedist.storage import Place

MAX_WORKBOOK_BYTES = 1 << 30
MAX_CELLS = 50_000_000
_SAMPLE_ROWS = 1000


@dataclass(frozen=True)
class SheetTable(Table):
    sheet: str
    cells: tuple[pa.Array, ...]
    row_numbers: pa.Array
    skipped: dict[str, int]

    @classmethod
    def open(cls, file: Place, label: str, sheet: str | None, given_names: Collection[str]) -> SheetTable:
        """The named sheet, or else the only one that holds a table, or the only one with users and items."""
        sheets = _sheets_of(file, label, sheet)
        tables = [table for name, rows in sheets if (table := cls._of(file, label, name, rows, given_names))]
        if not tables:
            raise NoRowsError(label, "has no sheet with rows")
        tables = [table for table in tables if table.width > 1] or tables
        tables = [
            table for table in tables if {"user", "item"} <= set(map(role_of, table.names or ()))
        ] or tables
        if tables[1:]:
            raise UserError(
                f"{label} has tables on several sheets: {', '.join(repr(table.sheet) for table in tables)}. "
                f"Name each one that you want, as in '{file.name}#{tables[0].sheet}'."
            )
        return tables[0]

    @classmethod
    def _of(
        cls, file: Place, label: str, sheet: str, rows: list[list[Any]], given_names: Collection[str]
    ) -> SheetTable | None:
        filled = [at for at, row in enumerate(rows) if any(map(_is_filled, row))]
        if not filled:
            return None
        used = [at for at in range(len(rows[0])) if any(_is_filled(rows[row][at]) for row in filled)]
        sample = [[as_text(rows[row][at]).strip() for at in used] for row in filled[:_SAMPLE_ROWS]]
        names, first, _ = find_start(sample, given_names)
        header = rows[filled[first - 1]] if names else None
        kept = [at for at in filled[first:] if rows[at] != header]
        if not kept:
            return None
        check_size(label, len(used), len(kept))
        cells = tuple(
            as_column([rows[row][at] if _is_filled(rows[row][at]) else None for row in kept]) for at in used
        )
        skipped = {
            "empty_rows": filled[-1] - filled[first] + 1 - len(filled[first:]),
            "repeated_headers": len(filled[first:]) - len(kept),
        }
        facts = (tuple(names) if names else None, preview_of(cells), sheet, cells, pa.array(kept), skipped)
        return cls(file, label, *facts, types=tuple(column.type for column in cells))

    @property
    def format(self) -> str:
        return f"workbook, sheet {self.sheet!r}" + ("" if self.names else ", no header")

    def chunks(self, span: Span, positions: Sequence[int], skip_bad: bool = False) -> Iterator[Chunk]:
        locate = among(self.row_numbers, numbered_from(f"{self.label}, sheet {self.sheet!r}, row", 1))
        yield Chunk([self.cells[at] for at in positions], locate, span.size, self.skipped)

    def identity(self, positions: Sequence[int] = ()) -> list[dict[str, object]]:
        return [{**file, "sheet": self.sheet} for file in super().identity()]


def _is_filled(cell: Any) -> bool:
    return not isinstance(cell, str) or bool(cell.strip())


def _sheets_of(file: Place, label: str, wanted: str | None) -> Iterator[tuple[str, list[list[Any]]]]:
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    _check_bytes(file.size(), label)
    content = BytesIO(file.read_bytes())
    try:
        _check_limits(content, label)
        content.seek(0)
        book = CalamineWorkbook.from_filelike(content)
        if wanted is not None and wanted not in book.sheet_names:
            raise UserError(f"{label} has no sheet {wanted!r}. It has: {', '.join(book.sheet_names)}.")
        for sheet in book.sheets_metadata:
            is_shown = sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
            if sheet.name == wanted or (wanted is None and is_shown):
                cells = book.get_sheet_by_name(sheet.name, load_merged_cells=False)
                yield sheet.name, cells.to_python(skip_empty_area=False)
    except (CalamineError, *ARCHIVE_ERRORS) as error:
        raise damaged_error(label, error) from None


def _check_limits(content: BytesIO, label: str) -> None:
    with zipfile.ZipFile(content) as book:
        _check_bytes(sum(part.file_size for part in book.infolist()), label)
        for part in book.infolist():
            with book.open(part) as xml:  # zipfile refuses a part that is larger than it claims
                cells = _area_of(xml)
            if cells > MAX_CELLS:
                raise UserError(
                    f"{label} has a sheet that spans {cells:,} cells; the limit is {MAX_CELLS:,}. "
                    "Delete stray cells far from the table, or save it as CSV."
                )


def _area_of(xml: IO[bytes]) -> int:
    """The reader sets memory aside for every cell above and to the left of the farthest ones."""
    columns, rows, end = {b"A"}, 0, b""
    while text := xml.read(4 << 20):
        text, end = end + text, text[-32:]
        columns.update(re.findall(rb' r="([A-Z]{1,3})\d', text))
        rows = max([rows, *map(int, re.findall(rb' r="[A-Z]*(\d{4,9})"', text))])
    last = max(columns, key=lambda name: (len(name), name))
    return rows * sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(last)))


def _check_bytes(size: int, label: str) -> None:
    if size > MAX_WORKBOOK_BYTES:
        raise UserError(
            f"{label} unpacks to more than {MAX_WORKBOOK_BYTES >> 20:,} MiB, the limit for a workbook. "
            "Save it as CSV."
        )
