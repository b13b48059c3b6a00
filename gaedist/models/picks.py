"""Ranking by a rectified loss: an item that the user did not pick costs only while it scores above a floor.

Squared error spends most of a code on holding thousands of unlikely items at exactly 0.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from gaedist.models.embedding import Embedding, Layout, Neighbours
from gaedist.models.encoders import Evidence
from gaedist.models.heads import TrainedHead
from gaedist.models.side import Projections
from gaedist.ops import Rivals, dots, excess, pool
from gaedist.sampling import Batch

USUAL_LOG_DEGREE = 3
PACE = 3  # the shared code and the gains learn this much faster than other dense weights


class Rectified(NamedTuple):
    """The chance of a pick is taken to be ``max(score - floor, 0) ** power``."""

    power: float
    rivals: int  # the items that a user is compared with in a step
    floor: float
    rival_weight: float
    evenness: float  # a user's edges each count 1 / degree ** evenness


class PooledPicks(nn.Module):
    """One linear hop, in which ratings scale each column by a learned gain; plus a code that all share.

    With ``has_trends``, each column of both may grow or shrink with the user's degree.
    """

    def __init__(self, history: Embedding, side: Projections, are_events: bool, has_trends: bool) -> None:
        super().__init__()
        self.history, self.side, self.are_events = history, side, are_events
        self.trends = nn.Parameter(torch.zeros(2, history.k)) if has_trends else None
        self.base, self.gains = (nn.Parameter(torch.zeros(history.k)) for _ in range(2))

    def forward(self, evidence: Evidence) -> Tensor:
        ((edges, rows),) = self.history.neighbours(evidence.key_for("history"), evidence.seen)
        sums = pool(edges, edges.values, rows)
        if not self.are_events:
            sums = torch.addcmul(
                pool(edges, torch.ones_like(edges.values), rows), sums, self.gains, value=PACE
            )
        base, scales = PACE * self.base, (edges.degrees[:, None] + 1).rsqrt()
        if self.trends is not None:
            of_scales, of_base = (-2 * scales.log() - USUAL_LOG_DEGREE) * self.trends[:, None]
            base, scales = base + of_base, scales * of_scales.exp()
        codes = torch.addcmul(base, sums, scales)
        return codes + self.side(evidence.key_for("user side"), edges.sources) if self.side else codes


class Direction(nn.Module):
    """The mean of the decoder's own rows, at a given ``length``. Popular items count a little less.

    That length is scaled by the degree to the power ``growth``: few items give a less certain direction.
    """

    item_weights: Tensor

    def __init__(
        self, layout: Layout, side: Projections, weighs_edges: bool, length: float, growth: float
    ) -> None:
        super().__init__()
        self.side, self.weighs_edges, self.length, self.growth = side, weighs_edges, length, growth
        degrees = torch.from_numpy(layout.graph.item_degrees())
        self.register_buffer("item_weights", (degrees + 1.0) ** -0.15, persistent=False)

    def forward(self, evidence: Evidence) -> Tensor:
        (edges, rows), weights = evidence.rated, self.item_weights.index_select(0, evidence.seen.targets)
        sums = pool(edges, weights * edges.values if self.weighs_edges else weights, rows)
        if self.side:
            sums = sums + self.side(evidence.key_for("user side"), evidence.seen.sources)
        trust = (self.growth * (edges.degrees[:, None].log1p() - USUAL_LOG_DEGREE)).exp()
        return nn.functional.normalize(sums, eps=1e-3) * (self.length * trust)


class PickHead(TrainedHead):
    """Each user meets one run of the items, and each run some users, so all rows learn in every step."""

    task = "ranking"
    has_fixed_shapes = True
    has_edges: Tensor

    def __init__(
        self,
        encoder: nn.Module,
        items: Embedding,
        asked_share: float,
        fanout: int,
        layout: Layout,
        rule: Rectified,
    ) -> None:
        super().__init__(encoder, items, asked_share, fanout)
        graph, self.rule, self._are_events = layout.graph, rule, not layout.graph.scale
        self._usual_degree = graph.train_edges / graph.users.count
        # A node without training edges is new, not disliked: it is nobody's rival.
        has_edges = torch.from_numpy(layout.has_edges("items"))
        self._all_have_edges = bool(has_edges.all())
        self.register_buffer("has_edges", nn.functional.pad(has_edges, (0, 1)), persistent=False)

    def loss(self, batch: Batch) -> tuple[Tensor, Tensor]:
        seen, asked, key, (power, _, floor, *_) = batch.seen, batch.asked, batch.key, self.rule
        candidates, first, stride = self.items.candidates(key)
        groups = -(-len(candidates) // self.rule.rivals)
        rivals = Rivals(key.then("rivals").hash(seen.sources) % groups, groups, first, stride)
        rows, (at_seen, at_asked, at) = self.items(key, seen.targets, asked.targets, candidates)
        rated = Neighbours(seen._replace(targets=at_seen), rows)
        codes = self.encoder(Evidence(seen, rated, self.items.mean_square(), key))
        degrees = seen.degrees + asked.degrees
        weights = ((degrees + 1) / self._usual_degree) ** -self.rule.evenness * (degrees > 0)

        scores = dots(asked._replace(targets=at_asked), codes, rows) - floor
        edge_weights = asked.each_edge(weights)
        targets = asked.values if self._are_events else 1.0
        lowest = edge_weights * targets ** (1 + 1 / power) * (power / (power + 1))
        errors = scores.relu() ** (power + 1) / (power + 1) - targets * scores
        error = errors @ edge_weights + lowest.sum()

        weights = weights * (self.rule.rival_weight * groups * stride)
        rows = self._rows_of(candidates, rows, at)
        penalty = excess((seen, asked), rivals, weights, codes, rows, floor, power)
        # The penalty lends only its gradient, so that the loop watches an error that no sample shakes.
        return 2 * (error + (penalty - penalty.detach())), 2 * (lowest + floor * targets * edge_weights).sum()

    def _rows_of(self, candidates: Tensor, rows: Tensor, positions: Tensor) -> Tensor:
        if len(candidates) == self.items.nodes and self._all_have_edges:
            return rows[: self.items.nodes]
        return rows.index_select(0, positions) * self.has_edges.index_select(0, candidates)[:, None]
