"""The general sampler: around a block's asked edges, neighbours on both sides, over several hops.

A node's sample is a function of the step, the hop and the node. So it is the same whichever worker asks,
unless pyg-lib draws it.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Literal, NamedTuple

import torch
from torch import Tensor

from gaedist.ops import Edges, Key, kernels
from gaedist.ops.random import SPAN
from gaedist.sampling.adjacency import OTHER, SIDES, Bipartite, Choose, Side, Values, opposite
from gaedist.sampling.blocks import Batch, BlockSampler, Hop
from gaedist.sampling.pyg import PygEngine
from gaedist.sampling.walks import Walk, visits, walks_from

CANDIDATES = 64
"""Rating-weighted sampling is exact up to this degree, or four times the fan-out. Past that, it chooses
among that many uniformly drawn neighbours, so that a hub costs no more than any other node."""


class Reach(NamedTuple):
    """What a model wants of the sampler."""

    fanouts: tuple[int | None, ...]  # from the asked edges outwards; None takes all neighbours
    weighting: Literal["uniform", "rating"] = "uniform"
    hides_targets: bool = True
    negatives: int = 0  # for each asked edge
    engine: Literal["own", "pyg"] = "own"
    sides: tuple[Side, ...] = SIDES
    """Only ``users`` if one kind of node has the same code at both ends of an edge."""
    listeners: tuple[Side, ...] = SIDES
    """The sides that get messages. The hops of another have no edges."""
    values: Values | None = None
    walk: Walk | None = None


class _Targets(NamedTuple):
    """The asked edges of all workers in a step, as the rule that chose them."""

    is_asking: Tensor  # bool (users,)
    bound: int
    key: Key


@dataclass(frozen=True, kw_only=True)
class HopSampler(BlockSampler):
    """Its batches have ``hops``, and their users ascend. Their ``seen`` edges are empty."""

    reach: Reach

    @cached_property
    def bipartite(self) -> Bipartite:
        return Bipartite(self.graph, self.group, self.uses_validation_edges, self.reach.values)

    def batches(self, start: int = 0) -> Iterator[Batch]:
        reach = self.reach
        for step, block in enumerate(super().batches(start), start):
            key, ops = block.key, kernels(block.asked.values)
            asked = ops.sample(block.asked, ops.order(block.asked.sources), None, None)
            walks = reach.walk and walks_from(asked, self.bipartite, reach.walk, key.then("walks"))
            walked = [each.flatten().int() for each in walks[:2]] if walks else []
            if walks and reach.walk and reach.walk.asks:
                asked, walked = visits(asked, walks, self.graph.is_one_set), []
            unseen = self._negatives(asked, key.then("negatives"))
            ends = [asked.targets, unseen.targets, *walked]
            nodes: dict[Side, Tensor] = (
                {"users": asked.sources, "items": ops.distinct(torch.cat(ends))[0]}
                if reach.sides[1:]
                else {"users": ops.distinct(torch.cat([asked.sources.int(), *ends]))[0]}
            )
            hides = reach.hides_targets and reach.fanouts
            targets = self._targets(asked, step // self.steps_per_epoch) if hides else None
            yield Batch(asked.emptied(), asked, key, self.hops(nodes, key, targets), unseen, nodes, walks)

    def hops(
        self, nodes: dict[Side, Tensor], key: Key, targets: _Targets | None = None
    ) -> list[dict[Side, Hop]]:
        """The neighbourhood of ascending ``nodes``. A hop starts from all nodes reached so far."""
        hops: list[dict[Side, Hop]] = []
        sides = self.reach.sides
        for number, fanout in enumerate(self.reach.fanouts, 1):
            edges = {
                side: self._edges(
                    side, nodes[side], partial(self._choose, side, fanout, key.then(side, number), targets)
                )
                for side in sides
            }
            own, others = dict(nodes), {side: edges[side].targets for side in sides}
            if number < len(self.reach.fanouts):
                for side in sides:
                    reached = [edges[side].sources.int(), edges[other := opposite(side, sides)].targets]
                    nodes = nodes | {side: (found := kernels(own[side]).distinct(torch.cat(reached)))[0]}
                    own[side], others[other] = found[1].split([len(each) for each in reached])
            hops.append(
                {side: self._hop(side, edges[side], own[side], others[side], fanout) for side in sides}
            )
        return hops

    def whole_hop(self, side: Side, nodes: Tensor) -> Hop:
        """Ascending nodes with all their neighbours."""
        edges = self._edges(side, nodes, None)
        return self._hop(side, edges, nodes, edges.targets, None)

    def _edges(self, side: Side, nodes: Tensor, choose: Choose | None) -> Edges:
        if side in self.reach.listeners:
            return self.bipartite[side].edges_of(nodes, choose)
        return Edges(nodes, nodes.new_zeros(len(nodes) + 1), nodes[:0].int(), nodes[:0].float())

    def _hop(self, side: Side, edges: Edges, own: Tensor, others: Tensor, fanout: int | None) -> Hop:
        degrees = self.bipartite.degrees
        return Hop(edges, own, others, degrees(side)[edges.sources], degrees(OTHER[side]), fanout)

    def _choose(
        self,
        side: Side,
        fanout: int | None,
        key: Key,
        targets: _Targets | None,
        own: Edges,
        positions: Tensor,
    ) -> Edges:
        is_weighted = fanout is not None and self.reach.weighting == "rating"
        drawn = fanout and (max(4 * fanout, CANDIDATES) if is_weighted else fanout)
        sample = self._pyg_engines[side] if self.reach.engine == "pyg" else kernels(positions).sample
        edges = sample(own, positions, drawn, key)
        if targets:  # before any rating is looked at
            for from_users in (True, False) if self.graph.is_undirected else (side == "users",):
                edges = kernels(positions).unasked(edges, *targets, from_users)
        return (
            self._favour_high_ratings(edges, fanout, key.then("weights")) if fanout and is_weighted else edges
        )

    @cached_property
    def _pyg_engines(self) -> dict[Side, PygEngine]:
        return {side: PygEngine(self.bipartite[side].own) for side in self.reach.sides}

    def _favour_high_ratings(self, edges: Edges, fanout: int, key: Key) -> Edges:
        """Keep the edges with the largest ``uniform ** (1 / rating)``. A scale that reaches 0 is moved up."""
        weights = edges.values
        if scale := self.graph.scale:
            lift = 0 if scale.lowest > 0 else (scale.highest - scale.lowest) / 4 - scale.lowest
            weights = weights * scale.deviation + (scale.mean + lift)
        draws = kernels(weights).uniform(edges.hashes(key), 1, key)[:, 0]
        return edges.without(kernels(weights).beyond_first(edges.offsets, -draws.log() / weights, fanout))

    def _targets(self, asked: Edges, epoch: int) -> _Targets:
        users = self.group.to_all(
            asked.sources, self.group.swap_counts([len(asked.sources)] * self.group.size)
        )
        is_asking = torch.zeros(self.graph.users.count, dtype=torch.bool, device=users.device)
        return _Targets(
            is_asking.index_fill_(0, users, True), int(self.asked_share * SPAN), self.key.then(epoch)
        )

    def _negatives(self, asked: Edges, key: Key) -> Edges:
        if not self.reach.negatives:
            return asked.emptied()
        known = self.bipartite["users"].edges_of(asked.sources)
        drawn = kernels(known.values).negatives(
            known, asked.degrees * self.reach.negatives, self.graph.items.count, key
        )
        return (
            drawn.without(drawn.each_edge(drawn.sources) == drawn.targets) if self.graph.is_one_set else drawn
        )
