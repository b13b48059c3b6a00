"""Heads: an encoder, the item rows that decode its codes, and the way that both are fitted."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn

from gaedist.models.embedding import Embedding, Neighbours
from gaedist.models.encoders import Evidence, Lookup
from gaedist.models.exports import Export
from gaedist.ops import Edges, Key, dots, spread
from gaedist.sampling import Batch, Bipartite, BlockSampler, Reach, runs_of

Task = Literal["rating", "ranking"]

Passes = Callable[[], Iterable[Edges]]
"""Starts a pass over the training edges."""


class Head(nn.Module):
    task: Task
    lists_by_product = True
    """Whether ``tile`` is a plain product."""
    has_factors = True
    """Whether items whose rows are alike are alike themselves."""
    most_users: int | None = None
    """At once, if their codes are very long."""

    def __init__(self, encoder: nn.Module, items: Embedding) -> None:
        super().__init__()
        self.encoder, self.items = encoder, items

    def encode(
        self, seen: Edges, asked: Edges, key: Key | None = None
    ) -> tuple[Tensor, Neighbours, Neighbours]:
        """The users' codes, from ``seen`` alone; and both edge sets over the item rows."""
        rated, wanted = self.items.neighbours(key, seen, asked)
        return self.encoder(Evidence(seen, rated, self.items.mean_square(), key)), rated, wanted

    @torch.no_grad()
    def codes(self, seen: Edges) -> Tensor:
        """What ``tile`` takes of the users."""
        return _joined([self._codes(seen.span(*run)) for run in self._runs(seen)])

    def scores(self, seen: Edges, asked: Edges) -> Tensor:
        runs = self._runs(seen, asked)
        return torch.cat([self.decode(seen.span(*run), asked.span(*run)) for run in runs])

    @torch.no_grad()
    def products(self, edges: Edges, codes: Tensor) -> Tensor:
        """The scores of these edges for codes that are already known, if they are plain products."""
        parts = []
        for first, last in self._runs(edges):
            ((run, rows),) = self.items.neighbours(None, edges.span(first, last))
            parts.append(dots(run, codes[first:last], self._widened(rows)))
        return _joined(parts)

    def catalogue(self, block_rows: int | None = None) -> Iterator[tuple[int, Tensor]]:
        """What ``tile`` takes of all known items, block by block, each with the number of its first item."""
        for first, block in self.items.served.blocks(block_rows):
            yield first, self._widened(block[: self.items.nodes - first])

    def item_rows(self, items: Tensor) -> Tensor:
        """The same for a few."""
        return self._widened(self.items.rows_of(None, items))

    def decode(self, seen: Edges, asked: Edges, key: Key | None = None) -> Tensor:
        codes, _, wanted = self.encode(seen, asked, key)
        return dots(wanted.edges, codes, wanted.rows)

    def tile(self, codes: Tensor, rows: Tensor) -> Tensor:
        """The scores of all pairs of these users and items."""
        return codes @ rows.T

    def exports(self, edges: Bipartite) -> Iterable[Export]:
        """What it offers to ``gaedist export``. It was trained on ``edges``."""
        return ()

    @property
    def lists_quickly(self) -> bool:
        """Other heads take long to rank all items for all users."""
        return self.lists_by_product or not self.has_factors

    @property
    def reads_history(self) -> bool:
        """Whether a user's code follows the user's edges, and is not just a stored row."""
        return type(self.encoder) is not Lookup

    def embeddings(self) -> dict[str, Embedding]:
        return {name: part for name, part in self.named_modules() if isinstance(part, Embedding)}

    def _codes(self, seen: Edges) -> Tensor:
        (rated,) = self.items.neighbours(None, seen)
        return self.encoder(Evidence(seen, rated, self.items.mean_square(), None))

    def _widened(self, rows: Tensor) -> Tensor:
        return rows

    def _runs(self, *edge_sets: Edges) -> Iterable[tuple[int, int]]:
        """Runs of users for inference, short enough that a sharded table lends few rows at once."""
        shared = self.embeddings().values() if self.items.table.group.size > 1 else ()
        lending = [each.table for each in shared if not each.table.is_at_hand]
        if not lending and not self.most_users:
            return [(0, len(edge_sets[0].sources))]
        limits = (2 * each.block_rows for each in lending if each.count > 2 * each.block_rows)
        limit = min(limits, default=2**40)
        sizes = np.sum([edges.degrees.cpu().numpy() for edges in edge_sets], 0) + (
            limit // self.most_users if self.most_users else 0
        )
        return self.items.table.group.in_step([*runs_of(sizes, limit)] or [(0, 0)], (0, 0))


