"""The kernels in Numba: threaded, vectorised, and compiled once per machine."""

from gaedist.ops.cpu.attention import rectified_dots, rectified_dots_gradients
from gaedist.ops.cpu.edge_types import buckets, by_type
from gaedist.ops.cpu.edges import distinct, divide, keep_best, order
from gaedist.ops.cpu.excess import excess
from gaedist.ops.cpu.messages import dots, hop, pool, spread
from gaedist.ops.cpu.neighbours import beyond_first, negatives, sample, transpose, unasked, uniform
from gaedist.ops.cpu.rows import draw, update
from gaedist.ops.cpu.search import Catalogue

__all__ = [
    "Catalogue",
    "beyond_first",
    "buckets",
    "by_type",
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
