"""What describes a node to a content model: its side data or, without any, its ratings."""

from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor

from gaedist.models.embedding import Layout
from gaedist.models.side import side_matrices
from gaedist.ops import Edges, Key, kernels
from gaedist.sampling import OTHER, Bipartite, Side


class OwnContent(NamedTuple):
    rows: Edges
    has_edges: Tensor  # bool (nodes, 1)


class Content:
    """A sparse row for each node of one side, with a length of about 1."""

    def __init__(self, layout: Layout, side: Side, most_ratings: int) -> None:
        self.layout, self.side, self.most_ratings = layout, side, most_ratings

    @cached_property
    def _features(self) -> Edges | None:
        return next(iter(side_matrices(self.layout, self.side).values()), None)

    @property
    def width(self) -> int:
        if self._features:
            return int(self._features.targets.max()) + 1
        return int(getattr(self.layout.graph, OTHER[self.side]).count)

    def of(self, nodes: range) -> OwnContent:
        """All workers must ask together."""
        graph, group, _, uses_validation_edges = self.layout
        # Not the sampler's, so that its memory is free again while training.
        adjacency = Bipartite(graph, group, uses_validation_edges)[self.side]
        has_edges = adjacency.degrees[nodes.start : nodes.stop, None] > 0
        if self._features:
            return OwnContent(self._features.span(nodes.start, nodes.stop), has_edges)
        rows = adjacency.edges_of(
            torch.arange(nodes.start, nodes.stop, device=group.device),
            lambda own, positions: kernels(positions).sample(
                own, positions, self.most_ratings, Key.of("content")
            ),
        )
        return OwnContent(rows._replace(values=rows.values * rows.degrees.rsqrt()[rows.owners]), has_edges)
