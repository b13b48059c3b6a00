"""The first half of the shuffle: cut the input into chunks, and give every id its row.

A chunk keeps its edges with ids replaced by codes of its own, and sends its distinct ids to their
slots. A slot numbers its ids in sorted order, so rows do not depend on chunks or workers.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gaedist.graph.arrow_files import cut, receive, send, write_batches
from gaedist.graph.format import SLOTS, Split, ids_file
from gaedist.graph.ids import TEXT, encode, slots_of
from gaedist.progress import Bar
from gaedist.storage import Place

SIDES = {"users": "user", "items": "item"}  # node set: its column in the input
CHUNK_ROWS = 3_500_000
QUANTILES = 1024


class Piece(Protocol):
    """Part of a file, as ``gaedist.ingest`` reads it."""

    @property
    def size(self) -> int: ...

    def batches(self) -> Iterator[Any]: ...


class Part(NamedTuple):
    piece: Piece
    split: Split


class Chunk(NamedTuple):
    name: str
    split: Split
    rows: int
    empty_rows: int
    integer_ids: dict[str, bool]


class Slot(NamedTuple):
    size: int
    marks: np.ndarray  # some of its rows, ascending, the last one past the end
    edges_before: np.ndarray  # how many of its edges lie before each mark


@dataclass(frozen=True)
class Numbering:
    folder: Place
    scratch: Place

    def scan(self, bar: Bar, job: tuple[int, Part]) -> list[Chunk]:
        number, (piece, split) = job
        chunks: list[Chunk] = []
        waiting: list[pa.RecordBatch] = []
        empty_rows = 0

        def flush() -> None:
            name, table = f"{number}-{len(chunks)}", pa.Table.from_batches(waiting)
            is_integer = {side: pa.types.is_integer(table[column].type) for side, column in SIDES.items()}
            self._write_chunk(name, table)
            chunks.append(Chunk(name, split, len(table), 0, is_integer))
            waiting.clear()

        for batch in piece.batches():
            empty_rows += batch.skipped.get("empty_rows", 0)
            if len(batch.rows):
                waiting.append(batch.rows)
            if sum(map(len, waiting)) >= CHUNK_ROWS:
                flush()
            bar.advance(batch.bytes_read)
        if waiting:
            flush()
        return [chunk._replace(empty_rows=empty_rows) for chunk in chunks[:1]] + chunks[1:]

    def number(self, chunks: Sequence[Chunk], bar: Bar, job: tuple[str, int]) -> Slot:
        side, slot = job
        known = pa.array([], TEXT)
        # Test files only take pairs away. Their ids get no rows, so they cannot shape the model.
        for group in self._received(side, slot, [chunk for chunk in chunks if chunk.split != Split.TEST]):
            known = pc.unique(pa.chunked_array([known, *(batch["id"] for batch in group)]))
        known = known.take(pc.sort_indices(known))
        write_batches(ids_file(self.folder, side, slot), [pa.record_batch({"id": known})])

        replies, edges = [], np.zeros(len(known))
        for group in self._received(side, slot, chunks):
            asked = pa.Table.from_batches(group)
            rows = pc.index_in(asked["id"], known).fill_null(-1).to_numpy()
            replies += cut(pa.record_batch({"code": asked["code"].to_numpy(), "row": rows}), map(len, group))
            edges += np.bincount(rows + 1, asked["edges"].to_numpy(), len(known) + 1)[1:]
        write_batches(self.scratch / f"rows-{side}-{slot}", replies)

        edges_before = np.concatenate([[0], edges.cumsum()])
        marks = np.searchsorted(edges_before, np.linspace(0, edges_before[-1], QUANTILES))
        bar.advance(1)
        return Slot(len(known), marks, edges_before[marks])

    def rows_of_codes(self, side: str, chunk_number: int, slot_sizes: Sequence[int]) -> np.ndarray:
        """For each of a chunk's codes, its row; negative for an id that has none."""
        replies = [receive(self.scratch / f"rows-{side}-{slot}", chunk_number) for slot in range(SLOTS)]
        rows = np.empty(sum(map(len, replies)), np.int32)
        for reply, start in zip(replies, np.cumsum([0, *slot_sizes]), strict=False):
            in_slot = reply["row"].to_numpy()
            rows[reply["code"].to_numpy()] = np.where(in_slot < 0, -1, in_slot + start)
        return rows

    def edges_file(self, chunk_name: str) -> Place:
        return self.scratch / f"coded-{chunk_name}"

    def _write_chunk(self, name: str, table: pa.Table) -> None:
        columns = {column: table[column].combine_chunks() for column in table.column_names[2:]}
        for side, column in SIDES.items():
            texts, columns[column] = encode(table[column])
            edges = np.bincount(columns[column]).astype(np.int32)
            ids = pa.record_batch(
                {"id": texts, "code": np.arange(len(texts), dtype=np.int32), "edges": edges}
            )
            send(self.scratch / f"ids-{side}-{name}", ids, slots_of(texts), SLOTS)
        write_batches(self.edges_file(name), [pa.record_batch(columns)])

    def _received(self, side: str, slot: int, chunks: Iterable[Chunk]) -> Iterator[list[pa.RecordBatch]]:
        """What the chunks sent to a slot, in groups of bounded size."""
        group: list[pa.RecordBatch] = []
        rows = 0
        for chunk in chunks:
            if rows >= 2 * CHUNK_ROWS:
                yield group
                group, rows = [], 0
            group.append(receive(self.scratch / f"ids-{side}-{chunk.name}", slot))
            rows += len(group[-1])
        yield group
