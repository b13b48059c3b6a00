"""The penalty on scores above a floor, on the CPU. ``gaedist.ops.reference`` says what it computes."""

from itertools import pairwise

import numpy as np
import torch
from numba import prange
from numba.cpython.unsafe.numbers import trailing_zeros
from torch import Tensor

from gaedist.ops.cpu.jit import Array, arrays, first_at_least, index, inner, threaded
from gaedist.ops.cpu.lanes import LANES, above, load, root, set_bits, store, total, where_positive, zeros
from gaedist.ops.cpu.messages import pool, spread
from gaedist.ops.types import Edges, Known, Rivals

SCORES_AT_ONCE, FEWEST_USERS = 2**20, 64
SPARSE_SHARE = 0.07  # with fewer scores above the floor, passing them as edges beats two matrix products
ZERO = np.float32(0)


def excess(
    known: Known, rivals: Rivals, weights: Tensor, codes: Tensor, rows: Tensor, floor: float, power: float
) -> tuple[Tensor, Tensor, Tensor]:
    by_group = rivals.group_of.argsort(stable=True)
    cuts = [0, *torch.bincount(rivals.group_of, minlength=rivals.groups).cumsum(0).tolist()]
    codes, stride = codes[by_group], rivals.stride
    edges = [part for each in known for part in arrays(each.offsets, each.targets)]
    sums, slopes, for_rows = torch.empty_like(weights), torch.empty_like(codes), torch.zeros_like(rows)
    for group, (begin, end) in enumerate(pairwise(cuts)):
        low, high = (len(rows) * each // rivals.groups for each in (group, group + 1))
        step, first_item = (
            max(SCORES_AT_ONCE // max(high - low, 1), FEWEST_USERS),
            rivals.first + low * stride,
        )
        for start in range(begin, end, step):
            users = slice(start, min(start + step, end))
            tile = codes[users] @ rows[low:high].T
            offsets = np.zeros(len(tile) + 1, np.int64)
            own = arrays(weights, by_group[users], tile, sums)
            _to_slopes(first_item, stride, floor, float(power), *edges, *own, offsets[1:])
            if offsets.cumsum(out=offsets)[-1] < SPARSE_SHARE * tile.numel():
                active = _as_edges(by_group[users], tile, offsets)
                slopes[users] = pool(active, active.values, rows[low:high])
                spread(active, [(active.values, codes[users])], for_rows[low:high])
            else:
                torch.mm(tile, rows[low:high], out=slopes[users])
                for_rows[low:high].addmm_(tile.T, codes[users])
    return sums.sum() / (power + 1), torch.empty_like(slopes).index_copy_(0, by_group, slopes), for_rows


@threaded
def _to_slopes(
    first_item: int,
    stride: int,
    floor: float,
    power: float,
    offsets: Array,
    targets: Array,
    other_offsets: Array,
    other_targets: Array,
    weights: Array,
    users: Array,
    tile: Array,
    sums: Array,
    counts: Array,
) -> None:
    for at in prange(len(users)):
        user = users[at]
        _hide(np.int64(at), user, first_item, stride, offsets, targets, tile)
        _hide(np.int64(at), user, first_item, stride, other_offsets, other_targets, tile)
        sums[user], counts[at] = _rectify(np.int64(at), floor, power, weights[user], tile)


@inner
def _hide(
    at: int, user: int, first_item: int, stride: int, offsets: Array, targets: Array, tile: Array
) -> None:
    for edge in range(
        first_at_least(targets, offsets[user], offsets[user + 1], first_item), offsets[user + 1]
    ):
        item = targets[edge]
        column, rest = (item - first_item, 0) if stride == 1 else divmod(item - first_item, stride)
        if column >= tile.shape[1]:
            break
        if not rest:
            tile[at, column] = 0


@inner
def _rectify(at: int, floor: float, power: float, weight: float, tile: Array) -> tuple[float, int]:
    """Returns the user's penalty, and how many slopes are positive."""
    sums, count = zeros(), 0
    for column in range(0, tile.shape[1], LANES):
        height = load(tile, at, column) - floor
        height = where_positive(height, height)
        slopes = height * weight
        if power == 2:
            slopes = slopes * height
        elif power == 1.5:
            slopes = slopes * root(height + 1e-20)
        sums += slopes * height
        store(tile, at, column, slopes)
        count += set_bits(
            above(load(tile, at, column), ZERO)
        )  # as stored, since that has no lanes past the end
    return total(sums), count


def _as_edges(users: Tensor, tile: Tensor, offsets: Array) -> Edges:
    columns, values = np.empty(offsets[-1], np.int32), np.empty(offsets[-1], np.float32)
    _list_positive(tile.numpy(), offsets, columns, values)
    return Edges(users, *map(torch.from_numpy, (offsets, columns, values)))


@threaded
def _list_positive(tile: Array, offsets: Array, columns: Array, values: Array) -> None:
    for at in prange(len(tile)):
        _list_row(np.int64(at), offsets[at], tile, columns, values)


@inner
def _list_row(at: int, edge: int, tile: Array, columns: Array, values: Array) -> None:
    for start in range(0, tile.shape[1], LANES):
        left = above(load(tile, at, start), ZERO)
        while left:
            column = start + trailing_zeros(left)
            columns[index(edge)], values[index(edge)] = column, tile[index(at), index(column)]
            edge, left = edge + 1, left & (left - 1)
