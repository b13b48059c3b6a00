"""Heads without factors: a user's items vote for other items, with weights from the items' shared users."""

from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import numpy as np
import scipy
import torch
from torch import Tensor, nn

from gaedist import progress
from gaedist.models.embedding import Embedding, Layout
from gaedist.models.heads import Passes, SolvedHead, Task
from gaedist.ops import Edges, kernels, pool
from gaedist.parallel.group import sizes_of
from gaedist.sampling import Bipartite, runs_of

Sparse: TypeAlias = Any  # a SciPy CSR array

ENTRIES_AT_ONCE = 2**23  # of scores, or of a product of the graph with itself
OVERLAP_SHRINKAGE = 50  # a correlation over this many shared users counts half
VOTE_SHRINKAGE, MEAN_SHRINKAGE = 0.25, 5


class ItemToItem(SolvedHead):
    """A user's code is the score of every item, the unknown one last. So an item's row is just its number."""

    lists_by_product = has_factors = False

    def __init__(self, task: Task, layout: Layout, width: int) -> None:
        super().__init__(nn.Identity(), Embedding(layout, "items", width, scale=0, rate=0))
        self.task, self.layout = task, layout
        self.most_users = max(ENTRIES_AT_ONCE // self.items.nodes, 1)

    def decode(self, seen: Edges, asked: Edges, key: Any = None) -> Tensor:
        return self._codes(seen)[asked.owners, asked.targets.clamp(max=self.items.nodes)]

    def catalogue(self, block_rows: int | None = None) -> Iterator[tuple[int, Tensor]]:
        yield 0, torch.arange(self.items.nodes, device=self.layout.group.device)[:, None]

    def item_rows(self, items: Tensor) -> Tensor:
        return items.long().clamp(max=self.items.nodes)[:, None]

    def tile(self, codes: Tensor, rows: Tensor) -> Tensor:
        return codes.index_select(1, rows[:, 0].long())

    def _shared_users(self, bipartite: Bipartite) -> Iterator[tuple[slice, Sparse, Sparse]]:
        """Runs of this worker's items; their edges, (items, users); and those users', (users, all items)."""
        table, count, degrees = self.items.table, self.items.nodes, bipartite["users"].degrees.double()
        owned, reach = table.owned[: max(count - table.owned.start, 0)], degrees @ degrees / degrees.sum()
        sizes = (bipartite["items"].degrees[owned.start : owned.stop] * reach).clamp(max=count).long() + 1
        with progress.bar("Relating items", len(owned), "items", shown=table.group.leads) as bar:
            for begin, end in table.group.in_step(runs_of(sizes.cpu().numpy(), ENTRIES_AT_ONCE), (0, 0)):
                run = bipartite["items"].edges_of(torch.arange(begin, end, device=sizes.device) + owned.start)
                users, places = kernels(run.values).distinct(run.targets)
                theirs = as_matrix(bipartite["users"].edges_of(users), count)
                yield slice(begin, end), as_matrix(run._replace(targets=places), len(users)), theirs
                bar.advance(end - begin)

    def _bipartite(self) -> Bipartite:
        return Bipartite(self.layout.graph, self.layout.group, self.layout.uses_validation_edges)


class Ease(ItemToItem):
    """Each item is a ridge regression on all the others."""

    def __init__(self, layout: Layout, ridge: float) -> None:
        super().__init__("ranking", layout, layout.graph.items.count + 1)
        self.ridge = ridge

    def solve(self, passes: Passes) -> None:
        table = self.items.table
        for run, own, theirs in self._shared_users(self._bipartite()):
            table.values[run, :-1] = torch.from_numpy((_pattern(own) @ _pattern(theirs)).toarray())
        gram = table.group.to_all(table.values, sizes_of(table.bounds))
        gram.diagonal().add_(self.ridge)
        inverse = torch.cholesky_inverse(torch.linalg.cholesky(gram))
        torch.div(inverse[table.owned.start : table.owned.stop], -inverse.diagonal(), out=table.values)
        table.values.diagonal(table.owned.start).zero_()
        table.changed()

    def _codes(self, seen: Edges) -> Tensor:
        ((edges, rows),) = self.items.neighbours(None, seen)
        return pool(edges, torch.ones_like(edges.values), rows)


class Nearest(ItemToItem):
    """An item votes for its nearest ones. Its row holds their numbers, and then their weights."""

    def __init__(self, task: Task, layout: Layout, neighbours: int) -> None:
        self.neighbours = min(neighbours, layout.graph.items.count)
        super().__init__(task, layout, 2 * self.neighbours)

    def _keep_nearest(self, run: slice, weights: Sparse) -> None:
        table, near = self.items.table, weights.tocoo()
        is_kept = (near.data > 0) & (near.col != near.row + table.owned.start + run.start)
        rows, items, values = (
            torch.tensor(each[is_kept], device="cpu") for each in (near.row, near.col, near.data)
        )
        by_item = kernels(rows).order(rows.long() << 32 | items)  # so that ties go to the lower item
        rows, items, values = rows[by_item].long(), items[by_item], values[by_item].float()
        offsets = torch.searchsorted(rows, torch.arange(weights.shape[0] + 1, device="cpu"))
        is_near = ~kernels(rows).beyond_first(offsets, 1 / values, self.neighbours).bool()
        rows, items, values = rows[is_near], items[is_near].float(), values[is_near]
        places = torch.arange(len(rows), device="cpu") - torch.searchsorted(rows, rows)
        block = values.new_zeros(weights.shape[0], 2, self.neighbours)
        block[rows, 0, places], block[rows, 1, places] = items, values
        table.values[run] = block.flatten(1)
        table.changed()

    def _votes(self, seen: Edges, *strengths: Tensor) -> list[Tensor]:
        """For each set of strengths of the seen edges, every item's votes: (users, items + 1)."""
        ((edges, rows),), width = self.items.neighbours(None, seen), self.items.nodes + 1
        totals, owners = [rows.new_zeros(len(seen.sources) * width) for _ in strengths], seen.owners
        for begin in range(0, len(owners), step := ENTRIES_AT_ONCE // self.items.table.width):
            run = slice(begin, begin + step)
            items, weights = rows.index_select(0, edges.targets[run]).split(self.neighbours, 1)
            places = (owners[run, None] * width + items.long()).flatten()
            for total, each in zip(totals, strengths, strict=True):
                total.scatter_add_(0, places, (weights * each[run, None]).flatten())
        return [total.view(-1, width) for total in totals]


class NearestPicks(Nearest):
    """Nearness is the share of users in common: the cosine, if ``damping`` is a half."""

    def __init__(self, layout: Layout, neighbours: int, damping: float) -> None:
        super().__init__("ranking", layout, neighbours)
        self.damping = damping

    def solve(self, passes: Passes) -> None:
        bipartite = self._bipartite()
        degrees = bipartite["items"].degrees.clamp(min=1).cpu().numpy()
        for run, own, theirs in self._shared_users(bipartite):
            shared = (_pattern(own) @ _pattern(theirs)).tocoo()
            own_degrees = degrees[shared.row + self.items.table.owned.start + run.start]
            shared.data /= own_degrees ** (1 - self.damping) * degrees[shared.col] ** self.damping
            self._keep_nearest(run, shared)

    def _codes(self, seen: Edges) -> Tensor:
        return self._votes(seen, torch.ones_like(seen.values))[0]


class NearestRatings(Nearest):
    """Nearness is Pearson's correlation over shared users, about the items' means. Votes are deviations."""

    means: Tensor

    def __init__(self, layout: Layout, neighbours: int) -> None:
        super().__init__("rating", layout, neighbours)
        self.register_buffer("means", torch.zeros(self.items.nodes + 1))

    def solve(self, passes: Passes) -> None:
        bipartite, group = self._bipartite(), self.layout.group
        own = bipartite["users"].own
        sums = group.sum(
            torch.zeros_like(self.means).double().index_add_(0, own.targets, own.values.double())
        )
        self.means[:-1] = sums[:-1] / (bipartite["items"].degrees + MEAN_SHRINKAGE)
        means = self.means.double().cpu().numpy()
        for run, first, second in self._shared_users(bipartite):
            own_means = means[self.items.table.owned.start :][run].repeat(np.diff(first.indptr))
            first = _changed(first, lambda values: values - own_means)  # noqa: B023
            second = _changed(second, lambda values: values - means[second.indices])  # noqa: B023
            squares = (first.power(2) @ _pattern(second)) * (_pattern(first) @ second.power(2))
            trust = _changed(
                _pattern(first) @ _pattern(second), lambda count: count / (count + OVERLAP_SHRINKAGE)
            )
            self._keep_nearest(run, (first @ second) * _changed(squares, lambda each: each**-0.5) * trust)

    def _codes(self, seen: Edges) -> Tensor:
        deviations = seen.values - self.means.index_select(0, seen.targets)
        biases = deviations.new_zeros(len(seen.sources)).index_add_(0, seen.owners, deviations)
        biases /= seen.degrees + MEAN_SHRINKAGE
        votes, weights = self._votes(seen, deviations - biases[seen.owners], torch.ones_like(deviations))
        return self.means + biases[:, None] + votes / (weights + VOTE_SHRINKAGE)


def as_matrix(edges: Edges, width: int) -> Sparse:
    parts = (each.cpu().numpy() for each in (edges.values, edges.targets, edges.offsets))
    return scipy.sparse.csr_array(tuple(parts), (len(edges.sources), width))


def _changed(matrix: Sparse, change: Callable[[np.ndarray], np.ndarray]) -> Sparse:
    return scipy.sparse.csr_array((change(matrix.data), matrix.indices, matrix.indptr), matrix.shape)


def _pattern(matrix: Sparse) -> Sparse:
    return _changed(matrix, np.ones_like)
