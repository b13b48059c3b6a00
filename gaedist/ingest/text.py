"""CSV, TSV and their relatives. Python looks at the first lines only; Arrow parses the file."""

from __future__ import annotations

import csv
from collections import deque
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from gaedist.errors import StorageError, UserError
from gaedist.ingest import dialect as dialects
from gaedist.ingest.dialect import SEPARATORS, Dialect
from gaedist.ingest.formulas import unescape
from gaedist.ingest.header import find_layout
from gaedist.ingest.table import PREVIEW_ROWS, Chunk, NoRowsError, Span, Table, check_width
from gaedist.ingest.values import lowest_byte
from gaedist.storage import Place

HEAD_BYTES = 2 << 20
BLOCK_BYTES = 4 << 20
USUAL_COMPRESSION = 4


@dataclass(frozen=True)
class TextTable(Table):
    compression: str | None
    encoding: str
    dialect: Dialect
    rows_above: int
    """Titles, comments and the header."""

    @classmethod
    def open(cls, file: Place, label: str, given_names: Collection[str]) -> TextTable:
        with file.open() as stream, _plain_errors(label):
            compression = dialects.compression_of(stream)
            head = pa.input_stream(stream, compression).read(HEAD_BYTES)
            encoding = dialects.encoding_of(head, label)
            sample = dialects.first_lines(head, encoding, label)
            dialect = dialects.dialect_of(sample, label)
            rows = dialect.split(sample)
        if not any(map(any, rows)):
            raise NoRowsError(label, "has only empty rows")
        names, first_row, width = find_layout(rows, given_names)
        data = [row for row in rows[first_row:] if any(row)]
        if not data:
            raise NoRowsError(label, "has a header but no rows")
        check_width(label, width)
        header = _fit(names, width) if names else None
        preview = tuple(_fit(row, width) for row in data[:PREVIEW_ROWS])
        return cls(file, label, header, preview, compression, encoding, dialect, first_row)

    @property
    def format(self) -> str:
        facts = ["text", self.compression, SEPARATORS[self.dialect.separator], self.encoding]
        return ", ".join(filter(None, facts)) + ("" if self.names else ", no header")

    def locate(self, row: int) -> str:
        return f"{self.label}, line {row:,}"

    def spans(self) -> list[Span]:
        return [Span(self.file.size())]

    def chunks(self, span: Span, positions: Sequence[int]) -> Iterator[Chunk]:
        line, last, bytes_read = self.rows_above + 1, self.width - 1, 0
        blank_lines: deque[int] = deque()
        with self.file.open() as stream, _plain_errors(self.label):
            for batch, is_last in _mark_last(self._parse(stream, sorted({*positions, last}), blank_lines)):
                batch = _put_back(blank_lines, batch, line)
                self._check_quotes(batch.column(str(last)), line)
                # Arrow reads far ahead, so the stream's position is only an upper bound.
                step = BLOCK_BYTES // USUAL_COMPRESSION if self.compression else BLOCK_BYTES
                bytes_read = span.size if is_last else min(stream.tell(), bytes_read + step, span.size)
                yield Chunk([self._unwrap(batch.column(str(at))) for at in positions], line, bytes_read)
                line += len(batch)

    def _parse(
        self, stream: pa.NativeFile, positions: list[int], blank_lines: deque[int]
    ) -> Iterator[pa.RecordBatch]:
        """Unchecked bytes by column position. Lines of spaces are left out and added to ``blank_lines``."""
        ragged: list[arrow_csv.InvalidRow] = []

        def on_wrong_width(row: arrow_csv.InvalidRow) -> str:
            if row.text.replace(self.dialect.separator, "").strip(" \t\xa0\x1a"):
                ragged.append(row)
                return "error"
            blank_lines.append(row.number)
            return "skip"

        read = arrow_csv.ReadOptions(
            use_threads=False,  # with threads, Arrow does not number rows
            block_size=BLOCK_BYTES,
            skip_rows_after_names=self.rows_above,
            column_names=[str(position) for position in range(self.width)],
            encoding=self.encoding,
        )
        parse = arrow_csv.ParseOptions(
            delimiter=self.dialect.separator,
            quote_char='"' if self.dialect.quoted else False,
            escape_char=self.dialect.escape or False,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=on_wrong_width,
        )
        types = {str(position): pa.binary() for position in positions}
        convert = arrow_csv.ConvertOptions(column_types=types, include_columns=list(types))
        try:
            yield from arrow_csv.open_csv(pa.input_stream(stream, self.compression), read, parse, convert)
        except pa.ArrowInvalid:
            if not ragged:
                raise
            row = ragged[0]
            raise UserError(
                f"{self.locate(row.number)} does not have the table's {self.width} columns but "
                f"{row.actual_columns}: {row.text[:80]!r}. Mend or remove the line; "
                "a value that holds the separator needs double quotes around it."
            ) from None

    def _unwrap(self, cells: pa.Array) -> pa.Array:
        # Arrow sees a quote only right after the separator, not in `a, "b"`.
        if self.dialect.quoted and lowest_byte(cells) <= ord(" ") and pc.starts_with(cells, ' "').true_count:
            cells = pc.replace_substring_regex(cells, r'^ "(.*)" *$', r"\1")
        return unescape(cells)

    def _check_quotes(self, last_column: pa.Array, first_line: int) -> None:
        """A stray quote in the last column swallows the lines below and still leaves a row of full width."""
        if lowest_byte(last_column) > ord("\r"):
            return
        separator = f"\\x{ord(self.dialect.separator):02x}"
        row_inside = rf"[\r\n](?:[^\s{separator}]+{separator}){{{min(self.width - 1, 3)}}}\S"
        index = pc.index(pc.match_substring_regex(last_column, row_inside), True).as_py()
        if index >= 0:
            raise UserError(
                f"{self.locate(first_line + index)} opens a quote that runs over the rows below it. "
                "Close or remove the quote."
            )


def _mark_last(batches: Iterator[pa.RecordBatch]) -> Iterator[tuple[pa.RecordBatch, bool]]:
    return ((batch, following is None) for batch, following in pairwise(chain(batches, [None])))


def _put_back(blank_lines: deque[int], batch: pa.RecordBatch, first_line: int) -> pa.RecordBatch:
    """Give each line that Arrow left out a row of nulls, so that rows and lines count alike."""
    gaps: list[int] = []
    while blank_lines and blank_lines[0] <= first_line + len(batch) + len(gaps):
        gaps.append(blank_lines.popleft() - first_line)
    if not gaps:
        return batch
    is_gap = np.zeros(len(batch) + len(gaps), dtype=bool)
    is_gap[gaps] = True
    return batch.take(pa.array(np.cumsum(~is_gap) - 1, mask=is_gap))


def _fit(row: list[str], width: int) -> tuple[str, ...]:
    return (*row[:width], *[""] * (width - len(row)))


@contextmanager
def _plain_errors(label: str) -> Iterator[None]:
    try:
        yield
    except StorageError:
        raise
    except UnicodeError as error:
        raise UserError(f"{label} changes its encoding part way ({error}). Save it as UTF-8.") from None
    except (pa.ArrowException, OSError, csv.Error) as error:
        if "straddl" in str(error) or "field limit" in str(error):
            raise dialects.long_line_error(label) from None
        raise UserError(
            f"{label} cannot be read: {error}. If it is damaged or cut short, copy or export it again."
        ) from None
