"""What a node brings to a network: its id, its features, or what other parts make of them."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from gaedist.models.embedding import Embedding, Layout
from gaedist.models.noise import dropout, masked
from gaedist.models.side import Projection, as_edges
from gaedist.ops import Edges, Key, kernels, pool
from gaedist.sampling import Side

NODES_AT_ONCE = 8192

TableFor = Callable[[int], Embedding]
"""Makes a table with this many rows."""


class Part(nn.Module):
    """A function of nodes. A step calls it once, on all workers together."""

    width: int

    def forward(self, key: Key | None, nodes: Tensor) -> Tensor:
        """For distinct global rows, of which the last may be the unknown node's: (nodes, width)."""
        raise NotImplementedError


class Computed(Embedding):
    """In training its rows come from a part. The table keeps them for inference."""

    def __init__(self, layout: Layout, side: Side, part: Part) -> None:
        super().__init__(layout, side, part.width, scale=0, rate=0)
        self.part = part

    def forward(self, key: Key | None, *ids: Tensor) -> tuple[Tensor, list[Tensor]]:
        if key is None:
            return super().forward(key, *ids)
        nodes, positions = kernels(ids[0]).distinct(torch.cat(ids))
        return self.part(key, nodes).contiguous(), list(positions.split([len(each) for each in ids]))

    @torch.no_grad()
    def bring_up_to_date(self) -> None:
        table = self.table
        nodes = torch.arange(table.owned.start, table.owned.stop, device=table.values.device)
        for run in table.group.in_step(nodes.split(NODES_AT_ONCE), nodes[:0]):
            table.values[run - table.owned.start] = self.part(None, run)
        table.changed()


class Ids(Part):
    def __init__(self, rows: Embedding) -> None:
        super().__init__()
        self.rows, self.width = rows, rows.table.width

    def forward(self, key: Key | None, nodes: Tensor) -> Tensor:
        return self.rows.rows_of(key, nodes)


class Features(Part):
    """The node's features times a matrix. In training a share ``masking`` of them is left out."""

    def __init__(self, layout: Layout, side: Side, table_for: TableFor, masking: float = 0) -> None:
        super().__init__()
        self.projection, self.masking = Projection(_features_of(layout, side), table_for), masking
        self.projection.weights.stands_for = f"{side} features"
        self.width = self.projection.weights.table.width

    def forward(self, key: Key | None, nodes: Tensor) -> Tensor:
        entries = self.projection.entries(nodes)
        ((edges, rows),) = self.projection.weights.neighbours(key, entries)
        return pool(edges, masked(entries, self.masking, key), rows)


class Fields(Features):
    """The same for each field of the features, such as a file's column, side by side."""

    def __init__(self, layout: Layout, side: Side, table_for: TableFor) -> None:
        super().__init__(layout, side, table_for)
        features = layout.graph.features(side)
        assert features
        self._firsts = [field.first for field in features.fields]
        self.width *= len(self._firsts)

    def forward(self, key: Key | None, nodes: Tensor) -> Tensor:
        entries, count = kernels(nodes).sample(self.projection.matrix, nodes, None, None), len(self._firsts)
        starts = torch.arange(len(nodes) + 1, device=nodes.device)[:, None] << 32 | nodes.new_tensor(
            self._firsts
        )
        offsets = torch.searchsorted(entries.keys(), starts.flatten()[: len(nodes) * count + 1])
        by_field = Edges(nodes.repeat_interleave(count), offsets, *entries[2:])
        ((edges, rows),) = self.projection.weights.neighbours(key, by_field)
        return pool(edges, edges.values, rows).view(len(nodes), self.width)


class Folded(Part):
    """The features themselves. Columns that lie ``width`` apart add up."""

    def __init__(self, layout: Layout, side: Side, width: int) -> None:
        super().__init__()
        self.matrix, self.width = _features_of(layout, side), width

    def forward(self, key: Key | None, nodes: Tensor) -> Tensor:
        entries = kernels(nodes).sample(self.matrix, nodes, None, None)
        places = entries.owners * self.width + entries.targets % self.width
        sums = entries.values.new_zeros(len(nodes) * self.width).index_add_(0, places, entries.values)
        return sums.view(-1, self.width)


class PerDomain(Part):
    """A part, and then for each item the tower of its domain."""

    domains: Tensor

    def __init__(self, layout: Layout, part: Part, tower: Callable[[], nn.Module], width: int) -> None:
        super().__init__()
        self.part, self.width, domains = part, width, np.append(layout.graph.item_domains(), 0)
        self.towers = nn.ModuleList(tower() for _ in layout.graph.relation.domains or [""])
        self.register_buffer("domains", torch.from_numpy(domains), persistent=False)

    def forward(self, key: Key | None, nodes: Tensor) -> Tensor:
        rows = self.part(key, nodes)
        results = torch.stack([tower(rows) for tower in self.towers], 1)
        return results[torch.arange(len(nodes), device=nodes.device), self.domains[nodes]]


class Pictured(Part):
    """Rows that must tell their own item's picture from another's. The last column is the cost of that.

    An item without edges gets the row that suits its picture best, by one Newton step.
    """

    has_edges: Tensor

    def __init__(self, layout: Layout, rows: Embedding, pictures: Part, weight: float) -> None:
        super().__init__()
        self.rows, self.pictures, self.weight, self.width = rows, pictures, weight, rows.k + 1
        has_edges = torch.from_numpy(np.append(layout.has_edges("items"), False))
        self.register_buffer("has_edges", has_edges, persistent=False)

    def forward(self, key: Key | None, nodes: Tensor) -> Tensor:
        strangers = key.then("others").hash(nodes) % self.rows.nodes if key else nodes
        needed, places = kernels(nodes).distinct(torch.cat([nodes, strangers]).int())
        pictures, rows = self.pictures(key, needed).index_select(0, places), self.rows.rows_of(key, nodes)
        own, others = pictures[: len(nodes)], pictures[len(nodes) :]
        costs = softplus(-(rows * own).sum(1, True)) + softplus((rows * others).sum(1, True))
        guesses = (
            self.weight * own / (2 * self.rows.prior.strength + self.weight * own.square().sum(1, True) / 2)
        )
        return torch.cat(
            [torch.where(self.has_edges[nodes, None], rows, guesses.detach()), 2 * self.weight * costs], 1
        )


class Fused(Part):
    """Several parts side by side or, if it ``adds``, their sum."""

    def __init__(self, *parts: Part, adds: bool = False) -> None:
        super().__init__()
        self.parts, self.adds = nn.ModuleList(parts), adds
        self.width = parts[0].width if adds else sum(part.width for part in parts)

    def forward(self, key: Key | None, nodes: Tensor) -> Tensor:
        first, *others = (part(key and key.then(number), nodes) for number, part in enumerate(self.parts))
        return sum(others, first) if self.adds or not others else torch.cat([first, *others], 1)


class Mapped(Part):
    """A part, then dropout, and then a function of each row, whose result has this ``width``."""

    def __init__(
        self, part: Part, function: Callable[[Tensor], Tensor], width: int, dropout: float = 0
    ) -> None:
        super().__init__()
        self.part, self.function, self.width, self.dropout = part, function, width, dropout

    def forward(self, key: Key | None, nodes: Tensor) -> Tensor:
        return self.function(dropout(self.part(key, nodes), nodes, self.dropout, key and key.then("dropout")))


def _features_of(layout: Layout, side: Side) -> Edges:
    features = layout.graph.features(side)
    assert features
    return as_edges(features, layout.group.device)
