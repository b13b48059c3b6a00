"""Drawing and updating a table's rows on a GPU. ``gaedist.ops.reference`` says what each computes."""

import math

import torch
import triton
import triton.language as tl
from torch import Tensor

from gaedist.ops import types
from gaedist.ops.random import MULTIPLIERS, Key
from gaedist.ops.types import ColumnRules, RowState

TILE_FLOATS = 2048
LOG2_MOMENTUM_DECAY = tl.constexpr(math.log2(types.MOMENTUM_DECAY))
SQUARES_DECAY = tl.constexpr(types.SQUARES_DECAY)
SIGNS_PER_HASH = tl.constexpr(types.SIGNS_PER_HASH)
FIRST_MULTIPLIER, SECOND_MULTIPLIER = map(tl.constexpr, MULTIPLIERS)


def draw(state: RowState, rows: Tensor, first_row: int, rules: ColumnRules, key: Key) -> Tensor:
    drawn, salt = state.values.new_empty(len(rows), state.values.shape[1]), _on_device(key.salt, rows)
    inputs = state.values, state.squares, state.clock, rules.damping, rules.noise
    _launch(_draw, rows, drawn, *inputs, first_row, key.bits, salt)
    return drawn


def update(
    state: RowState, rows: Tensor, gradients: Tensor, rules: ColumnRules, step: int | Tensor
) -> Tensor:
    sums = gradients.new_zeros(gradients.shape[1] + 1)
    _launch(_update, rows, gradients.contiguous(), *state, *rules, _on_device(step, rows), sums)
    return sums


def _on_device(number: int | Tensor, like: Tensor) -> Tensor:
    return number if isinstance(number, Tensor) else like.new_full((), number, dtype=torch.int64)


def _launch(kernel: triton.JITFunction, rows: Tensor, matrix: Tensor, *others: Tensor | int) -> None:
    if matrix.numel():
        columns = min(triton.next_power_of_2(matrix.shape[1]), TILE_FLOATS)
        tile = min(TILE_FLOATS // columns, 128)
        grid = (triton.cdiv(len(rows), tile),)
        kernel[grid](rows.contiguous(), len(rows), matrix, *others, matrix.shape[1], columns, tile)


@triton.jit
def _mix(bits: tl.tensor, value: tl.tensor) -> tl.tensor:
    """``gaedist.ops.random.mix``, which Triton cannot call."""
    bits = (bits ^ value).to(tl.uint32)
    bits = (bits ^ (bits >> 16)) * FIRST_MULTIPLIER
    bits = (bits ^ (bits >> 15)) * SECOND_MULTIPLIER
    return (bits ^ (bits >> 15)).to(tl.int64)


@triton.jit(do_not_specialize=["count", "first_row", "key"])
def _draw(
    rows: tl.tensor,
    count: int,
    drawn: tl.tensor,
    values: tl.tensor,
    squares: tl.tensor,
    clock: tl.tensor,
    damping: tl.tensor,
    noise: tl.tensor,
    first_row: tl.int64,
    key: tl.int64,
    salt: tl.tensor,
    WIDTH: tl.constexpr,
    COLUMNS: tl.constexpr,
    TILE: tl.constexpr,
) -> None:
    at = tl.program_id(0).to(tl.int64) * TILE + tl.arange(0, TILE)[:, None]
    row = tl.load(rows + at, at < count, other=0).to(tl.int64)
    steps = tl.maximum(tl.load(clock + row * 3 + 1, at < count, other=1.0), 1.0)
    row_key = _mix(first_row + row, key ^ tl.load(salt))
    for first_column in range(0, WIDTH, COLUMNS):
        columns = first_column + tl.arange(0, COLUMNS)[None, :]
        in_row = columns < WIDTH
        inside, cells = (at < count) & in_row, row * WIDTH + columns
        precision = tl.load(squares + cells, inside, other=1.0) / steps + tl.load(damping + columns, in_row)
        deviation = tl.sqrt(tl.load(noise + columns, in_row) / precision)
        is_down = (_mix(row_key, columns // SIGNS_PER_HASH) >> (columns % SIGNS_PER_HASH)) & 1
        value = tl.load(values + cells, inside) + tl.where(is_down == 1, -deviation, deviation)
        tl.store(drawn + at * WIDTH + columns, value, inside)


@triton.jit(do_not_specialize=["count"])
def _update(
    rows: tl.tensor,
    count: int,
    gradients: tl.tensor,
    values: tl.tensor,
    momentum: tl.tensor,
    squares: tl.tensor,
    clock: tl.tensor,
    rate: tl.tensor,
    decay: tl.tensor,
    damping: tl.tensor,
    noise: tl.tensor,
    step: tl.tensor,
    sums: tl.tensor,
    WIDTH: tl.constexpr,
    COLUMNS: tl.constexpr,
    TILE: tl.constexpr,
) -> None:
    at = tl.program_id(0).to(tl.int64) * TILE + tl.arange(0, TILE)[:, None]
    row = tl.load(rows + at, at < count, other=-1).to(tl.int64)
    is_row, now, its_clock = row >= 0, tl.load(step).to(tl.float32), clock + row * 3
    passed = tl.maximum(now - tl.load(its_clock, is_row, other=0.0), 1.0)
    steps = SQUARES_DECAY * tl.load(its_clock + 1, is_row, other=0.0) + passed
    updates = SQUARES_DECAY * tl.load(its_clock + 2, is_row, other=0.0) + 1
    kept = tl.exp2(passed * LOG2_MOMENTUM_DECAY)
    for first_column in range(0, WIDTH, COLUMNS):
        columns = first_column + tl.arange(0, COLUMNS)[None, :]
        in_row = columns < WIDTH
        inside, cells = is_row & in_row, row * WIDTH + columns
        value, gradient = tl.load(values + cells, inside), tl.load(gradients + at * WIDTH + columns, inside)
        square = SQUARES_DECAY * tl.load(squares + cells, inside) + gradient * gradient
        pull = gradient + passed * tl.load(decay + columns, in_row) * value
        push = kept * tl.load(momentum + cells, inside) + (1 - kept) * pull
        precision = square / steps + tl.load(damping + columns, in_row, other=1.0)
        value -= tl.load(rate + columns, in_row) * push / tl.sqrt(precision * steps / updates)
        tl.debug_barrier()  # several threads may hold one entry, and all must have read it
        tl.store(values + cells, value, inside)
        tl.store(momentum + cells, push, inside)
        tl.store(squares + cells, square, inside)
        size = passed * (value * value + tl.load(noise + columns, in_row) / precision)
        tl.atomic_add(
            sums + columns, tl.sum(tl.where(inside, size, 0.0), 0, keep_dims=True), in_row, sem="relaxed"
        )
    tl.store(its_clock, now, is_row)
    tl.store(its_clock + 1, steps, is_row)
    tl.store(its_clock + 2, updates, is_row)
    tl.atomic_add(sums + WIDTH, tl.sum(tl.where(is_row, passed, 0.0)), sem="relaxed")
