"""Row autoencoders with a row of weights for each item and rating level. Each such row ends in a bias."""

import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from gaedist.models.decoders import Decoder, Levels, with_one
from gaedist.models.losses import Pairs, with_gradient_of
from gaedist.models.networks import Layer, Messages
from gaedist.ops import Edges, dots, kernels, pool


class LevelRow(Layer):
    """The sum of the rows of the levels that a user gave, from the inputs' first columns; plus a bias.

    Args:
        is_ordinal: Whether a level's row includes those of the levels below.
        power: The sum is divided by the degree to this power.
    """

    def __init__(self, levels: Levels, width: int, is_ordinal: bool, power: float) -> None:
        super().__init__()
        self.levels, self.width, self.is_ordinal, self.power = levels, width, is_ordinal, power
        self.bias = nn.Parameter(torch.zeros(width))

    def forward(self, messages: Messages) -> Tensor:
        hop, count = messages.hop, len(self.levels)
        rows = messages.other_rows[:, : count * (self.width + 1)].unflatten(1, (count, -1))
        sums = _sums(
            messages.edges, self.levels(hop.edges.values), rows.cumsum(1) if self.is_ordinal else rows
        )
        return torch.addcmul(self.bias, sums[:, :-1], hop.scales(self.power))


class LevelSoftmax(Decoder):
    """From a user's sigmoid units to a softmax over an item's levels. The score is its mean."""

    def __init__(self, levels: Levels, is_ordinal: bool = False) -> None:
        super().__init__()
        self.levels, self.is_ordinal = levels, is_ordinal

    def forward(self, pairs: Pairs) -> Tensor:
        return self.levels.values @ self.logits(pairs, pairs.users.sigmoid()).softmax(0)

    def tile(self, users: Tensor, items: Tensor) -> Tensor:
        logits = with_one(users.sigmoid() - 0.5) @ items.unflatten(1, (len(self.levels), -1)).permute(1, 2, 0)
        return torch.tensordot(self.levels.values, self._shared(logits).softmax(0), 1)

    def loss(self, asked: Pairs, negatives: Pairs) -> tuple[Tensor, Tensor]:
        return self.levels.surprise(self.logits(asked, asked.users.sigmoid()), asked.edges.values)

    def logits(self, pairs: Pairs, units: Tensor) -> Tensor:
        """Shape (levels, edges). Units count from a half, which only shifts the biases."""
        count, codes = len(self.levels), with_one(units - 0.5)
        rows = pairs.items.reshape(-1, codes.shape[1])
        of_levels = (pairs.edges._replace(targets=pairs.places * count + level) for level in range(count))
        return self._shared(torch.stack([dots(edges, codes, rows) for edges in of_levels]))

    def _shared(self, logits: Tensor) -> Tensor:
        return logits.cumsum(0) if self.is_ordinal else logits


class Boltzmann(LevelSoftmax):
    """Learns by contrastive divergence. It shares its rows with a ``LevelRow`` that reads the asked edges."""

    def __init__(self, levels: Levels, steps: int) -> None:
        super().__init__(levels)
        self.steps = steps

    def loss(self, asked: Pairs, negatives: Pairs) -> tuple[Tensor, Tensor]:
        assert asked.key
        edges, ops = asked.edges._replace(targets=asked.places), kernels(asked.users)
        rows = asked.items.unflatten(1, (len(self.levels), -1))
        real = dreamt = _sums(edges, self.levels(edges.values), rows)
        biases = asked.users - real[:, :-1]
        for step in range(self.steps):
            with torch.no_grad():
                key, chances = asked.key.then(step), (biases + dreamt[:, :-1]).sigmoid()
                units = (ops.uniform(edges.sources, chances.shape[1], key) < chances).float()
                below = self.logits(asked, units).softmax(0).cumsum(0)[:-1]
                drawn = (below < ops.uniform(asked.edges.hashes(key), 1, key).T).sum(0).int()
            dreamt = _sums(edges, drawn, rows)

        def free_energy(sums: Tensor) -> Tensor:
            return sums[:, :-1].sum() / 2 - sums[:, -1].sum() - softplus(biases + sums[:, :-1]).sum()

        with torch.no_grad():
            loss, trivial_loss = super().loss(asked, negatives)
        return with_gradient_of(loss, 2 * (free_energy(real) - free_energy(dreamt))), trivial_loss


def _sums(edges: Edges, levels: Tensor, rows: Tensor) -> Tensor:
    """``rows`` is (items, levels, width)."""
    by_level = edges._replace(targets=edges.targets * rows.shape[1] + levels)
    return pool(by_level, torch.ones_like(edges.values), rows.flatten(0, 1).contiguous())
