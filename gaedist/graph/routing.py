"""The second half of the shuffle: send each edge to its user's partition, where it meets its repeats."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from gaedist.graph.arrow_files import gather, receive, send
from gaedist.graph.format import NodeSet, Split
from gaedist.graph.numbering import SIDES, Chunk, Numbering, Slot, type_names
from gaedist.graph.pairs import Arrivals
from gaedist.progress import Bar
from gaedist.storage import Place

EDGES_PER_PARTITION = 6_000_000
TEXT_BYTES_PER_PARTITION = 2**28
FEWEST_PARTITIONS = 24  # shared evenly by 1, 2, 3, 4, 6, 8 or 12 workers


def default_partitions(chunks: Sequence[Chunk]) -> int:
    edges = sum(chunk.rows for chunk in chunks if chunk.split == Split.TRAIN)
    needed = max(
        edges / EDGES_PER_PARTITION, sum(each.text_bytes for each in chunks) / TEXT_BYTES_PER_PARTITION
    )
    count = FEWEST_PARTITIONS
    while count < needed:
        count *= 2
    return count


def balanced_bounds(slots: Sequence[Slot], partitions: int) -> list[int]:
    """Cuts the users into runs with about equal numbers of edges."""
    marks, edges_before, users, edges = [], [], 0, 0
    for slot in slots:
        marks.append(users + slot.marks)
        edges_before.append(edges + slot.edges_before)
        users, edges = users + slot.size, edges + slot.edges_before[-1]
    cuts = np.searchsorted(np.concatenate(edges_before), edges * np.arange(1, partitions) / partitions)
    return [0, *np.concatenate(marks)[cuts].tolist(), users]


@dataclass(frozen=True)
class Routing:
    numbering: Numbering
    chunks: Sequence[Chunk]
    node_sets: dict[str, NodeSet]  # by side
    bounds: list[int]

    @property
    def partitions(self) -> range:
        return range(len(self.bounds) - 1)

    @property
    def types(self) -> list[str]:
        return type_names(chunk.types for chunk in self.chunks if chunk.split != Split.TEST)

    def route(self, bar: Bar, number: int) -> int:
        """Send on a chunk's rows, and return how many had a row for both of their ids."""
        chunk = self.chunks[number]
        coded = receive(self.numbering.edges_file(chunk.name))
        user_rows, item_rows = (
            self.numbering.rows_of_codes(side, number, self.node_sets[side].slot_sizes) for side in SIDES
        )
        nobody = len(self.partitions)
        homes = np.searchsorted(self.bounds, user_rows, "right").astype(np.int32) - 1
        in_home = user_rows - np.take(self.bounds, homes)
        receivers = gather(np.where(user_rows < 0, np.int32(nobody), homes), coded["user"])
        if item_rows.min() < 0:
            receivers = np.where(gather(item_rows, coded["item"]) < 0, np.int32(nobody), receivers)
        # As narrow as they fit, because writing the mailboxes takes longer than sorting them.
        edges = {
            "user": gather(in_home.astype(np.min_scalar_type(np.diff(self.bounds).max())), coded["user"]),
            "item": gather(
                item_rows.astype(np.min_scalar_type(self.node_sets["items"].count)), coded["item"]
            ),
            **{name: coded[name] for name in self.numbering.columns},
        }
        if "type" in edges:
            bits = {name: 1 << bit for bit, name in enumerate(self.types)}
            edges["type"] = np.array([bits.get(name, 0) for name in chunk.types])[coded["type"].to_numpy()]
        send(self._mailbox(chunk), pa.record_batch(edges), receivers, nobody + 1)
        bar.advance(chunk.rows)
        return int(np.count_nonzero(receivers != nobody))

    def arrivals(self, partition: int) -> Arrivals:
        batches = [receive(self._mailbox(chunk), partition) for chunk in self.chunks]
        splits = np.array([chunk.split for chunk in self.chunks], np.uint8).repeat([*map(len, batches)])
        users = np.arange(*self.bounds[partition : partition + 2])
        is_undirected = self.numbering.links == "undirected"
        return Arrivals(pa.Table.from_batches(batches), splits, users, self.node_sets, is_undirected)

    def _mailbox(self, chunk: Chunk) -> Place:
        return self.numbering.scratch / f"routed-{chunk.name}"
