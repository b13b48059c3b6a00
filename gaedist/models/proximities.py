"""Heads that score a pair by the graph's structure alone."""

from functools import cached_property

import torch
from torch import Tensor, nn

from gaedist.models.embedding import Embedding, Layout
from gaedist.models.encoders import Evidence
from gaedist.models.heads import Passes, SolvedHead
from gaedist.models.item_to_item import ItemToItem, Sparse, as_matrix
from gaedist.ops import Edges, kernels, pool
from gaedist.sampling import Adjacency


class CommonNeighbours(ItemToItem):
    """The number of paths of two links."""

    def __init__(self, layout: Layout) -> None:
        super().__init__("ranking", layout, 1)

    def solve(self, passes: Passes) -> None:
        """There is nothing to fit."""

    def scores(self, seen: Edges, asked: Edges) -> Tensor:
        at = tuple(
            each.cpu().numpy().copy() for each in (asked.owners, asked.targets.clamp(max=self.items.nodes))
        )
        paths = self._paths(seen)
        return asked.values.new_tensor(paths[at] if len(asked.targets) else [])

    def _codes(self, seen: Edges) -> Tensor:
        return seen.values.new_tensor(self._paths(seen).toarray())

    def _paths(self, seen: Edges) -> Sparse:
        middles, places = kernels(seen.values).distinct(seen.targets)
        steps = seen._replace(targets=places), self._links.edges_of(middles)
        first, second = (
            as_matrix(edges._replace(values=torch.ones_like(edges.values)), width)
            for edges, width in zip(steps, (len(middles), self.items.nodes + 1), strict=True)
        )
        return first @ second

    @cached_property
    def _links(self) -> Adjacency:
        return self._bipartite()["users"]


class Normalised(nn.Module):
    """A row of the adjacency matrix, divided by the roots of both ends' degrees, times the item rows.

    ``shift`` is added to all degrees. Without it, the smallest components would take the first vectors.
    """

    scales: Tensor

    def __init__(self, layout: Layout, shift: float) -> None:
        super().__init__()
        self.shift = shift
        self.register_buffer(
            "scales", (torch.from_numpy(layout.graph.item_degrees()) + shift).rsqrt(), persistent=False
        )

    def weights(self, edges: Edges) -> Tensor:
        return self.scales.index_select(0, edges.targets) * edges.each_edge(
            (edges.degrees + self.shift).rsqrt()
        )

    def forward(self, evidence: Evidence) -> Tensor:
        return pool(evidence.rated.edges, self.weights(evidence.seen), evidence.rated.rows)


class Spectral(SolvedHead):
    """Item rows span the first singular vectors of that matrix, which subspace iteration finds."""

    task = "ranking"
    encoder: Normalised

    def __init__(self, layout: Layout, k: int, shift: float, rounds: int) -> None:
        # Any scale would do for a start, but beside rows from an earlier run, new ones must not count.
        super().__init__(Normalised(layout, shift), Embedding(layout, "items", k, scale=1e-4, rate=0))
        self.rounds = rounds

    def solve(self, passes: Passes) -> None:
        table = self.items.table
        for _ in range(self.rounds):
            rows = self.spread_codes(
                passes, lambda edges: (self.encoder.weights(edges), self.codes(edges))
            ).double()
            sizes, axes = torch.linalg.eigh(table.group.sum(rows.T @ rows))
            scales = torch.where(sizes > 1e-8 * sizes[-1], sizes.rsqrt(), 0)
            table.values[:] = rows @ (axes * scales @ axes.T)
            table.changed()
