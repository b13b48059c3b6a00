"""Message passing on the CPU. ``gaedist.ops.reference`` says what each kernel computes."""

import numpy as np
import torch
from numba import prange
from torch import Tensor

from gaedist.ops.cpu.jit import Array, arrays, by_width, first_at_least, index, sources_of, threaded
from gaedist.ops.cpu.lanes import LANES, as_wide, load, prefetch, store, total, zeros
from gaedist.ops.types import Edges

AHEAD = index(12)  # edges between asking for a row and using it
SHORT_RUN = 8  # so few edges are looked at one by one: then all of them prefetch for later ones
NARROW = 8  # such rows are written float by float, which beats a masked store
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
        _gather_some(rows.shape[1], first, last, offsets, targets, rows, codes, less, out, sums)


@by_width
def _gather_some(
    width: int,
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
    rows, codes, sums = as_wide(rows, width), as_wide(codes, width), as_wide(sums, width)
    final, is_far = index(len(targets) - 1), rows.size > NEAR_FLOATS and not len(codes)
    is_one_pass = width <= LANES and len(codes) > 0 and len(sums) > 0
    for source in range(first, last):
        begin, end = index(offsets[source]), index(offsets[source + 1])
        if len(codes):
            code, pooled = load(codes, source, 0), zeros()
            for edge in range(begin, end):
                target, coming = targets[edge], targets[min(edge + AHEAD, final)]
                prefetch(rows, coming, 0)
                row = load(rows, target, 0)
                products, column = code * row, LANES
                while column < width:
                    prefetch(rows, coming, column)
                    products += load(codes, source, column) * load(rows, target, column)
                    column += LANES
                weights[edge] = weight = total(products) - less[edge] if len(less) else total(products)
                if is_one_pass:
                    pooled += weight * row
            if is_one_pass:
                store(sums, source, 0, pooled)
        if len(sums) and not is_one_pass:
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
        _spread_some(
            into.shape[1],
            low,
            high,
            paired,
            offsets,
            targets,
            weights,
            codes,
            other_weights,
            other_codes,
            into,
        )


@by_width
def _spread_some(
    width: int,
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
    into, codes, other_codes = as_wide(into, width), as_wide(codes, width), as_wide(other_codes, width)
    final, is_far = index(len(targets) - 1), into.size > NEAR_FLOATS
    for source in range(len(offsets) - 1):
        begin, end = offsets[source], offsets[source + 1]
        is_short = end - begin <= SHORT_RUN
        if not is_short:
            begin = first_at_least(targets, begin, end, low) if low else begin
            end = first_at_least(targets, begin, end, high) if high < len(into) else end
        if width <= NARROW and not is_short:
            for column in range(index(width)):
                first, second = codes[source, column], other_codes[source, column]
                for edge in range(index(begin), index(end)):
                    more = other_weights[edge] * second if paired else np.float32(0)
                    into[index(targets[edge]), column] += weights[edge] * first + more
            continue
        for column in range(0, width, LANES):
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
