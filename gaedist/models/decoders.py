"""Decoders: from the codes of a pair's ends to its score, and the loss that trains it."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn

from gaedist.ops import Edges, Key, dots, kernels


class Pairs(NamedTuple):
    edges: Edges  # with global rows; values are standardised ratings
    places: Tensor  # int32 (edges,): each item's position in ``items``
    users: Tensor  # (sources, width)
    items: Tensor
    key: Key | None  # only in training

    def dots(self, codes: Tensor) -> Tensor:
        """Each pair's item row times its user's row in ``codes``."""
        return dots(self.edges._replace(targets=self.places), codes, self.items)


class Decoder(nn.Module):
    is_product = False
    """Whether a score is just the product of two codes, which ranks all items quickly."""

    def forward(self, pairs: Pairs) -> Tensor:
        """Shape (edges,). A rating is standardised."""
        raise NotImplementedError

    def tile(self, users: Tensor, items: Tensor) -> Tensor:
        """The scores of all pairs, from their vectors: (users, items)."""
        return users @ items.T

    def user_vectors(self, codes: Tensor) -> Tensor:
        return codes

    def item_vectors(self, codes: Tensor) -> Tensor:
        return codes

    def loss(self, asked: Pairs, negatives: Pairs) -> tuple[Tensor, Tensor]:
        """A sum over the pairs, and what it would be for a model that knows nothing."""
        ratings = asked.edges.values
        return nn.functional.mse_loss(self(asked), ratings, reduction="sum"), ratings @ ratings


class Product(Decoder):
    """The product of two codes, plus their nodes' biases, which are their last columns.

    For ``clicks`` a score is the logit of being an edge, and not a negative.
    """

    is_product = True

    def __init__(self, clicks: bool) -> None:
        super().__init__()
        self.clicks, self.offset = clicks, nn.Parameter(torch.zeros(1))

    def forward(self, pairs: Pairs) -> Tensor:
        codes, biases = self._apart(pairs.users)
        return pairs.dots(codes) + biases.index_select(0, pairs.edges.owners)

    def user_vectors(self, codes: Tensor) -> Tensor:
        codes, biases = self._apart(codes)
        return torch.cat([codes, biases[:, None]], 1)

    def item_vectors(self, codes: Tensor) -> Tensor:
        return nn.functional.pad(codes, (0, 1), value=1.0)

    def loss(self, asked: Pairs, negatives: Pairs) -> tuple[Tensor, Tensor]:
        if not self.clicks:
            return super().loss(asked, negatives)
        wrong = torch.cat([-self(asked), self(negatives)])
        loss = 2 * nn.functional.softplus(wrong).sum()
        return loss, loss.new_full((), 2 * len(wrong) * math.log(2))

    def _apart(self, users: Tensor) -> tuple[Tensor, Tensor]:
        """Codes that end in 1, which takes up an item's bias; and what is added to all of a user's scores."""
        return nn.functional.pad(users[:, :-1], (0, 1), value=1.0), users[:, -1] + self.offset


class Pairwise(Decoder):
    """The product of two codes, which BPR teaches to be higher for an edge than for each of its negatives."""

    is_product = True

    def __init__(self, negatives: int) -> None:
        super().__init__()
        self.negatives = negatives

    def forward(self, pairs: Pairs) -> Tensor:
        return pairs.dots(pairs.users)

    def loss(self, asked: Pairs, negatives: Pairs) -> tuple[Tensor, Tensor]:
        assert asked.key
        edges, owners = asked.edges, negatives.edges.owners
        # Both sets are sorted by item, so each user's negatives are dealt out from a random start.
        shifts = asked.key.hash(edges.sources) - negatives.edges.offsets[:-1]
        turns = torch.arange(len(owners), device=owners.device) + shifts[owners]
        partners = edges.offsets[owners] + turns % edges.degrees[owners]
        gaps = self(negatives) - self(asked).index_select(0, partners)
        loss = nn.functional.softplus(gaps).sum() * (2 / self.negatives)
        return loss, loss.new_full((), 2 * len(gaps) * math.log(2) / self.negatives)


class Levels(nn.Module):
    """The values that a rating can take, standardised."""

    values: Tensor

    def __init__(self, values: Tensor) -> None:
        super().__init__()
        self.register_buffer("values", values)

    def __len__(self) -> int:
        return len(self.values)

    def forward(self, ratings: Tensor) -> Tensor:
        """The nearest level of each, as int32."""
        borders = (self.values[1:] + self.values[:-1]) / 2
        return kernels(ratings).buckets(ratings, borders)


class Bilinear(Decoder):
    """A softmax over rating levels, each with a bilinear form that mixes a few shared bases.

    A node without edges has a code of zeros. Its pairs get the levels' ``counts`` in the data, and so the
    mean rating. As offsets to all logits, those make for a worse fit.
    """

    offsets: Tensor

    def __init__(self, width: int, bases: int, levels: Levels, counts: Tensor) -> None:
        super().__init__()
        self.levels = levels
        self.register_buffer("offsets", (counts / counts.sum()).log()[:, None])
        self.bases = nn.Parameter(
            torch.stack([nn.init.orthogonal_(torch.empty(width, width)) for _ in range(bases)])
        )
        self.mixtures = nn.Parameter(nn.init.xavier_uniform_(torch.empty(len(levels), bases)))

    def forward(self, pairs: Pairs) -> Tensor:
        return self.levels.values @ self._logits(pairs).softmax(0)

    def tile(self, users: Tensor, items: Tensor) -> Tensor:
        logits = self._mixed((users @ self.bases @ items.T).flatten(1))
        return (self.levels.values @ logits.softmax(0)).view(len(users), len(items))

    def loss(self, asked: Pairs, negatives: Pairs) -> tuple[Tensor, Tensor]:
        truth = self.levels(asked.edges.values).long()
        # Doubled, it is on the scale of a squared error in units of the noise's variance.
        loss = -2 * self._logits(asked).log_softmax(0).gather(0, truth[None]).sum()
        return loss, loss.new_full((), 2 * len(truth) * math.log(len(self.levels)))

    def _logits(self, pairs: Pairs) -> Tensor:
        """Shape (levels, edges)."""
        return self._mixed(torch.stack([pairs.dots(codes) for codes in pairs.users @ self.bases]))

    def _mixed(self, products: Tensor) -> Tensor:
        return torch.addcmul(self.mixtures @ products, self.offsets, products[0] == 0)
