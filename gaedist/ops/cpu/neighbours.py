"""Sampling neighbours on the CPU. ``gaedist.ops.reference`` says what each kernel computes."""

import numpy as np
import torch
from numba import prange
from torch import Tensor

from gaedist.ops.cpu.jit import Array, arrays, index, inner, serial, sources_of, threaded
from gaedist.ops.random import Key, mix
from gaedist.ops.types import Edges


def sample(edges: Edges, positions: Tensor, fanout: int | None, key: Key | None) -> Edges:
    sources, starts = edges.sources[positions], edges.offsets[positions]
    degrees = edges.offsets[positions + 1] - starts
    kept = degrees if fanout is None else degrees.clamp(max=fanout)
    count = int(kept.sum())
    chosen = Edges.of(sources, kept, edges.targets.new_empty(count), edges.values.new_empty(count))
    inputs = arrays(sources, starts, degrees, edges.targets, edges.values, *chosen[1:])
    _sample(torch.get_num_threads(), key.salted if key else 0, *inputs)
    return chosen


@threaded
def _sample(
    tasks: int,
    key: int,
    sources: Array,
    starts: Array,
    degrees: Array,
    targets: Array,
    values: Array,
    offsets: Array,
    new_targets: Array,
    new_values: Array,
) -> None:
    for task in prange(tasks):
        first, last = sources_of(task, tasks, offsets)
        for source in range(first, last):
            run = slice(offsets[source], offsets[source + 1])
            _choose_places(mix(sources[source], key), degrees[source], new_targets[run])
        # Apart from the hashing, so that many reads of far memory are under way at once.
        _fetch(first, last, starts, targets, values, offsets, new_targets, new_values)


@inner
def _choose_places(key: int, degree: int, places: Array) -> None:
    count = len(places)
    if count == degree:
        for at in range(count):
            places[at] = at
        return
    turn, stride, wrapped = mix(key, count) * degree >> 32, degree / count, 0
    for stratum in range(count):
        low = np.int64(stratum * stride)
        high = degree if stratum == count - 1 else np.int64((stratum + 1) * stride)
        place = turn + low + (mix(key, stratum) * (high - low) >> 32)
        places[stratum] = place - degree * (place >= degree)
        wrapped += place >= degree
    # Three reversals bring those that wrapped round to the front.
    _reverse(places, 0, count)
    _reverse(places, 0, wrapped)
    _reverse(places, wrapped, count)


@inner
def _reverse(places: Array, begin: int, end: int) -> None:
    for at in range((end - begin) // 2):
        places[begin + at], places[end - 1 - at] = places[end - 1 - at], places[begin + at]


@inner
def _fetch(
    first: int,
    last: int,
    starts: Array,
    targets: Array,
    values: Array,
    offsets: Array,
    new_targets: Array,
    new_values: Array,
) -> None:
    for source in range(first, last):
        for at in range(index(offsets[source]), index(offsets[source + 1])):
            edge = index(starts[source] + new_targets[at])
            new_targets[at], new_values[at] = targets[edge], values[edge]


def unasked(edges: Edges, is_asking: Tensor, bound: int, key: Key, from_users: bool) -> Edges:
    offsets, targets, values = map(torch.empty_like, edges[1:])
    count = _unasked(key.salted, bound, from_users, *arrays(is_asking, *edges, offsets, targets, values))
    return Edges(edges.sources, offsets, targets[:count], values[:count])


@serial
def _unasked(
    key: int,
    bound: int,
    from_users: bool,
    is_asking: Array,
    sources: Array,
    offsets: Array,
    targets: Array,
    values: Array,
    new_offsets: Array,
    new_targets: Array,
    new_values: Array,
) -> int:
    count = new_offsets[0] = 0
    for source in range(len(sources)):
        node = sources[source]
        for edge in range(index(offsets[source]), index(offsets[source + 1])):
            other = np.int64(targets[edge])
            user, item = (node, other) if from_users else (other, node)
            new_targets[index(count)], new_values[index(count)] = other, values[edge]
            count += 1
            if is_asking[index(user)]:
                count -= mix(mix(user, key), item) < bound
        new_offsets[source + 1] = count
    return count


def negatives(known: Edges, counts: Tensor, targets: int, key: Key) -> Edges:
    total = int((counts := counts * (known.degrees < targets)).sum())
    drawn = Edges.of(known.sources, counts, known.targets.new_empty(total), known.values.new_zeros(total))
    _negatives(key.salted, targets, *arrays(*known[:3], drawn.offsets, drawn.targets))
    return drawn


@serial
def _negatives(
    key: int, count: int, sources: Array, offsets: Array, known: Array, new_offsets: Array, drawn: Array
) -> None:
    for source in range(len(sources)):
        bits, first, last = mix(sources[source], key), offsets[source], offsets[source + 1]
        free, strata, skipped = count - (last - first), new_offsets[source + 1] - new_offsets[source], 0
        for stratum in range(strata):
            rank = (stratum * free + (mix(bits, stratum) * free >> 32)) // strata
            while first + skipped < last and known[first + skipped] <= rank + skipped:
                skipped += 1
            drawn[new_offsets[source] + stratum] = rank + skipped


def transpose(edges: Edges, count: int) -> Edges:
    degrees = torch.bincount(edges.targets, minlength=count)
    turned = Edges.of(torch.arange(count, device="cpu"), degrees, *map(torch.empty_like, edges[2:]))
    _transpose(*arrays(*edges, turned.offsets.clone(), *turned[2:]))
    return turned


@serial
def _transpose(
    sources: Array,
    offsets: Array,
    targets: Array,
    values: Array,
    ends: Array,
    new_targets: Array,
    new_values: Array,
) -> None:
    for source in range(len(sources)):
        for edge in range(index(offsets[source]), index(offsets[source + 1])):
            at = ends[targets[edge]]
            new_targets[at], new_values[at], ends[targets[edge]] = sources[source], values[edge], at + 1


def beyond_first(offsets: Tensor, ranks: Tensor, count: int) -> Tensor:
    is_beyond = torch.zeros_like(ranks, dtype=torch.bool)
    _beyond_first(count, *arrays(offsets, ranks, is_beyond))
    return is_beyond


@serial
def _beyond_first(count: int, offsets: Array, ranks: Array, is_beyond: Array) -> None:
    best = np.empty(count, np.int64)  # edges, by ascending rank
    for source in range(len(offsets) - 1):
        begin, end = offsets[source], offsets[source + 1]
        if end - begin > count:
            is_beyond[begin:end] = True
            for edge in range(begin, end):
                place = min(edge - begin, count)
                while place and ranks[edge] < ranks[best[place - 1]]:
                    if place < count:
                        best[place] = best[place - 1]
                    place -= 1
                if place < count:
                    best[place] = edge
            is_beyond[best] = False


def uniform(ids: Tensor, width: int, key: Key) -> Tensor:
    draws = ids.new_empty(len(ids), width, dtype=torch.float32)
    _uniform(key.salted, *arrays(ids, draws))
    return draws


@threaded
def _uniform(key: int, ids: Array, draws: Array) -> None:
    for row in prange(len(ids)):
        bits = mix(np.int64(ids[row]), key)
        for column in range(index(draws.shape[1])):
            draws[row, column] = (np.float32(np.int32(mix(bits, np.int64(column)) >> 9)) + 0.5) * 2.0**-23
