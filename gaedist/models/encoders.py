"""Encoders: from a user's seen edges to a code. A score is that code times an item's row.

On ratings, an item's row is ``[factors, 1, bias]`` and a user's code ``[factors, bias, 1]``.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from gaedist.models.embedding import Embedding, Neighbours
from gaedist.models.side import Projections
from gaedist.ops import Edges, Key, pool, pool_errors

FIRST_GAIN = 0.7
LOG_PACE = 3  # gains and ridges learn this much faster than other dense weights
MOST_OVERSHOOT = 1.5


class Evidence(NamedTuple):
    """What an encoder may look at."""

    seen: Edges  # with global rows
    rated: Neighbours  # the same edges, over the decoder's rows
    spread: Tensor  # (width,): the mean square of each column of those rows
    key: Key | None  # only in training

    def key_for(self, name: str) -> Key | None:
        return None if self.key is None else self.key.then(name)


class Lookup(nn.Module):
    """A free row for each user, as in matrix factorisation."""

    def __init__(self, users: Embedding) -> None:
        super().__init__()
        self.users = users

    def forward(self, evidence: Evidence) -> Tensor:
        return self.users.rows_of(evidence.key_for("users"), evidence.seen.sources)


class Pooled(nn.Module):
    """One linear hop over what the user has met, whatever the ratings were; plus the user's own side data."""

    def __init__(
        self, history: Embedding | None, side: Projections | None = None, weighs_edges: bool = False
    ) -> None:
        super().__init__()
        self.history, self.side, self.weighs_edges = history, side, weighs_edges

    def forward(self, evidence: Evidence) -> Tensor:
        codes = [self.side(evidence.key_for("user side"), evidence.seen.sources)] if self.side else []
        if self.history:
            ((edges, rows),) = self.history.neighbours(evidence.key_for("history"), evidence.seen)
            weights = edges.values if self.weighs_edges else torch.ones_like(edges.values)
            codes.append(pool(edges, weights, rows) * (edges.degrees[:, None] + 1).rsqrt())
        return sum(codes[1:], codes[0])


class LookupWithHistory(Lookup):
    """SVD++'s user: a free row, with the pooled history added to its factors."""

    def __init__(self, users: Embedding, history: Pooled) -> None:
        super().__init__(users)
        self.history = history

    def forward(self, evidence: Evidence) -> Tensor:
        extra_columns = self.users.table.width - self.users.k
        return super().forward(evidence) + nn.functional.pad(self.history(evidence), (0, extra_columns))


class Residual(nn.Module):
    """Hops that each pass on the error that remains, and so approach the user's ridge solution.

    A hop is a step of gradient descent on the user's seen errors, scaled by each column's curvature
    and by a learned gain. The ridge is learned too, and pulls towards the code that ``start`` gives.
    """

    one: Tensor
    free: Tensor
    first_gains: Tensor
    first_ridge: Tensor

    def __init__(self, k: int, hops: int, start: Pooled | None, hidden: int) -> None:
        super().__init__()
        width = k + 2
        self.start = start
        self.log_gains = nn.Parameter(torch.zeros(hops, width))
        self.log_ridge = nn.Parameter(torch.zeros(width))
        self.refine = _mlp(2 * width + 1, hidden, width) if hidden else None
        one, ridge = torch.eye(width)[-1], torch.tensor([0.7] * k + [4, 1])
        constants = {"one": one, "free": 1 - one, "first_gains": FIRST_GAIN * (1 - one), "first_ridge": ridge}
        for name, values in constants.items():
            self.register_buffer(name, values, persistent=False)

    def forward(self, evidence: Evidence) -> Tensor:
        edges, rows = evidence.rated
        degrees, start = edges.degrees[:, None], self.one.expand(len(edges.sources), -1)
        if self.start:
            start = torch.addcmul(start, self.start(evidence), self.free)
        ridge = (LOG_PACE * self.log_ridge).exp() * self.first_ridge
        first_gain, *gains = (LOG_PACE * self.log_gains).exp() * self.first_gains
        reach = (degrees * evidence.spread + ridge).reciprocal()  # (users, width)

        slope = pool_errors(edges, start, rows)
        step = slope * reach * first_gain
        origin, codes = start, start - step
        for gain in gains:
            next_slope = torch.addcmul(pool_errors(edges, codes, rows), codes - start, ridge)
            kept = _share_to_keep(step, slope, next_slope)
            # The slope is linear in the code, so taking part of a step back needs no further pass.
            origin, slope, reach = origin.lerp(codes, kept), slope.lerp(next_slope, kept), reach * kept
            step = slope * reach * gain
            codes = origin - step
        if self.refine:
            inputs = torch.cat([codes, start, degrees.log1p() / 2 - 2], 1)
            codes = torch.addcmul(codes, self.refine(inputs), self.free)
        return codes


@torch.no_grad()
def _share_to_keep(step: Tensor, slope_before: Tensor, slope_after: Tensor) -> Tensor:
    """Of a step that went far past the lowest point on its line; else 1. Without this, hops can blow up."""
    before, after = (torch.linalg.vecdot(step, slope)[:, None] for slope in (slope_before, slope_after))
    return (MOST_OVERSHOOT * (before + 1e-6) / ((before - after).abs() + 1e-6)).clamp(max=1)


def _mlp(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    """Gives 0 at first."""
    last = nn.Linear(hidden, outputs, bias=False)
    nn.init.zeros_(last.weight)
    return nn.Sequential(nn.Linear(inputs, hidden), nn.SiLU(), last)


class MeanError(nn.Module):
    """A user's bias alone: the shrunk mean of what the items' biases leave unexplained."""

    def __init__(self, ridge: float) -> None:
        super().__init__()
        self.ridge = ridge

    def forward(self, evidence: Evidence) -> Tensor:
        edges, rows = evidence.rated
        codes = rows.new_tensor([0, 1]).repeat(len(edges.sources), 1)
        codes[:, 0] = -pool_errors(edges, codes, rows)[:, 0] / (edges.degrees + self.ridge)
        return codes


class Constant(nn.Module):
    """The same code for everyone."""

    def forward(self, evidence: Evidence) -> Tensor:
        return evidence.rated.rows.new_ones(len(evidence.seen.sources), 1)
