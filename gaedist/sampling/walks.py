"""Random walks that begin with a batch's asked edges, so nodes start them as often as they are visited."""

from typing import NamedTuple

import torch
from torch import Tensor

from gaedist.ops import Edges, Key, kernels
from gaedist.ops.random import SPAN, mix
from gaedist.sampling.adjacency import Adjacency, Bipartite

MOST_TRIES = 24  # at a biased step; then the last proposal stands


class Walk(NamedTuple):
    """A step's weight is 1 / ``p`` back, 1 to a neighbour of the node before, and else 1 / ``q``."""

    steps: int
    p: float = 1
    q: float = 1
    asks: bool = True
    """Whether the pairs of the start and each node visited take the place of the asked edges."""


class Walks(NamedTuple):
    nodes: Tensor  # int64 (walks, steps + 1); at a dead end a walk stays
    decoys: Tensor  # the same shape: uniformly drawn nodes
    ids: Tensor  # (walks,): for draws that all workers make alike


def walks_from(asked: Edges, edges: Bipartite, walk: Walk, key: Key) -> Walks:
    """One for each edge. All workers must call it together."""
    ids, is_one_set = asked.hashes(key), edges.graph.is_one_set
    visited = [asked.each_edge(asked.sources), asked.targets.long()]
    for number in range(1, walk.steps):
        adjacency = edges["users" if is_one_set or number % 2 == 0 else "items"]
        visited.append(
            _next(adjacency, visited[-2], visited[-1], walk, is_one_set, key.then(number).hash(ids))
        )
    draws = mix(key.then("decoys").hash(ids)[:, None], torch.arange(len(visited), device=ids.device))
    return Walks(torch.stack(visited, 1), draws * edges.graph.items.count >> 32, ids)


def visits(asked: Edges, walks: Walks, is_one_set: bool) -> Edges:
    """From each source to the items that its walks visit, once for each visit."""
    reached = walks.nodes[:, 1:] if is_one_set else walks.nodes[:, 1::2]
    keys = (asked.owners[:, None] << 32 | reached).flatten()
    targets = keys[kernels(keys).order(keys)].int()
    pairs = Edges(asked.sources, asked.offsets * reached.shape[1], targets, torch.ones_like(targets).float())
    return pairs.without(pairs.each_edge(pairs.sources) == targets) if is_one_set else pairs


def _next(
    adjacency: Adjacency, before: Tensor, here: Tensor, walk: Walk, is_one_set: bool, draws: Tensor
) -> Tensor:
    """By rejection, which needs no table for each pair of edges."""
    reached, waiting = here.clone(), torch.arange(len(here), device=here.device)
    for attempt in range(MOST_TRIES):
        proposed, last = adjacency.step(here[waiting], mix(draws[waiting], attempt)), before[waiting]
        reached[waiting] = proposed = torch.where(proposed < 0, here[waiting], proposed)
        if walk.p == walk.q == 1:
            break
        is_near = adjacency.has(last, proposed) if is_one_set else torch.zeros_like(last, dtype=torch.bool)
        weights = torch.where(proposed == last, 1 / walk.p, torch.where(is_near, 1, 1 / walk.q))
        waiting = waiting[mix(draws[waiting], ~attempt) * (max(1 / walk.p, 1, 1 / walk.q) / SPAN) >= weights]
        if not adjacency.group.sum(waiting.new_tensor(len(waiting))):
            break
    return reached
