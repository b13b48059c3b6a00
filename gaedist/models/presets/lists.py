"""The models that lists are judged by."""

from typing import ClassVar, Self

from pydantic import Field, PositiveFloat

from gaedist.config import Settings
from gaedist.errors import UserError
from gaedist.graph import Graph
from gaedist.models.convolutions import Smoothing
from gaedist.models.decoders import Dot
from gaedist.models.embedding import Embedding, Layout, Prior
from gaedist.models.heads import Head, Task
from gaedist.models.item_to_item import Ease, NearestPicks, NearestRatings
from gaedist.models.losses import Pairwise
from gaedist.models.multinomial import MultinomialHead, VariationalRow
from gaedist.models.network_head import NetworkHead
from gaedist.models.networks import Network
from gaedist.models.presets.base import Model, Share, Size
from gaedist.models.presets.sampled import Sampled
from gaedist.sampling import SIDES

MOST_EASE_ITEMS = 50_000
MOST_KNN_ITEMS = 2**24  # a row holds its neighbours' numbers as floats
WHOLE_GRAPH_EDGES = 5_000_000  # up to here LightGCN samples no neighbours


def _limit_items(model: Model, graph: Graph, most: int) -> None:
    if graph.items.count > most:
        raise UserError(
            f"{model.name} takes up to {most:,} items, but the data has {graph.items.count:,}. "
            "Use resgae, or leave out rare items with split.item_core."
        )


class EaseModel(Model):
    summary = "EASE: a ridge regression of each item on all others, in closed form"
    paper = "Steck 2019"
    parts = "Linear row; closed form"

    name: str = "ease"

    def resolved(self, graph: Graph) -> Self:
        _limit_items(self, graph, MOST_EASE_ITEMS)
        return self.filled(l2=500.0)

    def tasks(self, graph: Graph) -> list[Task]:
        return ["ranking"]

    def head(self, task: Task, layout: Layout) -> Head:
        assert self.l2
        return Ease(layout, self.l2)


class KnnRanking(Settings):
    k: Size | None = None


class Knn(Model):
    summary = "Nearest items: by Pearson's correlation for ratings, and by shared users for lists"
    paper = "Resnick et al. 1994"
    parts = "Nearest items"
    simplified = "Items are related, not users"
    sizes: ClassVar = {"rating": [25, 50, 100, 200, 400], "ranking": [5, 10, 30, 100, 300]}

    name: str = "knn"
    damping: float = Field(0.5, ge=0, le=1)
    ranking: KnnRanking = KnnRanking()

    def resolved(self, graph: Graph) -> Self:
        _limit_items(self, graph, MOST_KNN_ITEMS)
        if not graph.scale:
            return self.filled(k=10)
        return self.filled(k=200).model_copy(update={"ranking": self.ranking.filled(k=10)})

    def tasks(self, graph: Graph) -> list[Task]:
        return ["rating", "ranking"] if graph.scale else ["ranking"]

    def head(self, task: Task, layout: Layout) -> Head:
        assert self.k
        return (
            NearestRatings(layout, self.k)
            if task == "rating"
            else NearestPicks(layout, self.ranking.k or self.k, self.damping)
        )


class Lightgcn(Sampled):
    summary = "LightGCN: rows smoothed over the graph without weights, and a pairwise loss"
    paper = "He et al. 2020"
    parts = "Weightless convolution, dot; BPR"
    simplified = "Large batches; λ once per row"
    defaults: ClassVar = {"train.patience": 3, "train.lr": 0.1}
    sizes: ClassVar = {"ranking": [32, 64, 128, 256]}

    name: str = "lightgcn"
    hops: int = Field(3, ge=1, le=8)
    negatives: int = Field(12, ge=1, le=1000)
    asked_share: float = Field(1, gt=0, le=1)
    hide_targets: bool = False

    def resolved(self, graph: Graph) -> Self:
        return self.filled(k=128, l2=0.0075, fanout=None if graph.train_edges <= WHOLE_GRAPH_EDGES else 16)

    def tasks(self, graph: Graph) -> list[Task]:
        return ["ranking"]

    def max_epochs(self, graph: Graph) -> float:
        return min(super().max_epochs(graph), 160)

    def head(self, task: Task, layout: Layout) -> Head:
        assert self.k and self.l2
        users, items = (Embedding(layout, side, self.k, (), Prior(self.l2)) for side in SIDES)
        layers = [Smoothing(self.k, number, self.hops) for number in range(1, self.hops + 1)]
        network, reach = Network(layout, users, items, layers), self.reach(self.hops, self.negatives)
        return NetworkHead(task, network, Dot(Pairwise(self.negatives)), self.asked_share, reach)


class Multvae(Model):
    summary = "Mult-VAE: a variational autoencoder of a user's row, with a multinomial likelihood"
    paper = "Liang et al. 2018"
    parts = "Row, reconstruction; softmax, KL, masking"
    simplified = "A large softmax is sampled"
    defaults: ClassVar = {"train.lr": 0.005, "train.patience": 5}
    sizes: ClassVar = {"ranking": [50, 100, 200, 400]}

    name: str = "multvae"
    hidden: Size = 600
    dropout: Share = 0.5
    beta: float = Field(0.2, ge=0)
    anneal_epochs: PositiveFloat = 20

    def resolved(self, graph: Graph) -> Self:
        return self.filled(k=200, l2=0.01)

    def tasks(self, graph: Graph) -> list[Task]:
        return ["ranking"]

    def head(self, task: Task, layout: Layout) -> Head:
        assert self.k and self.l2
        inputs = Embedding(layout, "items", self.hidden, (), Prior(self.l2), scale=0.02)
        items = Embedding(layout, "items", self.hidden, ["bias"], Prior(self.l2), scale=0.02)
        return MultinomialHead(
            VariationalRow(inputs, self.k, self.dropout), items, self.beta, self.anneal_epochs
        )
