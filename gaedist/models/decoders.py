"""Decoders: from the codes of a pair's ends to its score, and the loss that trains it."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import cast

import torch
from torch import Tensor, nn

from gaedist.models.losses import Loss, Pairs, squared
from gaedist.ops import kernels, portions

View = Callable[[Tensor], Tensor]
"""From nodes' states to what a decoder reads of them."""


class Decoder(nn.Module):
    is_product = False
    """Whether a score is just the product of two codes, which ranks all items quickly."""
    describes_edges = False

    def __init__(self, criterion: Loss = squared) -> None:
        super().__init__()
        self.criterion = criterion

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
        return self.criterion(self, asked, negatives)

    def describe(self, pairs: Pairs) -> dict[str, Tensor]:
        """Columns for ``gaedist export``, if it ``describes_edges``."""
        raise NotImplementedError


class Dot(Decoder):
    is_product = True

    def forward(self, pairs: Pairs) -> Tensor:
        return pairs._replace(items=self.item_vectors(pairs.items).contiguous()).dots(
            self.user_vectors(pairs.users).contiguous()
        )


class Product(Decoder):
    """The product of two codes, plus their nodes' biases, which are their last columns."""

    is_product = True

    def __init__(self, criterion: Loss) -> None:
        super().__init__(criterion)
        self.offset = nn.Parameter(torch.zeros(1))

    def forward(self, pairs: Pairs) -> Tensor:
        codes, biases = self._apart(pairs.users)
        return pairs.dots(codes) + biases.index_select(0, pairs.edges.owners)

    def user_vectors(self, codes: Tensor) -> Tensor:
        codes, biases = self._apart(codes)
        return torch.cat([codes, biases[:, None]], 1)

    def item_vectors(self, codes: Tensor) -> Tensor:
        return with_one(codes)

    def _apart(self, users: Tensor) -> tuple[Tensor, Tensor]:
        """Codes that end in 1, which takes up an item's bias; and what is added to all of a user's scores."""
        return with_one(users[:, :-1]), users[:, -1] + self.offset


class Factorised(Dot):
    """A factorisation machine. A state is a vector of ``width`` for each field, and then its linear terms.

    Of all pairs of fields, only those across the two sides depend on both, so a score stays a product.
    """

    def __init__(self, criterion: Loss, width: int) -> None:
        super().__init__(criterion)
        self.width = width

    def user_vectors(self, codes: Tensor) -> Tensor:
        return with_one(torch.cat(self._terms(codes), 1))

    def item_vectors(self, codes: Tensor) -> Tensor:
        sums, own = self._terms(codes)
        return torch.cat([with_one(sums), own], 1)

    def _terms(self, states: Tensor) -> tuple[Tensor, Tensor]:
        fields = states[:, :-1]
        sums = fields.unflatten(1, (-1, self.width)).sum(1)
        return sums, states[:, -1:] + (sums.square().sum(1, True) - fields.square().sum(1, True)) / 2


class AsFields(nn.Module):
    """Makes each of ``k`` numbers a field for ``Factorised``. A bias follows them."""

    def __init__(self, k: int) -> None:
        super().__init__()
        self.factors, self.linear = nn.Parameter(0.1 * torch.randn(k, k)), nn.Linear(k, 1)

    def forward(self, rows: Tensor) -> Tensor:
        numbers, biases = rows[:, :-1], rows[:, -1:]
        return torch.cat([(numbers[:, :, None] * self.factors).flatten(1), self.linear(numbers) + biases], 1)


class Pointwise(Decoder):
    """Works on each pair's two vectors."""

    def score(self, users: Tensor, items: Tensor) -> Tensor:
        """All but their last axes broadcast."""
        raise NotImplementedError

    def forward(self, pairs: Pairs) -> Tensor:
        return self.score(*pairs.ends())

    def tile(self, users: Tensor, items: Tensor) -> Tensor:
        return in_pieces(self.score, users, items)


class Gravity(Pointwise):
    """The target's mass, its last column, less ``pull`` times the logarithm of the squared distance."""

    def __init__(self, criterion: Loss, pull: float) -> None:
        super().__init__(criterion)
        self.pull = pull

    def score(self, users: Tensor, items: Tensor) -> Tensor:
        return (
            items[..., -1] - self.pull * ((users[..., :-1] - items[..., :-1]).square().sum(-1) + 0.01).log()
        )


class Interaction(Pointwise):
    """A perceptron on the codes' product, column by column."""

    def __init__(self, criterion: Loss, width: int, hidden: int) -> None:
        super().__init__(criterion)
        self.layers = perceptron(width, hidden, 1)

    def score(self, users: Tensor, items: Tensor) -> Tensor:
        return self.layers(users * items).squeeze(-1)


