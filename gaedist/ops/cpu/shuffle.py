"""The passes over every edge that building a graph takes. They leave the GIL to other threads."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gaedist.ops.cpu.jit import Array, index, serial

ROW_BITS = 31
ROW_MASK = (1 << ROW_BITS) - 1
DIGIT_BITS = 8
FEW_KEYS = 40  # are sorted by insertion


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
        code = code_after[entry] - 1
        if code < 0:
            code, distinct[found] = found, values[at]
            found += 1
            code_after[entry] = found
        codes[at] = code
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


class Winners(NamedTuple):
    degrees: Array  # for each user, the number of pairs
    items: Array  # for each pair, by user and then by item
    rows: Array  # for each pair, the row that won
    losers: Array  # the other rows
    lost_to: Array  # for each of those, its pair's winner


def pick_winners(users: Array, user_count: int, items: Array, ranks: Array, times: Array) -> Winners:
    """Sort rows into pairs, and choose one of each: the highest in rank, then in time, then the last.

    Args:
        users: int32 (rows,), each below ``user_count``.
        items: int32 (rows,).
        ranks: uint8 (rows,).
        times: int64 (rows,), or empty.
    """
    users, items, ranks, times = map(_read_only, (users, items, ranks, times))
    sizes, keys = count_values(users, user_count), np.empty(len(users), np.int64)
    _group_by_user(users, items, sizes.cumsum() - sizes, keys)
    spare, item_bits = np.empty(sizes.max(initial=0), np.int64), int(items.max(initial=0)).bit_length()
    _sort_each_user(keys, sizes, item_bits, spare, np.empty(1 << DIGIT_BITS, np.int64))
    room = Winners(np.zeros(user_count, np.int64), *(np.empty_like(users) for _ in range(4)))
    pairs = _pick_winners(keys, sizes, ranks, times, *room)
    lost = len(users) - pairs
    return Winners(
        room.degrees, room.items[:pairs], room.rows[:pairs], room.losers[:lost], room.lost_to[:lost]
    )


@serial
def _group_by_user(users: Array, items: Array, starts: Array, keys: Array) -> None:
    """A key holds the item above the row, so that no later step has to look the item up far away."""
    for row in range(len(users)):
        user = index(users[row])
        keys[index(starts[user])] = np.int64(items[row]) << ROW_BITS | row
        starts[user] += 1


@serial
def _sort_each_user(keys: Array, sizes: Array, item_bits: int, spare: Array, starts: Array) -> None:
    """A user's keys fit the first-level cache, where a radix sort is at its fastest."""
    first, mask = index(0), len(starts) - 1
    for size in sizes:
        last = first + index(size)
        if size <= FEW_KEYS:
            for at in range(first + index(1), last):
                key, place = keys[at], index(at)
                while place > first and keys[place - index(1)] > key:
                    keys[place] = keys[place - index(1)]
                    place -= index(1)
                keys[place] = key
        else:
            for shift in range(ROW_BITS, ROW_BITS + item_bits, DIGIT_BITS):
                for digit in range(len(starts)):
                    starts[digit] = 0
                for at in range(first, last):
                    spare[at - first] = keys[at]
                    starts[index(keys[at] >> shift & mask)] += 1
                start = np.int64(first)
                for digit in range(len(starts)):
                    starts[digit], start = start, start + starts[digit]
                for at in range(index(size)):
                    entry = index(spare[at] >> shift & mask)
                    keys[index(starts[entry])] = spare[at]
                    starts[entry] += 1
        first = last


@serial
def _pick_winners(
    keys: Array,
    sizes: Array,
    ranks: Array,
    times: Array,
    degrees: Array,
    items: Array,
    winners: Array,
    losers: Array,
    lost_to: Array,
) -> int:
    pairs = lost = at = 0
    for user in range(len(sizes)):
        end, pairs_before = at + sizes[user], pairs
        while at < end:
            item, best, lost_before = keys[index(at)] >> ROW_BITS, keys[index(at)] & ROW_MASK, lost
            at += 1
            while at < end and keys[index(at)] >> ROW_BITS == item:
                row = keys[index(at)] & ROW_MASK
                is_earlier = len(times) > 0 and times[row] < times[best]
                if ranks[row] > ranks[best] or (ranks[row] == ranks[best] and not is_earlier):
                    row, best = best, row
                losers[lost] = row
                lost, at = lost + 1, at + 1
            for loser in range(lost_before, lost):
                lost_to[loser] = best
            items[index(pairs)], winners[index(pairs)] = item, best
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
