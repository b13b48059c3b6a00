"""The kernels: the only code with one version per device."""

from gaedist.ops.autograd import dots, pool, pool_errors, spread
from gaedist.ops.backends import kernels
from gaedist.ops.cpu.jit import use_threads
from gaedist.ops.random import Key
from gaedist.ops.types import ColumnRules, Edges, RowState

__all__ = [
    "ColumnRules",
    "Edges",
    "Key",
    "RowState",
    "dots",
    "kernels",
    "pool",
    "pool_errors",
    "spread",
    "use_threads",
]
