"""Ratings for pairs, and the best unseen items for users."""

import torch
from torch import Tensor

from gaedist.graph.format import RatingScale
from gaedist.inference.questions import Question
from gaedist.models import Head
from gaedist.ops import Edges, kernels, portions


@torch.no_grad()
def predict(head: Head, question: Question, scale: RatingScale | None) -> Tensor:
    """A score for each asked pair; a rating head's is a rating within the range of the data."""
    return _as_shown(head.scores(*question), head, scale)


class Lister:
    """Ranks all items exactly. Ties go to the item with the lower row."""

    def __init__(self, head: Head, popularity: Head, length: int, scale: RatingScale | None) -> None:
        self.head, self.length, self.scale = head, length, scale
        rows = torch.zeros(2, dtype=torch.int64, device=head.items.table.values.device)
        nobody = Edges(rows[:1], rows, rows[:0].int(), rows[:0].float())
        self._popular = self._best(popularity, nobody)

    def __call__(self, seen: Edges) -> tuple[Tensor, Tensor]:
        """Scores and item rows, (users, length), best first. A list that runs out of items ends in row -1.

        Users without edges get the most popular items.
        """
        scores, items = self._best(self.head, seen)
        scores, is_new = _as_shown(scores, self.head, self.scale), seen.degrees == 0
        scores[is_new], items[is_new] = self._popular
        return scores, items

    @torch.no_grad()
    def _best(self, head: Head, seen: Edges) -> tuple[Tensor, Tensor]:
        codes = head.codes(seen)
        scores = codes.new_full((len(codes), self.length), -torch.inf)
        items = torch.full_like(scores, -1, dtype=torch.int64)
        _, tile_users, tile_items, _ = portions(codes.device)
        tile_items *= max(tile_users // max(len(codes), 1), 1)
        cuts = [*range(0, len(codes), tile_users), len(codes)]
        for first_item, block in head.items.served.blocks():
            block = block[: head.items.nodes - first_item]  # without the row for unknown items
            for first_user, theirs in zip(cuts, seen.spans(cuts), strict=False):
                users = slice(first_user, first_user + tile_users)
                for start in range(0, len(block), tile_items):
                    tile = head.tile(codes[users], block[start : start + tile_items])
                    kernels(tile).keep_best(tile, first_item + start, theirs, scores[users], items[users])
        return scores, items


def _as_shown(scores: Tensor, head: Head, scale: RatingScale | None) -> Tensor:
    if head.task != "rating" or scale is None:
        return scores
    return (scores * scale.deviation + scale.mean).clamp(scale.lowest, scale.highest)
