"""The kernels in Numba: threaded, vectorised, and compiled once per machine."""

from gaedist.ops.cpu.edges import distinct, divide, keep_best, order
from gaedist.ops.cpu.messages import dots, hop, pool, spread
from gaedist.ops.cpu.rows import draw, update

__all__ = ["distinct", "divide", "dots", "draw", "hop", "keep_best", "order", "pool", "spread", "update"]
