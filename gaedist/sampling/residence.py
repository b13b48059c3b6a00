"""Where a worker's edges lie: in mapped files for a CPU, and in a GPU's own memory as far as they fit."""

from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor

from gaedist.graph import Graph, Rows
from gaedist.ops import Edges
from gaedist.parallel.group import Group

BYTES_PER_EDGE, BYTES_PER_USER = 9, 16
RESIDENT_SHARE = 0.5  # of a GPU's free memory; the rest is for tables and batches
HOST = torch.device("cpu")

_residents: WeakKeyDictionary[Graph, dict[Group, tuple[range, Rows]]] = WeakKeyDictionary()


def rows_on_device(graph: Graph, group: Group, users: np.ndarray) -> Rows:
    """``graph.rows``, for users whom this worker owns."""
    copies = _residents.setdefault(graph, {})
    if group not in copies:
        if not graph.is_as_stored or not (room := room_for_edges(group.device)):
            return graph.rows(users, group.device)
        copies[group] = _settle(graph, group, room)
    at_home, resident = copies[group]
    is_at_home = (users >= at_home.start) & (users < at_home.stop)
    rows = _take(resident, users[is_at_home] - at_home.start)
    if is_at_home.all():
        return rows
    streamed = _upload(graph.rows(users[~is_at_home], HOST), group.device)
    places = np.where(is_at_home, is_at_home.cumsum(), is_at_home.sum() + (~is_at_home).cumsum()) - 1
    return _take(_join([rows, streamed]), places)


def room_for_edges(device: torch.device) -> float:
    """In bytes, if the device has a memory of its own."""
    return RESIDENT_SHARE * torch.cuda.mem_get_info(device)[0] if device.type == "cuda" else 0


def _settle(graph: Graph, group: Group, room: float) -> tuple[range, Rows]:
    """Move as many of the worker's partitions as fit to the device."""
    mine, bounds = graph.partitions_of(group), np.array(graph.relation.bounds)
    sizes = np.array(graph.relation.edges) * BYTES_PER_EDGE + np.diff(bounds) * BYTES_PER_USER
    fitting = mine[: (sizes[mine].cumsum() <= room).sum()]
    users = range(bounds[fitting.start], bounds[fitting.stop])
    edges = sum(graph.relation.edges[partition] for partition in fitting)
    empty, filled = _upload(graph.rows(np.arange(0), HOST), group.device), 0
    columns = [column.new_empty(edges) for column in _edge_columns(empty)]
    degrees = [empty.edges.degrees]
    for partition in fitting:
        rows = _upload(graph.rows(graph.users_in(partition), HOST), group.device)
        for whole, part in zip(columns, _edge_columns(rows), strict=True):
            whole[filled : filled + len(part)] = part
        degrees.append(rows.edges.degrees)
        filled += len(rows.held_out)
    sources = torch.arange(users.start, users.stop, device=group.device)
    return users, Rows(Edges.of(sources, torch.cat(degrees), *columns[:2]), columns[2])


def _edge_columns(rows: Rows) -> tuple[Tensor, Tensor, Tensor]:
    return rows.edges.targets, rows.edges.values, rows.held_out


def _upload(rows: Rows, device: torch.device) -> Rows:
    """Through pinned memory, so that the host need not wait for the copy."""
    *edges, held_out = (
        (each.pin_memory() if device.type == "cuda" else each).to(device, non_blocking=True)
        for each in (*rows.edges, rows.held_out)
    )
    return Rows(Edges(*edges), held_out)


def _take(rows: Rows, positions: np.ndarray) -> Rows:
    edges, taken = rows.edges.take(torch.from_numpy(positions).to(rows.held_out.device))
    return Rows(edges, rows.held_out[taken])


def _join(parts: list[Rows]) -> Rows:
    columns = ((each.edges.sources, each.edges.degrees, *_edge_columns(each)) for each in parts)
    *edges, held_out = map(torch.cat, zip(*columns, strict=True))
    return Rows(Edges.of(*edges), held_out)
