"""What all text formats share: a file is cut into spans, and a span is read as blocks of whole rows.

Lines are not counted while all goes well. A message finds its line by reading the file again.
"""

from __future__ import annotations

from abc import abstractmethod
from codecs import BOM_UTF8
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import NamedTuple

import pyarrow as pa

from gaedist.errors import UserError
from gaedist.ingest.boundaries import Boundaries, boundaries_of, count_lines
from gaedist.ingest.dialect import MAX_LINE_BYTES, Dialect, long_line_error
from gaedist.ingest.encoding import decompressed, plain_errors
from gaedist.ingest.table import HOW_TO_SKIP, SPAN_BYTES, Chunk, Span, Table

BLOCK_BYTES = 4 << 20
WINDOW_BYTES = 2 * MAX_LINE_BYTES
# In these, a byte that looks like a line end, a quote or a separator is one.
_CUTTABLE_ENCODINGS = {"utf-8", "latin-1", "cp1252", "cp1251"}


class Block(NamedTuple):
    data: bytes
    """Whole rows in UTF-8."""
    locate: Callable[[int], str]
    """The file and line of an offset in ``data``."""
    bytes_read: int

    @classmethod
    def at_start(cls, text: str, label: str) -> Block:
        data = text.encode()
        return cls(data, lambda offset: f"{label}, line {count_lines(data[:offset]) + 1:,}", 0)


@dataclass(frozen=True)
class LineTable(Table):
    compression: str | None
    encoding: str
    dialect: Dialect

    @property
    def format(self) -> str:
        return ", ".join(filter(None, [self._syntax, self.compression, self.encoding]))

    def spans(self) -> list[Span]:
        size = self.file.size()
        count = -(-size // SPAN_BYTES) if self._can_be_cut else 1
        step = -(-size // count)
        return [Span(min(step, size - start), start, start + step) for start in range(0, size, step)]

    def chunks(self, span: Span, positions: Sequence[int], skip_bad: bool = False) -> Iterator[Chunk]:
        with plain_errors(self.label):
            yield from self._parse(self._blocks(span), span, positions, skip_bad)

    @property
    @abstractmethod
    def _syntax(self) -> str: ...

    @abstractmethod
    def _parse(
        self, blocks: Iterator[Block], span: Span, positions: Sequence[int], skip_bad: bool
    ) -> Iterator[Chunk]: ...

    @property
    def _can_be_cut(self) -> bool:
        return self.compression is None and self.encoding in _CUTTABLE_ENCODINGS

    @property
    def _boundaries(self) -> Boundaries:
        return boundaries_of(self.dialect)

    def _span_start_in(self, window: bytes) -> int | None:
        return self._boundaries.some_row_start(window)

    def _locate_row(self, block: Block, row: int) -> str:
        return block.locate(self._boundaries.after_rows(block.data, row))

    def _bad_row(self, block: Block, row: int, problem: str, skippable: bool = True) -> UserError:
        return UserError(f"{self._locate_row(block, row)} {problem}" + HOW_TO_SKIP * skippable)

    def _blocks(self, span: Span) -> Iterator[Block]:
        size = self.file.size()

        def cut_after(offset: int) -> int | None:
            if not 0 < offset < size:
                return min(offset, size)
            found = self._span_start_in(self.file.read_range(offset, WINDOW_BYTES))
            return None if found is None else offset + found

        # Neighbours find the same cut. Where there is none, the earlier span reads the later one too.
        start = cut_after(span.start)
        if start is None:
            return
        step = span.stop - span.start
        cuts = map(cut_after, range(span.stop, size + step, step))
        stop = next(cut for cut in cuts if cut is not None)

        def locate(number: int, data: bytes, offset: int) -> str:
            earlier = [self._read(0, start), islice(self._read(start, stop), number)]
            lines = sum(count_lines(block) for blocks in earlier for block, _ in blocks)
            return f"{self.label}, line {lines + count_lines(data[:offset]) + 1:,}"

        for number, (data, share) in enumerate(self._read(start, stop)):
            yield Block(data, partial(locate, number, data), round(share * span.size))

    def _read(self, start: int, stop: int) -> Iterator[tuple[bytes, float]]:
        """The rows between two cuts in blocks, each with the share that has been read so far."""
        if start >= stop:
            return
        with self.file.open() as file:
            stored = file.get_stream(start, stop - start) if self._can_be_cut else file
            stream = pa.transcoding_input_stream(
                decompressed(stored, self.compression), self.encoding, "utf-8"
            )
            rest, done = b"", 0
            while True:
                body, window = stream.read_buffer(BLOCK_BYTES), stream.read(WINDOW_BYTES)
                if len(window) < WINDOW_BYTES:
                    if data := without_marks(b"".join([rest, body, window])):
                        yield data, 1.0
                    return
                if (cut := self._boundaries.some_row_start(window)) is not None:
                    data, rest = b"".join([rest, body, window[:cut]]), window[cut:]
                else:
                    data = b"".join([rest, body, window])
                    cut = self._boundaries.after_all_rows(data)
                    data, rest = data[:cut], data[cut:]
                    if len(rest) > MAX_LINE_BYTES:
                        raise long_line_error(self.label)
                done = done + len(data) if self._can_be_cut else file.tell()
                if data:
                    yield without_marks(data), min(1.0, done / (stop - start))


def without_marks(data: bytes) -> bytes:
    """Files that were joined end to end may each have brought a byte-order mark."""
    return data.replace(BOM_UTF8, b"") if BOM_UTF8[0] in data else data
