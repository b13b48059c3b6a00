"""The base of presets that join inputs, layers, a decoder and regularisers. See ``docs/extending.md``."""

from collections.abc import Sequence
from functools import partial
from typing import Any, ClassVar, Self

from pydantic import Field, PositiveFloat
from torch import nn

from gaedist.graph import Graph
from gaedist.models.decoders import Decoder
from gaedist.models.embedding import Embedding, Layout, Prior
from gaedist.models.heads import Task
from gaedist.models.inputs import Computed, Features, Fused, Ids, Part
from gaedist.models.layers import Apart
from gaedist.models.losses import Confident, Logistic, Loss, squared
from gaedist.models.network_head import NetworkHead, Pretraining
from gaedist.models.networks import Layer, Network
from gaedist.models.presets.base import Model, Size
from gaedist.models.presets.needs import TWO_SETS, Need
from gaedist.models.presets.sampled import Sampled
from gaedist.models.regularisers import Regulariser
from gaedist.sampling import SIDES, Side

USUAL_STEPS = 600
WHOLE_GRAPH_EDGES = 2_000_000  # up to here, by default, no neighbours are sampled


class Composed(Sampled):
    defaults: ClassVar = {"train.patience": 3, "train.lr": 0.01}
    predicts_ratings: ClassVar[bool] = False  # where the data has any; else it ranks
    large_fanout: ClassVar[int] = 64
    uses_side_data = True

    k: Size = 32
    l2: PositiveFloat = 1.0
    negatives: int = Field(4, ge=1, le=1000)
    dense_rate: PositiveFloat = 0.5

    def resolved(self, graph: Graph) -> Self:
        return self.filled(fanout=None if graph.train_edges <= WHOLE_GRAPH_EDGES else self.large_fanout)

    def tasks(self, graph: Graph) -> list[Task]:
        return ["rating" if self.predicts_ratings and graph.scale else "ranking"]

    def space(self, task: Task, l2: float | None) -> dict[str, Any]:
        return super().space(task, l2) | {
            "model.k": sorted({max(self.k // 2, 1), self.k, 2 * self.k, 4 * self.k})
        }

    def table(
        self,
        layout: Layout,
        nodes: Side | int,
        width: int,
        scale: float = 0.1,
        bias: bool = False,
        l2: float | None = None,
    ) -> Embedding:
        """Rows for the nodes of a side, or for so many other things. A ``bias`` is one more column."""
        return Embedding(layout, nodes, width, ["bias"] * bias, Prior(l2 or self.l2), scale)

    def ids(self, layout: Layout, side: Side, width: int, scale: float = 0.1, bias: bool = False) -> Part:
        return Ids(self.table(layout, side, width, scale, bias))

    def features(
        self,
        layout: Layout,
        side: Side,
        width: int,
        scale: float = 0.1,
        masking: float = 0,
        l2: float | None = None,
    ) -> list[Part]:
        """The side's features times a matrix, if it has any."""
        features, table_for = (
            layout.graph.features(side),
            partial(self.table, layout, width=width, scale=scale, l2=l2),
        )
        return [Features(layout, side, table_for, masking)] if features and len(features.columns) else []

    def usual_loss(self, task: Task) -> Loss:
        return squared if task == "rating" else Logistic()

    def squared_loss(self, task: Task) -> Loss:
        return squared if task == "rating" else Confident()

    def joined(
        self,
        layout: Layout,
        inputs: Sequence[Part | Embedding],
        layers: Sequence[Layer],
        decoder: Decoder,
        *regularisers: Regulariser,
        opponents: Sequence[nn.Module] = (),
        before: Pretraining | None = None,
        kind: type[NetworkHead] = NetworkHead,
        **reach: Any,
    ) -> NetworkHead:
        """The head.

        Args:
            inputs: A part for each of ``sides_of(layout)``, or for users and for items.
            opponents: The parts that take turns with all others.
            before: A stage of pretraining.
            reach: Fields of ``Reach``, for what the layers need of the sampler.
        """
        (task,), sides = self.tasks(layout.graph), sides_of(layout) if len(inputs) == 1 else SIDES
        tables = [_as_table(layout, side, part) for side, part in zip(sides, inputs, strict=True)]
        wanted = self.reach(len(layers), self.negatives * (task == "ranking"))._replace(**reach)
        network = Network(layout, tables[0], tables[-1], layers)
        return kind(
            task,
            network,
            decoder,
            self.asked_share,
            wanted,
            self.dense_rate,
            regularisers,
            opponents,
            before,
            self.embedding_width(),
        )

    def embedding_width(self) -> int:
        """How many of a state's first columns ``export`` writes for one kind of node."""
        return self.k


class Recommender(Composed):
    """For users and items with parts of their own. A step costs about as much as it has edges."""

    needs: ClassVar[tuple[Need, ...]] = (TWO_SETS,)

    asked_share: float = Field(1, gt=0, le=1)
    hide_targets: bool = False

    def batch_edges(self, graph: Graph) -> int:
        return Model.batch_edges(self, graph)

    def max_epochs(self, graph: Graph) -> float:
        return min(
            super().max_epochs(graph),
            max(round(USUAL_STEPS * self.batch_edges(graph) / graph.train_edges), 40),
        )

    def described(self, layout: Layout, side: Side, width: int, bias: bool = False) -> Part:
        """A node's own row plus what its features say."""
        own, features = (
            self.ids(layout, side, width, bias=bias),
            self.features(layout, side, width + bias, scale=0.03),
        )
        return Fused(own, *features, adds=True) if features else own

    def bias(self, layout: Layout, side: Side) -> Part:
        """Also for a side that needs no input."""
        return self.ids(layout, side, 0, bias=True)

    def for_users(
        self,
        layout: Layout,
        inputs: Sequence[Part],
        users: Layer,
        items: Layer,
        decoder: Decoder,
        **more: Any,
    ) -> NetworkHead:
        """The head, if only the ``users``' layer reads edges."""
        return self.joined(layout, inputs, [Apart(users, items)], decoder, listeners=("users",), **more)


def sides_of(layout: Layout) -> tuple[Side, ...]:
    """Those that need inputs of their own."""
    return SIDES[:1] if layout.graph.is_one_set else SIDES


def _as_table(layout: Layout, side: Side, part: Part | Embedding) -> Embedding:
    return (
        part
        if isinstance(part, Embedding)
        else part.rows
        if isinstance(part, Ids)
        else Computed(layout, side, part)
    )
