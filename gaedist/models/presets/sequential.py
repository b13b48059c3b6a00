"""Models of the order and the times of a user's edges."""

from functools import partial
from typing import ClassVar, Self

import torch
from pydantic import Field, PositiveFloat, PositiveInt
from torch import Tensor

from gaedist.graph import Graph
from gaedist.models.decoders import (
    perceptron,
)
from gaedist.models.dynamics import Drifting, Lifetime, NextItem, Recurrence, Sequences, dated_ratings
from gaedist.models.embedding import Embedding, Layout, Prior
from gaedist.models.heads import Head, Task
from gaedist.models.histories import Attending, History
from gaedist.models.inputs import Fused, Ids
from gaedist.models.kinds import Clock, Snapshots
from gaedist.models.layers import Apart, Beside, Own, Then
from gaedist.models.losses import Logistic, squared
from gaedist.models.network_head import NetworkHead
from gaedist.models.presets.base import Model, Size
from gaedist.models.presets.composed import Recommender
from gaedist.models.presets.needs import (
    RATINGS,
    TIMES,
    TWO_SETS,
    Need,
)
from gaedist.models.relations import AtSnapshot
from gaedist.models.rows import Row
from gaedist.sampling import SIDES


class Timed(Recommender):
    needs: ClassVar[tuple[Need, ...]] = (TWO_SETS, RATINGS, TIMES)
    predicts_ratings, uses_side_data, large_fanout = True, False, 256

    k: Size = 30
    l2: PositiveFloat = 12.0
    snapshots: int = Field(6, ge=1, le=64)

    def _user_rows(self, layout: Layout) -> Embedding:
        return Embedding(layout, "users", self.k, ["bias", "one"], Prior(self.l2))

    def _item_rows(self, layout: Layout) -> Embedding:
        return Embedding(layout, "items", self.k, ["one", "bias"], Prior(self.l2))


class Timesvdpp(Timed):
    summary = "timeSVD++: svdpp whose users drift, and whose items have a bias for each span of time"
    paper = "Koren 2009"
    parts = "Tables, pooled history, drifting dot; squared"
    simplified = "No terms for single days. Predictions are for the user's latest time"
    head_kind: ClassVar[type[NetworkHead]] = NetworkHead

    name: str = "timesvdpp"

    def head(self, task: Task, layout: Layout) -> Head:
        k, width, count, clock = self.k, self.k + 2, self.snapshots, Clock(layout.graph)
        users = Fused(Ids(self._user_rows(layout)), self.ids(layout, "users", width, scale=0))
        items = Fused(Ids(self._item_rows(layout)), self.ids(layout, "items", count + k, scale=0))

        def with_history(rows: Tensor) -> Tensor:
            return torch.cat([rows[:, :k] + rows[:, k : 2 * k], rows[:, 2 * k :]], 1)

        layer = Then(
            Beside(Row(width + count, k), Own(0, 2 * width), Lifetime()), with_history, 2 * width + 2
        )
        decoder, plain = Drifting(width, clock, Snapshots(layout.graph, count)), Own(0, width + count)
        return self.for_users(
            layout, [users, items], layer, plain, decoder, values=clock, kind=self.head_kind
        )


class Rrn(Timed):
    summary = "RRN: LSTMs over the users' and the items' ratings in each span of time, and static factors"
    paper = "Wu et al. 2017"
    parts = "Tables, an LSTM per side, dot; squared; alternating"
    simplified = "Equally full spans, whose state reads the span's other ratings. The last one predicts"

    name: str = "rrn"
    hidden: Size = 8
    asked_share: float = Field(0.5, gt=0, lt=1)
    hide_targets: bool = True

    def head(self, task: Task, layout: Layout) -> Head:
        snapshots = Snapshots(layout.graph, self.snapshots)
        users = Fused(Ids(self._user_rows(layout)), self.ids(layout, "users", self.hidden))
        items = Fused(Ids(self._item_rows(layout)), self.ids(layout, "items", self.hidden))
        layer = Apart(*(Recurrence(self.snapshots, self.k + 2, self.hidden) for _ in SIDES))
        decoder, values = AtSnapshot(squared, snapshots), partial(dated_ratings, snapshots)
        return self.joined(
            layout, [users, items], [layer], decoder, opponents=[items, layer.items], values=values
        )


class Gru4rec(Model):
    summary = "GRU4Rec: a GRU predicts a user's next item"
    paper = "Hidasi et al. 2016"
    parts = "GRU, dot; sampled softmax"
    simplified = "A user is a session. Uniform negatives that a batch shares. One table for input and output"
    needs: ClassVar[tuple[Need, ...]] = (TWO_SETS, TIMES)
    defaults: ClassVar = {"train.lr": 0.02}
    sizes: ClassVar = {"ranking": [32, 63, 100, 200]}

    name: str = "gru4rec"
    k: Size = 63
    l2: PositiveFloat = 1.0
    length: PositiveInt = 20
    negatives: int = Field(64, ge=1, le=65_536)

    def max_epochs(self, graph: Graph) -> float:
        return min(super().max_epochs(graph), 60)

    def tasks(self, graph: Graph) -> list[Task]:
        return ["ranking"]

    def head(self, task: Task, layout: Layout) -> Head:
        items = Embedding(layout, "items", self.k, ["bias"], Prior(self.l2))
        return NextItem(Sequences(layout.graph, self.k, self.length), items, self.negatives)


class Din(Recommender):
    summary = "DIN: the candidate attends to the user's earlier items, and a perceptron scores the result"
    paper = "Zhou et al. 2018"
    parts = "History, attention, perceptron; logistic"
    simplified = "Bilinear attention with a softmax; ReLU"

    name: str = "din"
    length: PositiveInt = 20
    attention: bool = True
    asked_share: float = Field(0.3, gt=0, lt=1)
    hide_targets: bool = True

    def resolved(self, graph: Graph) -> Self:
        return self.filled(fanout=self.length)

    def head(self, task: Task, layout: Layout) -> Head:
        k, clock = self.k, Clock(layout.graph) if TIMES.is_met(layout.graph) else None
        inputs = [self.bias(layout, "users"), self.described(layout, "items", k, bias=True)]
        decoder = Attending(Logistic(), k, self.attention, perceptron(3 * k, k, 1), clock)
        history = History(0, k, self.length, has_times=bool(clock))
        return self.for_users(layout, inputs, history, Own(0, k + 1), decoder, values=clock)
