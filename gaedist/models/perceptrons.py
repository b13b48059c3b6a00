"""A decoder that is a multi-layer perceptron on the codes of a pair's ends."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor, nn

from gaedist.models.decoders import Decoder, in_pieces
from gaedist.models.losses import Loss, Pairs, squared
from gaedist.models.noise import dropout
from gaedist.ops import Key
from gaedist.parallel.group import Group
from gaedist.sampling import SIDES, Side

STATISTICS_MEMORY = 0.8


class Noise(NamedTuple):
    """What training knows of some rows."""

    ids: Tensor
    counts: Tensor  # of the pairs that each takes part in
    key: Key


class BatchNorm(nn.Module):
    """Its statistics are over the batches of all workers. Outside training, it uses their moving averages."""

    mean: Tensor
    variance: Tensor

    def __init__(self, width: int, group: Group) -> None:
        super().__init__()
        self.group = group
        self.scale, self.shift = nn.Parameter(torch.ones(width)), nn.Parameter(torch.zeros(width))
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("variance", torch.ones(width))

    def forward(self, rows: Tensor, counts: Tensor | None) -> Tensor:
        """In training, ``counts`` says how often each row occurs in this worker's batch."""
        mean, variance = (self.mean, self.variance) if counts is None else self._observe(rows, counts)
        scale = self.scale * (variance + 1e-5).rsqrt()
        return torch.addcmul(self.shift - mean * scale, rows, scale)

    def _observe(self, rows: Tensor, counts: Tensor) -> tuple[Tensor, Tensor]:
        sums = torch.cat([counts @ rows, counts @ (rows * rows), counts.sum(0, keepdim=True)])
        sums = self.group.sum_with_gradient(sums)
        mean, square = (sums[:-1] / sums[-1].clamp(min=1)).chunk(2)
        # A batch of one pair or none has no variance, and must not erase what is known.
        is_informative = sums[-1] > 1
        mean, variance = (
            torch.where(is_informative, new, old)
            for new, old in ((mean, self.mean), ((square - mean * mean).clamp(min=0), self.variance))
        )
        self.mean.lerp_(mean.detach(), 1 - STATISTICS_MEMORY)
        self.variance.lerp_(variance.detach(), 1 - STATISTICS_MEMORY)
        return mean, variance


class Activation(nn.Module):
    """What follows a hidden layer's matrix: batch norm or else a bias, ReLU, and dropout."""

    def __init__(self, width: int, dropout: float, normalises_over: Group | None) -> None:
        super().__init__()
        self.dropout, self.norm = dropout, normalises_over and BatchNorm(width, normalises_over)
        if not self.norm:
            self.bias = nn.Parameter(torch.zeros(width))

    def forward(self, rows: Tensor, noise: Noise | None = None) -> Tensor:
        rows = (self.norm(rows, noise and noise.counts) if self.norm else rows + self.bias).relu_()
        return dropout(rows, noise.ids, self.dropout, noise.key) if noise else rows


class Perceptron(Decoder):
    """Hidden layers of these ``widths`` on both codes side by side, and one output.

    The first layer's product is taken once for each node, and only the sum of the two for each pair.

    Args:
        towers: Whether each code first passes a hidden layer of its side.
        normalises_over: The workers, for batch norm in every hidden layer.
    """

    def __init__(
        self,
        code_width: int | tuple[int, int],
        widths: Sequence[int],
        dropout: float = 0,
        towers: bool = False,
        normalises_over: Group | None = None,
        criterion: Loss = squared,
    ) -> None:
        super().__init__(criterion)
        of_sides = (code_width, code_width) if isinstance(code_width, int) else code_width
        self._is_noisy = bool(dropout or normalises_over)
        self.towers = nn.ModuleList(nn.Linear(each, each, bias=False) for each in of_sides if towers)
        self.tower_activations = nn.ModuleList(
            Activation(each, dropout, normalises_over) for each in of_sides if towers
        )
        self.entries = nn.ModuleList(nn.Linear(each, widths[0], bias=False) for each in of_sides)
        self.activations = nn.ModuleList(Activation(width, dropout, normalises_over) for width in widths)
        self.layers = nn.ModuleList(nn.Linear(*sizes, bias=False) for sizes in pairwise(widths))
        self.layers.append(nn.Linear(widths[-1], 1))

    def forward(self, pairs: Pairs) -> Tensor:
        edges, places, key = pairs.edges, pairs.places, pairs.key
        of_users = of_items = of_pairs = None
        if key and self._is_noisy:
            ones = torch.ones_like(edges.values)
            items = edges.targets.new_zeros(len(pairs.items)).index_put_((places,), edges.targets)
            counts = ones.new_zeros(len(items)).index_add_(0, places, ones)
            of_users = Noise(edges.sources, edges.degrees.float(), key.then("users"))
            of_items = Noise(items, counts, key.then("items"))
            of_pairs = Noise(edges.hashes(key), ones, key)
        users, items = (
            self._enter("users", pairs.users, of_users),
            self._enter("items", pairs.items, of_items),
        )
        return self._score(users.index_select(0, edges.owners) + items.index_select(0, places), of_pairs)

    def tile(self, users: Tensor, items: Tensor) -> Tensor:
        return in_pieces(
            lambda *ends: self._score(torch.add(*ends)),
            self._enter("users", users),
            self._enter("items", items),
        )

    def _enter(self, side: Side, codes: Tensor, noise: Noise | None = None) -> Tensor:
        number = SIDES.index(side)
        if self.towers:
            codes = self.tower_activations[number](self.towers[number](codes), noise)
        return self.entries[number](codes)

    def _score(self, rows: Tensor, noise: Noise | None = None) -> Tensor:
        for number, (activation, layer) in enumerate(zip(self.activations, self.layers, strict=True)):
            rows = layer(activation(rows, noise and noise._replace(key=noise.key.then(number))))
        return rows.squeeze(-1)
