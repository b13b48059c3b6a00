"""Noise that depends on a node's or a pair's id alone, so that all workers draw the same."""

import torch
from torch import Tensor

from gaedist.ops import Edges, Key, kernels
from gaedist.ops.random import SPAN, mix


def dropout(rows: Tensor, ids: Tensor, rate: float, key: Key | None) -> Tensor:
    """``ids`` names each row: a global row, or ``Edges.hashes``. Without a key nothing is dropped."""
    if key is None or not rate:
        return rows
    return rows * kernels(rows).uniform(ids, rows.shape[1], key).ge_(rate).div_(1 - rate)


def normal(ids: Tensor, width: int, key: Key) -> Tensor:
    return torch.special.ndtri(kernels(ids).uniform(ids, width, key))


def gumbel_softmax(logits: Tensor, ids: Tensor, temperature: float, key: Key | None) -> Tensor:
    """A relaxed draw along the last axis; ``ids`` names the first. Without a key, the plain chances."""
    if key is None:
        return logits.softmax(-1)
    draws = kernels(ids).uniform(ids, logits.shape[1:].numel(), key).view(logits.shape)
    return ((logits - draws.log_().neg_().log_()) / temperature).softmax(-1)


def is_masked(edges: Edges, rate: float, key: Key, from_users: bool = True) -> Tensor:
    """For each edge. It goes by the step and the rate, so a layer and a loss agree, from either end."""
    users, items = (edges.each_edge(edges.sources), edges.targets.long())[:: 1 if from_users else -1]
    return mix(Key(Key.of("mask", str(rate)).bits, key.salt).hash(users), items) < rate * SPAN


def masked(edges: Edges, rate: float, key: Key | None, from_users: bool = True) -> Tensor:
    """The edges' values, some of them 0 and the others raised to make up for that."""
    if key is None or not rate:
        return edges.values
    return edges.values * ~is_masked(edges, rate, key, from_users) / (1 - rate)
