"""Encoders: from a user's seen edges to a code. A score is that code times an item's row.

On ratings, an item's row is ``[factors, 1, bias]`` and a user's code ``[factors, bias, 1]``.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from gaedist.models.embedding import Embedding, Neighbours
from gaedist.ops import Edges, Key, pool, pool_errors
import os
X = lambda k, d: float(os.environ.get(k, d))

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
        rows, (positions,) = self.users(evidence.key_for("users"), evidence.seen.sources)
        return rows.index_select(0, positions)


class Pooled(nn.Module):
    """One linear hop over what the user has rated, whatever the ratings were."""

    def __init__(self, history: Embedding) -> None:
        super().__init__()
        self.history = history

    def forward(self, evidence: Evidence) -> Tensor:
        ((edges, rows),) = self.history.neighbours(evidence.key_for("history"), evidence.seen)
        return pool(edges, torch.ones_like(edges.values), rows) * (edges.degrees[:, None] + 1).rsqrt()


class Residual(nn.Module):
    """Hops that each pass on the error that remains, and so approach the user's ridge solution.

    Each is a step of preconditioned gradient descent, with a learned gain, pull and ridge.
    """

    one: Tensor

    def __init__(self, width: int, hops: int, start: Pooled | None, hidden: int) -> None:
        super().__init__()
        self.start = start
        # Gain and pull are learned as departures from the identity: (hops, 2 * width, width).
        self.mixes = nn.Parameter(torch.zeros(hops, 2 * width, width))
        self.log_gains = nn.Parameter(torch.zeros(hops, width))
        self.log_ridges = nn.Parameter(torch.zeros(hops, width))
        self.refine = nn.Sequential(nn.Linear(2 * width + 1, hidden), nn.SiLU(), nn.Linear(hidden, width)) if hidden else None
        if self.refine:
            nn.init.zeros_(self.refine[2].weight); nn.init.zeros_(self.refine[2].bias)
        self.register_buffer("one", torch.eye(width)[-1], persistent=False)

    def forward(self, evidence: Evidence) -> Tensor:
        edges, rows = evidence.rated
        free, degrees = 1 - self.one, edges.degrees[:, None]
        start = self.start(evidence) * free + self.one if self.start else self.one.expand(len(degrees), -1)
        spread = evidence.spread if X("TIE",1) else torch.where(evidence.spread>.99, 1., X("M",.015))
        curvature = degrees * spread
        base = torch.where(evidence.spread>.99, 4., X("RIDGE",.7))
        ridges, gains = (self.log_ridges*X("LS",3)).exp()*base, (self.log_gains*X("LS",3)).exp() * free * X("GAIN",.7)
        codes = start
        for mix, gain, ridge in zip(self.mixes, gains, ridges, strict=True):
            slope, pull = pool_errors(edges, codes, rows), (codes - start) * ridge
            step = slope + pull
            if X("MIX",1):
                step = step + torch.cat([slope*spread.rsqrt(), pull*spread.rsqrt()], 1) @ (mix*X("MIX",1)*spread.sqrt())
            codes = codes - step * gain / (curvature + ridge)
        if self.refine:
            codes = codes + self.refine(torch.cat([codes, start, degrees.log1p()/2-2], 1)) * free * X("MS",1)
        return codes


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
