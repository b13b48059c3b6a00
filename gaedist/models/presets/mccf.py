"""MCCF: Wang, Wang, Shi, Song and Li, Multi-Component Graph Convolutional Collaborative Filtering (2020)."""

from typing import Any, ClassVar, Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt

from gaedist.graph import Graph
from gaedist.models.components import Components, ComponentsHead, RatingRows
from gaedist.models.embedding import Layout, Prior
from gaedist.models.gates import GatedEmbedding
from gaedist.models.heads import Head, Task
from gaedist.models.networks import Network
from gaedist.models.perceptrons import Perceptron
from gaedist.models.presets.base import Size
from gaedist.models.presets.needs import RATINGS
from gaedist.models.presets.sampled import Sampled
from gaedist.sampling import SIDES

MOST_EDGES_FOR_ROWS = 2_000_000  # with rating rows as inputs, a step reads most of the graph
_DEFAULTS: dict[str, dict[str, Any]] = {
    "ratings": {"k": 32, "components": 3, "fanout": 16, "l2": 30.0, "gate_dropout": 0.5, "dense_rate": 1.0},
    "ids": {
        "k": 16,
        "components": 2,
        "fanout": 128,
        "item_fanout": 4,
        "l2": 100.0,
        "gate_dropout": 0.0,
        "dense_rate": 0.3,
    },
}


class Mccf(Sampled):
    summary = "MCCF: attention over neighbours for each of M hidden motives, L0 gates, and an MLP decoder"
    paper = "Wang et al. 2020"
    parts = "Attention per component, perceptron; squared, L0"
    simplified = "Ids as inputs on large graphs"
    needs = (RATINGS,)
    sizes: ClassVar = {"rating": [8, 16, 32, 64, 128]}

    name: str = "mccf"
    components: int | None = Field(None, ge=1, le=16)
    inputs: Literal["ratings", "ids"] | None = None
    neighbour_attention: bool = True
    component_attention: bool = True
    hidden: Size | None = None
    dropout: float = Field(0, ge=0, lt=1)
    gate_dropout: float | None = Field(None, ge=0, lt=1)
    l0: float = Field(0.02, ge=0)
    item_fanout: PositiveInt | None = None
    weighting: Literal["uniform", "rating"] | None = None  # type: ignore[assignment]
    dense_rate: PositiveFloat | None = None

    def resolved(self, graph: Graph) -> Self:
        inputs = self.inputs or ("ratings" if graph.train_edges <= MOST_EDGES_FOR_ROWS else "ids")
        model = self.filled(inputs=inputs, **_DEFAULTS[inputs])
        # A sample that favours high ratings would distort the mean ratings that are taken over it.
        reads_all_ratings = inputs == "ratings" and not isinstance(self.fanout, list)
        return model.filled(
            hidden=max(model.k or 0, 32), weighting="rating" if reads_all_ratings else "uniform"
        )

    def tasks(self, graph: Graph) -> list[Task]:
        return ["rating"]

    def head(self, task: Task, layout: Layout) -> Head:
        assert self.k and self.l2 and self.components and self.hidden and self.dense_rate
        assert self.gate_dropout is not None
        parts, has_rows = 2 * self.components, self.inputs == "ratings"
        # A mean over a rating row is far smaller than the rows that it is taken of.
        prior, scale = Prior(self.l2), 0.1 if has_rows else 0.03
        users, items = (
            GatedEmbedding(layout, side, parts, self.k, prior, self.l0, self.gate_dropout, scale)
            for side in SIDES
        )
        components = Components(
            self.components, self.k, self.neighbour_attention, self.component_attention, not has_rows
        )
        layers = [RatingRows(parts * self.k), components] if has_rows else [components]
        reach = self.reach(len(layers))
        if has_rows and isinstance(self.fanout, int):
            reach = reach._replace(fanouts=(self.fanout, None))
        decoder = Perceptron(self.k, [self.hidden], self.dropout, towers=True, normalises_over=layout.group)
        network = Network(layout, users, items, layers)
        return ComponentsHead(
            task, network, decoder, self.asked_share, reach, self.dense_rate, self.item_fanout
        )

    def space(self, task: Task, l2: float | None) -> dict[str, Any]:
        return super().space(task, l2) | {
            "model.components": [1, 2, 3, 4, 5],
            "model.gate_dropout": [0.0, 0.2, 0.35, 0.5, 0.65],
            "model.dropout": [0.0, 0.1, 0.2],
        }
