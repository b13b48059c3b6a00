"""Features and side graphs as the prior mean of a node's row, so that a node without edges has a code."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal, cast

import numpy as np
import torch
from torch import Tensor, nn

from gaedist.graph.side import Features
from gaedist.models.embedding import Embedding, Layout, Prior
from gaedist.ops import Edges, Key, kernels, pool
from gaedist.sampling import Side

SIDE_RATE = 0.3  # of the rows' learning rate: many columns add up in one row


def side_matrices(layout: Layout, node_set: str) -> dict[str, Edges]:
    """A node set's features and side graph, as edges from nodes to columns, by what the columns stand for."""
    features, links = layout.graph.features(node_set), layout.graph.links(node_set)
    matrices = {
        f"{node_set} features": features,
        node_set: _neighbourhoods(links) if links and len(links.columns) else None,
    }
    device = layout.group.device
    return {name: as_edges(each, device) for name, each in matrices.items() if each and len(each.columns)}


def _neighbourhoods(links: Features) -> Features:
    """Both directions and the node itself, so that linked nodes share columns; rows of length 1."""
    sources, targets = (
        np.repeat(np.arange(links.width), np.diff(links.offsets)),
        links.columns.astype(np.int64),
    )
    linked, values = np.union1d(sources, targets), links.values / np.abs(links.values).mean()
    ends = np.concatenate([sources, targets, linked]) << 32 | np.concatenate([targets, sources, linked])
    keys, first = np.unique(ends, return_index=True)
    owners, values = keys >> 32, np.concatenate([values, values, np.ones(len(linked))])[first]
    values = (values / np.bincount(owners, values**2)[owners] ** 0.5).astype(np.float32)
    offsets = np.searchsorted(owners, np.arange(links.width + 1))
    return links._replace(offsets=offsets, columns=keys.astype(np.int32), values=values)


def as_edges(matrix: Features, device: torch.device) -> Edges:
    """With one more source, which has no edges, for unknown nodes."""
    offsets = np.append(matrix.offsets, matrix.offsets[-1])
    parts = np.arange(len(offsets) - 1), offsets, matrix.columns, matrix.values
    return Edges(*(torch.tensor(part, device=device) for part in parts))


class Projection(nn.Module):
    """Rows of a sparse matrix times a table that has a row for each of its columns."""

    def __init__(self, matrix: Edges, table_for: Callable[[int], Embedding]) -> None:
        super().__init__()
        self.matrix, self.weights = matrix, table_for(int(matrix.targets.max()) + 1)
        self.mean_square = float(matrix.values.square().sum()) / (
            len(matrix.sources) - 1
        )  # of a row's length
        self._most_entries = np.append(0, np.sort(matrix.degrees.cpu().numpy())[::-1].cumsum())

    def forward(self, key: Key | None, nodes: Tensor | range) -> Tensor:
        """Shape (nodes, width). Known nodes must be distinct; any other number gives zeros."""
        ((edges, rows),) = self.weights.neighbours(key, self.entries(nodes))
        return pool(edges, edges.values, rows)

    def entries(self, nodes: Tensor | range) -> Edges:
        unknown = len(self.matrix.sources) - 1
        if isinstance(nodes, range):
            return self.matrix if len(nodes) > unknown else self.matrix.span(nodes.start, nodes.stop)
        # A GPU would have to be asked for the exact size.
        room = int(self._most_entries[min(len(nodes), unknown)]) if nodes.is_cuda and len(nodes) else None
        nodes = nodes.masked_fill((nodes < 0) | (nodes > unknown), unknown)
        return (
            kernels(nodes).sample(self.matrix, nodes, None, None)
            if room is None
            else self.matrix.take(nodes, room)[0]
        )


class Projections(nn.ModuleList):
    """The sum of several. Each has a prior of its own, so that a useless one can shrink away."""

    def __init__(self, matrices: dict[str, Edges], table_for: Callable[[int], Embedding]) -> None:
        super().__init__(parts := [Projection(matrix, table_for) for matrix in matrices.values()])
        for part, columns in zip(parts, matrices, strict=True):
            part.weights.stands_for = columns

    def forward(self, key: Key | None, nodes: Tensor | range) -> Tensor:
        first, *others = (part(key and key.then("side", number), nodes) for number, part in enumerate(self))
        return sum(others, first)

    def mean_square(self) -> Tensor:
        """Of each column of the result, as the priors expect it."""
        parts = cast(Iterable[Projection], self)
        return torch.stack([part.weights.spread * part.mean_square for part in parts]).sum(0)


