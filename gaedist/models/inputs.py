"""What a node brings to a network: its id, its features, or what other parts make of them."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from gaedist.models.embedding import Embedding, Layout
from gaedist.models.noise import dropout, masked
from gaedist.models.side import Projection, as_edges
from gaedist.ops import Key, kernels, pool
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
        features = layout.graph.features(side)
        assert features
        self.projection, self.masking = (
            Projection(as_edges(features, layout.group.device), table_for),
            masking,
        )
        self.projection.weights.stands_for, self.width = (
            f"{side} features",
            self.projection.weights.table.width,
        )

    def forward(self, key: Key | None, nodes: Tensor) -> Tensor:
        entries = self.projection.entries(nodes)
        ((edges, rows),) = self.projection.weights.neighbours(key, entries)
        return pool(edges, masked(entries, self.masking, key), rows)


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
