"""GC-MC: van den Berg, Kipf and Welling, Graph Convolutional Matrix Completion (2017)."""

from typing import ClassVar, Literal, Self

import numpy as np
import torch
from pydantic import Field, PositiveFloat, PositiveInt

from gaedist.graph import Graph
from gaedist.models.convolutions import RatingConvolution
from gaedist.models.decoders import Bilinear, Levels
from gaedist.models.embedding import Embedding, Layout, Prior
from gaedist.models.heads import Head, Task
from gaedist.models.network_head import NetworkHead
from gaedist.models.networks import Network
from gaedist.models.presets.needs import RATINGS
from gaedist.models.presets.sampled import Sampled
from gaedist.models.side import Tables
from gaedist.sampling import SIDES

LARGE_EDGES = 5_000_000
MOST_LEVELS, LEVELS_OF_A_FINE_SCALE = 20, 11


def rating_levels(graph: Graph) -> list[float]:
    """The values that ratings take; for a fine scale, evenly spaced ones."""
    assert graph.scale
    found = np.union1d(
        np.array([graph.scale.lowest, graph.scale.highest], np.float32), graph.sample_of("rating")
    )
    return (
        found if len(found) <= MOST_LEVELS else np.linspace(found[0], found[-1], LEVELS_OF_A_FINE_SCALE)
    ).tolist()


def standardised_levels(graph: Graph, ratings: list[float]) -> Levels:
    assert graph.scale
    return Levels((torch.tensor(sorted(ratings)) - graph.scale.mean) / graph.scale.deviation)


class Gcmc(Sampled):
    summary = "GC-MC: a graph convolution for each rating level, and a bilinear softmax decoder"
    paper = "van den Berg, Kipf and Welling 2017"
    parts = "Convolution per rating, bilinear; softmax"
    simplified = "Mini-batches that hide their targets"
    needs = (RATINGS,)
    uses_side_data = True
    # A row is one of many in a mean, so it must move much further in a step than the dense weights.
    defaults: ClassVar = Sampled.defaults | {"train.lr": 0.15}
    sizes: ClassVar = {"rating": [16, 32, 75, 128]}

    name: str = "gcmc"
    hidden: PositiveInt | None = None
    accumulate: Literal["stack", "sum"] = "stack"
    norm: Literal["left", "symmetric"] | None = None
    asked_share: float = Field(0.4, gt=0, le=1)
    dropout: float | None = Field(None, ge=0, lt=1)
    bases: int = Field(2, ge=1, le=32)
    levels: list[float] | None = Field(None, min_length=2, max_length=128)
    dense_rate: PositiveFloat = 0.03
    side_width: int = Field(10, ge=0, le=4096)

    def resolved(self, graph: Graph) -> Self:
        is_large = graph.train_edges > LARGE_EDGES
        sizes = {"k": 32, "hidden": 80, "fanout": 64, "dropout": 0.1, "norm": "left"} if is_large else {}
        model = self.filled(**sizes).filled(k=75, hidden=500, dropout=0.5, l2=0.05, norm="symmetric")
        return model if model.levels else model.filled(levels=rating_levels(graph))

    def tasks(self, graph: Graph) -> list[Task]:
        return ["rating"]

    def head(self, task: Task, layout: Layout) -> Head:
        graph, scale = layout.graph, layout.graph.scale
        assert scale and self.k and self.l2 and self.hidden and self.levels
        assert self.norm and self.dropout is not None
        levels, prior = (
            standardised_levels(graph, self.levels),
            Prior(self.l2),
        )
        message_width = max(self.hidden // len(levels), 1) if self.accumulate == "stack" else self.hidden
        users, items = (
            Embedding(layout, side, len(levels) * message_width, (), prior, scale=0.03) for side in SIDES
        )
        tables = Tables(layout, self.side_width, prior, 1, prior, 0.1, has_side=self.side_width > 0)
        side_data = {side: tables.side(side) for side in SIDES}
        layer = RatingConvolution(
            levels,
            message_width,
            self.k,
            self.accumulate,
            self.norm,
            self.dropout,
            side_data,
            self.side_width,
        )
        ratings = (torch.from_numpy(graph.sample_of("rating")) - scale.mean) / scale.deviation
        counts = torch.bincount(levels(ratings), minlength=len(levels)) + 1
        network, decoder = (
            Network(layout, users, items, [layer]),
            Bilinear(self.k, self.bases, levels, counts),
        )
        return NetworkHead(task, network, decoder, self.asked_share, self.reach(), self.dense_rate)
