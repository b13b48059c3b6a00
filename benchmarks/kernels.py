"""The CPU kernels of a training step, each beside this machine's limit for its work.

A limit is the longer of two times: that of a bare loop which only touches the same rows in the same order,
at its best distance of prefetching; and that of the kernel's arithmetic at a large matrix product's rate.
"""

import time
from collections.abc import Callable
from functools import partial

import numba
import numpy as np
import torch
from measure import show

from gaedist.ops import ColumnRules, Edges, Key, RowState, cpu
from gaedist.ops.cpu.jit import arrays, by_width, index
from gaedist.ops.cpu.lanes import LANES, as_wide, load, prefetch, store, zeros

USERS, BATCHES, ROUNDS = 2048, 6, 9
SHAPES = [(17_770, 32), (17_770, 64), (17_770, 128), (1_000_000, 64)]


Calls = list[Callable[[], object]]


def seconds(*works: Calls) -> list[float]:
    """For one call of each, in its best round. They take turns, since the machine's speed drifts."""
    best = [np.inf] * len(works)
    for _ in range(ROUNDS):
        for place, calls in enumerate(works):
            calls[-1]()  # brings its table into the cache
            began = time.perf_counter()
            for call in calls:
                call()
            best[place] = min(best[place], (time.perf_counter() - began) / len(calls))
    return best


def batch(items: int, rng: np.random.Generator) -> Edges:
    """With the degrees of make_graph.py, of which a step sees half."""
    popularity = np.minimum(np.random.default_rng(0).lognormal(np.log(561), 2.35, items), 330_000) + 30
    users = np.arange(USERS).repeat(rng.lognormal(np.log(48), 1.25, USERS).astype(int) + 1)
    keys = torch.tensor(
        np.unique(users << 32 | rng.choice(items, len(users), p=popularity / popularity.sum()))
    )
    return Edges.of(torch.arange(USERS), (keys >> 32).bincount(), keys.int(), torch.rand(len(keys)))


@by_width
def touch_some(width, targets, rows, ahead, writes, sinks, task):
    rows, sums = as_wide(rows, width), zeros()
    for edge in range(index(len(targets) - ahead)):
        for column in range(0, width, LANES):
            if ahead:
                prefetch(rows, targets[edge + index(ahead)], column)
            if writes:
                store(rows, targets[edge], column, load(rows, targets[edge], column) + 1)
            else:
                sums += load(rows, targets[edge], column)
    store(sinks, task, 0, sums)


@numba.njit(parallel=True)
def touch(targets, cuts, rows, ahead, writes, sinks):
    for task in numba.prange(len(sinks)):
        touch_some(
            rows.shape[1], targets[cuts[task] : cuts[task + 1]], rows, ahead, writes, sinks, np.int64(task)
        )


def touches(batches: list[Edges], rows: torch.Tensor, writes: bool) -> list[Calls]:
    """For each distance of prefetching. To write, a thread is handed the edges of its own rows for free."""
    tasks, inputs = torch.get_num_threads(), []
    for targets in (edges.targets.numpy() for edges in batches):
        owners = targets * tasks // len(rows) if writes else np.arange(len(targets)) * tasks // len(targets)
        inputs.append((targets[owners.argsort(stable=True)], np.append(0, np.bincount(owners).cumsum())))
    sinks, table = arrays(rows[:tasks].clone(), rows.clone())
    return [
        [partial(touch, *each, table, ahead, writes, sinks) for each in inputs] for ahead in (0, 8, 16, 32)
    ]


@numba.njit(parallel=True)
def stream(values, momentum, squares, other, updates):
    """The traffic of ``update``, or else that of ``draw``."""
    for row in numba.prange(len(values)):
        for column in range(0, values.shape[1], LANES):
            both = load(values, row, column) + load(squares, row, column)
            if updates:
                both = (both + load(momentum, row, column) + load(other, row, column)) * 0.25
                store(values, row, column, both)
                store(momentum, row, column, both)
            store(squares if updates else other, row, column, both)


def measure(items: int, width: int, flops: float) -> None:
    rng = np.random.default_rng(1)
    batches = [batch(items, rng) for _ in range(BATCHES)]
    rows, codes, into = torch.randn(items, width), torch.randn(USERS, width), torch.randn(items, width)
    state, every = RowState.fresh(rows.clone()), torch.arange(items)
    rules, tables = ColumnRules(*torch.full((4, width), 0.01)), arrays(*(rows.clone() for _ in range(4)))
    read, write = (touches(batches, rows, writes) for writes in (False, True))
    copy, learn = ([[partial(stream, *tables, updates)]] for updates in (False, True))
    cells = width * np.mean([len(edges.targets) for edges in batches])
    cases = {
        "dots": ([partial(cpu.dots, each, codes, rows) for each in batches], read, 2 * cells),
        "pool": ([partial(cpu.pool, each, each.values, rows) for each in batches], read, 2 * cells),
        "hop": ([partial(cpu.hop, each, each.values, codes, rows) for each in batches], read, 4 * cells),
        "spread": (
            [partial(cpu.spread, each, [(each.values, codes)], into) for each in batches],
            write,
            2 * cells,
        ),
        "draw": ([partial(cpu.draw, state, every, 0, rules, Key(0))], copy, 6 * rows.numel()),
        "update": ([partial(cpu.update, state, every, into, rules, 1)], learn, 24 * rows.numel()),
    }
    for name, (kernel, bare_loops, operations) in cases.items():
        taken, *traffic = seconds(kernel, *bare_loops)
        limit = max(min(traffic), operations / flops)
        show(kernel=name, items=items, width=width, ms=1e3 * taken, limit_ms=1e3 * limit, share=limit / taken)


if __name__ == "__main__":
    square = torch.randn(2048, 2048)
    flops = 2 * 2048**3 / seconds([partial(square.mm, square)])[0]
    show(gigaflops=flops / 1e9)
    for shape in SHAPES:
        measure(*shape, flops)
