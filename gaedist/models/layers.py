"""Layers that arrange other layers."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from gaedist.models.kinds import Kinds
from gaedist.models.networks import Layer, Messages
from gaedist.models.noise import normal

FIRST_LOG_DEVIATION = -1.5  # at 0, the noise would drown the first steps


class Own(Layer):
    """Some of the node's own columns, unchanged."""

    def __init__(self, first: int, width: int) -> None:
        super().__init__()
        self.first, self.width = first, width

    def forward(self, messages: Messages) -> Tensor:
        return messages.own()[:, self.first : self.first + self.width]


class Apart(Layer):
    """A layer for each side. Their widths may differ only if it is the last."""

    def __init__(self, users: Layer, items: Layer) -> None:
        super().__init__()
        self.users, self.items, self.width = users, items, items.width

    def forward(self, messages: Messages) -> Tensor:
        return (self.users if messages.side == "users" else self.items)(messages)


class Beside(Layer):
    def __init__(self, *layers: Layer) -> None:
        super().__init__()
        self.layers, self.width = nn.ModuleList(layers), sum(layer.width for layer in layers)

    def forward(self, messages: Messages) -> Tensor:
        return torch.cat([layer(messages.then(number)) for number, layer in enumerate(self.layers)], 1)


class Then(Layer):
    """A layer, and then a function of each state, whose result has this ``width`` if it is another."""

    def __init__(self, layer: Layer, function: Callable[[Tensor], Tensor], width: int | None = None) -> None:
        super().__init__()
        self.layer, self.function, self.width = layer, function, width or layer.width

    def forward(self, messages: Messages) -> Tensor:
        return self.function(self.layer(messages))


class ByKind(Layer):
    """A layer for each kind of edge. Their results add up; or, if ``stacks``, each has columns of its own."""

    def __init__(self, kinds: Kinds, layers: Sequence[Layer], stacks: bool) -> None:
        super().__init__()
        self.kinds, self.layers, self.stacks = kinds, nn.ModuleList(layers), stacks
        self.width = layers[0].width * (len(layers) if stacks else 1)

    def forward(self, messages: Messages) -> Tensor:
        hop, count, results = messages.hop, len(self.layers), []
        for number, (layer, is_of_kind) in enumerate(
            zip(self.layers, self.kinds.members(hop.edges.values), strict=True)
        ):
            own = messages.then(number)._replace(hop=hop.without(~is_of_kind))
            if self.stacks:
                rows = (
                    each.chunk(count, 1)[number].contiguous()
                    for each in (messages.own_rows, messages.other_rows)
                )
                own = own._replace(own_rows=next(rows), other_rows=next(rows))
            results.append(layer(own))
        return torch.cat(results, 1) if self.stacks else torch.stack(results).sum(0)


class Gaussian(Layer):
    """Reads another layer's result as ``k`` means and ``k`` log deviations, once for each snapshot.

    It gives a draw in training and else the means; and last the cost, for ``Costs``.

    Args:
        kl: The weight of the divergence from the standard normal distribution.
        drift: That of the divergence from a normal one around the means of the snapshot before.
    """

    def __init__(self, layer: Layer, k: int, kl: float, drift: float = 0) -> None:
        super().__init__()
        self.layer, self.k, self.kl, self.drift, self.width = layer, k, kl, drift, layer.width // 2 + 1

    def forward(self, messages: Messages) -> Tensor:
        means, logs = self.layer(messages).unflatten(1, (-1, 2, self.k)).unbind(2)
        logs = (logs + FIRST_LOG_DEVIATION).clamp(max=4)
        spreads = (2 * logs).exp() - 2 * logs - 1
        costs = self.kl * (means.square() + spreads).sum((1, 2))
        if self.drift:
            costs = costs + self.drift * (
                (means[:, 1:] - means[:, :-1].detach()).square() + spreads[:, 1:]
            ).sum((1, 2))
        codes = means.flatten(1)
        if messages.key:
            codes = codes + logs.flatten(1).exp() * normal(
                messages.nodes, self.width - 1, messages.key.then("draw")
            )
        return torch.cat([codes, costs[:, None]], 1)
