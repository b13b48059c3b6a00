"""How a stored graph's ratings and edges are spread. It takes one pass over the partitions."""

from collections import Counter
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gaedist.graph.store import Graph
from gaedist.ops.cpu.shuffle import count_values

QUANTILES = {"min": 0, "p10": 0.1, "p25": 0.25, "median": 0.5, "p75": 0.75, "p90": 0.9, "p99": 0.99, "max": 1}
MOST_LEVELS, BINS = 21, 10


def statistics(graph: Graph) -> dict[str, Any]:
    """Of the training and validation edges together."""
    partitions, edges = range(len(graph.relation.edges)), graph.relation.edges
    degrees: dict[str, Any] = {
        "users": np.concatenate([*map(graph.degrees_in, partitions)]),
        "items": sum(count_values(graph.column_in(each, "item"), graph.items.count) for each in partitions),
    }
    return {
        "rating_histogram": _histogram(graph) if graph.relation.ratings else None,
        "degrees": {side: _quantiles(each[graph.nodes(side).has_edges()]) for side, each in degrees.items()},
        "partition_edges": {"min": min(edges), "mean": round(graph.edges / len(edges)), "max": max(edges)},
    }


def _quantiles(degrees: np.ndarray) -> dict[str, int]:
    values = np.quantile(degrees, list(QUANTILES.values()), method="inverted_cdf")
    return dict(zip(QUANTILES, values.tolist(), strict=True))


def _histogram(graph: Graph) -> dict[str, int]:
    """The number of edges for each rating or, where there are many different ones, for each range."""
    runs = [graph.column_in(each, "rating") for each, edges in enumerate(graph.relation.edges) if edges]
    levels = np.zeros(0, np.float32)
    for run in runs:
        levels = np.union1d(levels, pc.unique(pa.array(run)).to_numpy())
        if len(levels) > MOST_LEVELS:
            bounds = np.linspace(min(map(np.min, runs)), max(map(np.max, runs)), BINS + 1, dtype=np.float64)
            names = [f"{low:g} to {high:g}" for low, high in pairwise(bounds)]
            break
    else:
        bounds, names = np.append(levels, np.inf), [f"{level:g}" for level in levels]
    histogram: Counter[str] = Counter()  # ratings that are spelt alike add up
    for name, count in zip(
        names, np.sum([np.histogram(run, bounds)[0] for run in runs], axis=0), strict=True
    ):
        histogram[name] += int(count) // (1 + graph.is_undirected)
    return dict(histogram)
