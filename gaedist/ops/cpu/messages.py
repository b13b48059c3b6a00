"""Message passing on the CPU. ``gaedist.ops.reference`` says what each kernel computes."""

import numpy as np
import torch
from numba import prange
from torch import Tensor

from gaedist.ops.cpu.jit import Array, arrays, first_at_least, index, inner, sources_of, threaded
from gaedist.ops.cpu.lanes import LANES, load, prefetch, store, total, zeros
from gaedist.ops.types import Edges

AHEAD = index(12)  # edges between asking for a row and using it
SHORT_RUN = 8  # so few edges are looked at one by one: then all of them prefetch for later ones
NEAR_FLOATS = 2**20  # a smaller table stays in the cache
_NO_VALUES, _NO_ROWS = np.zeros(0, np.float32), np.zeros((0, 0), np.float32)


def dots(edges: Edges, codes: Tensor, rows: Tensor) -> Tensor:
    scores = codes.new_empty(edges.targets.shape)
    _launch(edges, *arrays(rows, codes), _NO_VALUES, scores.numpy(), _NO_ROWS)
    return scores


def pool(edges: Edges, weights: Tensor, rows: Tensor) -> Tensor:
    sums = rows.new_empty(edges.sources.shape[0], rows.shape[1])
    _launch(edges, *arrays(rows), _NO_ROWS, _NO_VALUES, *arrays(weights), sums.numpy())
    return sums


def hop(edges: Edges, wanted: Tensor | None, codes: Tensor, rows: Tensor) -> tuple[Tensor, Tensor]:
    errors, sums = codes.new_empty(edges.targets.shape), codes.new_empty(codes.shape)
    less = _NO_VALUES if wanted is None else arrays(wanted)[0]
    _launch(edges, *arrays(rows, codes), less, errors.numpy(), sums.numpy())
    return errors, sums


def spread(edges: Edges, terms: list[tuple[Tensor, Tensor]], into: Tensor) -> None:
    both = arrays(edges.offsets, edges.targets, *terms[0], *terms[-1])
    _spread(torch.get_num_threads(), len(terms) == 2, *both, into.numpy())


def _launch(edges: Edges, *others: Array) -> None:
    _gather(torch.get_num_threads(), *arrays(edges.offsets, edges.targets), *others)


@threaded
def _gather(
    tasks: int,
    offsets: Array,
    targets: Array,
    rows: Array,
    codes: Array,
    less: Array,
    out: Array,
    sums: Array,
) -> None:
    for task in prange(tasks):
        first, last = sources_of(task, tasks, offsets)
        _gather_some(first, last, offsets, targets, rows, codes, less, out, sums)


@inner
def _gather_some(
    first: int,
    last: int,
    offsets: Array,
    targets: Array,
    rows: Array,
    codes: Array,
    less: Array,
    weights: Array,
    sums: Array,
) -> None:
    """Dots if there are ``codes``, then pool if there are ``sums``, while a source's rows are in cache."""
    width, final = rows.shape[1], index(len(targets) - 1)
    is_far = rows.size > NEAR_FLOATS and not len(codes)
    for source in range(first, last):
        begin, end = index(offsets[source]), index(offsets[source + 1])
        if len(codes):
            for edge in range(begin, end):
                target, coming = targets[edge], targets[min(edge + AHEAD, final)]
                prefetch(rows, coming, 0)
                products = load(codes, source, 0) * load(rows, target, 0)
                column = LANES
                while column < width:
                    prefetch(rows, coming, column)
                    products += load(codes, source, column) * load(rows, target, column)
                    column += LANES
                weights[edge] = total(products) - less[edge] if len(less) else total(products)
        if len(sums):
            for column in range(0, width, LANES):
                pooled = zeros()
                for edge in range(begin, end):
                    if is_far:
                        prefetch(rows, targets[min(edge + AHEAD, final)], column)
                    pooled += weights[edge] * load(rows, targets[edge], column)
                store(sums, source, column, pooled)


@threaded
def _spread(
    tasks: int,
    paired: bool,
    offsets: Array,
    targets: Array,
    weights: Array,
    codes: Array,
    other_weights: Array,
    other_codes: Array,
    into: Array,
) -> None:
    # Each task owns a run of targets, so no two write one row and none needs a copy of the table.
    for task in prange(tasks):
        low, high = len(into) * task // tasks, len(into) * (task + 1) // tasks
        _spread_some(low, high, paired, offsets, targets, weights, codes, other_weights, other_codes, into)


@inner
def _spread_some(
    low: int,
    high: int,
    paired: bool,
    offsets: Array,
    targets: Array,
    weights: Array,
    codes: Array,
    other_weights: Array,
    other_codes: Array,
    into: Array,
) -> None:
    final, is_far = index(len(targets) - 1), into.size > NEAR_FLOATS
    for source in range(len(offsets) - 1):
        begin, end = offsets[source], offsets[source + 1]
        is_short = end - begin <= SHORT_RUN
        if not is_short:
            begin = first_at_least(targets, begin, end, low)
            end = first_at_least(targets, begin, end, high)
        for column in range(0, into.shape[1], LANES):
            code, other = load(codes, source, column), load(other_codes, source, column)
            for edge in range(index(begin), index(end)):
                if is_far:
                    coming = targets[min(edge + AHEAD, final)]
                    prefetch(into, min(max(coming, low), high - 1), column)  # never another task's row
                if is_short and not low <= targets[edge] < high:
                    continue
                row = load(into, targets[edge], column) + weights[edge] * code
                if paired:
                    row += other_weights[edge] * other
                store(into, targets[edge], column, row)
