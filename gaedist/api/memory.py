"""The memory that a worker will need for training, by the formulas in ``docs/scaling.md``."""

from collections.abc import Callable
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from gaedist.graph import Graph
from gaedist.graph.format import partition_file
from gaedist.models import Head, Layout, TrainedHead
from gaedist.models.side import Described, Projection
from gaedist.parallel.group import Group
from gaedist.training.settings import RunConfig

IDLE_BYTES = 0.3 * 2**30
BYTES_PER_BATCH_EDGE, BYTES_PER_USER = 100, 60
BYTES_PER_SAMPLED_EDGE = 16  # the general sampler holds the graph in both directions


def training_memory(graph: Graph, config: RunConfig, workers: int) -> dict[str, Any]:
    """From the model's own heads, built as the worker with the largest share would build them."""
    config = config.resolved(graph)
    layout = Layout(graph, Group(workers - 1, workers), config.tables)
    kept = peak = 0.0
    for task in config.model.tasks(graph):
        with _HollowZeros(), torch.random.fork_rng(devices=[]):
            head = config.model.head(task, layout)
        batch_edges = (config.train.for_ranking() if task == "ranking" else config.train).batch_edges
        assert batch_edges
        kept += _kept_bytes(head)
        has_adjacency = isinstance(head, TrainedHead) and head.reach is not None
        adjacency = has_adjacency * BYTES_PER_SAMPLED_EDGE * graph.train_edges / workers
        batch = min(batch_edges, graph.train_edges) / workers
        peak = max(peak, kept + adjacency + _training_bytes(head, batch))
    partitions = (partition_file(graph.folder, "ratings", each) for each in range(len(graph.relation.edges)))
    return {
        "model": config.model.name,
        "workers": workers,
        "bytes_per_worker": round(IDLE_BYTES + peak + BYTES_PER_USER * graph.users.count / workers),
        "mapped_bytes_per_worker": sum(file.size() for file in partitions) // workers,
    }


def _kept_bytes(head: Head) -> int:
    """What stays while the next head is trained. Rows with a prior mean are served from a second table."""
    tables = (
        each.table.values.nbytes * (1 + isinstance(each, Described)) for each in head.embeddings().values()
    )
    side = {tensor for part in head.modules() if isinstance(part, Projection) for tensor in part.matrix}
    return sum(tables) + sum(tensor.nbytes for tensor in (*side, *head.parameters()))


def _training_bytes(head: Head, batch_edges: float) -> float:
    """Adam's state, the rows that a step borrows with their gradients, and the batch."""
    if not isinstance(head, TrainedHead):
        return 0
    total = BYTES_PER_BATCH_EDGE * batch_edges + 3 * sum(weight.nbytes for weight in head.parameters())
    for table in (embedding.table for embedding in head.embeddings().values()):
        borrowed = table.count if table.replicated else min(table.count, batch_edges)
        total += (8 * table.width + 12) * len(table.owned) + 16 * table.width * borrowed
    return total


class _HollowZeros(TorchFunctionMode):
    """Tables start as zeros. Here all entries share one, so a table has its shape but takes no memory."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if func is torch.zeros:
            return func((), **(kwargs or {})).expand(*args)
        return func(*args, **(kwargs or {}))