class Viewed(Decoder):
    """Another decoder, which reads only a view of each state; by default the same on both sides."""

    def __init__(self, decoder: Decoder, of_users: View, of_items: View | None = None) -> None:
        super().__init__()
        self.decoder, self.of_users, self.of_items = decoder, of_users, of_items or of_users
        self.is_product, self.describes_edges = decoder.is_product, decoder.describes_edges

    def forward(self, pairs: Pairs) -> Tensor:
        return self.decoder(self._viewed(pairs))

    def tile(self, users: Tensor, items: Tensor) -> Tensor:
        return self.decoder.tile(users, items)

    def user_vectors(self, codes: Tensor) -> Tensor:
        return self.decoder.user_vectors(self.of_users(codes))

    def item_vectors(self, codes: Tensor) -> Tensor:
        return self.decoder.item_vectors(self.of_items(codes))

    def loss(self, asked: Pairs, negatives: Pairs) -> tuple[Tensor, Tensor]:
        asked = self._viewed(asked)
        return self.decoder.loss(asked, negatives._replace(users=asked.users, items=asked.items))

    def describe(self, pairs: Pairs) -> dict[str, Tensor]:
        return self.decoder.describe(self._viewed(pairs))

    def _viewed(self, pairs: Pairs) -> Pairs:
        return pairs._replace(
            users=self.of_users(pairs.users).contiguous(), items=self.of_items(pairs.items).contiguous()
        )


class Joined(Decoder):
    """The weighted sum of several scores; by default their mean. Without a loss, each learns by its own."""

    def __init__(
        self, members: Sequence[Decoder], criterion: Loss | None = None, weights: Sequence[float] = ()
    ) -> None:
        super().__init__(criterion or squared)
        self.members, self.learn_apart = nn.ModuleList(members), criterion is None
        self._terms = list(zip(weights or [1 / len(members)] * len(members), members, strict=True))
        self.is_product = all(each.is_product for each in members)

    def forward(self, pairs: Pairs) -> Tensor:
        return cast(Tensor, sum(weight * each(pairs) for weight, each in self._terms))

    def tile(self, users: Tensor, items: Tensor) -> Tensor:
        if self.is_product:
            return super().tile(users, items)
        tiles = (
            weight * each.tile(each.user_vectors(users), each.item_vectors(items))
            for weight, each in self._terms
        )
        return cast(Tensor, sum(tiles))

    def user_vectors(self, codes: Tensor) -> Tensor:
        if not self.is_product:
            return codes
        return torch.cat([weight * each.user_vectors(codes) for weight, each in self._terms], 1)

    def item_vectors(self, codes: Tensor) -> Tensor:
        return (
            torch.cat([each.item_vectors(codes) for _, each in self._terms], 1) if self.is_product else codes
        )

    def loss(self, asked: Pairs, negatives: Pairs) -> tuple[Tensor, Tensor]:
        if not self.learn_apart:
            return super().loss(asked, negatives)
        losses, trivial_losses = zip(*(each.loss(asked, negatives) for _, each in self._terms), strict=True)
        return torch.stack(losses).sum(), torch.stack(trivial_losses).sum()


def columns(first: int, count: int) -> View:
    return lambda states: states[:, first : first + count]


def with_one(rows: Tensor) -> Tensor:
    return nn.functional.pad(rows, (0, 1), value=1.0)


def perceptron(*widths: int, activation: Callable[[], nn.Module] = nn.ReLU) -> nn.Sequential:
    """With an activation between its linear layers."""
    return nn.Sequential(
        *[part for sizes in pairwise(widths) for part in (activation(), nn.Linear(*sizes))][1:]
    )


def in_pieces(score: Callable[[Tensor, Tensor], Tensor], users: Tensor, items: Tensor) -> Tensor:
    """A tile from a score that broadcasts, in pieces that stay in the cache."""
    scores = users.new_empty(len(users), len(items))
    pairs = max(portions(users.device).window_edges // 4 // items.shape[1], 1)
    rows = max(pairs // len(items), 1)
    for some_users, their_scores in zip(users.split(rows), scores.split(rows), strict=True):
        for some_items, part in zip(items.split(pairs), their_scores.split(pairs, 1), strict=True):
            part.copy_(score(some_users[:, None], some_items))
    return scores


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

    def surprise(self, logits: Tensor, ratings: Tensor) -> tuple[Tensor, Tensor]:
        """The loss of a softmax over the levels, from (levels, edges)."""
        loss = -2 * logits.log_softmax(0).gather(0, self(ratings).long()[None]).sum()
        return loss, loss.new_full((), 2 * len(ratings) * math.log(len(self)))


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
        return self.levels.surprise(self._logits(asked), asked.edges.values)

    def _logits(self, pairs: Pairs) -> Tensor:
        """Shape (levels, edges)."""
        return self._mixed(torch.stack([pairs.dots(codes) for codes in pairs.users @ self.bases]))

    def _mixed(self, products: Tensor) -> Tensor:
        return torch.addcmul(self.mixtures @ products, self.offsets, products[0] == 0)
