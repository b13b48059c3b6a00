"""Kinds of edges: types, rating levels and snapshots in time. Each can be what a sampler's edges carry."""

import numpy as np
import torch
from torch import Tensor, nn

from gaedist.graph import Graph
from gaedist.models.decoders import Levels
from gaedist.ops import Edges

LATEST = np.iinfo(np.int64).max


class Kinds(nn.Module):
    """An edge's value numbers the set of kinds that it has."""

    sets: Tensor  # bool (kinds, sets)

    def __init__(self, names: list[str], sets: Tensor | None = None) -> None:
        super().__init__()
        self.names = names
        self.register_buffer("sets", torch.eye(len(names)).bool() if sets is None else sets, persistent=False)

    def __len__(self) -> int:
        return len(self.names)

    def forward(self, edges: Edges) -> Tensor:
        """The values for some users' stored edges."""
        raise NotImplementedError

    def members(self, values: Tensor) -> Tensor:
        """Whether each edge is of each kind: (kinds, edges)."""
        return self.sets[:, values.long()]


class Types(Kinds):
    """A pair may have several. One that is not stored has none."""

    def __init__(self, graph: Graph) -> None:
        self._graph, self._bits = graph, np.union1d(graph.relation.type_sets, [0])
        has_bit = self._bits >> np.arange(len(graph.relation.types))[:, None] & 1
        super().__init__(graph.relation.types, torch.from_numpy(has_bit > 0))

    def forward(self, edges: Edges) -> Tensor:
        return edges.values.new_tensor(np.searchsorted(self._bits, self._graph.looked_up(edges, "type", 0)))


class RatingLevels(Kinds):
    def __init__(self, ratings: list[float], levels: Levels) -> None:
        super().__init__([f"{rating:g}" for rating in ratings])
        self.levels = levels

    def forward(self, edges: Edges) -> Tensor:
        return self.levels(edges.values).float()


class Snapshots(Kinds):
    """Spans of time with equally many training edges. A pair that is not stored is in the last."""

    def __init__(self, graph: Graph, count: int) -> None:
        super().__init__([f"snapshot {number + 1}" for number in range(count)])
        self._graph = graph
        self._borders = np.quantile(graph.sample_of("time"), np.arange(1, count) / count, method="lower")

    def forward(self, edges: Edges) -> Tensor:
        return edges.values.new_tensor(
            np.searchsorted(self._borders, self._graph.looked_up(edges, "time", LATEST))
        )


class Clock:
    """Times as shares of the training edges' span. A pair that is not stored is at its end."""

    def __init__(self, graph: Graph) -> None:
        self._graph, times = graph, graph.sample_of("time")
        self._first, self._last = int(times.min()), int(times.max())

    def __call__(self, edges: Edges) -> Tensor:
        times = self._graph.looked_up(edges, "time", self._last)
        return edges.values.new_tensor(((times - self._first) / max(self._last - self._first, 1)).clip(-1, 2))
