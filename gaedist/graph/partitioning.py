"""The second half of the shuffle: send each edge to its user's partition, and sort it there."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from gaedist.graph.arrow_files import receive, send, write_batches
from gaedist.graph.format import NodeSet, Split, partition_file
from gaedist.graph.numbering import SIDES, Chunk, Numbering, Slot
from gaedist.graph.split import RandomSplit
from gaedist.ops import stable_order
from gaedist.progress import Bar

EDGES_PER_PARTITION = 6_000_000
FEWEST_PARTITIONS = 24  # shared evenly by 1, 2, 3, 4, 6, 8 or 12 workers


def default_partitions(edges: int) -> int:
    count = FEWEST_PARTITIONS
    while count * EDGES_PER_PARTITION < edges:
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


class Built(NamedTuple):
    """One partition in numbers."""

    edges: int
    valid_edges: int
    valid_users: int
    repeated: int
    also_held_out: int
    rating_sum: float
    ratings: tuple[float, float, float, float] | None  # of training edges: mean, variance, lowest, highest


@dataclass(frozen=True)
class Partitioning:
    numbering: Numbering
    chunks: Sequence[Chunk]
    node_sets: dict[str, NodeSet]
    bounds: list[int]
    columns: dict[str, type]  # edge columns to keep
    random_split: RandomSplit | None

    def route(self, bar: Bar, number: int) -> None:
        chunk = self.chunks[number]
        coded = receive(self.numbering.edges_file(chunk.name), 0)
        user_rows, item_rows = (
            self.numbering.rows_of_codes(side, number, self.node_sets[side].slot_sizes) for side in SIDES
        )
        users = coded["user"].to_numpy()
        edges = {"user": user_rows[users], "item": item_rows[coded["item"].to_numpy()]}
        for name, kind in self.columns.items():  # a held-out file may lack some
            edges[name] = coded[name] if name in coded.schema.names else np.zeros(len(coded), kind)
        nobody = len(self.bounds) - 1
        receivers = (np.searchsorted(self.bounds, user_rows, "right") - 1)[users]
        receivers[(edges["user"] < 0) | (edges["item"] < 0)] = nobody
        send(self.numbering.scratch / f"routed-{chunk.name}", pa.record_batch(edges), receivers, nobody + 1)
        bar.advance(chunk.rows)

    def build(self, bar: Bar, partition: int) -> Built:
        batches = [
            receive(self.numbering.scratch / f"routed-{chunk.name}", partition) for chunk in self.chunks
        ]
        splits = np.repeat(
            np.array([chunk.split for chunk in self.chunks], np.uint8), [len(each) for each in batches]
        )
        arrived = pa.Table.from_batches(batches).combine_chunks()
        del batches
        first, last = self.bounds[partition : partition + 2]
        users = arrived["user"].to_numpy() - first
        # Widen first: users times items passes 2**31 on Netflix.
        keys = users.astype(np.int64) * self.node_sets["items"].count + arrived["item"].to_numpy()
        times = arrived["time"].to_numpy() if "time" in self.columns else None
        kept, repeated, also_held_out = _resolve_repeats(keys, splits, times)

        columns = {name: arrived[name].to_numpy()[kept] for name in ("item", *self.columns)}
        degrees = np.bincount(users[kept], minlength=last - first)
        is_valid = splits[kept] == Split.VALID
        if self.random_split:
            is_valid = self.random_split.held_out(np.arange(first, last), degrees, columns["item"])
        columns["split"] = is_valid.view(np.uint8)
        offsets = np.concatenate([[0], degrees.cumsum()])
        lists = {name: pa.LargeListArray.from_arrays(offsets, values) for name, values in columns.items()}
        write_batches(partition_file(self.numbering.folder, "ratings", partition), [pa.record_batch(lists)])

        valid_users = np.unique(np.searchsorted(offsets, np.flatnonzero(is_valid), "right"))
        counts = len(kept), int(is_valid.sum()), len(valid_users), repeated, also_held_out
        bar.advance(len(arrived))
        if (ratings := columns.get("rating")) is None:
            return Built(*counts, 0, None)
        return Built(*counts, ratings.sum(dtype=np.float64), _describe(ratings[~is_valid]))


def _resolve_repeats(
    keys: np.ndarray, splits: np.ndarray, times: np.ndarray | None
) -> tuple[np.ndarray, int, int]:
    """Keep one edge of each pair: the highest split's, then the latest, then the last in the files.

    Returns:
        The positions to keep, by ascending key and without test pairs; how many edges lost to one
        of their own split; how many lost to a held-out one.
    """
    order = stable_order(keys)
    is_last = np.diff(keys[order], append=-1) != 0
    contested = np.flatnonzero(~is_last | ~np.roll(is_last, 1))
    rivals = order[contested]
    by_time = [] if times is None else [times[rivals]]
    order[contested] = rivals = rivals[np.lexsort([*by_time, splits[rivals], keys[rivals]])]

    wins = is_last[contested]
    winners = np.repeat(rivals[wins], np.diff(np.flatnonzero(wins), prepend=-1))
    is_lost = ~wins & (splits[rivals] != Split.TEST)
    also_held_out = int((is_lost & (splits[rivals] != splits[winners])).sum())
    kept = order[is_last]
    return kept[splits[kept] != Split.TEST], int(is_lost.sum()) - also_held_out, also_held_out


def _describe(ratings: np.ndarray) -> tuple[float, float, float, float] | None:
    if not len(ratings):
        return None
    wide = ratings.astype(np.float64)
    return float(wide.mean()), float(wide.var()), float(wide.min()), float(wide.max())
