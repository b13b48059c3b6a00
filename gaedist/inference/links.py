"""Link prediction: held-out links against pairs of nodes that have none, with both ends drawn uniformly."""

from collections.abc import Iterable

import torch
from torch import Tensor

from gaedist.graph import Graph
from gaedist.inference.metrics import Metrics
from gaedist.inference.questions import Question
from gaedist.models import Head
from gaedist.ops import Key, kernels, search
from gaedist.parallel.group import Group
from gaedist.sampling import own_users, sweep

FEWEST_NON_LINKS, MOST_NON_LINKS = 20_000, 1_000_000


@torch.no_grad()
def link_metrics(
    head: Head, questions: Iterable[Question], graph: Graph, group: Group, are_validation: bool
) -> Metrics:
    """The questions' users must ascend. Every model meets the same non-links."""
    keys, linked = (
        [torch.zeros(0, dtype=torch.int64, device=group.device)],
        [torch.zeros(0, device=group.device)],
    )
    unlinked = linked.copy()
    for question in questions:
        keys.append(question.asked.global_keys())
        linked.append(head.scores(*question))
    held_out, key = torch.cat(keys), Key.of("non-links")
    wanted = min(max(sum(group.gather(len(held_out))), FEWEST_NON_LINKS), MOST_NON_LINKS)
    users = torch.from_numpy(own_users(graph, group))
    counts = (key.then("counts").uniform(users) + wanted / graph.users.count).long()
    users, counts = users[counts > 0], counts[counts > 0]
    for run, (edges, is_validation) in sweep(graph, group, users.numpy(), counts.numpy()):
        drawn = kernels(edges.values).negatives(edges, counts[run].to(group.device), graph.items.count, key)
        is_self = drawn.each_edge(drawn.sources) == drawn.targets
        drawn = drawn.without(is_self | search(held_out, drawn.global_keys())[0])
        unlinked.append(head.scores(edges.without(is_validation) if are_validation else edges, drawn))
    return group.gather(areas(*(group.to_leader(torch.cat(each)) for each in (linked, unlinked))))[0]


def areas(linked: Tensor, unlinked: Tensor) -> Metrics:
    """Under the ROC curve, and the average precision as if both kinds of pair were equally many."""
    if not len(linked) or not len(unlinked):
        return {}
    scores, places = torch.cat([linked, unlinked]).neg().unique(return_inverse=True)
    hits, misses = (
        torch.bincount(each, minlength=len(scores)).double() / len(each)
        for each in places.split([len(linked), len(unlinked)])
    )
    found, wrong = hits.cumsum(0), misses.cumsum(0)
    return {"auc": float(misses @ (found - hits / 2)), "ap": float(hits @ (found / (found + wrong)))}
