"""Noise that depends on a node's or a pair's id alone, so that all workers draw the same."""

from torch import Tensor

from gaedist.ops import Key, kernels


def dropout(rows: Tensor, ids: Tensor, rate: float, key: Key | None) -> Tensor:
    """``ids`` names each row: a global row, or ``Edges.hashes``. Without a key nothing is dropped."""
    if key is None or not rate:
        return rows
    return rows * kernels(rows).uniform(ids, rows.shape[1], key).ge_(rate).div_(1 - rate)