class TrainedHead(Head):
    """Fitted by the training loop."""

    reach: Reach | None = None
    """What it needs of the general sampler, if blocks of users are not enough."""
    dense_rate = 0.2
    """The dense weights' learning rate, as a share of the rows'."""
    dense_damping = 1e-12
    """Added to the dense weights' mean squared gradient."""
    has_fixed_shapes = False
    """Whether ``loss`` never waits for the device, and gives the same for edges with spare room."""
    pretrains_on_edges = False
    frozen: Sequence[nn.Module] = ()
    """The parts that do not learn in the stage that has begun."""
    opponents: Sequence[nn.Module] = ()
    """If there are any, they learn in odd steps and all other parts in even ones."""
    is_opponents_turn = False

    def __init__(
        self, encoder: nn.Module, items: Embedding, asked_share: float, fanout: int, cold_share: float = 0
    ) -> None:
        super().__init__(encoder, items)
        self.asked_share, self.fanout, self.cold_share = asked_share, fanout, cold_share

    def pretraining(self) -> dict[str, int]:
        """The stages that come before the head's own, with their steps, whose batches have only a key; or, if
        it ``pretrains_on_edges``, with their epochs.
        """
        return {}

    def begin(self, sampler: BlockSampler, pretraining: str | None, step: int) -> None:
        """Get ready to go on from ``step``, in a stage of ``pretraining`` or else in the head's own."""

    def loss(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """The summed squared error, and what it would be if every score were 0."""
        raise NotImplementedError

    def refresh(self, sampler: BlockSampler) -> None:
        """Bring what inference keeps beside the weights up to date with them."""


class RatingHead(TrainedHead):
    task = "rating"
    has_fixed_shapes = True

    def loss(self, batch: Batch) -> tuple[Tensor, Tensor]:
        ratings = batch.asked.values
        return nn.functional.mse_loss(
            self.decode(batch.seen, batch.asked, batch.key), ratings, reduction="sum"
        ), ratings @ ratings


class HistoryHead(RatingHead):
    """Shows the asked edges to its encoder, as SVD++ does. The encoder must not read their ratings."""

    def loss(self, batch: Batch) -> tuple[Tensor, Tensor]:
        return super().loss(batch._replace(seen=batch.asked))


class RankingHead(TrainedHead):
    """Reconstructs asked edges as 1, and every item that is neither asked nor seen as 0."""

    task = "ranking"
    has_fixed_shapes = True
    zero_weight = 1.0
    """How much such a 0 counts."""

    def loss(self, batch: Batch) -> tuple[Tensor, Tensor]:
        codes, seen, asked = self.encode(batch.seen, batch.asked, batch.key)
        # The squared scores of all items add up to z'(V'V)z, so no negatives need to be sampled.
        everywhere = ((codes.T @ codes) * self.items.gram()).sum()
        on_seen, on_asked = dots(seen.edges, codes, seen.rows), dots(asked.edges, codes, asked.rows)
        hits, trivial = self._hits(on_asked, asked.edges)
        squares = everywhere - on_seen @ on_seen
        if self.zero_weight != 1:
            squares = torch.lerp(on_asked @ on_asked, squares, self.zero_weight)
        return squares - 2 * hits + trivial, trivial

    def _hits(self, scores: Tensor, asked: Edges) -> tuple[Tensor, Tensor]:
        """The sums of score times target, and of the targets' squares."""
        return scores.sum(), asked.offsets[-1].float()


class EventHead(RankingHead):
    """For data without ratings, where an edge's value is its strength: that is the target."""

    def _hits(self, scores: Tensor, asked: Edges) -> tuple[Tensor, Tensor]:
        return scores @ asked.values, asked.values @ asked.values


class SolvedHead(Head):
    """Fitted by a few passes over the data."""

    def solve(self, passes: Passes) -> None:
        raise NotImplementedError

    def item_sums(self, passes: Passes, weigh: Callable[[Edges], Tensor]) -> Tensor:
        """For each item that this worker owns, the sum of its edges' weights."""
        width = self.items.table.width
        return self.spread_codes(
            passes, lambda edges: (weigh(edges), edges.values.new_ones(len(edges.sources), width))
        )[:, 0]

    def spread_codes(self, passes: Passes, terms: Callable[[Edges], tuple[Tensor, Tensor]]) -> Tensor:
        """The same for the edges' weights times their users' codes."""
        table = self.items.table
        sums = torch.zeros_like(table.values)
        for edges in passes():
            weights, codes = terms(edges)
            rows, (positions,) = table.borrow(table.values.__getitem__, edges.targets)
            rows.grad = spread(edges._replace(targets=positions), weights, codes, len(rows))
            owned, added = table.collect()
            sums[owned] += added
        return sums


class Popularity(SolvedHead):
    """An item's score is the share of users who have an edge to it."""

    task = "ranking"

    def __init__(self, encoder: nn.Module, items: Embedding, users: int) -> None:
        super().__init__(encoder, items)
        self.users = users

    def solve(self, passes: Passes) -> None:
        self.items.table.values[:, 0] = self.item_sums(passes, _ones) / self.users
        self.items.table.changed()


class Biases(SolvedHead):
    """Alternates between the users' biases, which the encoder finds, and the items'."""

    task = "rating"
    ROUNDS = 3

    def solve(self, passes: Passes) -> None:
        biases, ridge = self.items.table.values[:, 1], self.items.prior.strength
        degrees = self.item_sums(passes, _ones)
        for _ in range(self.ROUNDS):
            errors = self.item_sums(passes, lambda edges: edges.values - self.scores(edges, edges))
            biases += (errors - ridge * biases) / (degrees + ridge)
            self.items.table.changed()


def _joined(parts: list[Tensor]) -> Tensor:
    return torch.cat(parts) if parts[1:] else parts[0]


def _ones(edges: Edges) -> Tensor:
    return torch.ones_like(edges.values)
