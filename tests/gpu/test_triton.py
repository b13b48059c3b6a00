"""The Triton kernels against the reference: on a GPU if there is one, and else in Triton's interpreter."""

import mmap
import os
import subprocess
import sys

import pytest
import torch
from torch.testing import assert_close

from gaedist import ops
from gaedist.ops import ColumnRules, Edges, Key, RowState, reference
from tests.support.data import random_edges

triton = pytest.importorskip("triton")
import triton.language as tl  # noqa: E402

from gaedist.ops import gpu  # noqa: E402
from gaedist.ops.gpu.messages import PIECE, _piece  # noqa: E402

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
NO_RESERVE = 0x4000  # Linux's MAP_NORESERVE
TARGETS = 300
DEGREES = {
    "no edges": [0, 0],
    "empty rows": [0, 3, 0, 0, 1, 0],
    "cuts at sources' ends": [64, 0, 64, 1, 63, 128],
    "one hub": [2, 290, 0, 7],
    "a long search": [0] * 129 + [70] + [0] * 3,
}
OPERATIONS = {
    "dots": (ops.dots, ["codes", "rows"]),
    "pool": (ops.pool, ["weights", "rows"]),
    "pool_errors": (ops.pool_errors, ["codes", "rows"]),
    "spread": (
        lambda edges, weights, codes: ops.spread(edges, weights, codes, TARGETS),
        ["weights", "codes"],
    ),
}

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # the interpreter computes masked lanes too


def on_device(tensors):
    return type(tensors)(*(each.to(DEVICE) for each in tensors))


def value_and_gradients(backend, name, edges, width, rounded=False):
    function, needs = OPERATIONS[name]
    shapes = {
        "codes": (len(edges.sources), width),
        "rows": (TARGETS, width),
        "weights": (len(edges.targets),),
    }
    torch.manual_seed(0)
    inputs = [(torch.randn(shapes[need]) / 3).to(DEVICE).requires_grad_() for need in needs]
    if rounded:
        inputs[1].rounded = inputs[1].detach().bfloat16()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("gaedist.ops.autograd.kernels", lambda like: backend)
        value = function(edges, *inputs)
        value.backward(torch.randn(value.shape).to(DEVICE))
    return value, *(each.grad for each in inputs)


@pytest.mark.parametrize("name", OPERATIONS)
@pytest.mark.parametrize(("shape", "width"), [*zip(DEGREES, [3, 1, 32, 130, 7], strict=True)])
def test_values_and_gradients_match(name, shape, width):
    edges = on_device(random_edges(DEGREES[shape], TARGETS, 0))

    ours, theirs = (value_and_gradients(backend, name, edges, width) for backend in (gpu, reference))

    assert_close(ours, theirs, atol=1e-3, rtol=1e-4)


@pytest.mark.parametrize("name", ["dots", "pool", "pool_errors"])
def test_bfloat16_rows_are_summed_in_float32(name):
    edges = on_device(random_edges(DEGREES["one hub"], TARGETS, 0))

    ours, theirs = (
        value_and_gradients(backend, name, edges, 30, rounded=True) for backend in (gpu, reference)
    )

    assert_close(ours, theirs, atol=1e-3, rtol=1e-4)
    assert not torch.allclose(ours[0], value_and_gradients(gpu, name, edges, 30)[0], atol=1e-3, rtol=1e-4)


def test_spare_room_changes_no_sum_and_scores_zero():
    edges = on_device(random_edges([5, 70, 2], TARGETS, 0))
    room = Edges(*(each.new_full((size,), 9) for each, size in zip(edges, (5, 6, 200, 200), strict=True)))
    codes, rows = torch.randn(5, 8, device=DEVICE), torch.randn(TARGETS, 8, device=DEVICE)

    gpu.copy_edges(edges, room, nobody=77)
    errors, sums = gpu.hop(room, room.values, codes, rows)

    assert room.sources.tolist() == [0, 3, 6, 77, 77]
    assert_close(
        (errors[:77], sums[:3]), reference.hop(edges, edges.values, codes[:3], rows), atol=1e-3, rtol=1e-4
    )
    assert not errors[77:].any() and not sums[3:].any() and not room.values[77:].any()


@pytest.mark.parametrize("width", [1, 33, 64, 2100])
def test_draw_and_update_match_over_irregular_steps(width):
    def result(backend):
        torch.manual_seed(width)
        state, outputs = on_device(RowState.fresh(torch.randn(9, width))), []
        rules = on_device(ColumnRules(*torch.rand(4, width) + 0.01))
        for step in (1, 7, 5 * 7 + 6):
            rows = torch.randperm(9)[: step % 7].to(DEVICE)
            outputs.append(backend.draw(state, rows, 2**30, rules, Key.of(width).at(step)))
            rows[1:2] = -1
            outputs.append(backend.update(state, rows, torch.randn(len(rows), width).to(DEVICE), rules, step))
        return *outputs, *state

    assert_close(result(gpu), result(reference), atol=1e-3, rtol=1e-3)


def huge(count, kind):
    """Zeros. On the CPU they take memory only where they are touched."""
    if DEVICE.type == "cuda":
        return torch.zeros(count, dtype=kind, device=DEVICE)
    return torch.frombuffer(
        mmap.mmap(-1, count * kind.itemsize, flags=mmap.MAP_PRIVATE | NO_RESERVE), dtype=kind
    )


def test_rows_past_two_to_the_31_floats_are_reached():
    last, width = 2**26 + 5, 32
    rows, codes = (
        huge((last + 1) * width, torch.float32).view(-1, width),
        torch.randn(1, width, device=DEVICE),
    )
    edges = on_device(
        Edges.of(torch.tensor([0]), torch.tensor([1]), torch.tensor([last]).int(), torch.ones(1))
    )

    gpu.spread(edges, [(2 * edges.values, codes)], rows)

    assert_close(rows[last], 2 * codes[0])
    assert_close(gpu.pool(edges, edges.values, rows), 2 * codes)


@triton.jit
def _show_piece(programs, offsets, sources, shown):
    at = tl.program_id(0)
    source, begin, end = _piece(tl.load(programs + at), offsets, sources)
    tl.store(shown + 3 * at, source)
    tl.store(shown + 3 * at + 1, begin)
    tl.store(shown + 3 * at + 2, end)


def test_pieces_past_two_to_the_31_edges_are_found():
    far, piece = 2**32, PIECE.value
    offsets = torch.tensor([0, far + 3, far + piece + 9], device=DEVICE)
    programs = torch.tensor([1, 2 + far // piece, 3 + far // piece], dtype=torch.int32, device=DEVICE)
    shown = offsets.new_zeros(3, 3)

    _show_piece[(3,)](programs, offsets, 2, shown)

    assert shown.tolist() == [[1, far + 3, far + piece], [0, far, far + 3], [1, far + piece, far + piece + 9]]


def test_all_kernels_compile_for_ampere_and_hopper(tmp_path):
    """In a process of its own, since the interpreter takes over kernels when they are defined."""
    environment = os.environ | {"TRITON_INTERPRET": "0", "TRITON_CACHE_DIR": str(tmp_path)}

    compiled = subprocess.run(
        [sys.executable, "-m", "tests.gpu.compile"], env=environment, capture_output=True, text=True
    )

    assert compiled.returncode == 0, compiled.stderr
    assert set(compiled.stdout.splitlines()) == {
        f"{name} sm_{number}"
        for name in ("_gather", "_spread", "_draw", "_update", "_copy")
        for number in (80, 90)
    }
