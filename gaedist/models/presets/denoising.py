"""Autoencoders of a user's or an item's row of ratings."""

from functools import partial
from typing import ClassVar, Literal, Self

import torch
from pydantic import Field, PositiveFloat, PositiveInt
from torch import Tensor

from gaedist.graph import Graph
from gaedist.models.decoders import (
    Dot,
    Joined,
    Product,
    Viewed,
    columns,
    with_one,
)
from gaedist.models.embedding import Layout
from gaedist.models.heads import Head, Task
from gaedist.models.histories import Attending, History
from gaedist.models.inputs import Computed, Fused, Part
from gaedist.models.layers import Apart, Beside, Own, Then
from gaedist.models.levels import Boltzmann, LevelRow, LevelSoftmax
from gaedist.models.losses import Confident, Denoising, Logistic, Loss, squared
from gaedist.models.presets.base import Rate, Size, Weight
from gaedist.models.presets.composed import Recommender
from gaedist.models.presets.gcmc import rating_levels, standardised_levels
from gaedist.models.presets.needs import (
    ITEM_FEATURES,
    RATINGS,
    TWO_SETS,
)
from gaedist.models.presets.sampled import Sampled
from gaedist.models.readers import WordAttention
from gaedist.models.rows import Gated, Row
from gaedist.models.side import side_matrices
from gaedist.sampling import OTHER, Side


class Autorec(Recommender):
    summary = "AutoRec: one sigmoid layer rebuilds an item's ratings, or a user's"
    paper = "Sedhain et al. 2015"
    parts = "Row, reconstruction; squared"
    simplified = "Adam, standardised ratings, and a bias for both sides"
    needs = (TWO_SETS, RATINGS)
    predicts_ratings, uses_side_data, large_fanout = True, False, 256
    defaults: ClassVar = Recommender.defaults | {"train.lr": 0.008}
    l2_per_root_edge: ClassVar[float] = 0.1

    name: str = "autorec"
    k: Size = 250
    l2: PositiveFloat | None = None  # type: ignore[assignment]
    rows: Side = "items"
    lift: Weight = 2.0

    def resolved(self, graph: Graph) -> Self:
        return super().resolved(graph).filled(l2=round(self.l2_per_root_edge * graph.train_edges**0.5, 1))

    def batch_edges(self, graph: Graph) -> int:
        return Sampled.batch_edges(self, graph)

    def head(self, task: Task, layout: Layout) -> Head:
        k, own = self.k, self._own(layout)
        extra = max(own.width - 1 - k, 0)

        def code(rows: Tensor) -> Tensor:
            """From the row's sums, the node's bias, and what any features add to the two layers."""
            sums = rows[:, :k] + rows[:, k + 1 : 2 * k + 1] if extra else rows[:, :k]
            return torch.cat([sums.sigmoid() - 0.5, rows[:, 2 * k + 1 :], rows[:, k : k + 1]], 1)

        row = Row(0, k, rated=True, power=0, masking=self._masking(), lift=self.lift)
        coded, plain = Then(Beside(row, Own(0, own.width)), code, k + extra + 1), Own(k, k + extra + 1)
        other, way = (
            self.ids(layout, OTHER[self.rows], 2 * k + extra, 0.03, bias=True),
            1 if self.rows == "users" else -1,
        )
        layer = Apart(*[coded, plain][::way])
        return self.joined(
            layout, [own, other][::way], [layer], Product(self._loss()), listeners=(self.rows,)
        )

    def _own(self, layout: Layout) -> Part:
        return self.bias(layout, self.rows)

    def _masking(self) -> float:
        return 0

    def _loss(self) -> Loss:
        return squared


