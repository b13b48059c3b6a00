"""The first half of the shuffle: cut the input into chunks, and give every id its row.

A chunk keeps its edges with ids replaced by codes of its own, and sends its distinct ids to their
slots. A slot numbers its ids in sorted order, so rows do not depend on chunks or workers.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gaedist.errors import UserError
from gaedist.graph.arrow_files import cut, leave, receive, send, write_batches
from gaedist.graph.format import MOST_TYPES, SLOTS, Links, Split, ids_file
from gaedist.graph.ids import TEXT, encode, slots_of
from gaedist.ops.cpu.shuffle import count_values
from gaedist.progress import Bar
from gaedist.storage import Place

SIDES = {"users": "user", "items": "item"}  # each side, and its column in the input
EDGE_COLUMNS = {
    "rating": pa.float32(),
    "weight": pa.float32(),
    "time": pa.int64(),
    "text": TEXT,
    "type": TEXT,
}
CHUNK_ROWS = 6_000_000
CHUNK_BYTES = 2**28  # long ids and reviews end a chunk sooner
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
    text_bytes: int
    types: list[str]  # by its own codes


class Slot(NamedTuple):
    size: int
    only_described: int
    marks: np.ndarray  # some of its rows, ascending, the last one past the end
    edges_before: np.ndarray  # how many of its edges lie before each mark


@dataclass(frozen=True)
class Numbering:
    folder: Place
    scratch: Place
    columns: Sequence[str]  # edge columns to keep
    links: Links | None

    @property
    def node_sets(self) -> dict[str, str]:
        """For each side. Where there is one kind of node, it is stored as the items."""
        return {side: "items" if self.links else side for side in SIDES}

    def scan(self, bar: Bar, job: tuple[int, Part]) -> tuple[list[Chunk], Counter[str]]:
        """A part's chunks, and how many of its rows were skipped for each reason."""
        number, (piece, split) = job
        chunks: list[Chunk] = []
        skipped: Counter[str] = Counter()

        def batches() -> Iterator[pa.RecordBatch]:
            for batch in piece.batches():
                skipped.update(batch.skipped)
                bar.advance(batch.bytes_read)
                yield _as_links(batch.rows, self.links, skipped) if self.links else batch.rows

        for group in _in_groups(filter(len, batches()), CHUNK_ROWS):
            chunks.append(self._write_chunk(f"{number}-{len(chunks)}", split, group))
            group.clear()  # before the next one is read
        return chunks, skipped

    def describe(self, side: str, ids: pa.Array) -> None:
        """Name distinct ids that get a row even without edges."""
        texts = ids.cast(TEXT)
        send(self.scratch / f"described-{side}", pa.record_batch({"id": texts}), slots_of(texts), SLOTS)

    def keep_only(self, side: str, is_kept: np.ndarray, slot_sizes: Sequence[int]) -> None:
        """Name, by their present rows, the ids that are to have a row when they are numbered again."""
        leave(self.scratch / f"kept-{side}", cut(pa.record_batch({"is_kept": is_kept}), slot_sizes))

    def number(self, chunks: Sequence[Chunk], is_again: bool, bar: Bar, job: tuple[str, int]) -> Slot:
        side, slot = job
        met = pa.array([], TEXT)
        edges, replies = np.zeros(0), []
        letters = (receive(self.scratch / f"ids-{side}-{chunk.name}", slot) for chunk in chunks)
        for group in _in_groups(letters, CHUNK_ROWS):
            asked = pa.Table.from_batches(group)
            met, positions = encode(
                pa.chunked_array([met, *asked["id"].chunks])
            )  # earlier ids keep their place
            positions = positions[len(edges) :]
            edges = np.pad(edges, (0, len(met) - len(edges)))
            edges += np.bincount(positions, asked["edges"].to_numpy(), len(met))
            replies += cut(
                pa.record_batch({"code": asked["code"].to_numpy(), "at": positions}), map(len, group)
            )

        known = np.flatnonzero(edges)
        known = known[pc.sort_indices(met.take(known)).to_numpy()]
        described = receive(self.scratch / f"described-{side}", slot)["id"]
        if is_again:
            is_kept = receive(self.scratch / f"kept-{side}", slot)["is_kept"].to_numpy(zero_copy_only=False)
            known, described = known[is_kept[: len(known)]], described[:0]
        ids = met.take(known)
        if len(described):
            described = described.filter(pc.invert(pc.is_in(described, ids))).sort()
        write_batches(
            ids_file(self.folder, side, slot), [pa.record_batch({"id": pa.concat_arrays([ids, described])})]
        )

        rows = np.full(len(met), -1, np.int32)
        rows[known] = np.arange(len(known))
        leave(
            self.scratch / f"rows-{side}-{slot}",
            [pa.record_batch({"code": each["code"], "row": rows[each["at"].to_numpy()]}) for each in replies],
        )
        edges_before = np.concatenate([[0], edges[known].cumsum()])
        marks = np.searchsorted(edges_before, np.linspace(0, edges_before[-1], QUANTILES))
        bar.advance(1)
        return Slot(len(ids) + len(described), len(described), marks, edges_before[marks])

    def rows_of_codes(self, side: str, chunk_number: int, slot_sizes: Sequence[int]) -> np.ndarray:
        """For each of a chunk's codes, its row; negative for an id that has none."""
        name = self.node_sets[side]
        replies = [receive(self.scratch / f"rows-{name}-{slot}", chunk_number) for slot in range(SLOTS)]
        rows = np.empty(sum(map(len, replies)), np.int32)
        for reply, start in zip(replies, np.cumsum([0, *slot_sizes]), strict=False):
            in_slot = reply["row"].to_numpy()
            rows[reply["code"].to_numpy()] = np.where(in_slot < 0, -1, in_slot + start)
        return rows

    def edges_file(self, chunk_name: str) -> Place:
        return self.scratch / f"coded-{chunk_name}"

    def _write_chunk(self, name: str, split: Split, batches: Sequence[pa.RecordBatch]) -> Chunk:
        columns = {
            column: pa.concat_arrays([_edge_column(batch, column) for batch in batches])
            for column in self.columns
        }
        types = []
        if "type" in columns:
            coded = columns["type"].dictionary_encode()
            columns["type"], types = coded.indices, coded.dictionary[: MOST_TYPES + 2].to_pylist()
            type_names([types])
        for side in dict.fromkeys(self.node_sets.values()):
            ends = [column for each, column in SIDES.items() if self.node_sets[each] == side]
            runs = [batch[column] for column in ends for batch in batches]
            is_mixed = len({run.type for run in runs}) > 1
            texts, codes = encode(pa.chunked_array([run.cast(TEXT) if is_mixed else run for run in runs]))
            # Test files only take pairs away. Their ids get no rows, so they cannot shape the model.
            edges = count_values(codes[:0] if split == Split.TEST else codes, len(texts))
            ids = pa.record_batch(
                {"id": texts, "code": np.arange(len(texts), dtype=np.int32), "edges": edges}
            )
            send(self.scratch / f"ids-{side}-{name}", ids, slots_of(texts), SLOTS)
            columns |= zip(
                ends, np.split(codes.astype(np.min_scalar_type(len(texts))), len(ends)), strict=True
            )
        leave(self.edges_file(name), [pa.record_batch(columns)])
        return Chunk(
            name, split, len(columns["item"]), columns["text"].nbytes if "text" in columns else 0, types
        )


