"""Microseconds of each Triton kernel beside PyTorch's sparse CUDA operators and our reference, on one GPU."""

import warnings
from collections.abc import Callable

import torch
from measure import show

from gaedist.ops import ColumnRules, Edges, RowState, reference

SHAPES = [(250_000, 17_770, 32), (2_000_000, 17_770, 128), (2_000_000, 2_000_000, 128)]  # edges, items, width


def power_law(edges: int, items: int) -> Edges:
    users, targets = (
        torch.multinomial((spread * torch.randn(count, device="cuda")).exp(), edges, replacement=True)
        for count, spread in ((edges // 200, 1.25), (items, 2.0))
    )
    keys = (users << 32 | targets).unique()
    degrees = torch.bincount(keys >> 32)
    sources = torch.arange(len(degrees), device="cuda")
    return Edges.of(sources, degrees, (keys & 0xFFFFFFFF).int(), torch.randn(len(keys), device="cuda"))


def microseconds(work: Callable[[], object]) -> float:
    from triton.testing import do_bench

    return round(1000 * do_bench(work, warmup=5, rep=30, return_mode="median"), 1)


def compare(count: int, items: int, width: int) -> None:
    from gaedist.ops import gpu

    edges = power_law(count, items)
    codes, rows = (torch.randn(each, width, device="cuda") for each in (len(edges.sources), items))
    matrix = torch.sparse_csr_tensor(edges.offsets.int(), edges.targets, edges.values, (len(codes), items))
    sums, halved, touched = torch.zeros_like(rows), rows.bfloat16(), edges.targets.unique().long()
    state, rules = RowState.fresh(rows.clone()), ColumnRules(*torch.rand(4, width, device="cuda") / 100)
    gradients = rows[touched]
    calls = {
        "dots": lambda backend, rows: backend.dots(edges, codes, rows),
        "pool": lambda backend, rows: backend.pool(edges, edges.values, rows),
        "spread": lambda backend, _: backend.spread(edges, [(edges.values, codes)], sums),
        "update": lambda backend, _: backend.update(state, touched, gradients, rules, 1),
    }
    sparse = {
        "dots": lambda: torch.sparse.sampled_addmm(matrix, codes, rows.T, beta=0),
        "pool": lambda: matrix @ rows,
        "spread": lambda: matrix.t() @ codes,
    }
    for name, call in calls.items():
        times = {"triton": lambda: call(gpu, rows), "reference": lambda: call(reference, rows)}  # noqa: B023
        times |= {"sparse": sparse[name]} if name in sparse else {}
        times |= {"bfloat16": lambda: call(gpu, halved)} if name in ("dots", "pool") else {}  # noqa: B023
        shape = f"{len(edges.targets)} edges, {items} x {width}"
        show(kernel=name, shape=shape, **{side: microseconds(work) for side, work in times.items()})


def main() -> None:
    warnings.filterwarnings("ignore", "Sparse")
    torch.manual_seed(0)
    for shape in SHAPES:
        compare(*shape)
