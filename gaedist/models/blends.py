"""A head whose score is a weighted sum of other heads'."""

from collections.abc import Iterator, Sequence
from typing import cast

import torch
from torch import Tensor, nn

from gaedist.models.decoders import with_one
from gaedist.models.heads import Head, SolvedHead
from gaedist.ops import Edges


class Blended(SolvedHead):
    """Its codes and rows are its members', side by side."""

    weights: Tensor  # of each member, and last an offset

    def __init__(self, members: Sequence[Head]) -> None:
        super().__init__(nn.ModuleList(members), members[0].items)
        self.members, self.task, self.has_factors = list(members), members[0].task, members[0].has_factors
        self.lists_by_product = all(each.lists_by_product for each in members)
        self.most_users = min((each.most_users for each in members if each.most_users), default=None)
        self.register_buffer("weights", torch.zeros(len(members) + 1))

    @property
    def reads_history(self) -> bool:
        return all(each.reads_history for each in self.members)

    @property
    def lists_quickly(self) -> bool:
        return all(each.lists_quickly for each in self.members)

    def terms(self, seen: Edges, asked: Edges) -> Tensor:
        """What the weights multiply: (edges, members + 1)."""
        return with_one(torch.stack([each.scores(seen, asked) for each in self.members], 1))

    def scores(self, seen: Edges, asked: Edges) -> Tensor:
        return self.terms(seen, asked) @ self.weights

    def codes(self, seen: Edges) -> Tensor:
        parts = [*(each.codes(seen) for each in self.members), seen.values.new_ones(len(seen.sources), 1)]
        self._code_widths = [part.shape[1] for part in parts]
        scales = self.weights if self.lists_by_product else torch.ones_like(self.weights)
        return torch.cat([part * scale for part, scale in zip(parts, scales, strict=True)], 1)

    def item_rows(self, items: Tensor) -> Tensor:
        parts = [each.item_rows(items).float() for each in self.members]
        self._row_widths = [*(part.shape[1] for part in parts), 1]
        return with_one(torch.cat(parts, 1))

    def catalogue(self, block_rows: int | None = None) -> Iterator[tuple[int, Tensor]]:
        table = self.items.table
        size = block_rows or (self.items.nodes if table.is_at_hand else table.block_rows)
        for first in range(0, self.items.nodes, size):
            yield (
                first,
                self.item_rows(
                    torch.arange(first, min(first + size, self.items.nodes), device=self.weights.device)
                ),
            )

    def tile(self, codes: Tensor, rows: Tensor) -> Tensor:
        if self.lists_by_product:
            return super().tile(codes, rows)
        parts = zip(
            self.members,
            self.weights,
            codes.split(self._code_widths, 1),
            rows.split(self._row_widths, 1),
            strict=False,
        )
        return (
            cast(Tensor, sum(weight * each.tile(own, theirs) for each, weight, own, theirs in parts))
            + self.weights[-1]
        )
