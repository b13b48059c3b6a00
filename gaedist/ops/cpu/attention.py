"""Attention scores on the CPU. ``gaedist.ops.reference`` says what each kernel computes."""

import torch
from numba import prange
from torch import Tensor

from gaedist.ops.cpu.jit import Array, arrays, first_at_least, index, inner, sources_of, threaded
from gaedist.ops.cpu.lanes import LANES, load, prefetch, store, total, where_positive, zeros
from gaedist.ops.cpu.messages import AHEAD
from gaedist.ops.types import Edges


def rectified_dots(edges: Edges, shifts: Tensor, codes: Tensor, rows: Tensor) -> Tensor:
    scores = codes.new_empty(len(edges.targets))
    _score(torch.get_num_threads(), *arrays(edges.offsets, edges.targets, shifts, codes, rows, scores))
    return scores


def rectified_dots_gradients(
    edges: Edges, upstream: Tensor, shifts: Tensor, codes: Tensor, rows: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    gradients = shifts.new_empty(shifts.shape), codes.new_empty(codes.shape), rows.new_zeros(rows.shape)
    inputs = arrays(edges.offsets, edges.targets, upstream, shifts, codes, rows, *gradients)
    _differentiate(torch.get_num_threads(), *inputs)
    return gradients


@threaded
def _score(
    tasks: int, offsets: Array, targets: Array, shifts: Array, codes: Array, rows: Array, scores: Array
) -> None:
    for task in prange(tasks):
        first, last = sources_of(task, tasks, offsets)
        _score_some(first, last, offsets, targets, shifts, codes, rows, scores)


@inner
def _score_some(
    first: int,
    last: int,
    offsets: Array,
    targets: Array,
    shifts: Array,
    codes: Array,
    rows: Array,
    out: Array,
) -> None:
    final = index(len(targets) - 1)
    for source in range(first, last):
        for edge in range(index(offsets[source]), index(offsets[source + 1])):
            products = zeros()
            for column in range(0, rows.shape[1], LANES):
                prefetch(rows, targets[min(edge + AHEAD, final)], column)
                hidden = load(shifts, source, column) + load(rows, targets[edge], column)
                products += load(codes, source, column) * where_positive(hidden, hidden)
            out[edge] = total(products)


@threaded
def _differentiate(
    tasks: int,
    offsets: Array,
    targets: Array,
    upstream: Array,
    shifts: Array,
    codes: Array,
    rows: Array,
    for_shifts: Array,
    for_codes: Array,
    for_rows: Array,
) -> None:
    # Each task owns a run of sources and a run of targets, so no two write one row.
    for task in prange(tasks):
        first, last = sources_of(task, tasks, offsets)
        _for_sources(first, last, offsets, targets, upstream, shifts, codes, rows, for_shifts, for_codes)
        low, high = len(rows) * task // tasks, len(rows) * (task + 1) // tasks
        _for_targets(low, high, offsets, targets, upstream, shifts, codes, rows, for_rows)


@inner
def _for_sources(
    first: int,
    last: int,
    offsets: Array,
    targets: Array,
    upstream: Array,
    shifts: Array,
    codes: Array,
    rows: Array,
    for_shifts: Array,
    for_codes: Array,
) -> None:
    for source in range(first, last):
        for column in range(0, rows.shape[1], LANES):
            shift, passed, pooled = load(shifts, source, column), zeros(), zeros()
            for edge in range(index(offsets[source]), index(offsets[source + 1])):
                hidden = shift + load(rows, targets[edge], column)
                slope = where_positive(hidden, upstream[edge])
                passed += slope
                pooled += slope * hidden
            store(for_shifts, source, column, passed * load(codes, source, column))
            store(for_codes, source, column, pooled)


@inner
def _for_targets(
    low: int,
    high: int,
    offsets: Array,
    targets: Array,
    upstream: Array,
    shifts: Array,
    codes: Array,
    rows: Array,
    for_rows: Array,
) -> None:
    for source in range(len(offsets) - 1):
        begin = first_at_least(targets, offsets[source], offsets[source + 1], low)
        end = first_at_least(targets, begin, offsets[source + 1], high)
        for column in range(0, rows.shape[1], LANES):
            shift, code = load(shifts, source, column), load(codes, source, column)
            for edge in range(index(begin), index(end)):
                target = targets[edge]
                slope = where_positive(shift + load(rows, target, column), upstream[edge])
                store(for_rows, target, column, load(for_rows, target, column) + slope * code)
