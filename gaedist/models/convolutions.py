"""Layers of message passing."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any, Literal

import torch
from torch import Tensor, nn

from gaedist.models.attention import NeighbourAttention, glorot
from gaedist.models.decoders import Levels
from gaedist.models.networks import Layer, Messages
from gaedist.models.noise import dropout
from gaedist.models.side import Projections
from gaedist.ops import kernels, pool
from gaedist.sampling import Side

SHARED_SCALE = 0.3


class Convolution(Layer):
    """A weighted sum of a node and its neighbours; a matrix, if there is a ``width``; and an activation.

    Args:
        norm: ``symmetric`` divides by the roots of both ends' degrees, and ``left`` takes the mean.
        attends: Whether attention shares out the neighbours' part of that mean.
    """

    def __init__(
        self,
        inputs: int,
        width: int | None = None,
        activation: Callable[[Tensor], Tensor] | None = None,
        norm: Literal["symmetric", "left"] = "symmetric",
        attends: bool = False,
        dropout: float = 0,
    ) -> None:
        super().__init__()
        self.width, self.activation, self.norm, self.dropout = width or inputs, activation, norm, dropout
        self.dense = glorot(inputs, width) if width else None
        self.attention = NeighbourAttention(1, inputs) if attends else None

    def forward(self, messages: Messages) -> Tensor:
        hop, edges = messages.hop, messages.edges
        shares = 1 / (hop.visible + 1)
        if self.attention:
            weights = self.attention(edges, messages.own()[None], messages.other_rows) * edges.each_edge(
                1 - shares
            )
        elif self.norm == "left":
            weights = edges.each_edge(hop.stands_for * shares)
        else:
            weights = (hop.other_degrees.index_select(0, hop.edges.targets) + 1.0).rsqrt_()
            weights *= edges.each_edge(hop.stands_for * shares.sqrt())
        own, others, dense = messages.own_rows, messages.other_rows, self.dense
        # In training, the rows are those that the edges reach. Narrower ones are read faster.
        if messages.key and own is others and dense is not None and self.width < len(dense):
            own = others = own @ dense
            dense = None
        # As edges too, the node's own row needs no pass of its own for the weights or the gradient.
        loops = edges.to_themselves()._replace(targets=hop.own.int())
        rows = pool(edges, weights, others).add_(pool(loops, shares, own))
        rows = rows if dense is None else rows @ dense
        return dropout(
            self.activation(rows) if self.activation else rows, messages.nodes, self.dropout, messages.key
        )


class RatingConvolution(Layer):
    """Each rating level has messages of its own: an input row holds one for each level, side by side.

    ``stack`` keeps the levels' sums apart. ``sum`` adds them up, and a level's message includes those of
    the levels below it. Side data bypasses the convolution, and joins it in the dense layer.
    """

    def __init__(
        self,
        levels: Levels,
        message_width: int,
        width: int,
        accumulate: Literal["stack", "sum"],
        norm: Literal["left", "symmetric"],
        dropout: float,
        side_data: dict[Side, Projections],
        side_width: int,
    ) -> None:
        super().__init__()
        self.levels, self.width, self.accumulate, self.norm, self.dropout = (
            levels,
            width,
            accumulate,
            norm,
            dropout,
        )
        hidden = message_width * (len(levels) if accumulate == "stack" else 1)
        # Part of every message. It tells the levels' shares before the single rows have learned anything.
        self.shared = nn.Parameter(torch.randn(2, len(levels), message_width) * SHARED_SCALE)
        self.side_data = nn.ModuleDict({f"of_{side}": part for side, part in side_data.items() if part})
        self.side_bias = nn.Parameter(torch.zeros(2, side_width))
        # Without side data, the two sides share the dense layer.
        widths = (
            [hidden + side_width * bool(part) for part in side_data.values()] if self.side_data else [hidden]
        )
        self.dense = nn.ParameterList(nn.init.xavier_uniform_(torch.empty(each, width)) for each in widths)

    def forward(self, messages: Messages) -> Tensor:
        nodes, key, is_item = messages.hop.edges.sources, messages.key, messages.side == "items"
        hidden = self._convolve(messages).relu()
        if (name := f"of_{messages.side}") in self.side_data:
            described = self.side_data[name](key, nodes) + self.side_bias[int(is_item)]
            hidden = torch.cat([hidden, described.relu()], 1)
        return dropout(hidden, nodes, self.dropout, key and key.then("hidden")) @ self.dense[-int(is_item)]

    def _convolve(self, messages: Messages) -> Tensor:
        hop, key, count = messages.hop, messages.key, len(self.levels)
        # A sampled sum stands for all neighbours, so dividing it by the degree gives the sample's mean.
        scales, weights = 1 / hop.edges.degrees.clamp(min=1), torch.ones_like(hop.edges.values)
        ops, is_stacked = kernels(weights), self.accumulate == "stack"
        if self.norm == "symmetric":
            scales = scales * hop.degrees.sqrt()
            weights = hop.other_degrees.clamp(min=1).rsqrt().index_select(0, hop.edges.targets)
        if key and self.dropout:  # a node loses all its outgoing messages
            weights *= ops.uniform(hop.edges.targets, 1, key.then("nodes"))[:, 0].ge_(self.dropout)
            scales = scales / (1 - self.dropout)
        edges = messages.edges
        edges = ops.by_type(edges._replace(values=weights), self.levels(edges.values), count)
        rows = messages.other_rows.unflatten(1, (count, -1))
        sums = pool(edges, edges.values, (rows if is_stacked else _RunningSums.apply(rows)).flatten(0, 1))
        totals = edges.each_source(edges.values)
        shared = self.shared[int(messages.side == "items")]
        sums = torch.addcmul(sums.unflatten(0, (-1, count)), totals.view(-1, count, 1), shared)
        return (sums.flatten(1) if is_stacked else sums.sum(1)) * scales[:, None]


class Smoothing(Layer):
    """One of LightGCN's hops. Between hops, a state is the latest rows beside the sum so far."""

    def __init__(self, k: int, number: int, hops: int) -> None:
        super().__init__()
        self.k, self.number, self.hops, self.width = k, number, hops, k if number == hops else 2 * k

    def forward(self, messages: Messages) -> Tensor:
        hop, edges, parts = messages.hop, messages.edges, 1 if self.number == 1 else 2
        weights = hop.other_degrees.clamp(min=1).rsqrt().index_select(0, hop.edges.targets)
        latest = pool(
            edges._replace(targets=edges.targets * parts), weights, messages.other_rows.view(-1, self.k)
        )
        # A sampled sum stands for all neighbours.
        latest = latest * (hop.degrees.sqrt() / edges.degrees.clamp(min=1))[:, None]
        total = messages.own_rows.view(-1, self.k).index_select(0, hop.own * parts + parts - 1) + latest
        return total / (self.hops + 1) if self.number == self.hops else torch.cat([latest, total], 1)


class _RunningSums(torch.autograd.Function):
    """``cumsum`` along a short middle axis, at the speed of a copy."""

    @staticmethod
    def forward(ctx: Any, rows: Tensor) -> Tensor:
        sums = rows.clone()
        for below, above in pairwise(sums.unbind(1)):
            above += below
        return sums

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> Tensor:
        sums = upstream.clone()
        for above, below in pairwise(reversed(sums.unbind(1))):
            below += above
        return sums
