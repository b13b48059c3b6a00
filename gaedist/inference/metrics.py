"""Metrics as sums, so that they add up over batches and workers."""

from collections.abc import Iterable

import torch
from torch import Tensor

from gaedist.graph import Graph
from gaedist.inference.questions import Question, search
from gaedist.inference.scoring import Lister, predict
from gaedist.models import Head, Task
from gaedist.ops import Edges
from gaedist.parallel.group import Group

CUTOFF = 20
RECALL, NDCG = f"recall@{CUTOFF}", f"ndcg@{CUTOFF}"
MAIN_METRIC: dict[Task, str] = {"rating": "rmse", "ranking": NDCG}
TASK_OF: dict[str, Task] = {"rmse": "rating", "mae": "rating", RECALL: "ranking", NDCG: "ranking"}

Metrics = dict[str, float]


def as_cost(metric: str, value: float) -> float:
    """Signed so that lower is better."""
    return value if TASK_OF[metric] == "rating" else -value


def rating_metrics(head: Head, questions: Iterable[Question], graph: Graph, group: Group) -> Metrics:
    assert graph.scale
    sums = torch.zeros(3, dtype=torch.float64, device=group.device)
    for question in questions:
        ratings = question.asked.values.double() * graph.scale.deviation + graph.scale.mean
        errors = predict(head, question, graph.scale) - ratings
        sums += torch.stack([errors.square().sum(), errors.abs().sum(), errors.new_tensor(len(errors))])
    squared, absolute, count = group.sum(sums).tolist()
    return {"rmse": (squared / count) ** 0.5, "mae": absolute / count} if count else {}


def ranking_metrics(head: Head, popularity: Head, questions: Iterable[Question], group: Group) -> Metrics:
    """Over all unseen items. Every asked pair is relevant, and every user with one counts."""
    lister = Lister(head, popularity, CUTOFF, None)
    sums = torch.zeros(3, dtype=torch.float64, device=group.device)
    for seen, asked in questions:
        sums += list_sums(lister(seen)[1], asked)
    recall, ndcg, users = group.sum(sums).tolist()
    return {RECALL: recall / users, NDCG: ndcg / users} if users else {}


def list_sums(lists: Tensor, relevant: Edges) -> Tensor:
    """Recall and NDCG summed over the users, and their number. ``lists`` is (users, cutoff)."""
    keys = relevant.keys().unique_consecutive()
    wanted = torch.bincount(keys >> 32, minlength=len(lists))
    listed = (torch.arange(len(lists), device=lists.device)[:, None] << 32) + lists
    hits = (search(keys, listed)[0] & (lists >= 0)).double()
    discounts = 1 / torch.arange(2, lists.shape[1] + 2, device=lists.device).double().log2()
    ideal = discounts.cumsum(0)[wanted.clamp(1, lists.shape[1]) - 1]
    return torch.stack(
        [(hits.sum(1) / wanted.clamp(min=1)).sum(), (hits @ discounts / ideal).sum(), (wanted > 0).sum()]
    )
