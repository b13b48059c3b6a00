"""Heads that pass messages on both sides of the graph, over sampled hops.

For inference the items' states after each layer are computed once, from all neighbours, and stored with the
weights. A user's code then needs only that user's edges, as in every other head.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from gaedist.models.decoders import Decoder, Pairs
from gaedist.models.embedding import Embedding, Layout, Neighbours
from gaedist.models.heads import Task, TrainedHead
from gaedist.ops import Edges, Key, portions
from gaedist.sampling import OTHER, SIDES, Batch, BlockSampler, Hop, HopSampler, Reach, Side, runs_of


class Messages(NamedTuple):
    """What a layer gets, to compute the next state of the sources of ``hop``."""

    side: Side  # of the sources
    hop: Hop  # its ``own`` are positions in ``own_rows``, and its ``others`` in ``other_rows``
    own_rows: Tensor
    other_rows: Tensor
    key: Key | None  # only in training

    @property
    def edges(self) -> Edges:
        """Over ``other_rows``."""
        return self.hop.edges._replace(targets=self.hop.others)


class Layer(nn.Module):
    """Serves both sides."""

    width: int  # of its result

    def forward(self, messages: Messages) -> Tensor:
        raise NotImplementedError


class Network(nn.Module):
    """Layers over a table of input rows for each side."""

    item_degrees: Tensor

    def __init__(self, layout: Layout, users: Embedding, items: Embedding, layers: Sequence[Layer]) -> None:
        super().__init__()
        self.layout, self.users, self.items, self.layers = layout, users, items, nn.ModuleList(layers)
        self.item_states = nn.ModuleList(self._states("items", layer) for layer in layers)
        self.register_buffer("item_degrees", torch.from_numpy(layout.graph.item_degrees()), persistent=False)

    def forward(self, hops: Sequence[dict[Side, Hop]], key: Key) -> dict[Side, Tensor]:
        """The codes of the first hop's sources."""
        *inner, outer = hops
        outer, rows = dict(outer), {}
        for side, table in zip(SIDES, (self.users, self.items), strict=True):
            rows[side], (own, others) = table(
                key.then(side), outer[side].own.int(), outer[OTHER[side]].others
            )
            outer[side], outer[OTHER[side]] = (
                outer[side]._replace(own=own),
                outer[OTHER[side]]._replace(others=others),
            )
        for number, (layer, hop) in enumerate(zip(self.layers, [outer, *reversed(inner)], strict=True)):
            rows = {
                side: layer(Messages(side, hop[side], rows[side], rows[OTHER[side]], key.then(side, number)))
                for side in SIDES
            }
        return rows

    def user_codes(self, seen: Edges) -> Tensor:
        rows, (own,) = self.users(None, seen.sources)
        for layer, items in zip(self.layers, [self.items, *self.item_states], strict=False):
            item_rows, (others,) = items(None, seen.targets)
            rows = layer(
                Messages(
                    "users", Hop(seen, own, others, seen.degrees, self.item_degrees), rows, item_rows, None
                )
            )
            own = torch.arange(len(rows), device=rows.device)
        return rows

    @torch.no_grad()
    def refresh(self, sampler: HopSampler) -> None:
        """Compute the items' states, layer by layer."""
        states, layer = self.item_states[-1], self.layers[-1]
        assert isinstance(layer, Layer) and isinstance(states, Embedding)
        self._fill(states, "items", layer, self.last_inputs(sampler), sampler)

    @torch.no_grad()
    def last_inputs(self, sampler: HopSampler) -> dict[Side, Embedding]:
        """The states of all nodes before the last layer. The items' are stored on the way."""
        tables: dict[Side, Embedding] = {"users": self.users, "items": self.items}
        for layer, item_states in zip(self.layers[:-1], self.item_states, strict=False):
            assert isinstance(layer, Layer) and isinstance(item_states, Embedding)
            following: dict[Side, Embedding] = {"items": item_states, "users": self._states("users", layer)}
            for side, states in following.items():
                self._fill(states, side, layer, tables, sampler)
            tables = following
        return tables

    def sweep(self, side: Side, inputs: dict[Side, Embedding], sampler: HopSampler) -> Iterator[Messages]:
        """This worker's nodes, run after run, with all their neighbours. All workers get as many runs."""
        owned, device = inputs[side].table.owned, sampler.group.device
        degrees = sampler.bipartite[side].degrees[owned.start : owned.stop].cpu().numpy()
        runs = runs_of(degrees + 1, portions(device).window_edges // 4)
        for begin, end in sampler.group.in_step(runs, (0, 0)):
            nodes = torch.arange(owned.start + begin, owned.start + end, device=device)
            yield self._messages(side, sampler.whole_hop(side, nodes), inputs)

    def _fill(
        self, states: Embedding, side: Side, layer: Layer, inputs: dict[Side, Embedding], sampler: HopSampler
    ) -> None:
        table = states.table
        for messages in self.sweep(side, inputs, sampler):
            hop = messages.hop
            table.values[hop.edges.sources - table.owned.start] = layer(messages)
        # The last row, for unknown nodes, is that of a node without edges.
        nobody = hop.edges.span(0, 0)._replace(
            sources=hop.degrees.new_full((1,), states.nodes), offsets=hop.degrees.new_zeros(2)
        )
        alone = Hop(nobody, nobody.sources, nobody.targets, nobody.degrees, hop.other_degrees)
        row = layer(self._messages(side, alone, inputs))
        if states.nodes in table.owned:
            table.values[-1:] = row
        table.changed()

    def _messages(self, side: Side, hop: Hop, inputs: dict[Side, Embedding]) -> Messages:
        (own_rows, (own,)), (other_rows, (others,)) = (
            inputs[side](None, hop.own),
            inputs[OTHER[side]](None, hop.others),
        )
        return Messages(side, hop._replace(own=own, others=others), own_rows, other_rows, None)

    def _states(self, side: Side, layer: Layer) -> Embedding:
        return Embedding(self.layout, side, layer.width, scale=0, rate=0)


class NetworkHead(TrainedHead):
    encoder: Network

    def __init__(
        self,
        task: Task,
        network: Network,
        decoder: Decoder,
        asked_share: float,
        reach: Reach,
        dense_rate: float = TrainedHead.dense_rate,
    ) -> None:
        items = network.item_states[-1]
        assert isinstance(items, Embedding) and len(reach.fanouts) == len(network.layers)
        super().__init__(network, items, asked_share, fanout=0)
        self.task, self.decoder, self.reach, self.dense_rate = task, decoder, reach, dense_rate
        self.lists_by_product = decoder.is_product

    def loss(self, batch: Batch) -> tuple[Tensor, Tensor]:
        assert batch.negatives
        codes, items = self.encoder(batch.hops, batch.key), batch.hops[0]["items"].edges.sources
        places = torch.empty(self.items.nodes, dtype=torch.int32, device=items.device)
        places[items] = torch.arange(len(items), dtype=torch.int32, device=items.device)
        asked, negatives = (
            Pairs(
                edges,
                places.index_select(0, edges.targets),
                codes["users"],
                codes["items"],
                batch.key.then(name),
            )
            for name, edges in (("asked", batch.asked), ("negatives", batch.negatives))
        )
        return self.decoder.loss(asked, negatives)

    def encode(
        self, seen: Edges, asked: Edges, key: Key | None = None
    ) -> tuple[Tensor, Neighbours, Neighbours]:
        (wanted,) = self.items.neighbours(None, asked)
        return self.encoder.user_codes(seen), wanted, wanted

    def decode(self, seen: Edges, asked: Edges, key: Key | None = None) -> Tensor:
        codes, _, wanted = self.encode(seen, asked)
        return self.decoder(Pairs(asked, wanted.edges.targets, codes, wanted.rows, None))

    def tile(self, codes: Tensor, rows: Tensor) -> Tensor:
        return self.decoder.tile(codes, rows)

    def _codes(self, seen: Edges) -> Tensor:
        return self.decoder.user_vectors(self.encoder.user_codes(seen))

    def _widened(self, rows: Tensor) -> Tensor:
        return self.decoder.item_vectors(rows)

    def refresh(self, sampler: BlockSampler) -> None:
        assert isinstance(sampler, HopSampler)
        self.encoder.refresh(sampler)
