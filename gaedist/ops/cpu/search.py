"""Each user's best items by inner product: exact, but without finishing most of the products.

Codes and rows are turned so that their first few columns carry most of a score. The other columns can add at
most the product of their lengths, so most items are ruled out early. Those that remain are scored from the
unturned vectors, and so no result depends on the turn.
"""

import numpy as np
import torch
from numba import prange
from numba.cpython.unsafe.numbers import trailing_zeros
from torch import Tensor

from gaedist.ops.cpu.jit import Array, arrays, first_at_least, index, inner, threaded
from gaedist.ops.cpu.lanes import LANES, above, load, load_row, total, zeros
from gaedist.ops.types import Edges

FIRST_STAGE, LONGEST_STAGE = 8, 32  # in columns
SLACK = 1e-4  # for rounding, as a share of the greatest possible score
USERS_PER_TILE = 128  # they visit a block of items while it is in the first-level cache


class Catalogue:
    """Items in blocks of ``LANES``, the likeliest first.

    Args:
        rows: Of the items from ``first_item`` on.
        allowed: A mask of those that may be listed.
        sample: Codes like those to come. They decide only how fast the search is.
    """

    def __init__(self, rows: Tensor, first_item: int, allowed: Tensor | None, sample: Tensor) -> None:
        self._rows, self._first_item = rows.contiguous(), first_item
        chosen = torch.arange(len(rows)) if allowed is None else allowed.nonzero()[:, 0]
        self._turn, for_rows = _turns(sample, rows[:: len(rows) // 4096 + 1])
        self._ends = _stage_ends(rows.shape[1])
        self._is_rest = (torch.arange(rows.shape[1])[:, None] >= torch.tensor([*self._ends, 0])).float()
        turned, codes = rows @ for_rows, sample @ self._turn
        mean, variance = codes.mean(0), codes.var(0, correction=0)
        hopes = turned @ mean + 2 * (turned.square() @ variance).sqrt()
        self._items = chosen[hopes[chosen].argsort(descending=True)]
        self._places = torch.full((len(rows),), -1).index_copy_(0, self._items, torch.arange(len(chosen)))
        padded = torch.cat([self._items, self._items[-1:].expand(-len(chosen) % LANES if len(chosen) else 0)])
        turned = self._with_rests(turned)[padded]
        self._longest = float(turned[:, -1].max()) if len(chosen) else 0.0
        self._blocks = turned.view(-1, LANES, turned.shape[1]).transpose(1, 2).reshape(-1, LANES).contiguous()

    def keep_best(self, codes: Tensor, hidden: Edges, best: Tensor, items: Tensor) -> None:
        """Like the kernel of that name, for the scores of all these items."""
        own = self._ends, self._blocks, self._rows, self._items, self._places
        users = self._with_rests(codes @ self._turn), codes, hidden.offsets, hidden.targets, best, items
        _search(self._first_item, SLACK * self._longest, *arrays(*own, *users))

    def _with_rests(self, turned: Tensor) -> Tensor:
        """With more columns: the length of what follows each stage, and then the whole length."""
        return torch.cat([turned, (turned.square() @ self._is_rest).sqrt_()], 1)


def _turns(codes: Tensor, rows: Tensor) -> tuple[Tensor, Tensor]:
    """Two matrices that keep all products: they balance each column, and rotate onto the main axes."""
    sizes = [each.square().mean(0) for each in (rows, codes)]
    of_rows, of_codes = (each + 1e-4 * each.mean() + 1e-20 for each in sizes)
    scales = (of_rows / of_codes) ** 0.25
    moments = sum(each.T @ each / len(each) for each in ((codes * scales).double(), (rows / scales).double()))
    axes = torch.linalg.eigh(moments).eigenvectors.flip(1).float()
    return scales[:, None] * axes, axes / scales[:, None]


def _stage_ends(width: int) -> Tensor:
    ends = [FIRST_STAGE]
    while ends[-1] < width:
        ends.append(ends[-1] + min(ends[-1], LONGEST_STAGE))
    return torch.tensor(ends).clamp(max=width)


@threaded
def _search(
    first_item: int,
    slack: float,
    ends: Array,
    blocks: Array,
    rows: Array,
    order: Array,
    places: Array,
    turned: Array,
    codes: Array,
    offsets: Array,
    hidden: Array,
    best: Array,
    items: Array,
) -> None:
    for tile in prange(-(-len(codes) // USERS_PER_TILE)):
        first = np.int64(tile) * USERS_PER_TILE
        count = len(codes[first : first + USERS_PER_TILE])
        is_open = np.empty((-(-len(order) // LANES), count), np.uint32)  # a bit for each item
        _open_unhidden(first, first_item, len(order), places, offsets, hidden, is_open)
        _search_tile(first, first_item, slack, ends, blocks, rows, order, turned, codes, is_open, best, items)


@inner
def _open_unhidden(
    first: int, first_item: int, count: int, places: Array, offsets: Array, hidden: Array, is_open: Array
) -> None:
    for block in range(len(is_open)):
        for at in range(is_open.shape[1]):
            is_open[block, at] = (1 << min(count - block * LANES, LANES)) - 1
    for at in range(is_open.shape[1]):
        begin = first_at_least(hidden, offsets[first + at], offsets[first + at + 1], first_item)
        for edge in range(
            begin, first_at_least(hidden, begin, offsets[first + at + 1], first_item + len(places))
        ):
            place = places[index(hidden[edge] - first_item)]
            if place >= 0:
                is_open[index(place) // index(LANES), at] &= ~(1 << (place & (LANES - 1)))


@inner
def _search_tile(
    first: int,
    first_item: int,
    slack: float,
    ends: Array,
    blocks: Array,
    rows: Array,
    order: Array,
    turned: Array,
    codes: Array,
    is_open: Array,
    best: Array,
    items: Array,
) -> None:
    width, height, last = index(rows.shape[1]), index(turned.shape[1]), index(best.shape[1] - 1)
    for block in range(index(len(is_open))):
        top = block * height
        for at in range(index(is_open.shape[1])):
            user, left = index(first) + at, np.int64(is_open[block, at])
            bar = best[user, last] - np.float32(slack) * turned[user, height - index(1)] - np.float32(1e-30)
            sums, begin = zeros(), index(0)
            for stage in range(index(len(ends))):
                for column in range(begin, index(ends[stage])):
                    sums += turned[user, column] * load_row(blocks, top + column)
                begin = index(ends[stage])
                left &= above(sums + turned[user, width + stage] * load_row(blocks, top + width + stage), bar)
                if not left & (left - 1):  # one item is quicker to score on its own
                    break
            while left:
                row = order[np.int64(block) * LANES + trailing_zeros(left)]
                _offer(np.int64(user), row, first_item + row, rows, codes, best, items)
                left &= left - 1


@inner
def _offer(user: int, row: int, item: int, rows: Array, codes: Array, best: Array, items: Array) -> None:
    products = zeros()
    for column in range(0, rows.shape[1], LANES):
        products += load(codes, user, column) * load(rows, row, column)
    score, size = total(products), index(best.shape[1])
    place = size
    while place:
        before = place - index(1)
        if score < best[user, before] or (score == best[user, before] and item > items[user, before]):
            break
        if place < size:
            best[user, place], items[user, place] = best[user, before], items[user, before]
        place = before
    if place < size:
        best[user, place], items[user, place] = score, item
