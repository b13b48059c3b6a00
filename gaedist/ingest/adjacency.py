"""Files with a line for each user, or other node, that lists all its neighbours."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gaedist.ingest.encoding import Head
from gaedist.ingest.layouts import Layout
from gaedist.ingest.lines import Block, LineTable
from gaedist.ingest.table import Chunk, NoRowsError, Span, among, preview_of
from gaedist.ingest.values import plain_integers


@dataclass(frozen=True)
class AdjacencyTable(LineTable):
    """Has a row for each neighbour; or, if its second column holds ``counts``, one for each line."""

    @classmethod
    def of(cls, head: Head, layout: Layout) -> AdjacencyTable:
        assert layout.dialect
        stored = (head.compression, head.encoding, layout.dialect)
        table = cls(
            head.file,
            head.label,
            tuple(layout.columns),
            (),
            *stored,
            layout=layout,
            kinds=tuple(layout.columns.values()),
        )
        start = Block.at_start(head.text(), head.label)
        (chunk,) = table._parse(iter([start]), Span(0), [0, 1], skip_bad=True)
        if not len(chunk.columns[0]):
            raise NoRowsError(head.label, "lists no neighbours")
        return replace(table, preview=preview_of(chunk.columns))

    @property
    def _syntax(self) -> str:
        return "counted lists" if self._is_counted else "adjacency lists"

    @property
    def _is_counted(self) -> bool:
        """Whether a line starts with its length instead of its id, which is then its number from 0."""
        return self.layout is not None and self.layout.syntax == "counted lists"

    @property
    def _can_be_cut(self) -> bool:
        return super()._can_be_cut and not self._is_counted

    def _parse(
        self, blocks: Iterator[Block], span: Span, positions: Sequence[int], skip_bad: bool
    ) -> Iterator[Chunk]:
        lines_before = 0
        for block in blocks:
            lines = pc.ascii_trim_whitespace(pa.array(block.data.splitlines(), pa.string()))
            words = pc.ascii_split_whitespace(lines)
            owners, neighbours = pc.list_element(words, 0), pc.list_slice(words, 1)
            skipped = Counter(empty_rows=pc.equal(lines, "").true_count)
            if self._is_counted:
                lengths = pc.list_value_length(neighbours).cast(pa.string())
                is_bad = pc.and_(pc.not_equal(owners, lengths), pc.not_equal(lines, ""))
                if is_bad.true_count and not skip_bad:
                    row = pc.index(is_bad, True).as_py()
                    raise self._bad_row(
                        block, row, "does not start with the number of its entries. Mend the line."
                    )
                skipped["bad_rows"] = is_bad.true_count
                neighbours = pc.if_else(is_bad, None, neighbours)
                owners = pa.array(np.arange(lines_before, lines_before + len(lines))).cast(pa.string())
                lines_before += len(lines)

            if self.kinds and self.kinds[1] == "counts":
                line_of_row = pc.indices_nonzero(pc.and_(pc.not_equal(lines, ""), neighbours.is_valid()))
                columns = [owners.take(line_of_row), pc.binary_join(neighbours, " ").take(line_of_row)]
            else:
                line_of_row = pc.list_parent_indices(neighbours)
                columns = [plain_integers(owners).take(line_of_row), pc.list_flatten(neighbours)]
            locate = among(line_of_row, partial(self._locate_row, block))
            yield Chunk([columns[at] for at in positions], locate, block.bytes_read, skipped)
