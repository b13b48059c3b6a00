"""Batches as blocks of users, whose edges are sampled into those that are seen and those asked for.

A step takes a slice of every partition, and all draws are hashes of global ids. So the workers'
batches add up to the same global batch, however many workers there are.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count, pairwise
from typing import NamedTuple

import numpy as np
import torch

from gaedist.graph import Graph, Rows
from gaedist.ops import Edges, Key, kernels, stable_order
from gaedist.ops.random import SPAN
from gaedist.parallel.group import Group

WINDOW_EDGES = 1_000_000
"""Edges are copied out of the graph for several steps at once, about this many at a time."""


class Batch(NamedTuple):
    """The two sets have the same users and share no edge, so no target can reach its own prediction."""

    seen: Edges
    asked: Edges
    key: Key


def runs_of(sizes: np.ndarray, limit: int) -> Iterator[tuple[int, int]]:
    """Cut a sequence into runs whose sizes add up to about ``limit``."""
    starts = np.flatnonzero(np.diff((sizes.cumsum() - sizes) // limit, prepend=-1))
    return pairwise([*starts.tolist(), len(sizes)])


@dataclass(frozen=True)
class BlockSampler:
    graph: Graph
    group: Group
    key: Key
    steps_per_epoch: int
    asked_share: float
    fanout: int
    """A user's seen edges are thinned to about this many."""
    uses_validation_edges: bool = False

    def batches(self, start: int = 0) -> Iterator[Batch]:
        """This worker's part of every step from ``start`` on, without end."""
        first_epoch, skipped = divmod(start, self.steps_per_epoch)
        for epoch in count(first_epoch):
            users, cuts, edges = self._plan(epoch)
            for first, last in runs_of(edges[skipped:], WINDOW_EDGES):
                window = cuts[skipped + first : skipped + last + 1]
                rows = self.graph.rows(users[window[0] : window[-1]], self.group.device)
                for step, span in enumerate(pairwise(window - window[0]), skipped + first):
                    yield self._divide(rows.span(*span), self.key.then(epoch, step))
            skipped = 0

    def _plan(self, epoch: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """This worker's users in the order of their steps; where each step begins; each step's edges."""
        key, planned = self.key.then(epoch), [np.zeros((3, 0), np.int64)]
        for partition in self.graph.partitions_of(self.group):
            users, degrees = self.graph.users_in(partition), self.graph.degrees_in(partition)
            order = stable_order(key.hash(users))
            users, degrees = users[order], degrees[order]
            # Each partition starts at another step, or all their first users would crowd into one.
            turn = (degrees.cumsum() - degrees / 2) / max(degrees.sum(), 1) + key.hash(~partition) / SPAN
            planned.append(np.stack([users, degrees, (turn % 1 * self.steps_per_epoch).astype(np.int64)]))
        users, degrees, steps = np.concatenate(planned, axis=1)
        sizes, edges = (np.bincount(steps, weights, self.steps_per_epoch) for weights in (None, degrees))
        return users[stable_order(steps)], np.concatenate([[0], sizes.cumsum()]), edges

    def _divide(self, rows: Rows, key: Key) -> Batch:
        seen_share = (self.fanout / rows.edges.degrees.clamp(min=1)).clamp(max=1 - self.asked_share)
        shares = torch.stack([torch.zeros_like(seen_share), seen_share], 1).double() + self.asked_share
        hidden = torch.zeros_like(rows.held_out) if self.uses_validation_edges else rows.held_out
        asked, seen = kernels(hidden).divide(rows.edges, hidden, (shares.clamp(max=1) * SPAN).long(), key)
        return Batch(seen, asked, key)
