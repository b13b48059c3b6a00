"""Decoders for edges of several kinds: given ones, snapshots in time, and hidden ones."""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, softplus

from gaedist.models.decoders import Decoder, Dot
from gaedist.models.embedding import Layout
from gaedist.models.inputs import Folded
from gaedist.models.kinds import Kinds, Snapshots
from gaedist.models.losses import Logistic, Loss, Pairs, each_pair, with_gradient_of
from gaedist.models.noise import gumbel_softmax, normal
from gaedist.models.texts import Reviews

SKETCH_COLUMNS, CONTENT_WORDS, TEMPERATURE = 32, 2048, 0.5
VECTOR_KL, DOUBT, BALANCE = 0.01, 0.2, 10  # weights of the divergences from the priors, for each edge


class Diagonals(nn.Module):
    """DistMult: for each of some relations, a product whose columns have weights."""

    def __init__(self, count: int, width: int, mean: float = 1) -> None:
        super().__init__()
        self.weights = nn.Parameter(mean + 0.3 * torch.randn(count, width))
        self.offsets = nn.Parameter(torch.zeros(count, 1))

    def forward(self, pairs: Pairs, weights: Tensor | None = None) -> Tensor:
        """Shape (relations, edges)."""
        return (
            torch.stack(
                [pairs.dots(pairs.users * each) for each in (self.weights if weights is None else weights)]
            )
            + self.offsets
        )

    def tile(self, users: Tensor, items: Tensor) -> Tensor:
        return (users * self.weights[:, None]) @ items.T + self.offsets[:, None]


class Relations(Decoder):
    """A logit for each kind of edge. A pair's score adds up their odds."""

    describes_edges = True

    def __init__(self, kinds: Kinds, width: int) -> None:
        super().__init__()
        self.kinds, self.logits = kinds, Diagonals(len(kinds), width)

    def forward(self, pairs: Pairs) -> Tensor:
        return self.logits(pairs).logsumexp(0)

    def tile(self, users: Tensor, items: Tensor) -> Tensor:
        return self.logits.tile(users, items).logsumexp(0)

    def loss(self, asked: Pairs, negatives: Pairs) -> tuple[Tensor, Tensor]:
        truth, extras = self.kinds.members(self.kinds(asked.edges)).float(), self.logits(negatives)
        loss = 2 * (
            binary_cross_entropy_with_logits(self.logits(asked), truth, reduction="sum")
            + softplus(extras).sum()
        )
        return loss, loss.new_full((), 2 * (truth.numel() + extras.numel()) * math.log(2))

    def describe(self, pairs: Pairs) -> dict[str, Tensor]:
        return {
            f"logit_{name}": each for name, each in zip(self.kinds.names, self.logits(pairs), strict=True)
        }


class AtSnapshot(Dot):
    """A state has a code for each snapshot. Training takes that of an edge's time; inference, the last."""

    def __init__(self, criterion: Loss, snapshots: Snapshots) -> None:
        super().__init__(criterion)
        self.snapshots = snapshots

    def user_vectors(self, codes: Tensor) -> Tensor:
        return codes.chunk(len(self.snapshots), 1)[-1]

    item_vectors = user_vectors

    def loss(self, asked: Pairs, negatives: Pairs) -> tuple[Tensor, Tensor]:
        count, of_asked = len(self.snapshots), self.snapshots(asked.edges).long()
        parts = list(zip(*(each.chunk(count, 1) for each in (asked.users, asked.items)), strict=True))

        def score(pairs: Pairs) -> Tensor:
            scores = [
                pairs._replace(items=items.contiguous()).dots(users.contiguous()) for users, items in parts
            ]
            return torch.stack(scores).gather(0, each_pair(of_asked, pairs, asked)[None])[0]

        return self.criterion(score, asked, negatives)


