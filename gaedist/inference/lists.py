"""The best items for users."""

from collections.abc import Iterator
from functools import partial
from typing import Any, Protocol

import torch
from torch import Tensor

from gaedist.graph import Graph
from gaedist.inference.orders import Order
from gaedist.models import Head
from gaedist.ops import Edges, kernels, portions

SAMPLE_USERS = 512
"""With fewer, sorting the items into a catalogue takes longer than it saves."""
FEWEST_ITEMS = 4096  # of a catalogue


class _Search(Protocol):
    def __call__(self, codes: Tensor, hidden: Edges, best: Tensor, items: Tensor) -> None:
        """Merge some items into the users' lists."""


class Lister:
    """Ranks all items exactly, or those in the mask ``allowed``. Ties go to the item with the lower row.

    The order's weights must not change while it lives. A sharded table is searched block by block.
    """

    def __init__(
        self, order: Order, popularity: Head | None, graph: Graph, allowed: Tensor | None = None
    ) -> None:
        self.order, self._allowed, self._hides_self = order, allowed, graph.is_one_set
        self._fallback = popularity and Lister(Order(popularity, None), None, graph, allowed)
        self._table, self._kept = order.head.items.table, list[_Search]()

    @torch.no_grad()
    def __call__(self, seen: Edges, length: int, include_seen: bool = False) -> tuple[Tensor, Tensor]:
        """Scores and item rows, (users, length), best first. A list that runs out of items ends in row -1.

        Users of whom the order knows nothing get the most popular items.
        """
        if not (most := self.order.head.most_users):
            return self._lists(seen, length, include_seen)
        runs = seen.spans([*range(0, max(len(seen.sources), 1), most), len(seen.sources)])
        parts = [
            self._lists(run, length, include_seen) for run in self._table.group.in_step(runs, seen.span(0, 0))
        ]
        scores, items = map(torch.cat, zip(*parts, strict=True))
        return scores, items

    @torch.no_grad()
    def prepare(self, seen: Edges) -> None:
        """Get ready for many small calls, with users like these."""
        self._kept = list(self._searches(self.order.encode(seen)[0], is_worth_sorting=True))

    def _lists(self, seen: Edges, length: int, include_seen: bool) -> tuple[Tensor, Tensor]:
        (codes, is_unknown), hidden = self.order.encode(seen), seen.emptied() if include_seen else seen
        if self._hides_self:
            hidden = hidden.overlaid(seen.to_themselves())
        scores = codes.new_full((len(codes), length), -torch.inf)
        items = torch.full_like(scores, -1, dtype=torch.int64)
        is_large = len(codes) >= SAMPLE_USERS
        if is_large and self._table.is_at_hand and not self._kept:
            self._kept = list(self._searches(codes, is_large))
        for search in self._kept or self._searches(codes, is_large):
            search(codes, hidden, scores, items)
        scores = self.order.shown(scores)
        if self._fallback and self._table.group.sum(is_unknown.sum()):
            unknown = is_unknown.nonzero()[:, 0]
            scores[unknown], items[unknown] = self._fallback(seen.take(unknown)[0], length, include_seen)
        return scores, items

    def _searches(self, codes: Tensor, is_worth_sorting: bool) -> Iterator[_Search]:
        catalogue: Any = (
            is_worth_sorting and self.order.is_product and getattr(kernels(codes), "Catalogue", None)
        )
        for first, rows in self.order.catalogue():
            allowed = None if self._allowed is None else self._allowed[first : first + len(rows)]
            if catalogue and len(rows) >= FEWEST_ITEMS:
                yield catalogue(rows, first, allowed, codes[:: len(codes) // SAMPLE_USERS + 1]).keep_best
            else:
                yield partial(self._by_tiles, rows, first, allowed)

    def _by_tiles(
        self,
        rows: Tensor,
        first: int,
        allowed: Tensor | None,
        codes: Tensor,
        hidden: Edges,
        best: Tensor,
        items: Tensor,
    ) -> None:
        _, tile_users, tile_items, _ = portions(codes.device)
        tile_items *= max(tile_users // max(len(codes), 1), 1)
        cuts = [*range(0, len(codes), tile_users), len(codes)]
        for first_user, theirs in zip(cuts, hidden.spans(cuts), strict=False):
            users = slice(first_user, first_user + tile_users)
            for start in range(0, len(rows), tile_items):
                tile = self.order.tile(codes[users], rows[start : start + tile_items])
                if allowed is not None:
                    tile.masked_fill_(~allowed[start : start + tile_items], -torch.inf)
                kernels(tile).keep_best(tile, first + start, theirs, best[users], items[users])
