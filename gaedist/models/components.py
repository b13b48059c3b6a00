"""Layers that take each edge to have one of several hidden motives, the components."""

from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor, nn

from gaedist.models.attention import NeighbourAttention, glorot
from gaedist.models.decoders import Decoder
from gaedist.models.exports import Columns, Export
from gaedist.models.heads import Task
from gaedist.models.network_head import NetworkHead
from gaedist.models.networks import Layer, Messages, Network
from gaedist.ops import Edges, Key, pool
from gaedist.sampling import OTHER, SIDES, Batch, Bipartite, Hop, HopSampler, Reach, Side

HALF_TRUSTED_DEGREE = 20
RATING_LIFT = 0.7  # added to a standardised rating, so that a row also tells what was rated at all
GAIN = 30
"""For the inputs of both attentions. The prior keeps rows so small that weights would else stay uniform."""


class RatingRows(Layer):
    """A node's sparse row of ratings times a matrix, whose rows are those of the other side's table."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.width = width

    def forward(self, messages: Messages) -> Tensor:
        return pool(messages.edges, _rating_weights(messages.hop, RATING_LIFT), messages.other_rows)


class Weighed(NamedTuple):
    codes: Tensor  # (sources, width)
    attention: Tensor  # (components, edges): adds up to 1 over a source's edges
    shares: Tensor  # (components, sources): adds up to 1 over the components


class Components(Layer):
    """The decomposer attends to a node's neighbours once for each component; the combiner mixes those.

    An input row holds two parts for each component: first those that stand for the node itself, then those
    that its neighbours see.

    Args:
        adds_ratings: For inputs without ratings: a node adds its neighbours' parts, times their ratings.
    """

    def __init__(self, count: int, width: int, attends: bool, weighs: bool, adds_ratings: bool) -> None:
        super().__init__()
        self.count, self.width = count, width
        # Added to every neighbour's part, so that a mean rating counts before the single rows have learned.
        self.shared = nn.Parameter(torch.randn(len(SIDES), count, 1, width) * 0.3) if adds_ratings else None
        self.attention = nn.ModuleList(NeighbourAttention(count, width, GAIN) for _ in SIDES if attends)
        self.merges = glorot(len(SIDES), count, 2 * width, width)
        self.combiners = nn.ModuleList(
            nn.Sequential(nn.Linear(count * width, width), nn.ReLU(), nn.Linear(width, count))
            for _ in SIDES
            if weighs and count > 1
        )

    def forward(self, messages: Messages) -> Tensor:
        return self.weigh(messages).codes

    def weigh(self, messages: Messages) -> Weighed:
        side, hop, count = SIDES.index(messages.side), messages.hop, self.count
        shape = count, len(hop.own), self.width
        own = messages.own_rows[:, : count * self.width].index_select(0, hop.own)
        own = own.unflatten(1, (count, self.width)).transpose(0, 1)
        edges, parts = self._by_component(messages.edges), messages.other_rows.view(-1, self.width)
        if self.shared is not None:
            weights = _rating_weights(hop)
            own = own + pool(edges, weights.repeat(count), parts).view(shape)
            own = own + hop.edges.each_source(weights)[:, None] * self.shared[side]
        if self.attention:
            attention = self.attention[side](edges, own, parts)
        else:
            attention = edges.each_edge(1 / edges.degrees.clamp(min=1))
        merged = torch.cat([own, pool(edges, attention, parts).view(shape)], 2) @ self.merges[side]
        if self.combiners:
            shares = self.combiners[side](GAIN * merged.transpose(0, 1).flatten(1)).T.softmax(0)
        else:
            shares = merged.new_full(shape[:2], 1 / count)
        return Weighed((shares[:, :, None] * merged).sum(0), attention.view(count, len(hop.others)), shares)

    def _by_component(self, edges: Edges) -> Edges:
        """A copy for each component, whose targets are that component's parts. One kernel call serves all."""
        count, targets = self.count, edges.targets
        numbers = torch.arange(count, 2 * count, dtype=targets.dtype, device=targets.device)
        return Edges.of(
            edges.sources.repeat(count),
            edges.degrees.repeat(count),
            (targets * (2 * count) + numbers[:, None]).flatten(),
            edges.values.repeat(count),
        )


class ComponentsHead(NetworkHead):
    """Its network ends in ``Components``, whose weights it offers for export.

    Args:
        item_fanout: A lower cap on an item's sample. A batch reaches far more items than it has users.
    """

    def __init__(
        self,
        task: Task,
        network: Network,
        decoder: Decoder,
        asked_share: float,
        reach: Reach,
        dense_rate: float,
        item_fanout: int | None,
    ) -> None:
        super().__init__(task, network, decoder, asked_share, reach, dense_rate)
        self.item_fanout = item_fanout

    def loss(self, batch: Batch) -> tuple[Tensor, Tensor]:
        if self.item_fanout:
            first, *further = batch.hops
            items = first["items"].thinned(self.item_fanout, batch.key.then("thinning"))
            batch = batch._replace(hops=[first | {"items": items}, *further])
        return super().loss(batch)

    def exports(self, edges: Bipartite) -> Iterator[Export]:
        sampler = HopSampler(
            edges.graph, edges.group, Key(0), 1, 0, 0, edges.uses_validation_edges, reach=self.reach
        )
        layer, inputs = self.encoder.layers[-1], self.encoder.last_inputs(sampler)
        assert isinstance(layer, Components)
        names = [f"component_{number + 1}" for number in range(layer.count)]

        def shares(side: Side) -> Iterator[Columns]:
            for messages in self.encoder.sweep(side, inputs, sampler):
                weights = layer.weigh(messages).shares
                yield {side[:-1]: messages.hop.edges.sources, **dict(zip(names, weights, strict=True))}

        def attention(side: Side) -> Iterator[Columns]:
            for messages in self.encoder.sweep(side, inputs, sampler):
                edges, weights = messages.hop.edges, layer.weigh(messages).attention
                ends = {side[:-1]: edges.sources[edges.owners], OTHER[side][:-1]: edges.targets}
                yield ends | dict(zip(names, weights, strict=True))

        for side in SIDES:
            yield Export(f"{side[:-1]}_components", shares(side))
            yield Export(f"{side[:-1]}_attention", attention(side))


def _rating_weights(hop: Hop, lift: float = 0) -> Tensor:
    """For a mean of rating times row over each source's sample, which is shrunk for a node with few edges."""
    scales = hop.degrees / (hop.degrees + HALF_TRUSTED_DEGREE) / hop.edges.degrees.clamp(min=1)
    return (hop.edges.values + lift) * hop.edges.each_edge(scales)
