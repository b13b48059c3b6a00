"""The penalty on scores above a floor, on the CPU. ``gaedist.ops.reference`` says what it computes."""

from itertools import pairwise

import numpy as np
import torch
from numba import prange
from torch import Tensor

from gaedist.ops.cpu.jit import Array, arrays, first_at_least, inner, threaded
from gaedist.ops.cpu.lanes import LANES, load, root, store, total, where_positive, zeros
from gaedist.ops.types import Known, Rivals

SCORES_AT_ONCE, FEWEST_USERS = 2**20, 64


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
            _to_slopes(
                first_item, stride, floor, float(power), *edges, *arrays(weights, by_group[users], tile, sums)
            )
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
) -> None:
    for at in prange(len(users)):
        user = users[at]
        _hide(np.int64(at), user, first_item, stride, offsets, targets, tile)
        _hide(np.int64(at), user, first_item, stride, other_offsets, other_targets, tile)
        sums[user] = _rectify(np.int64(at), floor, power, weights[user], tile)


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
def _rectify(at: int, floor: float, power: float, weight: float, tile: Array) -> float:
    sums = zeros()
    for column in range(0, tile.shape[1], LANES):
        above = load(tile, at, column) - floor
        above = where_positive(above, above)
        slopes = above * weight
        if power == 2:
            slopes = slopes * above
        elif power == 1.5:
            slopes = slopes * root(above + 1e-20)
        sums += slopes * above
        store(tile, at, column, slopes)
    return total(sums)