class Cfn(Autorec):
    summary = "CFN: autorec that fills in masked ratings, with features in both layers"
    paper = "Strub, Gaudel and Mary 2016"
    parts = "Row and features, reconstruction; squared, masking"
    simplified = "As autorec. The output layer reads eight projections of the features"
    uses_side_data, l2_per_root_edge = True, 0.06

    name: str = "cfn"
    masking: Rate = 0.25
    alpha: Weight = 1.0
    beta: Weight = 0.5

    def _own(self, layout: Layout) -> Part:
        return Fused(super()._own(layout), *self.features(layout, self.rows, self.k + 8))

    def _masking(self) -> float:
        return self.masking

    def _loss(self) -> Loss:
        return Denoising(self.masking, self.alpha, self.beta)


class Acf(Recommender):
    summary = "ACF: an autoencoder of a user's ratings, with an input and an output for each level"
    paper = "Ouyang et al. 2014"
    parts = "Row per level, reconstruction; softmax"
    simplified = "No pretraining as an RBM"
    needs = (TWO_SETS, RATINGS)
    predicts_ratings, uses_side_data, large_fanout = True, False, 1024
    is_ordinal: ClassVar[bool] = False

    name: str = "acf"
    k: Size = 31
    l2: PositiveFloat = 1.5

    def head(self, task: Task, layout: Layout) -> Head:
        levels = standardised_levels(layout.graph, rating_levels(layout.graph))
        width, row = len(levels) * (self.k + 1), LevelRow(levels, self.k, self.is_ordinal, power=0.5)
        inputs = [self.bias(layout, "users"), self.ids(layout, "items", 2 * width, scale=0.03)]
        decoder = LevelSoftmax(levels, self.is_ordinal)
        return self.for_users(layout, inputs, Then(row, lambda sums: 4 * sums), Own(width, width), decoder)


class CfNade(Acf):
    summary = "CF-NADE: part of a user's ratings predicts the rest, with weights that the levels share"
    paper = "Zheng et al. 2016"
    parts = "Row per level, reconstruction; softmax, hidden targets"
    simplified = "A fixed share is asked. No ordinal cost"
    is_ordinal = True

    name: str = "cf_nade"
    l2: PositiveFloat = 6.0
    asked_share: float = Field(0.4, gt=0, lt=1)
    hide_targets: Literal[True] = True


class Rbm(Acf):
    summary = "RBM-CF: a restricted Boltzmann machine over a user's rating levels"
    paper = "Salakhutdinov, Mnih and Hinton 2007"
    parts = "Row per level, tied reconstruction; contrastive divergence"
    simplified = "Adam, and a fixed number of Gibbs steps"

    name: str = "rbm"
    l2: PositiveFloat = 4.0
    k: Size = 63
    gibbs_steps: int = Field(1, ge=1, le=100)
    asked_share: Literal[1] = 1
    hide_targets: Literal[False] = False
    fanout: None = None

    def resolved(self, graph: Graph) -> Self:
        return self

    def head(self, task: Task, layout: Layout) -> Head:
        levels = standardised_levels(layout.graph, rating_levels(layout.graph))
        width, row = len(levels) * (self.k + 1), LevelRow(levels, self.k, is_ordinal=False, power=0)
        inputs = [self.bias(layout, "users"), self.ids(layout, "items", width, scale=0.01)]
        return self.for_users(layout, inputs, row, Own(0, width), Boltzmann(levels, self.gibbs_steps))


class Cdae(Recommender):
    summary = "CDAE: a denoising autoencoder of a user's items, with a hidden bias for each user"
    paper = "Wu et al. 2016"
    parts = "Row and table, reconstruction; logistic, masking"
    simplified = "The row is divided by the root of its degree"
    uses_side_data, large_fanout = False, 1024

    name: str = "cdae"
    k: Size = 63
    masking: Rate = 0.5
    negatives: int = Field(5, ge=1, le=1000)

    def head(self, task: Task, layout: Layout) -> Head:
        k, row = self.k, Row(0, self.k, masking=self.masking)
        inputs = [self.ids(layout, "users", k, scale=0.01), self.ids(layout, "items", 2 * k, bias=True)]
        hidden = Then(Beside(row, Own(0, k)), lambda rows: _units(rows[:, :k] + rows[:, k:]), k + 1)
        return self.for_users(layout, inputs, hidden, Own(k, k + 1), Dot(Logistic()))


