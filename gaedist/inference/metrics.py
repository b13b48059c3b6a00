"""Each user's metrics, and their sums, which add up over batches and workers."""

from collections.abc import Iterable, Mapping, Sequence

import torch
from torch import Tensor

from gaedist.graph import Graph
from gaedist.models import Task
from gaedist.ops import Edges, search
from gaedist.parallel.group import Group

CUTOFF = 20
RECALL, NDCG = f"recall@{CUTOFF}", f"ndcg@{CUTOFF}"
LINK_METRICS = "auc", "ap"
TASK_OF: dict[str, Task] = {"rmse": "rating", "mae": "rating", RECALL: "ranking", NDCG: "ranking"}
TASK_OF |= dict.fromkeys(LINK_METRICS, "ranking")
"""The metrics that training reports."""
ERRORS = "rmse", "mae"
LIST_METRICS = "recall", "precision", "ndcg", "map", "hit_rate"
NORMAL_95 = 1.96

Metrics = dict[str, float]
Values = tuple[Mapping[str, Tensor], Tensor]
"""By metric, each user's sum; and how much each user counts. The metric is the ratio of their totals."""


def main_metric(task: Task, graph: Graph) -> str:
    """What a head stops on."""
    return "rmse" if task == "rating" else "auc" if graph.is_one_set else NDCG


def as_cost(metric: str, value: float) -> float:
    """Signed so that lower is better."""
    return value if TASK_OF[metric] == "rating" else -value


def error_values(errors: Tensor, owners: Tensor, users: int) -> Values:
    squared, absolute, counts = (
        errors.new_zeros(users).index_add_(0, owners, each)
        for each in (errors.square(), errors.abs(), torch.ones_like(errors))
    )
    return {"rmse": squared, "mae": absolute}, counts


def list_values(lists: Tensor, relevant: Edges, cutoffs: Sequence[int]) -> Values:
    """``lists`` is (users, length). Every user with a relevant item counts once."""
    keys, length = relevant.keys().unique_consecutive(), lists.shape[1]
    wanted = torch.bincount(keys >> 32, minlength=len(lists))
    listed = (torch.arange(len(lists), device=lists.device)[:, None] << 32) + lists
    hits = (search(keys, listed)[0] & (lists >= 0)).double()
    ranks = torch.arange(1, max(*cutoffs, length) + 1, device=lists.device).double()
    discounts, so_far = 1 / (ranks + 1).log2(), hits.cumsum(1)
    values: dict[str, Tensor] = {}
    for cutoff in cutoffs:
        top = min(cutoff, length)
        found, ideal = so_far[:, top - 1], discounts.cumsum(0)[wanted.clamp(1, cutoff) - 1]
        values |= {
            f"recall@{cutoff}": found / wanted.clamp(min=1),
            f"precision@{cutoff}": found / cutoff,
            f"ndcg@{cutoff}": hits[:, :top] @ discounts[:top] / ideal,
            f"map@{cutoff}": (hits * so_far)[:, :top] @ (1 / ranks[:top]) / wanted.clamp(min=1),
            f"hit_rate@{cutoff}": found.clamp(max=1),
        }
    return values, (wanted > 0).double()


class Tally:
    """Some metrics' sums over users, with what their confidence intervals need."""

    def __init__(self, names: Iterable[str], group: Group) -> None:
        self._names, self._group = list(names), group
        self._sums = torch.zeros(6, len(self._names), dtype=torch.float64, device=group.device)

    def add(self, values: Values, is_included: Tensor | None = None) -> None:
        sums, counts = torch.stack([values[0][name] for name in self._names]), values[1]
        if is_included is not None:
            sums, counts = sums[:, is_included], counts[is_included]
        of_counts = (
            each.sum().expand(len(sums)) for each in (counts, counts.square(), (counts > 0).double())
        )
        self._sums += torch.stack([sums.sum(1), sums.square().sum(1), sums @ counts, *of_counts])

    def finish(self) -> tuple[Metrics, dict[str, list[float]], int]:
        """The metrics over all workers, their 95% intervals over users, and the count."""
        metrics, intervals, count = {}, {}, 0.0
        for name, sums in zip(self._names, self._group.sum(self._sums).T.tolist(), strict=True):
            total, squares, products, count, count_squares, users = sums
            if not count:
                break
            mean, power = total / count, 0.5 if name == "rmse" else 1
            metrics[name] = mean**power
            if users > 1:
                scatter = max(squares - 2 * mean * products + mean**2 * count_squares, 0)
                half = NORMAL_95 * (scatter * users / (users - 1)) ** 0.5 / count
                highest = mean + half if name in ERRORS else min(mean + half, 1)
                intervals[name] = [max(mean - half, 0) ** power, highest**power]
        return metrics, intervals, round(count)
