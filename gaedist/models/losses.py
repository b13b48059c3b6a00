"""Losses over a batch's asked pairs and its negatives.

Each is a sum, and comes with what it would be for a model that knows nothing. Log-likelihoods are doubled,
which puts them on the scale of a squared error in units of the noise's variance.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import mse_loss, softplus

from gaedist.models.noise import is_masked
from gaedist.ops import Edges, Key, dots


class Pairs(NamedTuple):
    edges: Edges  # with global rows; values are standardised ratings
    places: Tensor  # int32 (edges,): each item's position in ``items``
    users: Tensor  # (sources, width)
    items: Tensor
    key: Key | None  # only in training

    def dots(self, codes: Tensor) -> Tensor:
        """Each pair's item row times its user's row in ``codes``."""
        return dots(self.edges._replace(targets=self.places), codes, self.items)

    def ends(self) -> tuple[Tensor, Tensor]:
        """Each pair's two rows."""
        return self.users.index_select(0, self.edges.owners), self.items.index_select(0, self.places)


Score = Callable[[Pairs], Tensor]
Loss = Callable[[Score, Pairs, Pairs], tuple[Tensor, Tensor]]


def squared(score: Score, asked: Pairs, negatives: Pairs) -> tuple[Tensor, Tensor]:
    """Of ratings."""
    ratings = asked.edges.values
    return mse_loss(score(asked), ratings, reduction="sum"), ratings @ ratings


@dataclass(frozen=True)
class Denoising:
    """Squared error, weighted apart for the ratings that the encoder's ``masking`` hid and the rest."""

    masking: float
    of_masked: float
    of_others: float

    def __call__(self, score: Score, asked: Pairs, negatives: Pairs) -> tuple[Tensor, Tensor]:
        assert asked.key
        ratings, weights = (
            asked.edges.values,
            torch.where(is_masked(asked.edges, self.masking, asked.key), self.of_masked, self.of_others),
        )
        return (score(asked) - ratings).square() @ weights, ratings.square() @ weights


@dataclass(frozen=True)
class Watched:
    """Another loss, from which nothing learns."""

    loss: Loss

    @torch.no_grad()
    def __call__(self, score: Score, asked: Pairs, negatives: Pairs) -> tuple[Tensor, Tensor]:
        return self.loss(score, asked, negatives)


@dataclass(frozen=True)
class Confident:
    """Squared error towards 1 on edges and 0 on negatives, with a weight for each."""

    of_edges: float = 1
    of_negatives: float = 1

    def __call__(self, score: Score, asked: Pairs, negatives: Pairs) -> tuple[Tensor, Tensor]:
        misses, extras = score(asked) - 1, score(negatives)
        loss = self.of_edges * (misses @ misses) + self.of_negatives * (extras @ extras)
        return loss, loss.new_full((), self.of_edges * len(misses))


@dataclass(frozen=True)
class Logistic:
    """A score is the logit of being an edge, and not a negative."""

    of_edges: float = 1

    def __call__(self, score: Score, asked: Pairs, negatives: Pairs) -> tuple[Tensor, Tensor]:
        hits, extras = score(asked), score(negatives)
        loss = 2 * (self.of_edges * softplus(-hits).sum() + softplus(extras).sum())
        return loss, loss.new_full((), 2 * (self.of_edges * len(hits) + len(extras)) * math.log(2))


@dataclass(frozen=True)
class Pairwise:
    """BPR: an edge is to score higher than each of its ``negatives``."""

    negatives: int

    def __call__(self, score: Score, asked: Pairs, negatives: Pairs) -> tuple[Tensor, Tensor]:
        gaps = score(negatives) - score(asked).index_select(0, partners(asked, negatives))
        loss = softplus(gaps).sum() * (2 / self.negatives)
        return loss, loss.new_full((), 2 * len(gaps) * math.log(2) / self.negatives)


@dataclass(frozen=True)
class Softmax:
    """Over all ``items``, for which a user's negatives stand."""

    items: int

    def __call__(self, score: Score, asked: Pairs, negatives: Pairs) -> tuple[Tensor, Tensor]:
        rivals, scores = negatives.edges, score(negatives)
        tops = rivals.each_source(scores.detach(), "max").clamp(min=-1e4)
        sums = rivals.each_source((scores - rivals.each_edge(tops)).exp()).clamp(min=1)
        norms = tops + (sums * self.items / rivals.degrees.clamp(min=1)).log()
        loss = 2 * softplus(asked.edges.each_edge(norms) - score(asked)).sum()
        return loss, loss.new_full((), 2 * len(asked.places) * math.log(self.items + 1))


@dataclass(frozen=True)
class Closeness:
    """The squared distance of an edge's ends, for a score that is their cosine. Alone, it makes all alike."""

    weight: float

    def __call__(self, score: Score, asked: Pairs, negatives: Pairs) -> tuple[Tensor, Tensor]:
        loss = 2 * self.weight * (1 - score(asked)).sum()
        return loss, loss.new_full((), 2 * self.weight * len(asked.places))


def with_gradient_of(loss: Tensor, penalty: Tensor) -> Tensor:
    """Both teach, but the value is the ``loss``'s: the loop watches a plain one."""
    return loss + (penalty - penalty.detach())


def each_pair(of_asked: Tensor, pairs: Pairs, asked: Pairs) -> Tensor:
    """A value of each asked edge, such as its time, for these pairs. A negative takes its partner's."""
    return of_asked if pairs is asked else of_asked[partners(asked, pairs)]


def partners(asked: Pairs, negatives: Pairs) -> Tensor:
    """For each negative, the position of an asked edge of the same user."""
    assert asked.key
    edges, owners = asked.edges, negatives.edges.owners
    # Both sets are sorted by item, so each user's negatives are dealt out from a random start.
    shifts = asked.key.hash(edges.sources) - negatives.edges.offsets[:-1]
    turns = torch.arange(len(owners), device=owners.device) + shifts[owners]
    return edges.offsets[owners] + turns % edges.degrees[owners]
