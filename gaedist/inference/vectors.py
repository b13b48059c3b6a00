"""Users and items as vectors whose inner product is the score of a list."""

from collections.abc import Iterator

import torch
from torch import Tensor

from gaedist.graph import Graph
from gaedist.inference.orders import Order
from gaedist.models import Head
from gaedist.models.exports import Columns, Export
from gaedist.parallel.group import Group
from gaedist.sampling import own_users, sweep


def vectors(order: Order, popularity: Head, graph: Graph, group: Group) -> list[Export]:
    """Items end in their popularity, which is all that counts for a user of whom the order knows nothing.

    Before it stands a 1 if scores are ratings, to take up their mean.
    """
    scale = order.scale

    @torch.no_grad()
    def users() -> Iterator[Columns]:
        for _, rows in sweep(graph, group, own_users(graph, group)):
            codes, is_unknown = order.encode(rows.edges)
            if scale:
                codes = _appended(codes * scale.deviation, scale.mean)
            vector = torch.cat([codes * ~is_unknown[:, None], is_unknown[:, None]], 1)
            yield {"user": rows.edges.sources, "vector": vector}

    @torch.no_grad()
    def items() -> Iterator[Columns]:
        mine = group.share(graph.items.count)
        numbers = torch.arange(mine.start, mine.stop, device=group.device)
        for run in group.in_step(numbers.split(order.head.items.table.block_rows), numbers[:0]):
            rows = _appended(order.item_rows(run), 1) if scale else order.item_rows(run)
            yield {"item": run, "vector": torch.cat([rows, popularity.item_rows(run)], 1)}

    return [Export("users", users()), Export("items", items())]


def _appended(rows: Tensor, value: float) -> Tensor:
    return torch.nn.functional.pad(rows, (0, 1), value=value)
