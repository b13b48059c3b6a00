"""The kernels in Triton. Sampling, attention and top-N are left to PyTorch's own operators.

No kernel of a step waits for the device or has a shape that depends on data, so a step can be recorded and
replayed. For that, edges may have spare room past their last offset; values there are 0, and so are ``dots``.
Triton reads the annotation ``int`` as 32 bits.
"""

from gaedist.ops.gpu.messages import dots, hop, pool, spread
from gaedist.ops.gpu.room import copy_edges
from gaedist.ops.gpu.rows import draw, update
from gaedist.ops.reference import (
    beyond_first,
    buckets,
    by_type,
    distinct,
    divide,
    excess,
    keep_best,
    negatives,
    order,
    rectified_dots,
    rectified_dots_gradients,
    sample,
    transpose,
    unasked,
    uniform,
)

__all__ = [
    "beyond_first",
    "buckets",
    "by_type",
    "copy_edges",
    "distinct",
    "divide",
    "dots",
    "draw",
    "excess",
    "hop",
    "keep_best",
    "negatives",
    "order",
    "pool",
    "rectified_dots",
    "rectified_dots_gradients",
    "sample",
    "spread",
    "transpose",
    "unasked",
    "uniform",
    "update",
]
