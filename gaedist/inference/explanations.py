"""Which of a user's edges drove a score, found by taking each away and encoding the user again."""

import torch
from torch import Tensor

from gaedist.inference.orders import Order
from gaedist.ops import Edges, portions

MOST_TRIALS = 512


@torch.no_grad()
def contributions(order: Order, seen: Edges, item: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """For one user: the score; positions among the edges; and how far the score falls without each.

    A long history is first tried in runs, and then only the edges of the runs that matter most.
    """
    row, count = order.item_rows(item), len(seen.targets)
    places = torch.arange(count, device=item.device)

    def scores_without(parts: Tensor, trials: int) -> Tensor:
        """In each trial, the edges whose entry in ``parts`` is its number are taken away."""
        scores = [row.new_zeros(0, dtype=torch.float32)]
        at_once = min(
            portions(item.device).window_edges // max(count, 1) + 1, order.head.most_users or MOST_TRIALS
        )
        for numbers in torch.arange(trials, device=item.device).split(at_once):
            copies = seen.take(torch.zeros_like(numbers))[0].without((parts == numbers[:, None]).flatten())
            scores.append(order.shown(order.tile(order.encode(copies)[0], row)[:, 0], clamped=False))
        return torch.cat(scores)

    parts = torch.full_like(places, -1)
    score = scores_without(parts, 1)
    while len(places) > MOST_TRIALS:
        runs = torch.arange(len(places), device=item.device) % MOST_TRIALS
        effects = (score - scores_without(parts.index_put([places], runs), MOST_TRIALS)).abs()
        size = -(-len(places) // MOST_TRIALS)
        places = places[torch.isin(runs, effects.topk(max(MOST_TRIALS // size, 16)).indices)]
    alone = parts.index_put([places], torch.arange(len(places), device=item.device))
    return score, places, score - scores_without(alone, len(places))
