"""Who has rated an item, whatever the ratings were, as one more term of its row's prior mean."""

import torch
from torch import Tensor

from gaedist.models.heads import Passes
from gaedist.models.proximities import Spectral
from gaedist.models.side import Tables, side_matrices
from gaedist.ops import Edges, Key, pool, spread
from gaedist.parallel.group import Group, sizes_of

ROUNDS = 6
SHIFT = 20  # added to all degrees
DESCENTS, RIDGE = 10, 20


class Audience(Spectral):
    """An item's spectral embedding times a learned matrix.

    A free row for each rater would say the same, but costs a pass over all edges in each step, and overfits.
    """

    mean_square = 1.0  # of an embedding's length

    def __init__(self, k: int, tables: Tables) -> None:
        super().__init__(tables.layout, k, SHIFT, ROUNDS)
        self.weights, self._tables = tables.weights(k), tables
        self.weights.stands_for = "audience"

    def solve(self, passes: Passes) -> None:
        """Zero must suit a new item, so what the mean and the side data predict is taken out."""
        table, group = self.items.table, self.items.table.group
        degrees = self.item_sums(passes, lambda edges: torch.ones_like(edges.values))
        every_degree = group.to_all(degrees, sizes_of(table.bounds))
        self.encoder.scales = (every_degree + SHIFT).rsqrt()  # a refit has more edges than the graph counts
        super().solve(passes)
        count, weights = every_degree.count_nonzero(), degrees[:, None] / every_degree.sum()
        rows = table.values * (count / table.width).sqrt()
        rows -= group.sum((weights * rows).sum(0))
        for matrix in side_matrices(self._tables.layout, "items").values() if self._tables.has_side else ():
            own = matrix.span(table.owned.start, table.owned.stop)
            _take_out(rows, own, int(matrix.targets.max()) + 1, count * weights, group)
        table.values[:] = rows * (weights > 0)
        table.changed()

    def forward(self, key: Key | None, items: Tensor | range) -> Tensor:
        """For items that this worker owns; -1 gives zeros."""
        table = self.items.table
        if isinstance(items, range):
            places = table.values[items.start - table.owned.start :][: len(items)]
        else:
            places = table.values[(items - table.owned.start).clamp(min=0)] * (items >= 0)[:, None]
        return places @ self.weights.rows_of(key, torch.arange(table.width, device=places.device))


def _take_out(rows: Tensor, matrix: Edges, columns: int, weights: Tensor, group: Group) -> None:
    """Subtract the rows' weighted ridge regression on a sparse matrix, by preconditioned steepest descent."""
    curvature = group.sum(spread(matrix, matrix.values.square(), weights, columns)) + RIDGE
    fitted = rows.new_zeros(columns, rows.shape[1])
    for _ in range(DESCENTS):
        slope = group.sum(spread(matrix, matrix.values, weights * rows, columns)) - RIDGE * fitted
        change = pool(matrix, matrix.values, direction := slope / curvature)
        bend = group.sum((weights * change.square()).sum(0)) + RIDGE * direction.square().sum(0)
        step = (slope * direction).sum(0) / (bend + 1e-12)
        fitted += step * direction
        rows -= step * change
