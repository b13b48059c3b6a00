"""The kernels: the only code with one version per device."""

from gaedist.ops.autograd import dots, excess, pool, pool_errors, read_as_bfloat16, rectified_dots, spread
from gaedist.ops.backends import kernels, portions
from gaedist.ops.cpu.jit import use_threads
from gaedist.ops.cpu.sorting import copy_runs, hash_texts, stable_order
from gaedist.ops.random import Key, seeded
from gaedist.ops.types import ColumnRules, Edges, Rivals, RowState, search

__all__ = [
    "ColumnRules",
    "Edges",
    "Key",
    "Rivals",
    "RowState",
    "copy_runs",
    "dots",
    "excess",
    "hash_texts",
    "kernels",
    "pool",
    "pool_errors",
    "portions",
    "read_as_bfloat16",
    "rectified_dots",
    "search",
    "seeded",
    "spread",
    "stable_order",
    "use_threads",
]
