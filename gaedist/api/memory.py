"""The memory that a worker will need for training, by the formulas in ``docs/scaling.md``."""

from typing import Any

import torch

from gaedist.graph import Graph
from gaedist.graph.format import partition_file
from gaedist.models import Layout, TrainedHead
from gaedist.parallel.group import Group
from gaedist.training.settings import RunConfig

IDLE_BYTES = 0.3 * 2**30
BYTES_PER_BATCH_EDGE, BYTES_PER_USER = 100, 60


def training_memory(graph: Graph, config: RunConfig, workers: int) -> dict[str, Any]:
    """The heads are built on PyTorch's ``meta`` device, whose tensors have shapes but take no memory."""
    config = config.resolved(graph)
    layout = Layout(graph, Group(workers - 1, workers, torch.device("meta")), config.tables)
    finished = peak = 0.0  # a finished head keeps only its values
    for task in config.model.tasks(graph):
        head = config.model.head(task, layout)
        settings = config.train.for_ranking() if task == "ranking" else config.train
        assert settings.batch_edges
        batch_edges = min(settings.batch_edges, graph.train_edges) / workers
        tables = [embedding.table for embedding in head.embeddings().values()]
        values = sum(table.values.nbytes for table in tables) + sum(each.nbytes for each in head.parameters())
        training = 0.0
        if isinstance(head, TrainedHead):
            adam = 2 * values + sum(12 * len(table.owned) for table in tables)
            lent = (
                each.width * (each.count if each.replicated else min(each.count, batch_edges))
                for each in tables
            )
            training = adam + 16 * sum(lent) + BYTES_PER_BATCH_EDGE * batch_edges
        finished += values
        peak = max(peak, finished + training)
    partitions = (partition_file(graph.folder, "ratings", each) for each in range(len(graph.relation.edges)))
    return {
        "model": config.model.name,
        "workers": workers,
        "bytes_per_worker": round(IDLE_BYTES + peak + BYTES_PER_USER * graph.users.count / workers),
        "mapped_bytes_per_worker": sum(file.size() for file in partitions) // workers,
    }
