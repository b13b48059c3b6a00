"""How the CPU kernels are compiled, and how they share out work.

A threaded kernel is a bare ``prange`` over tasks around a serial function, because Numba's parallel
passes take long over a large body. No result depends on the number of tasks.
"""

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
inner = numba.njit(error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True, _nrt=False)


def use_threads(count: int) -> None:
    """Limit PyTorch and the kernels alike. Ray tells only PyTorch."""
    torch.set_num_threads(count)
    numba.set_num_threads(min(count, numba.config.NUMBA_NUM_THREADS))


def arrays(*tensors: torch.Tensor) -> list[Array]:
    return [(tensor.detach() if tensor.requires_grad else tensor).contiguous().numpy() for tensor in tensors]


@inner
def first_at_least(ascending: Array, low: int, high: int, value: int) -> int:
    while low < high:
        middle = (low + high) >> 1
        if ascending[middle] < value:
            low = middle + 1
        else:
            high = middle
    return low


@inner
def sources_of(task: int, tasks: int, offsets: Array) -> tuple[int, int]:
    """A task's run of sources, cut so that all tasks get about as many edges."""
    sources = len(offsets) - 1
    edges = offsets[sources] + 1
    first = first_at_least(offsets, np.int64(0), sources, (edges * task + tasks - 1) // tasks)
    return first, first_at_least(offsets, first, sources, (edges * (task + 1) + tasks - 1) // tasks)
