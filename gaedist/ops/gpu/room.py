"""Edges in buffers of a fixed size, as a recorded step needs them."""

import triton
import triton.language as tl

from gaedist.ops.types import Edges

BLOCK = tl.constexpr(1024)


def copy_edges(edges: Edges, room: Edges, nobody: int) -> None:
    """Fill ``room``, which is at least as large. Spare sources become ``nobody``, without edges."""
    sizes = (len(part) for each in (edges, room) for part in (each.sources, each.targets))
    _copy[(triton.cdiv(max(len(room.offsets), len(room.targets)), BLOCK.value),)](
        *edges, *room, *sizes, nobody
    )


@triton.jit(
    do_not_specialize=["users", "edges", "user_room", "edge_room", "nobody"],
    do_not_specialize_on_alignment=["sources", "offsets", "targets", "values"],
)
def _copy(
    sources: tl.tensor,
    offsets: tl.tensor,
    targets: tl.tensor,
    values: tl.tensor,
    new_sources: tl.tensor,
    new_offsets: tl.tensor,
    new_targets: tl.tensor,
    new_values: tl.tensor,
    users: int,
    edges: tl.int64,
    user_room: int,
    edge_room: tl.int64,
    nobody: int,
) -> None:
    at = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    tl.store(new_sources + at, tl.load(sources + at, at < users, other=nobody), at < user_room)
    tl.store(new_offsets + at, tl.load(offsets + at, at < users, other=edges), at <= user_room)
    tl.store(new_targets + at, tl.load(targets + at, at < edges, other=0), at < edge_room)
    tl.store(new_values + at, tl.load(values + at, at < edges, other=0.0), at < edge_room)
