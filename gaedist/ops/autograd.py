"""Message passing with gradients. Each kernel's gradient is made of the others.

Where no gradient is wanted autograd is passed by: for one user it takes longer than the kernel.
"""

from typing import Any

import torch
from torch import Tensor

from gaedist.ops.backends import kernels
from gaedist.ops.types import Edges, Known, Rivals


def dots(edges: Edges, codes: Tensor, rows: Tensor) -> Tensor:
    """For each edge, its source's code times its target's row. Shape (edges,)."""
    return (
        _Dots.apply(edges, codes, rows)
        if torch.is_grad_enabled()
        else kernels(rows).dots(edges, codes, _as_read(rows))
    )


def pool(edges: Edges, weights: Tensor, rows: Tensor) -> Tensor:
    """For each source, the weighted sum of its targets' rows. Shape (sources, width)."""
    return (
        _Pool.apply(edges, weights, rows)
        if torch.is_grad_enabled()
        else kernels(rows).pool(edges, weights, _as_read(rows))
    )


def spread(edges: Edges, weights: Tensor, codes: Tensor, count: int) -> Tensor:
    """For each of ``count`` targets, the weighted sum of its sources' codes. Shape (count, width)."""
    return _Spread.apply(edges, weights, codes, count)


def pool_errors(edges: Edges, codes: Tensor, rows: Tensor) -> Tensor:
    """``pool(edges, dots(edges, codes, rows) - edges.values, rows)``, reading each row once."""
    if not torch.is_grad_enabled():
        return kernels(rows).hop(edges, edges.values, codes, _as_read(rows))[1]
    return _PoolErrors.apply(edges, codes, rows)


def rectified_dots(edges: Edges, shifts: Tensor, codes: Tensor, rows: Tensor) -> Tensor:
    """``dots`` with ``relu(the source's shift + the target's row)``: a perceptron on an edge's ends."""
    return _RectifiedDots.apply(edges, shifts, codes, rows)


def excess(
    known: Known, rivals: Rivals, weights: Tensor, codes: Tensor, rows: Tensor, floor: float, power: float
) -> Tensor:
    """The penalty on each source's rivals that score above ``floor``. It keeps no scores for its gradient."""
    return _Excess.apply(known, rivals, weights, codes, rows, floor, power)


def read_as_bfloat16(rows: Tensor) -> None:
    """From now on the kernels read these rows rounded to half their size. Sums and gradients stay float32."""
    rounded = rows.detach().bfloat16()
    rows.rounded = rounded.float() if rows.is_cpu else rounded  # type: ignore[attr-defined]


def _as_read(rows: Tensor) -> Tensor:
    return getattr(rows, "rounded", rows)


def _gradient_so_far(rows: Tensor) -> Tensor | None:
    """Of a borrowed table, or of a view of its first rows. To add there saves a fresh table for each call."""
    table = rows if rows.is_leaf or rows._base is None else rows._base
    is_start = rows.is_contiguous() and rows.storage_offset() == table.storage_offset()
    if is_start and table.is_leaf and table.grad is not None:
        return table.grad.view(-1)[: rows.numel()].view(rows.shape)
    return None


def _row_gradient(edges: Edges, terms: list[tuple[Tensor, Tensor]], rows: Tensor) -> Tensor | None:
    if not rows.requires_grad:
        return None
    held = _gradient_so_far(rows)
    kernels(rows).spread(edges, terms, gradient := rows.new_zeros(rows.shape) if held is None else held)
    return gradient if held is None else None


class _Dots(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, edges: Edges, codes: Tensor, rows: Tensor) -> Tensor:
        ctx.edges, ctx.read = edges, _as_read(rows)
        ctx.save_for_backward(codes, rows)
        return kernels(rows).dots(edges, codes, ctx.read)

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        codes, rows = ctx.saved_tensors
        for_codes = kernels(rows).pool(ctx.edges, upstream, ctx.read) if ctx.needs_input_grad[1] else None
        return None, for_codes, _row_gradient(ctx.edges, [(upstream, codes)], rows)


class _Pool(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, edges: Edges, weights: Tensor, rows: Tensor) -> Tensor:
        ctx.edges, ctx.read = edges, _as_read(rows)
        ctx.save_for_backward(weights, rows)
        return kernels(rows).pool(edges, weights, ctx.read)

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        weights, rows = ctx.saved_tensors
        for_weights = kernels(rows).dots(ctx.edges, upstream, ctx.read) if ctx.needs_input_grad[1] else None
        return None, for_weights, _row_gradient(ctx.edges, [(weights, upstream)], rows)


class _Spread(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, edges: Edges, weights: Tensor, codes: Tensor, count: int) -> Tensor:
        ctx.edges = edges
        ctx.save_for_backward(weights, codes)
        sums = codes.new_zeros(count, codes.shape[1])
        kernels(codes).spread(edges, [(weights, codes)], sums)
        return sums

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        weights, codes = ctx.saved_tensors
        backend = kernels(codes)
        return (
            None,
            backend.dots(ctx.edges, codes, upstream),
            backend.pool(ctx.edges, weights, upstream),
            None,
        )


class _PoolErrors(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, edges: Edges, codes: Tensor, rows: Tensor) -> Tensor:
        ctx.edges, ctx.read = edges, _as_read(rows)
        errors, sums = kernels(rows).hop(edges, edges.values, codes, ctx.read)
        ctx.save_for_backward(errors, codes, rows)
        return sums

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        errors, codes, rows = ctx.saved_tensors
        for_errors, for_codes = kernels(rows).hop(ctx.edges, None, upstream, ctx.read)
        return None, for_codes, _row_gradient(ctx.edges, [(errors, upstream), (for_errors, codes)], rows)


class _RectifiedDots(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, edges: Edges, shifts: Tensor, codes: Tensor, rows: Tensor) -> Tensor:
        ctx.edges = edges
        ctx.save_for_backward(shifts, codes, rows)
        return kernels(rows).rectified_dots(edges, shifts, codes, rows)

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        return None, *kernels(upstream).rectified_dots_gradients(ctx.edges, upstream, *ctx.saved_tensors)


class _Excess(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, known: Known, rivals: Rivals, weights: Tensor, *rest: Any) -> Tensor:
        value, *ctx.gradients = kernels(weights).excess(known, rivals, weights, *rest)
        ctx.save_for_backward(rest[1])
        return value

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        (for_codes, for_rows), held = ctx.gradients, _gradient_so_far(*ctx.saved_tensors)
        if held is not None:
            held.addcmul_(for_rows, upstream)
        for_rows = for_rows.mul_(upstream) if held is None else None
        return None, None, None, for_codes.mul_(upstream), for_rows, None, None
