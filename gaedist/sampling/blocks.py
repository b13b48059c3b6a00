"""Batches as blocks of users, whose edges are sampled into those that are seen and those asked for.

A step takes a slice of every partition, and all draws are hashes of global ids. So the workers'
batches add up to the same global batch, however many workers there are.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from types import MappingProxyType
from typing import NamedTuple

import numpy as np
import torch

from gaedist.graph import Graph, Rows
from gaedist.ops import Edges, Key, kernels, portions
from gaedist.ops.random import SPAN
from gaedist.parallel.group import Group
from gaedist.sampling.adjacency import Bipartite, Side
from gaedist.sampling.residence import rows_on_device
from gaedist.sampling.sweep import runs_of
from gaedist.sampling.walks import Walks


class Hop(NamedTuple):
    """Some nodes of one side, with edges to their neighbours on the other."""

    edges: Edges  # with global rows; a rating is an edge's type
    own: torch.Tensor  # each source's position among the next hop's sources; in the last hop, its global row
    others: torch.Tensor  # int32: the same for each edge's target
    degrees: torch.Tensor  # of the sources, in the whole training graph
    other_degrees: torch.Tensor  # of all nodes of the other side
    fanout: int | None = None  # with which the edges were drawn

    @property
    def stands_for(self) -> torch.Tensor:
        """For each source, how many of its edges each drawn one represents."""
        return (self.degrees / (self.fanout or torch.inf)).clamp(min=1)

    @property
    def visible(self) -> torch.Tensor:
        """About each source's degree without the hidden edges."""
        return self.edges.degrees * self.stands_for

    def scales(self, power: float) -> torch.Tensor:
        """From sums over the drawn edges to whole ones over the degree to this power: (sources, 1)."""
        return (self.stands_for * self.visible.clamp(min=1) ** -power)[:, None]

    def without(self, hidden: torch.Tensor) -> "Hop":
        linked = self.edges._replace(targets=self.others).without(hidden)
        return self._replace(edges=self.edges.without(hidden), others=linked.targets)

    def thinned(self, fanout: int, key: Key) -> "Hop":
        """With a uniform sample of each source's edges."""
        everyone = torch.arange(len(self.own), device=self.own.device)
        edges, linked = (
            kernels(everyone).sample(self.edges._replace(targets=targets), everyone, fanout, key)
            for targets in (self.edges.targets, self.others)
        )
        return self._replace(edges=edges, others=linked.targets)


class Batch(NamedTuple):
    """The two sets have the same users and share no edge, so no target can reach its own prediction."""

    seen: Edges
    asked: Edges
    key: Key
    hops: Sequence[dict[Side, Hop]] = ()
    negatives: Edges | None = None
    nodes: Mapping[Side, torch.Tensor] = MappingProxyType({})  # ascending: those that need a code
    walks: Walks | None = None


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
    cold_share: float = 0
    """In each epoch, this share of the users has no seen edges, as a new user would."""

    def batches(self, start: int = 0) -> Iterator[Batch]:
        """This worker's part of every step from ``start`` on, without end."""
        first_epoch, skipped = divmod(start, self.steps_per_epoch)
        for epoch in count(first_epoch):
            users, cuts, edges = self._plan(epoch)
            for first, last in runs_of(edges[skipped:], portions(self.group.device).window_edges):
                window = cuts[skipped + first : skipped + last + 1]
                rows = rows_on_device(self.graph, self.group, users[window[0] : window[-1]])
                sides = (side.spans((window - window[0]).tolist()) for side in self._divide(rows, epoch))
                first_step = epoch * self.steps_per_epoch + skipped + first
                for step, (asked, seen) in enumerate(zip(*sides, strict=True), first_step):
                    yield Batch(seen, asked, self.key.at(step))
            skipped = 0

    @property
    def work_per_step(self) -> tuple[float, str]:
        """An amount and its unit, for showing progress."""
        return self.graph.train_edges / self.steps_per_epoch, "edges"

    @cached_property
    def bipartite(self) -> Bipartite:
        """The same edges, for look-ups from either side."""
        return Bipartite(self.graph, self.group, self.uses_validation_edges)

    def _plan(self, epoch: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """This worker's users in the order of their steps; where each step begins; each step's edges."""
        users, partitions, degrees, edges_before, edges = self._own_users
        key, order = self.key.then(epoch, "order"), kernels(users).order
        shuffled = order(partitions << 32 | key.hash(users))  # within each partition
        users, degrees = users[shuffled], degrees[shuffled]
        # Each partition starts at another step, or all their first users would crowd into one.
        twice_middle = 2 * (degrees.cumsum(0) - edges_before) - degrees
        turn = twice_middle.double() / (2 * edges) + key.hash(~partitions).double() / SPAN
        steps = (turn % 1 * self.steps_per_epoch).long()
        sizes, totals = (
            steps.new_zeros(self.steps_per_epoch).index_add_(0, steps, each).cpu().numpy()
            for each in (torch.ones_like(degrees), degrees)
        )
        return users[order(steps)].cpu().numpy(), np.concatenate([[0], sizes.cumsum()]), totals

    @cached_property
    def _own_users(self) -> torch.Tensor:
        """(5, users): each one's row, partition and degree; the edges before that partition, and in it."""
        columns, before = [np.zeros((5, 0), np.int64)], 0
        for partition in self.graph.partitions_of(self.group):
            users, degrees = self.graph.users_in(partition), self.graph.degrees_in(partition)
            columns.append(
                np.stack(np.broadcast_arrays(users, partition, degrees, before, max(degrees.sum(), 1)))
            )
            before += degrees.sum()
        return torch.from_numpy(np.concatenate(columns, axis=1)).to(self.group.device)

    def _divide(self, rows: Rows, epoch: int) -> tuple[Edges, Edges]:
        """The asked edges and the seen ones."""
        seen_share = (self.fanout / rows.edges.degrees.clamp(min=1).double()).clamp(max=1 - self.asked_share)
        if self.cold_share:
            seen_share *= self.key.then(epoch, "cold").uniform(rows.edges.sources) >= self.cold_share
        shares = torch.stack([torch.zeros_like(seen_share), seen_share], 1) + self.asked_share
        hidden = torch.zeros_like(rows.held_out) if self.uses_validation_edges else rows.held_out
        bounds = (shares.clamp(max=1) * SPAN).long()
        return kernels(hidden).divide(rows.edges, hidden, bounds, self.key.then(epoch))


class KeySampler(BlockSampler):
    """Batches without edges, for a loss that draws nodes from the step's key."""

    def batches(self, start: int = 0) -> Iterator[Batch]:
        nothing = self.graph.rows(np.arange(0), self.group.device).edges
        return (Batch(nothing, nothing, self.key.at(step)) for step in count(start))

    @property
    def work_per_step(self) -> tuple[float, str]:
        return 1, "steps"
