"""What lists are ordered by: a code for each user, a row for each item, and the score of the two."""

from collections.abc import Iterator, Mapping
from typing import Literal, get_args

import torch
from torch import Tensor

from gaedist.errors import UserError
from gaedist.graph.format import RatingScale
from gaedist.models import Head, Task
from gaedist.ops import Edges

By = Literal["liked", "likelihood", "rating"]
ORDERS: tuple[By, ...] = get_args(By)
Heads = Mapping[Task, Head]

LIKING = 0.2
"""What a deviation of the predicted rating is worth, as a share of the user's usual score for a pick."""


class Order:
    """By one head's own score."""

    def __init__(self, head: Head, scale: RatingScale | None) -> None:
        self.head, self.scale = head, scale if head.task == "rating" else None
        self.is_product = head.lists_by_product

    def encode(self, seen: Edges) -> tuple[Tensor, Tensor]:
        """The users' codes, and a mask of those of whom nothing is known that a list could follow."""
        return self.head.codes(seen), seen.degrees == 0

    def catalogue(self) -> Iterator[tuple[int, Tensor]]:
        return self.head.catalogue()

    def item_rows(self, items: Tensor) -> Tensor:
        return self.head.item_rows(items)

    def tile(self, codes: Tensor, rows: Tensor) -> Tensor:
        return self.head.tile(codes, rows)

    def shown(self, scores: Tensor, clamped: bool = True) -> Tensor:
        """A rating head's scores become ratings, within the range of the data."""
        if not (scale := self.scale):
            return scores
        ratings = scores * scale.deviation + scale.mean
        return ratings.clamp(scale.lowest, scale.highest) if clamped else ratings


class Liked(Order):
    """The ranking head's score without the user's dislikes, plus a share of the predicted rating.

    To first order that is the chance of a pick times the chance of liking it, and it stays an inner product.
    """

    def __init__(self, ranking: Head, rating: Head, scale: RatingScale) -> None:
        super().__init__(ranking, None)
        self._rating, self._neutral = rating, scale.standardised(scale.neutral)

    def encode(self, seen: Edges) -> tuple[Tensor, Tensor]:
        kept = seen.without(seen.values < self._neutral)
        picks, degrees = self.head.codes(kept), kept.degrees
        squares = torch.segment_reduce(
            self.head.products(kept, picks).square_(), "sum", lengths=degrees, unsafe=True
        )
        worth = (squares / degrees.clamp(min=1)).sqrt_().mul_(LIKING)
        return torch.cat([picks, self._rating.codes(seen) * worth[:, None]], 1), degrees == 0

    def catalogue(self) -> Iterator[tuple[int, Tensor]]:
        size = self.head.items.table.block_rows
        for (first, picks), (_, ratings) in zip(
            self.head.catalogue(size), self._rating.catalogue(size), strict=True
        ):
            yield first, torch.cat([picks, ratings], 1)

    def item_rows(self, items: Tensor) -> Tensor:
        return torch.cat([self.head.item_rows(items), self._rating.item_rows(items)], 1)


class Alike(Order):
    """For sources whose one edge is an item: the cosine of its factors and the others', about their mean."""

    def __init__(self, head: Head) -> None:
        super().__init__(head, None)
        self.is_product, self._k = True, head.items.k
        self._mean = sum(rows[:, : self._k].sum(0) for _, rows in head.catalogue()) / head.items.nodes

    def encode(self, seen: Edges) -> tuple[Tensor, Tensor]:
        return self._directions(self.head.item_rows(seen.targets)), seen.degrees == 0

    def catalogue(self) -> Iterator[tuple[int, Tensor]]:
        return ((first, self._directions(rows)) for first, rows in self.head.catalogue())

    def tile(self, codes: Tensor, rows: Tensor) -> Tensor:
        return codes @ rows.T

    def _directions(self, rows: Tensor) -> Tensor:
        return torch.nn.functional.normalize(rows[:, : self._k] - self._mean)


def orders_of(heads: Heads) -> list[By]:
    """Those that these heads offer, the default first."""
    can_combine = len(heads) == 2 and all(head.lists_by_product for head in heads.values())
    is_offered = {"liked": can_combine, "likelihood": "ranking" in heads, "rating": "rating" in heads}
    return [by for by in ORDERS if is_offered[by]]


def order_by(by: By, heads: Heads, scale: RatingScale | None) -> Order:
    if by not in (offered := orders_of(heads)):
        raise UserError(
            f"This run cannot list --by {by}, only by {' or '.join(offered)}. "
            "resgae on data with ratings has all three orders."
        )
    if by == "liked" and scale:
        return Liked(heads["ranking"], heads["rating"], scale)
    return Order(heads["rating" if by == "rating" else "ranking"], scale)
