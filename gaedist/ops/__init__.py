"""The kernels: the only code with one version per device."""

from gaedist.ops.autograd import dots, pool, pool_errors, read_as_bfloat16, rectified_dots, spread
from gaedist.ops.backends import kernels, portions
from gaedist.ops.cpu.jit import use_threads
from gaedist.ops.cpu.sorting import copy_runs, hash_texts, stable_order
from gaedist.ops.random import Key, seeded
from gaedist.ops.types import ColumnRules, Edges, RowState

__all__ = [
    "ColumnRules",
    "Edges",
    "Key",
    "RowState",
    "copy_runs",
    "dots",
    "hash_texts",
    "kernels",
    "pool",
    "pool_errors",
    "portions",
    "read_as_bfloat16",
    "rectified_dots",
    "seeded",
    "spread",
    "stable_order",
    "use_threads",
]