class Described(Embedding):
    """Rows whose table holds only what their prior mean leaves unexplained.

    A row's owner adds the mean before lending it, and hands its gradient on to the mean's weights.
    """

    def describe(self, mean: Projections, has_edges: np.ndarray, untrained_length: float) -> None:
        self.mean, self._untrained_length, owned = mean, untrained_length, self.table.owned
        self._has_edges = self.table.values.new_tensor(
            np.append(has_edges, 0)[owned.start : owned.stop, None]
        )
        self._whole_mean: Tensor | None = None

    def initialise(self, key: Key) -> None:
        """A node without edges is its mean, from the start."""
        super().initialise(key)
        torch.lerp(self._ones, self.table.values, self._has_edges, out=self.table.values)

    def mean_square(self) -> Tensor:
        return self.spread + self._free * self.mean.mean_square()

    @contextmanager
    def keeping_trained_rows(self) -> Iterator[None]:
        """While the means change, the rows that come from an earlier run stay as they are."""
        if self.is_behind is None:
            yield
            return
        before = self.mean(None, self.table.owned)
        yield
        shifts = (before - self.mean(None, self.table.owned)) * self._free
        self.table.values += shifts.detach() * ~self.is_behind[:, None]
        self.table.changed()

    def _is_served_as_stored(self) -> bool:
        return False

    def _served_rows(self, block: slice) -> Tensor:
        own = self.table.values[block]
        rows = self._handed_out(own + self.mean(None, self.table.owned[block]) * self._free)
        if not self.unit:
            return rows
        return torch.where(own.norm(dim=1, keepdim=True) < 1e-3, self._untrained_length * rows, rows)

    def _draw(self, rows: Tensor) -> Tensor:
        return super()._draw(rows) + self._mean_of(rows).detach()

    def _ranked(self, rows: Tensor | slice) -> Tensor:
        """A node without training edges is new, not disliked: it is nobody's negative."""
        return (self.table.values[rows] + self._mean_of(rows).detach()) * self._has_edges[rows]

    def _learn(self, rows: Tensor, gradients: Tensor, step: int | Tensor) -> Tensor:
        with torch.enable_grad():
            self._mean_of(slice(None) if self.is_small else rows).backward(gradients)
        self._whole_mean = None
        return super()._learn(rows, gradients, step)

    def _mean_of(self, rows: Tensor | slice) -> Tensor:
        """For positions on this owner. A small table needs all in every step, so it computes them once."""
        if self.is_small:
            if self._whole_mean is None:
                self._whole_mean = self.mean(self._key, self.table.owned) * self._free
            return self._whole_mean[rows]
        assert isinstance(rows, Tensor)
        return self.mean(self._key, torch.where(rows < 0, -1, rows + self.table.owned.start)) * self._free


@dataclass(frozen=True)
class Tables:
    """Makes a head's tables, with the graph's side data as their prior mean."""

    layout: Layout
    width: int
    prior: Prior
    rate: float
    side_prior: Prior
    side_scale: float
    has_side: bool = True
    unit: bool = False
    untrained_length: float = 1
    """Of a unit row that is only its mean. It was never a rival, and at full length would flood the lists."""

    def items(
        self, k: int, extra: Sequence[Literal["one", "bias"]], scale: float, *more: nn.Module
    ) -> Embedding:
        return self.rows("items", k, extra, scale, *more)

    def rows(
        self, side: Side, k: int, extra: Sequence[Literal["one", "bias"]], scale: float, *more: nn.Module
    ) -> Embedding:
        """``more`` are other terms of the mean, which act as a ``Projection`` does."""
        mean = self.side(side)
        for part in more:  # first, where side data that comes or goes cannot move them
            mean.insert(0, part)
        kind = Described if mean else Embedding
        rows = kind(self.layout, side, k, extra, self.prior, scale, self.rate, unit=self.unit)
        if isinstance(rows, Described):
            rows.describe(mean, self.layout.has_edges(side), self.untrained_length)
        return rows

    def side(self, node_set: str) -> Projections:
        return Projections(side_matrices(self.layout, node_set) if self.has_side else {}, self.weights)

    def weights(self, columns: int) -> Embedding:
        """From so many columns to a row."""
        rate = SIDE_RATE * self.rate
        return Embedding(self.layout, columns, self.width, (), self.side_prior, self.side_scale, rate)
