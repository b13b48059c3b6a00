"""The Netflix Prize's files, in which a line such as ``17:`` names the movie of the rows below it."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import accumulate

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from gaedist.errors import UserError
from gaedist.ingest.boundaries import count_lines
from gaedist.ingest.encoding import Head
from gaedist.ingest.layouts import Layout
from gaedist.ingest.lines import BLOCK_BYTES, Block, without_marks
from gaedist.ingest.table import (
    Chunk,
    NoRowsError,
    Span,
    for_each_file,
    gather_spans,
    preview_of,
)
from gaedist.ingest.text import TextTable, rows_before
from gaedist.ingest.values import plain_integers
from gaedist.storage import Place

MOVIE_FILE = re.compile(r"mv_\d+\.txt")
_MOVIE_LINE = re.compile(r"\s*(\d+):,?\s*")


@dataclass(frozen=True)
class NetflixTable(TextTable):
    movie_files: tuple[Place, ...] = field(default=(), kw_only=True)
    """If there are any, they are read as one file: each is too small to be worth a call of the parser."""

    @classmethod
    def of(cls, head: Head, layout: Layout) -> NetflixTable:
        assert layout.dialect
        stored = (head.compression, head.encoding, layout.dialect, 0)
        table = cls(
            head.file,
            head.label,
            tuple(layout.columns),
            (("",) * len(layout.columns),),
            *stored,
            layout=layout,
        )
        start = Block.at_start(head.sample(), head.label)
        (chunk,) = table._parse(iter([start]), Span(0), range(table.width), skip_bad=True)
        if not len(chunk.columns[0]):
            raise NoRowsError(head.label, "has no rows")
        return replace(table, preview=preview_of(chunk.columns))

    @property
    def files(self) -> list[Place]:
        return list(self.movie_files) or [self.file]

    def spans(self) -> list[Span]:
        if not self.movie_files:
            return super().spans()
        return gather_spans(for_each_file(lambda file: file.size(), self.movie_files))

    def _can_skip(self, row: arrow_csv.InvalidRow) -> bool:
        """Not a line that may have been meant to name a movie: its rows would go to the movie above."""
        return "," in row.text and ":" not in row.text

    def _span_start_in(self, window: bytes) -> int | None:
        line = re.search(rb"\n\d+:\r?\n", window)
        return line.start() + 1 if line else None

    def _parse(
        self, blocks: Iterator[Block], span: Span, positions: Sequence[int], skip_bad: bool
    ) -> Iterator[Chunk]:
        movies = ["0"]  # heads no rows, since a span starts with a movie
        for block in blocks:
            cells, misfits, locate = self._split(
                block, {0, *(at - 1 for at in positions if at)}, self.width - 1
            )
            lines = [_MOVIE_LINE.fullmatch(row.text) for row in misfits]
            others = [row for row, line in zip(misfits, lines, strict=True) if not line]
            skipped = self._count_misfits(block, others, self.width - 1, skip_bad)

            movies = [movies[-1], *(line[1] for line in lines if line)]
            starts = rows_before(misfits)[np.array([bool(line) for line in lines], bool)]
            lengths = np.diff(starts, prepend=0, append=len(cells[0]))
            items = plain_integers(pa.array(movies)).take(np.repeat(np.arange(len(movies)), lengths))
            if (is_blank := pc.equal(pc.binary_length(cells[0]), 0)).true_count:
                items = pc.if_else(is_blank, None, items)  # so that a blank line is empty in every column
            yield Chunk(
                [cells[at - 1] if at else items for at in positions], locate, block.bytes_read, skipped
            )

    def _blocks(self, span: Span) -> Iterator[Block]:
        if not self.movie_files:
            yield from super()._blocks(span)
            return
        files, contents, waiting, bytes_read = [], [], 0, 0
        for at in range(span.start, span.stop):
            files.append(self.movie_files[at])
            content = files[-1].read_bytes()
            waiting += len(content)
            contents.append(self._whole_movie(files[-1], content))
            if waiting >= BLOCK_BYTES or at == span.stop - 1:
                bytes_read += waiting
                yield Block(b"".join(contents), partial(self._locate_in, files, contents), bytes_read)
                files, contents, waiting = [], [], 0

    def _whole_movie(self, file: Place, content: bytes) -> bytes:
        content = without_marks(content)
        if not re.match(rb"\d+:", content):
            raise UserError(
                f"{self._label_of(file)} does not start with its movie, as in '17:'. Copy it again."
            )
        return content if content.endswith(b"\n") else content + b"\n"

    def _locate_in(self, files: list[Place], contents: list[bytes], offset: int) -> str:
        starts = [0, *accumulate(map(len, contents[:-1]))]
        at = bisect_right(starts, offset) - 1
        return f"{self._label_of(files[at])}, line {count_lines(contents[at][: offset - starts[at]]) + 1:,}"

    def _label_of(self, file: Place) -> str:
        return self.label.removesuffix(self.file.name) + file.name
