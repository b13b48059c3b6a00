"""Dealing edges into sets on a GPU. ``gaedist.ops.reference`` says what it computes."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from gaedist.ops.gpu.messages import PIECE, _piece
from gaedist.ops.gpu.rows import _mix
from gaedist.ops.random import Key
from gaedist.ops.reference import chosen_edges
from gaedist.ops.types import Edges


def divide(edges: Edges, hidden: Tensor, bounds: Tensor, key: Key) -> tuple[Edges, Edges]:
    """It asks the device for the sets' sizes, and so serves many steps at once."""
    is_first, is_second = (torch.empty_like(hidden, dtype=torch.bool) for _ in range(2))
    if len(hidden):
        inputs = (each.contiguous() for each in (edges.sources, edges.targets, hidden, bounds))
        grid = (len(edges.sources) + triton.cdiv(len(hidden), PIECE.value),)
        _deal[grid](edges.offsets, len(edges.sources), *inputs, key.salted, is_first, is_second, num_warps=1)
    return chosen_edges(edges, is_first), chosen_edges(edges, is_second)


@triton.jit(
    do_not_specialize=["sources", "key"],
    do_not_specialize_on_alignment=["offsets", "rows", "targets", "hidden"],
)
def _deal(
    offsets: tl.tensor,
    sources: int,
    rows: tl.tensor,
    targets: tl.tensor,
    hidden: tl.tensor,
    bounds: tl.tensor,
    key: tl.int64,
    is_first: tl.tensor,
    is_second: tl.tensor,
) -> None:
    source, begin, end = _piece(tl.program_id(0), offsets, sources)
    edges = begin + tl.arange(0, PIECE)
    inside = edges < end
    draws = _mix(_mix(tl.load(rows + source), key), tl.load(targets + edges, inside, other=0).to(tl.int64))
    is_shown = tl.load(hidden + edges, inside, other=1) == 0
    is_low = draws < tl.load(bounds + 2 * source)
    tl.store(is_first + edges, is_shown & is_low, inside)
    tl.store(is_second + edges, is_shown & (draws < tl.load(bounds + 2 * source + 1)) & ~is_low, inside)
