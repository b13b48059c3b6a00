"""Compile each kernel, as our own functions launch it, for two architectures. It needs no GPU."""

import torch
import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

from gaedist.ops import ColumnRules, Edges, Key, RowState, gpu

POINTERS = {torch.float32: "*fp32", torch.bfloat16: "*bf16", torch.int32: "*i32", torch.int64: "*i64"}


def compile_instead(kernel, *arguments, grid, warmup):
    given = [*zip(kernel.params, arguments, strict=True)]
    constants = {each.name: value for each, value in given if each.is_constexpr or value is None}
    signature = {each.name: "constexpr" if each.name in constants else kind(value) for each, value in given}
    for number in (80, 90):
        compiled = triton.compile(ASTSource(kernel, signature, constants), GPUTarget("cuda", number, 32))
        assert compiled.asm["cubin"] and f".target sm_{number}" in compiled.asm["ptx"]
        print(kernel.__name__, f"sm_{number}")


def kind(value):
    return POINTERS[value.dtype] if isinstance(value, torch.Tensor) else "i32" if value < 2**31 else "i64"


if __name__ == "__main__":
    triton.JITFunction.run = compile_instead
    edges = Edges.of(torch.tensor([0]), torch.tensor([1]), torch.tensor([0]).int(), torch.ones(1))
    rows, rules = torch.ones(1, 30), ColumnRules(*torch.ones(4, 30))
    gpu.hop(edges, edges.values, rows, rows)
    gpu.pool(edges, edges.values, rows.bfloat16())
    gpu.spread(edges, [(edges.values, rows)] * 2, rows)
    gpu.draw(RowState.fresh(rows), edges.sources, 0, rules, Key(0))
    gpu.update(RowState.fresh(rows), edges.sources, rows, rules, 1)
    gpu.copy_edges(edges, edges, 0)
