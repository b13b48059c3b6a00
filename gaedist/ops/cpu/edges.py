"""Choosing edges and items on the CPU. ``gaedist.ops.reference`` says what each kernel computes."""

import numpy as np
import torch
from numba import prange
from torch import Tensor

from gaedist.ops.cpu.jit import Array, arrays, first_at_least, index, inner, serial, sources_of, threaded
from gaedist.ops.cpu.lanes import LANES, above, load
from gaedist.ops.cpu.sorting import stable_order
from gaedist.ops.random import Key, mix
from gaedist.ops.types import Edges

DENSE_SPAN = 16  # up to this many possible ids for each one given, marking them beats sorting them


def divide(edges: Edges, hidden: Tensor, bounds: Tensor, key: Key) -> tuple[Edges, Edges]:
    tasks, count = torch.get_num_threads(), len(edges.targets)
    offsets, targets, values = arrays(edges.offsets, edges.targets, edges.values)
    sides, starts = np.empty(count, np.uint8), np.zeros((3, len(offsets)), np.int64)
    _choose(
        tasks,
        offsets,
        targets,
        *arrays(hidden),
        key.hash(edges.sources.numpy()),
        *arrays(bounds),
        sides,
        starts,
    )
    # One buffer holds both sides and, behind them, what neither takes: the kernel needs no branch.
    np.cumsum(starts, out=starts.reshape(-1))
    moved = torch.empty_like(edges.targets), torch.empty_like(edges.values)
    _move(tasks, offsets, targets, values, sides, starts, *arrays(*moved))
    first, second = (
        Edges(edges.sources, torch.from_numpy(side - side[0]), *(part[side[0] : side[-1]] for part in moved))
        for side in starts[:2]
    )
    return first, second


@threaded
def _choose(
    tasks: int,
    offsets: Array,
    targets: Array,
    hidden: Array,
    keys: Array,
    bounds: Array,
    sides: Array,
    counts: Array,
) -> None:
    for task in prange(tasks):
        first, last = sources_of(task, tasks, offsets)
        _choose_some(first, last, offsets, targets, hidden, keys, bounds, sides, counts)


@inner
def _choose_some(
    first: int,
    last: int,
    offsets: Array,
    targets: Array,
    hidden: Array,
    keys: Array,
    bounds: Array,
    sides: Array,
    counts: Array,
) -> None:
    for source in range(first, last):
        key, low, high = keys[source], bounds[source, 0], bounds[source, 1]
        past_low = past_high = 0
        for edge in range(index(offsets[source]), index(offsets[source + 1])):
            draw = mix(key, np.int64(targets[edge])) | (np.int64(hidden[edge]) << 32)
            sides[edge] = (draw >= low) + (draw >= high)
            past_low += draw >= low
            past_high += draw >= high
        counts[0, source + 1] = offsets[source + 1] - offsets[source] - past_low
        counts[1, source + 1] = past_low - past_high
        counts[2, source + 1] = past_high


@threaded
def _move(
    tasks: int,
    offsets: Array,
    targets: Array,
    values: Array,
    sides: Array,
    starts: Array,
    new_targets: Array,
    new_values: Array,
) -> None:
    for task in prange(tasks):
        first, last = sources_of(task, tasks, offsets)
        _move_some(
            offsets[first], offsets[last], starts[:, first], targets, values, sides, new_targets, new_values
        )


@inner
def _move_some(
    begin: int,
    end: int,
    starts: Array,
    targets: Array,
    values: Array,
    sides: Array,
    new_targets: Array,
    new_values: Array,
) -> None:
    first, second, rest = starts[0], starts[1], starts[2]
    for edge in range(index(begin), index(end)):
        is_second, is_rest = np.int64(sides[edge] & 1), np.int64(sides[edge] >> 1)
        at = index(first + ((second - first) & -is_second) + ((rest - first) & -is_rest))
        new_targets[at], new_values[at] = targets[edge], values[edge]
        first, second, rest = first + 1 - is_second - is_rest, second + is_second, rest + is_rest


def order(keys: Tensor) -> Tensor:
    return torch.from_numpy(stable_order(keys.numpy()))


def distinct(ids: Tensor) -> tuple[Tensor, Tensor]:
    keys = ids.numpy()
    if (span := int(keys.max(initial=0)) + 1) <= DENSE_SPAN * len(keys):
        values, positions = _distinct_by_marks(keys, np.zeros(span, np.int32))
        return torch.from_numpy(values), torch.from_numpy(positions)
    by_key = stable_order(keys)
    ascending = keys[by_key]
    is_new = np.diff(ascending, prepend=-1) != 0
    positions = np.empty(len(keys), np.int32)
    positions[by_key] = np.cumsum(is_new, dtype=np.int32) - 1
    return torch.from_numpy(ascending[is_new]).long(), torch.from_numpy(positions)


@serial
def _distinct_by_marks(keys: Array, places: Array) -> tuple[Array, Array]:
    for key in keys:
        places[index(key)] = 1
    values, found = np.empty(min(len(keys), len(places)) + 1, np.int64), 0
    for key in range(len(places)):
        values[found], is_there, places[key] = key, places[key], found
        found += is_there
    positions = np.empty(len(keys), np.int32)
    for at in range(len(keys)):
        positions[at] = places[index(keys[at])]
    return values[:found], positions


def keep_best(scores: Tensor, first_item: int, seen: Edges, best: Tensor, items: Tensor) -> None:
    _keep_best(first_item, *arrays(scores, seen.offsets, seen.targets, best, items))


@threaded
def _keep_best(
    first_item: int, scores: Array, offsets: Array, seen: Array, best: Array, items: Array
) -> None:
    for user in prange(len(scores)):
        begin = first_at_least(seen, offsets[user], offsets[user + 1], first_item)
        _keep_best_of(np.int64(user), first_item, scores, seen[begin : offsets[user + 1]], best, items)


@inner
def _keep_best_of(user: int, first_item: int, scores: Array, seen: Array, best: Array, items: Array) -> None:
    width, last = scores.shape[1], best.shape[1] - 1
    for item in seen:
        if item - first_item >= width:
            break
        scores[user, item - first_item] = -np.inf
    for start in range(0, width, LANES):
        if not above(load(scores, user, start), best[user, last]) and start + LANES <= width:
            continue
        for column in range(start, min(start + LANES, width)):
            score, place = scores[user, column], last
            if score > best[user, last]:
                while place and score > best[user, place - 1]:
                    best[user, place], items[user, place] = best[user, place - 1], items[user, place - 1]
                    place -= 1
                best[user, place], items[user, place] = score, first_item + column
