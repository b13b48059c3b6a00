"""The passes over every edge that building a graph takes. They leave the GIL to other threads."""

from collections.abc import Sequence

import numpy as np

from gaedist.ops.cpu.jit import Array, index, serial


def code_integers(runs: Sequence[Array], lowest: int, span: int) -> tuple[Array, Array]:
    """The distinct values of int64 arrays, all in ``lowest + range(span)``, and each one's int32 position."""
    code_after, codes = np.zeros(span, np.int32), np.empty(sum(map(len, runs)), np.int32)
    distinct, found, done = np.empty(min(span, len(codes)), np.int64), 0, 0
    for run in runs:
        found = _code_integers(_read_only(run), lowest, code_after, distinct, found, codes[done:])
        done += len(run)
    return distinct[:found], codes


@serial
def _code_integers(
    values: Array, lowest: int, code_after: Array, distinct: Array, found: int, codes: Array
) -> int:
    for at in range(len(values)):
        entry = index(values[at] - lowest)
        if code_after[entry] == 0:
            distinct[found] = values[at]
            found += 1
            code_after[entry] = found
        codes[at] = code_after[entry] - 1
    return found


def count_values(values: Array, size: int) -> Array:
    """``np.bincount`` for int32 values below ``size``, without its widened copy of them."""
    counts = np.zeros(size, np.int32)
    _count_values(_read_only(values), counts)
    return counts


@serial
def _count_values(values: Array, counts: Array) -> None:
    for value in values:
        counts[index(value)] += 1


def count_in_runs(mask: Array, sizes: Array) -> Array:
    """For consecutive runs of these sizes, how many of their entries are true."""
    counts = np.zeros(len(sizes), np.int64)
    _count_in_runs(_read_only(mask), _read_only(sizes), counts)
    return counts


@serial
def _count_in_runs(mask: Array, sizes: Array, counts: Array) -> None:
    start = index(0)
    for run in range(len(sizes)):
        count, end = 0, start + index(sizes[run])
        for at in range(start, end):
            count += mask[at]
        counts[run], start = count, end


def pick_winners(
    order: Array, sizes: Array, items: Array, ranks: Array, times: Array
) -> tuple[Array, Array, Array, Array, Array]:
    """Choose one row of each pair: that of the highest rank, then the highest time, then the last.

    Args:
        order: The rows by user, then by item.
        sizes: Each user's number of rows.
        items: int32 (rows,), in that order.
        ranks: uint8 (rows,).
        times: int64 (rows,), or empty.

    Returns:
        Each user's number of pairs; each pair's item and row; the other rows, and the row that each lost to.
    """
    degrees = np.zeros(len(sizes), np.int64)
    kept_items, winners, losers, lost_to = map(np.empty_like, (items, order, order, order))
    pairs = _pick_winners(
        order, sizes, *map(_read_only, (items, ranks, times)), degrees, kept_items, winners, losers, lost_to
    )
    lost = len(order) - pairs
    return degrees, kept_items[:pairs], winners[:pairs], losers[:lost], lost_to[:lost]


@serial
def _pick_winners(
    order: Array,
    sizes: Array,
    items: Array,
    ranks: Array,
    times: Array,
    degrees: Array,
    kept_items: Array,
    winners: Array,
    losers: Array,
    lost_to: Array,
) -> int:
    pairs = lost = at = 0
    for user in range(len(sizes)):
        end, pairs_before = at + sizes[user], pairs
        while at < end:
            first, best = at, order[at]
            at += 1
            while at < end and items[at] == items[first]:
                row = order[at]
                is_earlier = len(times) > 0 and times[row] < times[best]
                if ranks[row] > ranks[best] or (ranks[row] == ranks[best] and not is_earlier):
                    row, best = best, row
                losers[lost + at - first - 1] = row
                at += 1
            for _ in range(at - first - 1):
                lost_to[lost] = best
                lost += 1
            kept_items[pairs], winners[pairs] = items[first], best
            pairs += 1
        degrees[user] = pairs - pairs_before
    return pairs


def describe(values: Array) -> tuple[float, float, float, float]:
    """The mean, variance, lowest and highest of one or more float32 values, summed in float64."""
    total, squares = _sums_around(_read_only(values), float(values[0]))
    shift = total / len(values)
    variance = max(squares / len(values) - shift**2, 0)
    return float(values[0]) + shift, variance, float(values.min()), float(values.max())


@serial
def _sums_around(values: Array, centre: float) -> tuple[float, float]:
    total = squares = 0.0
    for value in values:
        total += value - centre
        squares += (value - centre) ** 2
    return total, squares


def _read_only(values: Array) -> Array:
    """Arrow's arrays are read-only, and Numba would compile a kernel once for each kind."""
    values = values.view()
    values.flags.writeable = False
    return values
