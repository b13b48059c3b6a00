"""Passes over users with all their edges, for solving and for inference."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from gaedist.graph import Graph, Rows
from gaedist.ops import portions
from gaedist.parallel.group import Group
from gaedist.sampling.residence import rows_on_device

EDGES_PER_CODE = 64  # a user takes about as much memory as this many edges


def runs_of(sizes: np.ndarray, limit: int) -> Iterator[tuple[int, int]]:
    """Cut a sequence into runs whose sizes add up to about ``limit``."""
    starts = np.flatnonzero(np.diff((sizes.cumsum() - sizes) // limit, prepend=-1))
    return pairwise([*starts.tolist(), len(sizes)])


def own_users(graph: Graph, group: Group) -> np.ndarray:
    mine = graph.partitions_of(group)
    return np.arange(graph.relation.bounds[mine.start], graph.relation.bounds[mine.stop])


def sweep(
    graph: Graph, group: Group, users: np.ndarray, extra: int | np.ndarray = 0
) -> Iterator[tuple[slice, Rows]]:
    """Runs of ``users`` that fit in memory, with their edges. Each user also needs room for ``extra`` edges.

    All workers get the same number of runs, some of them empty, so that they can share tables.
    """
    runs = runs_of(graph.degrees(users) + EDGES_PER_CODE + extra, portions(group.device).window_edges)
    for first, last in group.in_step(runs, (0, 0)):
        yield slice(first, last), rows_on_device(graph, group, users[first:last])
