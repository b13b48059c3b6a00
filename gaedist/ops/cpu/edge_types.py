"""Edges by type on the CPU. ``gaedist.ops.reference`` says what each kernel computes."""

import numpy as np
import torch
from numba import prange
from torch import Tensor

from gaedist.ops.cpu.jit import Array, arrays, index, inner, serial, sources_of, threaded
from gaedist.ops.types import Edges


def buckets(values: Tensor, borders: Tensor) -> Tensor:
    found = torch.zeros_like(values, dtype=torch.int32)
    _count_borders(*arrays(values, borders, found))
    return found


@serial
def _count_borders(values: Array, borders: Array, found: Array) -> None:
    for border in borders:  # for a few, far quicker than a search
        for at in range(index(len(values))):
            found[at] += values[at] > border


def by_type(edges: Edges, types: Tensor, count: int) -> Edges:
    tasks = torch.get_num_threads()
    inputs, ends = arrays(*edges[1:], types), np.zeros(len(edges.sources) * count + 1, np.int64)
    targets, values = torch.empty_like(edges.targets), torch.empty_like(edges.values)
    _place(tasks, count, *inputs, ends[1:], *arrays(targets[:0], values[:0]))
    offsets = torch.from_numpy(ends.cumsum())
    _place(tasks, count, *inputs, offsets.numpy().copy(), *arrays(targets, values))
    kept = int(offsets[-1])
    return Edges(edges.sources.repeat_interleave(count), offsets, targets[:kept], values[:kept])


@threaded
def _place(
    tasks: int,
    count: int,
    offsets: Array,
    targets: Array,
    values: Array,
    types: Array,
    ends: Array,
    new_targets: Array,
    new_values: Array,
) -> None:
    for task in prange(tasks):
        first, last = sources_of(task, tasks, offsets)
        _place_some(first, last, count, offsets, targets, values, types, ends, new_targets, new_values)


@inner
def _place_some(
    first: int,
    last: int,
    count: int,
    offsets: Array,
    targets: Array,
    values: Array,
    types: Array,
    ends: Array,
    new_targets: Array,
    new_values: Array,
) -> None:
    """Without room for the new edges, it only counts them."""
    for source in range(first, last):
        for edge in range(index(offsets[source]), index(offsets[source + 1])):
            group = index(source * count + types[edge])
            if len(new_targets) and values[edge]:
                at = index(ends[group])
                new_targets[at], new_values[at] = targets[edge] * count + types[edge], values[edge]
            ends[group] += values[edge] != 0
