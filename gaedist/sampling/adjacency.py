"""The training edges in both directions, spread over the workers, and read from any of them."""

from collections.abc import Callable, Collection
from functools import cached_property
from typing import Literal

import torch
from torch import Tensor

from gaedist.graph import Graph
from gaedist.ops import Edges, kernels, search
from gaedist.parallel.group import Group, sizes_of
from gaedist.sampling.sweep import own_users, sweep

Side = Literal["users", "items"]
SIDES: tuple[Side, Side] = "users", "items"
OTHER: dict[Side, Side] = {"users": "items", "items": "users"}

Values = Callable[[Edges], Tensor]
"""What users' stored edges carry in place of their ratings, such as their types."""
Choose = Callable[[Edges, Tensor], Edges]
"""From a worker's own edges and the positions of some sources, those sources with the edges to hand out."""


def opposite(side: Side, sides: Collection[Side]) -> Side:
    """Where a side's edges lead. With one kind of node there may be only the side ``users``."""
    return OTHER[side] if len(sides) > 1 else side


class Adjacency:
    """One side's edges. Worker ``r`` holds all edges of the nodes ``bounds[r]`` up to ``bounds[r + 1]``."""

    def __init__(self, own: Edges, bounds: list[int], group: Group) -> None:
        self.own, self.bounds, self.group = own, bounds, group

    @cached_property
    def degrees(self) -> Tensor:
        """Of all nodes, on every worker. All workers must first ask for it together."""
        return self.group.to_all(self.own.degrees, sizes_of(self.bounds))

    def edges_of(self, nodes: Tensor, choose: Choose | None = None) -> Edges:
        """The edges of ascending nodes, wherever they lie: all, or those that their holder chooses."""
        group, choose = self.group, choose or _all_edges
        if group.size == 1:
            return choose(self.own, nodes)
        wanted, asked = self._counts(nodes)
        chosen = choose(self.own, group.swap(nodes, wanted, asked) - self.bounds[group.rank])
        degrees = group.swap(chosen.degrees, asked, wanted)
        sent, received = _sums(chosen.degrees, asked), _sums(degrees, wanted)
        return Edges.of(nodes, degrees, *(group.swap(each, sent, received) for each in chosen[2:]))

    def step(self, nodes: Tensor, draws: Tensor) -> Tensor:
        """For each node, the neighbour that a hash picks; -1 if it has none."""

        def answer(positions: Tensor, draws: Tensor) -> Tensor:
            starts, ends = self.own.offsets[positions], self.own.offsets[positions + 1]
            reached, has_any = torch.full_like(positions, -1), ends > starts
            reached[has_any] = self.own.targets[(starts + (draws * (ends - starts) >> 32))[has_any]].long()
            return reached

        return self._ask(nodes, draws, answer)

    def has(self, nodes: Tensor, targets: Tensor) -> Tensor:
        """Whether each node has an edge to its target."""
        return self._ask(
            nodes, targets, lambda at, theirs: search(self._keys, at << 32 | theirs)[0].long()
        ).bool()

    @cached_property
    def _keys(self) -> Tensor:
        return self.own.keys()

    def _ask(self, nodes: Tensor, details: Tensor, answer: Callable[[Tensor, Tensor], Tensor]) -> Tensor:
        """Each node's holder answers, from the node's position and its detail."""
        if (group := self.group).size == 1:
            return answer(nodes, details)
        order = kernels(nodes).order(nodes).long()
        wanted, asked = self._counts(nodes[order])
        theirs, details = (group.swap(each[order], wanted, asked) for each in (nodes, details))
        answers = group.swap(answer(theirs - self.bounds[group.rank], details), asked, wanted)
        return torch.empty_like(answers).index_copy_(0, order, answers)

    def _counts(self, nodes: Tensor) -> tuple[list[int], list[int]]:
        """How many ascending nodes this worker wants of each holder, and each worker of this one."""
        wanted = torch.searchsorted(nodes, nodes.new_tensor(self.bounds)).diff().tolist()
        return wanted, self.group.swap_counts(wanted)


class Bipartite:
    """Builds a side's adjacency when it is first needed: 8 bytes an edge, in the memory of the device."""

    def __init__(
        self, graph: Graph, group: Group, uses_validation_edges: bool = False, values: Values | None = None
    ) -> None:
        self._values = values
        self.graph, self.group, self.uses_validation_edges = graph, group, uses_validation_edges

    def __getitem__(self, side: Side) -> Adjacency:
        return self._users if side == "users" else self._items

    def degrees(self, side: Side) -> Tensor:
        """As ``Adjacency.degrees``, but the items' adjacency is not built for it."""
        return self._users.degrees if side == "users" else self._item_degrees

    @cached_property
    def _item_degrees(self) -> Tensor:
        return self.group.sum(torch.bincount(self._users.own.targets, minlength=self.graph.items.count))

    @cached_property
    def _users(self) -> Adjacency:
        graph, group = self.graph, self.group
        users, room = (
            own_users(graph, group),
            sum(graph.relation.edges[at] for at in graph.partitions_of(group)),
        )
        targets, values = (
            torch.empty(room, dtype=kind, device=group.device) for kind in (torch.int32, torch.float32)
        )
        degrees, filled = torch.zeros(len(users), dtype=torch.int64, device=group.device), 0
        for run, rows in sweep(graph, group, users):
            edges = rows.edges if self.uses_validation_edges else rows.edges.without(rows.held_out)
            place = slice(filled, filled := filled + len(edges.targets))
            degrees[run], targets[place] = edges.degrees, edges.targets
            values[place] = self._values(edges) if self._values else edges.values
        own = Edges.of(torch.from_numpy(users).to(group.device), degrees, targets[:filled], values[:filled])
        return Adjacency(
            own, [graph.relation.bounds[at] for at in group.bounds(len(graph.relation.edges))], group
        )

    @cached_property
    def _items(self) -> Adjacency:
        """Each worker turns its edges round and sends them to the items' holders, who join the runs."""
        group, own, count = self.group, self._users.own, self.graph.items.count
        turned, bounds = kernels(own.values).transpose(own, count), group.bounds(count)
        if group.size == 1:
            return Adjacency(turned, bounds, group)
        mine, sizes = turned.sources[bounds[group.rank] : bounds[group.rank + 1]], sizes_of(bounds)
        degrees = group.swap(turned.degrees, sizes, [len(mine)] * group.size)  # worker after worker
        sent, received = _sums(turned.degrees, sizes), _sums(degrees, [len(mine)] * group.size)
        runs = Edges.of(
            mine.repeat(group.size), degrees, *(group.swap(each, sent, received) for each in turned[2:])
        )
        del turned
        # Workers hold ascending users, so an item's runs in the workers' order ascend too.
        by_item = torch.arange(len(degrees), device=group.device).view(group.size, len(mine)).T.flatten()
        joined = _all_edges(runs, by_item)
        return Adjacency(Edges(mine, joined.offsets[:: group.size].contiguous(), *joined[2:]), bounds, group)


def _all_edges(own: Edges, positions: Tensor) -> Edges:
    return kernels(positions).sample(own, positions, None, None)


def _sums(values: Tensor, sizes: list[int]) -> list[int]:
    return torch.stack([run.sum() for run in values.split(sizes)]).tolist()
