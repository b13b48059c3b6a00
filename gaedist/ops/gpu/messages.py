"""Message passing on a GPU. ``gaedist.ops.reference`` says what each kernel computes.

A program takes one *piece*: the edges of one source, cut at every multiple of ``PIECE``. So a user with half
of all edges is shared out like any other, and a piece reads its code once and sums its rows in registers.
"""

import triton
import triton.language as tl
from torch import Tensor

from gaedist.ops.types import Edges

PIECE = tl.constexpr(64)
PROBES = tl.constexpr(128)  # offsets that a search compares at once
TILE_FLOATS, WARPS = 1024, 1  # of rows in a program's registers; one warp sums them without a barrier


def dots(edges: Edges, codes: Tensor, rows: Tensor) -> Tensor:
    scores = codes.new_empty(len(edges.targets))
    _launch(_gather, edges, rows, codes, None, None, scores, None)
    return scores


def pool(edges: Edges, weights: Tensor, rows: Tensor) -> Tensor:
    sums = weights.new_zeros(len(edges.sources), rows.shape[1])
    _launch(_gather, edges, rows, None, None, weights, None, sums)
    return sums


def hop(edges: Edges, wanted: Tensor | None, codes: Tensor, rows: Tensor) -> tuple[Tensor, Tensor]:
    errors, sums = codes.new_empty(len(edges.targets)), codes.new_zeros(codes.shape)
    _launch(_gather, edges, rows, codes, wanted, None, errors, sums)
    return errors, sums


def spread(edges: Edges, terms: list[tuple[Tensor, Tensor]], into: Tensor) -> None:
    first, second = [*terms, (None, None)][:2]
    _launch(_spread, edges, into, *first, *second)


def _launch(kernel: triton.JITFunction, edges: Edges, table: Tensor, *others: Tensor | None) -> None:
    sources, room, width = len(edges.sources), len(edges.targets), table.shape[1]
    if not (room and width):
        return
    columns = triton.next_power_of_2(width)
    tensors = (each if each is None else each.contiguous() for each in (edges.targets, table, *others))
    kernel[(sources + triton.cdiv(room, PIECE.value),)](
        edges.offsets,
        sources,
        room,
        *tensors,
        width,
        columns,
        min(max(TILE_FLOATS // columns, 1), PIECE.value),
        num_warps=WARPS,
    )


@triton.jit
def _piece(program: tl.tensor, offsets: tl.tensor, sources: int) -> tuple[tl.tensor, tl.tensor, tl.tensor]:
    """A program's source, first edge, and the edge past its last, as int64.

    The first programs each start at a source's first edge, and the others at a multiple of ``PIECE``.
    """
    source = program.to(tl.int64)
    if source < sources:
        begin = tl.load(offsets + source)
        end = tl.minimum(tl.load(offsets + source + 1), (begin + PIECE - 1) // PIECE * PIECE)
    else:
        begin = (source - sources) * PIECE
        source, span = source * 0, source * 0 + sources
        while span > 1:  # for the last source that starts at or before ``begin``
            span = (span + PROBES - 1) // PROBES
            probes = source + tl.arange(0, PROBES) * span
            starts = tl.load(offsets + probes, probes < sources, other=0)
            source += (tl.sum(((probes < sources) & (starts <= begin)).to(tl.int32)) - 1) * span
        end = tl.minimum(tl.load(offsets + source + 1), begin + PIECE)
    return source, begin, end


@triton.jit(
    do_not_specialize=["sources", "room"], do_not_specialize_on_alignment=["offsets", "targets", "less"]
)
def _gather(
    offsets: tl.tensor,
    sources: int,
    room: tl.int64,
    targets: tl.tensor,
    rows: tl.tensor,
    codes: tl.tensor,
    less: tl.tensor,
    weights: tl.tensor,
    scores: tl.tensor,
    sums: tl.tensor,
    WIDTH: tl.constexpr,
    COLUMNS: tl.constexpr,
    TILE: tl.constexpr,
) -> None:
    """Dots if there are ``codes``, and a pool if there are ``sums``, from one read of the rows."""
    source, begin, end = _piece(tl.program_id(0), offsets, sources)
    if scores is not None:  # noqa: SIM102
        if tl.program_id(0) >= sources:
            spare = begin + tl.arange(0, PIECE)
            tl.store(scores + spare, 0.0, (spare >= tl.load(offsets + sources)) & (spare < room))
    if begin < end:
        columns = tl.arange(0, COLUMNS)
        in_row = columns < WIDTH
        if codes is not None:
            code = tl.load(codes + source * WIDTH + columns, in_row, other=0.0)
        pooled = tl.zeros([TILE, COLUMNS], tl.float32)
        while begin < end:
            edges = begin + tl.arange(0, TILE)
            inside = edges < end
            starts = tl.load(targets + edges, inside, other=0).to(tl.int64) * WIDTH
            tile = tl.load(rows + starts[:, None] + columns, inside[:, None] & in_row, other=0.0).to(
                tl.float32
            )
            if codes is not None:
                weight = tl.sum(tile * code, 1)
                if less is not None:
                    weight -= tl.load(less + edges, inside, other=0.0)
                tl.store(scores + edges, weight, inside)
            else:
                weight = tl.load(weights + edges, inside, other=0.0)
            if sums is not None:
                pooled += tile * weight[:, None]
            begin += TILE
        if sums is not None:
            tl.atomic_add(sums + source * WIDTH + columns, tl.sum(pooled, 0), in_row, sem="relaxed")


@triton.jit(do_not_specialize=["sources", "room"], do_not_specialize_on_alignment=["offsets", "targets"])
def _spread(
    offsets: tl.tensor,
    sources: int,
    room: tl.int64,
    targets: tl.tensor,
    into: tl.tensor,
    weights: tl.tensor,
    codes: tl.tensor,
    other_weights: tl.tensor,
    other_codes: tl.tensor,
    WIDTH: tl.constexpr,
    COLUMNS: tl.constexpr,
    TILE: tl.constexpr,
) -> None:
    source, begin, end = _piece(tl.program_id(0), offsets, sources)
    columns = tl.arange(0, COLUMNS)
    in_row = columns < WIDTH
    while begin < end:
        edges = begin + tl.arange(0, TILE)
        inside = edges < end
        code = tl.load(codes + source * WIDTH + columns, in_row)
        tile = tl.load(weights + edges, inside)[:, None] * code
        if other_weights is not None:
            code = tl.load(other_codes + source * WIDTH + columns, in_row)
            tile += tl.load(other_weights + edges, inside)[:, None] * code
        starts = tl.load(targets + edges, inside, other=0).to(tl.int64) * WIDTH
        tl.atomic_add(into + starts[:, None] + columns, tile, inside[:, None] & in_row, sem="relaxed")
        begin += TILE
