"""CSV, TSV and their relatives. Python looks at the first lines only; Arrow parses the file."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from gaedist.errors import UserError
from gaedist.ingest.dialect import SEPARATORS, Dialect, dialect_of
from gaedist.ingest.encoding import Head
from gaedist.ingest.formulas import unescape
from gaedist.ingest.header import Start, find_start
from gaedist.ingest.layouts import Layout
from gaedist.ingest.lines import Block, LineTable
from gaedist.ingest.table import PREVIEW_ROWS, Chunk, NoRowsError, Span, among, check_size
from gaedist.ingest.values import highest_byte, in_one_piece, lowest_byte

# Of a name in a header. Arrow leaves the spaces around a cell in it.
_SPELLINGS = ("{}", " {}", "{} ", " {} ", ' "{}"')


class Parsed(NamedTuple):
    cells: dict[int, pa.Array]
    """Unchecked bytes, by column position."""
    misfits: list[arrow_csv.InvalidRow]
    """Rows of another width. They are numbered from 1, among all rows."""
    locate: Callable[[int], str]


@dataclass(frozen=True)
class TextTable(LineTable):
    rows_above: int
    """Titles, comments and the header."""

    @classmethod
    def open(cls, head: Head, layout: Layout | None, given_names: Collection[str]) -> TextTable:
        sample, label = head.sample(), head.label
        dialect = (layout and layout.dialect) or dialect_of(sample, label)
        if layout:
            dialect = replace(dialect, null=layout.null)
            sample = layout.rewritten(sample.encode()).decode()
        rows = dialect.split(sample)
        if not any(map(any, rows)):
            raise NoRowsError(label, "has only empty rows")
        names, first_row, width = find_start(rows, given_names)
        kinds = None
        if layout and layout.columns:
            columns = layout.columns_for(width)
            names, first_row, width = Start(list(columns), int(layout.has_header), len(columns))
            kinds = tuple(columns.values())
        check_size(label, width, head.estimate_rows())
        header, preview = _fit(names, width) if names else None, _preview(rows[first_row:], width, label)
        stored = (head.compression, head.encoding, dialect, first_row)
        return cls(head.file, label, header, preview, *stored, layout=layout, kinds=kinds)

    @classmethod
    def of_lines(cls, head: Head) -> TextTable:
        """Every line is a row of one cell."""
        dialect = Dialect("\t", quoted=True)
        preview = _preview(dialect.split(head.sample()), 1, head.label)
        return cls(head.file, head.label, None, preview, head.compression, head.encoding, dialect, 0)

    def for_sibling(self, head: Head) -> TextTable | None:
        """The table of a file that has this one's header, without the cost of finding its dialect."""
        start = head.content[: self._boundaries.after_rows(head.content, PREVIEW_ROWS + 1)]
        is_plain = head.encoding == "utf-8" and b"\\" not in head.content
        quotes_agree = b'"' not in head.content or self.dialect.separator != "\t"
        if not (is_plain and quotes_agree and self.dialect == Dialect(self.dialect.separator, quoted=True)):
            return None
        first, *rows = self.dialect.split(start.decode("utf-8-sig", "replace"))
        if self.layout or tuple(first) != self.names or any(len(row) != self.width for row in rows):
            return None
        preview = _preview(rows, self.width, head.label)
        return TextTable(
            head.file, head.label, self.names, preview, head.compression, "utf-8", self.dialect, 1
        )

    @property
    def _syntax(self) -> str:
        facts = [self.layout.name if self.layout else "text", SEPARATORS.get(self.dialect.separator)]
        return ", ".join(filter(None, facts)) + ("" if self.names else ", no header")

    def _parse(
        self, blocks: Iterator[Block], span: Span, positions: Sequence[int], skip_bad: bool
    ) -> Iterator[Chunk]:
        for number, block in enumerate(blocks):
            if span.start == number == 0:
                block = self._below_header(block)
            if not block.data:
                continue
            cells, misfits, locate = self._split(block, {0, *positions, self.width - 1}, self.width)
            self._check_quotes(cells[self.width - 1], locate)
            skipped = self._count_misfits(block, misfits, self.width, skip_bad)
            if (is_header := self._repeated_headers(cells, locate)) is not None:
                skipped["repeated_headers"] = is_header.true_count
                kept = pc.indices_nonzero(pc.invert(is_header))
                cells, locate = {at: cells[at].take(kept) for at in positions}, among(kept, locate)
            yield Chunk([self._unwrap(cells[at]) for at in positions], locate, block.bytes_read, skipped)

    def _below_header(self, block: Block) -> Block:
        start = self._boundaries.after_rows(block.data, self.rows_above)
        return Block(block.data[start:], lambda offset: block.locate(start + offset), block.bytes_read)

    def _split(self, block: Block, positions: Collection[int], width: int) -> Parsed:
        misfits: list[arrow_csv.InvalidRow] = []

        def set_aside(row: arrow_csv.InvalidRow) -> str:
            misfits.append(row)
            return "skip"

        def locate(index: int) -> str:
            return self._locate_row(block, index + int((rows_before(misfits) <= index).sum()))

        stored = self.layout.rewritten(block.data) if self.layout else block.data
        # Arrow cannot hand over a misfit that is not UTF-8.
        data = stored if stored.isascii() else stored.decode(errors="replace").encode()
        read = arrow_csv.ReadOptions(
            use_threads=False,  # with threads, Arrow does not number rows
            block_size=len(data) + 1,
            column_names=[str(position) for position in range(width)],
        )
        parse = arrow_csv.ParseOptions(
            delimiter=self.dialect.separator,
            quote_char='"' if self.dialect.quoted else False,
            escape_char=self.dialect.escape or False,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        )
        types = {str(position): pa.binary() for position in positions}
        convert = arrow_csv.ConvertOptions(
            column_types=types,
            include_columns=list(types),
            null_values=[self.dialect.null] if self.dialect.null else [],
            strings_can_be_null=bool(self.dialect.null),
            quoted_strings_can_be_null=False,
        )
        table = arrow_csv.read_csv(pa.BufferReader(data), read, parse, convert)
        cells = {at: in_one_piece(table[str(at)]) for at in positions}
        if data != stored:  # such cells stay invalid, to be refused with their line if they are used
            cells = {at: pc.replace_substring(each, "\ufffd", b"\xff") for at, each in cells.items()}
        return Parsed(cells, misfits, locate)

    def _count_misfits(
        self, block: Block, misfits: list[arrow_csv.InvalidRow], width: int, skip_bad: bool
    ) -> dict[str, int]:
        counts: Counter[str] = Counter()
        for row in misfits:
            is_blank = not row.text.replace(self.dialect.separator, "").strip(" \t\xa0\x1a")
            if not is_blank and not (skip_bad and self._can_skip(row)):
                lists = " For a user and all its items on each line, add --layout adjacency."
                raise self._bad_row(
                    block,
                    row.number - 1,
                    f"does not have the table's {width} columns but {row.actual_columns}: {row.text[:80]!r}. "
                    "Mend or remove the line; a value that holds the separator needs double quotes around it."
                    + lists
                    * (self.dialect.separator == " " and not self.names),
                    self._can_skip(row),
                )
            counts["empty_rows" if is_blank else "bad_rows"] += 1
        return counts

    def _can_skip(self, row: arrow_csv.InvalidRow) -> bool:
        """Not a quote that was left open: the rows below it would be lost."""
        return len(row.text.splitlines()) == 1

    def _repeated_headers(self, cells: dict[int, pa.Array], locate: Callable[[int], str]) -> pa.Array | None:
        """Marks the rows that only repeat the names, as where exports were joined. None if there are none."""
        if not self.names or not self.rows_above or self.kinds:
            return None
        named = {at: column for at, column in cells.items() if self.names[at]}
        if len(named) < 2 or min(map(highest_byte, named.values())) < ord("A"):  # a column without letters
            return None
        spellings = pa.array([form.format(name).encode() for name in self.names for form in _SPELLINGS])
        is_header = pc.is_in(named[min(named)], spellings)
        if not is_header.true_count:
            return None
        found = {
            at: pc.divide(pc.index_in(column, spellings), len(_SPELLINGS)) for at, column in named.items()
        }
        is_header = reduce(pc.and_, map(pc.is_valid, found.values()))
        for at, name_at in found.items():
            is_moved = pc.and_(is_header, pc.not_equal(name_at, self.names.index(self.names[at])))
            if is_moved.true_count:
                raise UserError(
                    f"{locate(pc.index(is_moved, True).as_py())} is a second header, with the columns in "
                    "another order. Give the parts as separate files."
                )
        return is_header

    def _unwrap(self, cells: pa.Array) -> pa.Array:
        if lowest_byte(cells) > ord("'"):
            return cells
        # Arrow sees a quote only right after the separator, not in `a, "b"`.
        if self.dialect.quoted and pc.starts_with(cells, ' "').true_count:
            cells = pc.replace_substring_regex(cells, r'^ "(.*)" *$', r"\1")
        return unescape(cells)

    def _check_quotes(self, last_column: pa.Array, locate: Callable[[int], str]) -> None:
        """A stray quote in the last column swallows the lines below and still leaves a row of full width."""
        if lowest_byte(last_column) > ord("\r"):
            return
        separator = f"\\x{ord(self.dialect.separator):02x}"
        row_inside = rf"[\r\n](?:[^\s{separator}]+{separator}){{{min(self.width - 1, 3)}}}\S"
        index = pc.index(pc.match_substring_regex(last_column, row_inside), True).as_py()
        if index >= 0:
            raise UserError(
                f"{locate(index)} opens a quote that runs over the rows below it. Close or remove the quote."
            )


def rows_before(misfits: Sequence[arrow_csv.InvalidRow]) -> np.ndarray:
    """For each misfit, how many rows of the right width lie above it."""
    return np.array([row.number - 1 - earlier for earlier, row in enumerate(misfits)], np.int64)


def _preview(rows: list[list[str]], width: int, label: str) -> tuple[tuple[str, ...], ...]:
    if not (data := [row for row in rows if any(row)]):
        raise NoRowsError(label, "has a header but no rows")
    return tuple(_fit(row, width) for row in data[:PREVIEW_ROWS])


def _fit(row: list[str], width: int) -> tuple[str, ...]:
    return (*row[:width], *[""] * (width - len(row)))