def type_names(of_chunks: Iterable[list[str]]) -> list[str]:
    """All chunks' types of edges, in the order of their bits."""
    if len(names := sorted({name for each in of_chunks for name in each if name})) > MOST_TYPES:
        raise UserError(
            f"The edges have more than {MOST_TYPES} types, such as {names[0][:40]!r}. "
            "Merge some, or ignore them with --columns type="
        )
    return names


def _as_links(rows: pa.RecordBatch, links: Links, skipped: Counter[str]) -> pa.RecordBatch:
    """Without links from a node to itself. An undirected one is followed by its reverse."""
    ends = [rows[column] for column in SIDES.values()]
    sources, targets = ends if ends[0].type == ends[1].type else (each.cast(TEXT) for each in ends)
    kept = pc.indices_nonzero(pc.not_equal(sources, targets)).to_numpy().astype(np.int64)
    ways = 2 if links == "undirected" else 1
    skipped["self_links"] += len(rows) - len(kept)
    both, firsts = pa.concat_arrays([sources, targets]), kept[:, None] + np.array([0, len(rows)])
    ids = {"user": both.take(firsts[:, :ways].ravel()), "item": both.take(firsts[:, ::-1][:, :ways].ravel())}
    others = {name: rows[name].take(kept.repeat(ways)) for name in rows.schema.names if name not in ids}
    return pa.record_batch(ids | others)


def _edge_column(rows: pa.RecordBatch, name: str) -> pa.Array:
    """Files may differ in their columns. A row without a weight counts once."""
    if name in rows.schema.names:
        return rows[name].cast(EDGE_COLUMNS[name])
    return pa.repeat(
        pa.scalar({"weight": 1, "text": "", "type": ""}.get(name, 0), EDGE_COLUMNS[name]), len(rows)
    )


def _in_groups(batches: Iterable[pa.RecordBatch], most_rows: int) -> Iterator[list[pa.RecordBatch]]:
    group: list[pa.RecordBatch] = []
    rows = size = 0
    for batch in batches:
        group.append(batch)
        rows, size = rows + len(batch), size + batch.nbytes
        if rows >= most_rows or size >= CHUNK_BYTES:
            yield group
            group, rows, size = [], 0, 0
    if group:
        yield group