class Mixture(Decoder):
    """Each pair picks one of ``count`` Gaussian relation vectors, from which its link, the features that its
    ends share, and its text are rebuilt. Given types teach the picks directly.

    Args:
        side_weight: Of all terms but the link's.
    """

    describes_edges = True

    def __init__(
        self, layout: Layout, count: int, width: int, types: Kinds | None, side_weight: float
    ) -> None:
        super().__init__(Logistic())
        self.picks, self.relations = Diagonals(count, width, mean=0), Diagonals(count, width)
        self.log_deviations = nn.Parameter(torch.full((count, width), -2.0))
        self.types, self.side_weight, graph = types, side_weight, layout.graph
        self.features = Folded(layout, "items", SKETCH_COLUMNS) if graph.features("items") else None
        self.group = layout.group
        self.attributes = nn.Linear(width, SKETCH_COLUMNS)
        self.reviews = Reviews(layout, 32, CONTENT_WORDS) if graph.relation.has_texts else None
        self.words = nn.Linear(width, CONTENT_WORDS) if self.reviews else None
        if self.words:
            nn.init.zeros_(self.words.weight)

    def forward(self, pairs: Pairs) -> Tensor:
        return (self._picked(pairs) * self.relations(pairs, self._vectors(pairs)).T).sum(1)

    def tile(self, users: Tensor, items: Tensor) -> Tensor:
        return (self.picks.tile(users, items).softmax(0) * self.relations.tile(users, items)).sum(0)

    def describe(self, pairs: Pairs) -> dict[str, Tensor]:
        return {
            f"relation_{number}": each for number, each in enumerate(self._picked(pairs).T.contiguous(), 1)
        }

    def loss(self, asked: Pairs, negatives: Pairs) -> tuple[Tensor, Tensor]:
        loss, trivial_loss = super().loss(asked, negatives)
        picked, vectors = self._picked(asked), self._vectors(asked)
        spreads = (2 * self.log_deviations).exp() - 2 * self.log_deviations - 1
        divergences = ((self.relations.weights - 1).square() + spreads).mean(1)
        # What all relations share goes to the biases, or the one that starts best would take all links.
        content = self._content_errors(asked, picked, vectors - vectors.mean(0))
        penalty = (
            VECTOR_KL * (picked @ divergences).sum() + self.side_weight * content + self._pick_prior(asked)
        )
        return with_gradient_of(loss, penalty), trivial_loss

    def _content_errors(self, asked: Pairs, picked: Tensor, vectors: Tensor) -> Tensor:
        edges, errors = asked.edges, picked.new_zeros(())
        if self.features:
            sources, targets = (
                self.features(None, each) for each in (edges.each_edge(edges.sources), edges.targets.long())
            )
            errors = errors + (self.attributes(picked @ vectors) - sources * targets).square().sum()
        if self.reviews and self.words:
            words, surprises = (
                self.reviews.words_of(self.reviews(edges)),
                -self.words(vectors).log_softmax(1).T,
            )
            of_relations = (nn.functional.embedding(words, surprises) * (words > 0)[:, :, None]).sum(1)
            errors = errors + 2 * (picked * of_relations).sum()
        return errors

    def _pick_prior(self, asked: Pairs) -> Tensor:
        """The given types; or else that no link is sure of its pick, and each relation gets a share."""
        logs = self.picks(asked).log_softmax(0)
        if self.types:
            return (
                -2
                * self.side_weight
                * (logs[: len(self.types)] * self.types.members(self.types(asked.edges))).sum()
            )
        totals = self.group.sum_with_gradient(logs.exp().sum(1)) + 1e-6
        unevenness = -totals.mean().detach() * (totals / totals.mean()).log().sum() / self.group.size
        return BALANCE * unevenness - DOUBT * logs.mean(0).sum()

    def _picked(self, pairs: Pairs) -> Tensor:
        """Shape (edges, relations)."""
        ids = pairs.edges.hashes(pairs.key) if pairs.key else pairs.places
        return gumbel_softmax(self.picks(pairs).T, ids, TEMPERATURE, pairs.key)

    def _vectors(self, pairs: Pairs) -> Tensor:
        means = self.relations.weights
        if pairs.key is None:
            return means
        noise = normal(
            torch.arange(len(means), device=means.device), means.shape[1], pairs.key.then("vectors")
        )
        return means + self.log_deviations.exp() * noise
