"""How the CPU kernels are compiled, and how they share out work.

A threaded kernel is a bare ``prange`` over tasks around a serial function, because Numba's parallel
passes take long over a large body. No result depends on the number of tasks.
"""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
import torch
from numba.core.cpu_options import ParallelOptions

Array = np.ndarray
# Numba tests every signed index for being negative, which keeps LLVM from vectorising.
index = np.uint64

serial = numba.njit(cache=True, nogil=True, error_model="numpy")
threaded = numba.njit(cache=True, nogil=True, parallel=ParallelOptions({"fusion": False, "numpy": False}))
# Without reference counting, passing an array costs nothing. These functions cannot allocate.
_INNER: dict[str, Any] = {
    "error_model": "numpy",
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
    "_nrt": False,
}
inner = numba.njit(**_INNER)


def by_width(body: Callable[..., None]) -> Callable[..., None]:
    """An ``inner`` function whose first argument is a width. The presets' usual ones get unrolled copies."""
    inlined = numba.njit(**_INNER, forceinline=True)(body)

    def choose(width: int, *others: object) -> None:
        if width == 32:
            inlined(np.int64(32), *others)
        elif width == 64:
            inlined(np.int64(64), *others)
        elif width == 128:
            inlined(np.int64(128), *others)
        else:
            inlined(width, *others)

    choose.__qualname__ = f"{body.__qualname__}_by_width"  # the compiled symbols must differ
    return inner(choose)


def use_threads(count: int) -> None:
    """Limit PyTorch and the kernels alike. Ray tells only PyTorch."""
    torch.set_num_threads(count)
    numba.set_num_threads(min(count, numba.config.NUMBA_NUM_THREADS))


def arrays(*tensors: torch.Tensor) -> list[Array]:
    return [(tensor.detach() if tensor.requires_grad else tensor).contiguous().numpy() for tensor in tensors]


@inner
def first_at_least(ascending: Array, low: int, high: int, value: int) -> int:
    left = high - low
    while left > 1:  # without a branch on the data, which would go wrong every other time
        half = left >> 1
        low += half * (ascending[index(low + half - 1)] < value)
        left -= half
    return low + (left == 1 and ascending[index(low)] < value)


@inner
def sources_of(task: int, tasks: int, offsets: Array) -> tuple[int, int]:
    """A task's run of sources, cut so that all tasks get about as many edges."""
    sources = len(offsets) - 1
    edges = offsets[sources] + 1
    first = first_at_least(offsets, np.int64(0), sources, (edges * task + tasks - 1) // tasks)
    return first, first_at_least(offsets, first, sources, (edges * (task + 1) + tasks - 1) // tasks)