class Mdae(Cdae):
    summary = "MDAE: the mean of denoising autoencoders, each trained with its own amount of noise"
    paper = "After the survey of Li et al. 2022"
    parts = "Several rows, reconstruction; logistic, masking"
    simplified = "Reconstructed"

    name: str = "mdae"
    k: Size = 31
    masking: list[Rate] = Field([0.1, 0.3, 0.5], min_length=1, max_length=8)  # type: ignore[assignment]

    def head(self, task: Task, layout: Layout) -> Head:
        k, count = self.k, len(self.masking)
        inputs = [self.bias(layout, "users"), self.ids(layout, "items", count * (2 * k + 1))]
        rows = [Then(Row(at * k, k, masking=rate), _units, k + 1) for at, rate in enumerate(self.masking)]
        decoder = Joined([Viewed(Dot(Logistic()), columns(at * (k + 1), k + 1)) for at in range(count)])
        return self.for_users(layout, inputs, Beside(*rows), Own(count * k, count * (k + 1)), decoder)


class Aacf(Recommender):
    summary = "AACF: an autoencoder for overall taste, plus attention from the candidate to a user's items"
    paper = "After the survey of Li et al. 2022"
    parts = "Row, reconstruction; history, attention; logistic"
    simplified = "Reconstructed. Attention reads a sample of the history"
    uses_side_data, large_fanout = False, 256

    name: str = "aacf"
    balance: float = Field(0.5, ge=0, le=1)
    """The autoencoder's share of the score."""
    length: PositiveInt = 20
    asked_share: float = Field(0.3, gt=0, lt=1)
    hide_targets: bool = True

    def head(self, task: Task, layout: Layout) -> Head:
        k, history = self.k, History(self.k, self.k, self.length, has_times=False)
        inputs = [self.bias(layout, "users"), self.ids(layout, "items", 4 * k + 2)]
        local = Viewed(
            Attending(squared, k, attends=True), columns(k + 1, history.width), columns(k + 1, k + 1)
        )
        decoder = Joined(
            [Viewed(Dot(), columns(0, k + 1)), local], Logistic(), [2 * self.balance, 2 - 2 * self.balance]
        )
        users = Beside(Then(Row(0, k), _units, k + 1), history)
        return self.for_users(layout, inputs, users, Own(2 * k, 2 * k + 2), decoder)


class Gate(Recommender):
    summary = "GATE: a gate joins an item's users with its text, and it attends to linked items"
    paper = "Ma et al. 2019"
    parts = "Row, word attention, gate, neighbour attention, reconstruction; squared"
    simplified = "Sampled zeros. Neighbours count by their texts' codes"
    needs = (TWO_SETS, ITEM_FEATURES)

    name: str = "gate"
    k: Size = 50
    hidden: Size = 100
    heads: int = Field(4, ge=1, le=64)
    masking: Rate = 0.5
    confidence: PositiveFloat = 2.0
    """The weight of an edge, where a negative has 1."""
    negatives: int = Field(10, ge=1, le=1000)

    def batch_edges(self, graph: Graph) -> int:
        return Sampled.batch_edges(self, graph)

    def head(self, task: Task, layout: Layout) -> Head:
        table_for, hidden = partial(self.table, layout, width=32, scale=0.3, l2=self.l2 / 10), self.hidden
        texts = Computed(layout, "items", WordAttention(layout, table_for, self.heads, self.k))
        items = Gated(hidden, self.k, self.masking, texts, side_matrices(layout, "items").get("items"))
        users, layer = self.ids(layout, "users", 2 * hidden, scale=0.03), Apart(Own(hidden, hidden), items)
        return self.joined(
            layout, [users, texts], [layer], Dot(Confident(self.confidence)), listeners=("items",)
        )


def _units(sums: Tensor) -> Tensor:
    """Sigmoid units, shifted and scaled to a slope of 1 at 0; and a 1 for the items' biases."""
    return with_one(4 * sums.sigmoid() - 2)
