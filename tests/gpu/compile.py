"""Compile each kernel, as our own functions launch it, for two architectures. It needs no GPU."""

import torch
import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

from gaedist.ops import ColumnRules, Edges, Key, RowState, gpu

POINTERS = {torch.float32: "*fp32", torch.bfloat16: "*bf16", torch.int32: "*i32", torch.int64: "*i64"}


def compile_instead(kernel, *arguments, grid, warmup, **options):
    given = [*zip(kernel.params, arguments, strict=True)]
    constants = {each.name: value for each, value in given if each.is_constexpr or value is None}
    signature = {
        each.name: "constexpr" if each.name in constants else kind(each, value) for each, value in given
    }
    for number in (80, 90):
        compiled = triton.compile(
            ASTSource(kernel, signature, constants), GPUTarget("cuda", number, 32), options
        )
        assert compiled.asm["cubin"] and f".target sm_{number}" in compiled.asm["ptx"]
        print(kernel.__name__, f"sm_{number}")


def kind(parameter, value):
    """The interpreter ignores an integer's annotation, but a launch refuses what does not fit it."""
    if isinstance(value, torch.Tensor):
        return POINTERS[value.dtype]
    assert value < {"i32": 2**31, "i64": 2**63}[parameter.annotation_type], parameter.name
    return parameter.annotation_type


if __name__ == "__main__":
    triton.JITFunction.run = compile_instead
    edges = Edges.of(torch.tensor([0]), torch.tensor([1]), torch.tensor([0]).int(), torch.ones(1))
    rows, rules = torch.ones(1, 30), ColumnRules(*torch.ones(4, 30))
    gpu.hop(edges, edges.values, rows, rows)
    gpu.pool(edges, edges.values, rows.bfloat16())
    gpu.spread(edges, [(edges.values, rows)] * 2, rows)
    gpu.draw(RowState.fresh(rows), edges.sources, 2**31, rules, Key(2**32 - 1))
    gpu.update(RowState.fresh(rows), edges.sources, rows, rules, 1)
    gpu.copy_edges(edges, edges, 0)
