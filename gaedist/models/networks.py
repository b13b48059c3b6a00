"""Networks that pass messages over sampled hops, on both sides of the graph or among one kind of node.

For inference the items' states after each layer are computed once, from all neighbours, and stored with the
weights. A user's code then needs only that user's edges, as in every other head.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, cast

import torch
from torch import Tensor, nn

from gaedist.models.embedding import Embedding, Layout
from gaedist.ops import Edges, Key, portions
from gaedist.sampling import SIDES, Batch, Hop, HopSampler, Side, opposite, runs_of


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

    @property
    def nodes(self) -> Tensor:
        return self.hop.edges.sources

    def own(self) -> Tensor:
        """The sources' states so far."""
        return self.own_rows.index_select(0, self.hop.own)

    def then(self, *path: int | str) -> "Messages":
        """For a part that draws noise of its own."""
        return self._replace(key=self.key and self.key.then(*path))


class Layer(nn.Module):
    """Serves both sides."""

    width: int  # of its result

    def forward(self, messages: Messages) -> Tensor:
        raise NotImplementedError


class Network(nn.Module):
    """Layers, if any, over a table of input rows for each side. One table for both makes them one side."""

    item_degrees: Tensor

    def __init__(
        self, layout: Layout, users: Embedding, items: Embedding, layers: Sequence[Layer] = ()
    ) -> None:
        super().__init__()
        self.layout, self.users, self.items, self.layers = layout, users, items, nn.ModuleList(layers)
        self.sides: tuple[Side, ...] = SIDES[:1] if users is items else SIDES
        self.item_states = nn.ModuleList(self._states("items", layer) for layer in layers)
        self.register_buffer("item_degrees", torch.from_numpy(layout.graph.item_degrees()), persistent=False)

    @property
    def last_states(self) -> Embedding:
        """Of the items."""
        return cast(Embedding, self.item_states[-1]) if self.layers else self.items

    def forward(self, batch: Batch) -> dict[Side, Tensor]:
        """The states of the batch's nodes."""
        key, tables, rows = batch.key, self._inputs(), {}
        if not self.layers:
            return {side: table.rows_of(key.then(side), batch.nodes[side]) for side, table in tables.items()}
        *inner, outer = map(dict, batch.hops)
        for side, table in tables.items():
            other = opposite(side, self.sides)
            rows[side], (own, others) = table(key.then(side), outer[side].own.int(), outer[other].others)
            outer[side] = outer[side]._replace(own=own)
            outer[other] = outer[other]._replace(others=others)
        for number, (layer, hop) in enumerate(zip(self.layers, [outer, *reversed(inner)], strict=True)):
            rows = {
                side: layer(
                    Messages(
                        side, hop[side], rows[side], rows[opposite(side, self.sides)], key.then(side, number)
                    )
                )
                for side in self.sides
            }
        return rows

    def user_codes(self, seen: Edges) -> Tensor:
        if not self.sides[1:] or not self.layers:
            return (self.users if self.sides[1:] else self.last_states).rows_of(None, seen.sources)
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
        for table in self._inputs().values():
            table.bring_up_to_date()
        if self.layers:
            layer = cast(Layer, self.layers[-1])
            self._fill(self.last_states, self.sides[-1], layer, self.last_inputs(sampler), sampler)

    @torch.no_grad()
    def last_inputs(self, sampler: HopSampler) -> dict[Side, Embedding]:
        """The states of all nodes before the last layer. The items' are stored on the way."""
        tables = self._inputs()
        for layer, item_states in zip(self.layers[:-1], self.item_states, strict=False):
            assert isinstance(layer, Layer) and isinstance(item_states, Embedding)
            following = {
                side: item_states if side == self.sides[-1] else self._states(side, layer)
                for side in self.sides
            }
            for side, states in following.items():
                self._fill(states, side, layer, tables, sampler)
            tables = following
        return tables

    def sweep(self, side: Side, inputs: dict[Side, Embedding], sampler: HopSampler) -> Iterator[Messages]:
        """This worker's nodes, run after run, with all their neighbours. All workers get as many runs."""
        owned, device = inputs[side].table.owned, sampler.group.device
        degrees = sampler.bipartite.degrees(side)[owned.start : owned.stop].cpu().numpy()
        runs = runs_of(degrees * (side in sampler.reach.listeners) + 1, portions(device).window_edges // 4)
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
            inputs[opposite(side, self.sides)](None, hop.others),
        )
        return Messages(side, hop._replace(own=own, others=others), own_rows, other_rows, None)

    def _inputs(self) -> dict[Side, Embedding]:
        return dict(zip(self.sides, (self.users, self.items), strict=False))

    def _states(self, side: Side, layer: Layer) -> Embedding:
        return Embedding(self.layout, side, layer.width, scale=0, rate=0)
