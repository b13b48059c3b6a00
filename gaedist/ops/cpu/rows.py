"""Drawing and updating a table's rows on the CPU. ``gaedist.ops.reference`` says what each computes."""

import numpy as np
import torch
from numba import prange
from torch import Tensor

from gaedist.ops.cpu.jit import Array, arrays, by_width, index, threaded
from gaedist.ops.cpu.lanes import LANES, as_wide, load, root, signed, store
from gaedist.ops.random import Key, mix
from gaedist.ops.types import MOMENTUM_DECAY, SIGNS_PER_HASH, SQUARES_DECAY, ColumnRules, RowState

assert LANES == SIGNS_PER_HASH
RATE, DECAY, DAMPING, NOISE = range(4)
# Column sums are added up in this many pieces whatever the threads, so that they round alike.
PIECES = 64
# Keeps decaying sums clear of denormal numbers, which are a hundred times slower.
TINY = np.float32(1e-20)


def draw(state: RowState, rows: Tensor, first_row: int, rules: ColumnRules, key: Key) -> Tensor:
    drawn = state.values.new_empty(len(rows), state.values.shape[1])
    inputs = arrays(state.values, state.squares, state.clock, rows, torch.stack(rules), drawn)
    _draw(first_row, key.salted, *inputs)
    return drawn


@threaded
def _draw(
    first_row: int,
    key: int,
    values: Array,
    squares: Array,
    clock: Array,
    rows: Array,
    rules: Array,
    out: Array,
) -> None:
    for piece in prange(PIECES):
        _draw_piece(
            values.shape[1], np.int64(piece), first_row, key, values, squares, clock, rows, rules, out
        )


@by_width
def _draw_piece(
    width: int,
    piece: int,
    first_row: int,
    key: int,
    values: Array,
    squares: Array,
    clock: Array,
    rows: Array,
    rules: Array,
    out: Array,
) -> None:
    values, squares = as_wide(values, width), as_wide(squares, width)
    rules, out = as_wide(rules, width), as_wide(out, width)
    for at in range(len(rows) * piece // PIECES, len(rows) * (piece + 1) // PIECES):
        row = rows[index(at)]
        bits, per_step = mix(first_row + row, key), 1 / max(clock[index(row), 1], 1)
        for column in range(0, width, LANES):
            precision = load(squares, row, column) * per_step + load(rules, DAMPING, column) + TINY
            deviation = root(load(rules, NOISE, column) / precision)
            store(out, at, column, load(values, row, column) + signed(deviation, mix(bits, column // LANES)))


def update(state: RowState, rows: Tensor, gradients: Tensor, rules: ColumnRules, step: int) -> Tensor:
    sums, weights = gradients.new_zeros(PIECES, gradients.shape[1]), gradients.new_zeros(PIECES)
    _update(step, *arrays(*state, rows, gradients, torch.stack(rules), sums, weights))
    return torch.cat([sums.sum(0), weights.sum(0, keepdim=True)])


@threaded
def _update(
    step: int,
    values: Array,
    momentum: Array,
    squares: Array,
    clock: Array,
    rows: Array,
    gradients: Array,
    rules: Array,
    sums: Array,
    weights: Array,
) -> None:
    for piece in prange(PIECES):
        _update_piece(
            values.shape[1],
            np.int64(piece),
            step,
            values,
            momentum,
            squares,
            clock,
            rows,
            gradients,
            rules,
            sums,
            weights,
        )


@by_width
def _update_piece(
    width: int,
    piece: int,
    step: int,
    values: Array,
    momentum: Array,
    squares: Array,
    clock: Array,
    rows: Array,
    gradients: Array,
    rules: Array,
    sums: Array,
    weights: Array,
) -> None:
    values, momentum, squares = as_wide(values, width), as_wide(momentum, width), as_wide(squares, width)
    gradients, rules, sums = as_wide(gradients, width), as_wide(rules, width), as_wide(sums, width)
    weight = 0.0
    for at in range(len(rows) * piece // PIECES, len(rows) * (piece + 1) // PIECES):
        row = rows[at]
        if row < 0:
            continue
        passed = max(step - np.float64(clock[index(row), 0]), 1.0)
        steps, updates = (
            SQUARES_DECAY * clock[index(row), 1] + passed,
            SQUARES_DECAY * clock[index(row), 2] + 1,
        )
        clock[index(row), 0], clock[index(row), 1], clock[index(row), 2] = step, steps, updates
        kept = MOMENTUM_DECAY if passed == 1 else MOMENTUM_DECAY**passed
        weight += passed
        for column in range(0, width, LANES):
            value, gradient = load(values, row, column), load(gradients, at, column)
            square = SQUARES_DECAY * load(squares, row, column) + gradient * gradient + TINY
            pull = gradient + passed * load(rules, DECAY, column) * value
            push = kept * load(momentum, row, column) + (1 - kept) * pull + TINY
            inverse = 1 / (square * (1 / steps) + load(rules, DAMPING, column) + TINY)
            value = value - load(rules, RATE, column) * push * root(inverse * (updates / steps))
            store(squares, row, column, square)
            store(momentum, row, column, push)
            store(values, row, column, value)
            size = value * value + load(rules, NOISE, column) * inverse
            store(sums, piece, column, load(sums, piece, column) + passed * size)
    weights[piece] = weight
