"""The plain models that others are judged by."""

from typing import ClassVar, Literal, Self, TypeVar

from gaedist.graph import Graph
from gaedist.models.embedding import Embedding, Layout, Prior
from gaedist.models.encoders import Constant, Lookup, LookupWithHistory, MeanError, Pooled
from gaedist.models.heads import Biases, EventHead, Head, HistoryHead, Popularity, RatingHead, Task
from gaedist.models.presets.base import Model, noise_level
from gaedist.models.presets.needs import RATINGS
from gaedist.sampling import SIDES, Side

Rows = TypeVar("Rows", bound=Embedding)


class Mf(Model):
    summary = "Matrix factorisation with biases; on data without ratings, by squared error over all items"
    paper = "Koren, Bell and Volinsky 2009"
    parts = "Tables, dot; squared"
    fewest_epochs = 30  # a user's row learns once an epoch
    sizes: ClassVar = {"rating": [4, 8, 14, 30, 62, 126], "ranking": [8, 16, 30, 64, 128, 256]}

    name: str = "mf"

    def resolved(self, graph: Graph) -> Self:
        return self.filled(k=30, l2=round(0.7 * noise_level(graph), 1) if graph.scale else 10.0)

    def tasks(self, graph: Graph) -> list[Task]:
        return ["rating" if graph.scale else "ranking"]

    def head(self, task: Task, layout: Layout) -> Head:
        assert self.l2
        users, items = (self._rows(Embedding, layout, side, self.l2) for side in SIDES)
        return (RatingHead if task == "rating" else EventHead)(Lookup(users), items, asked_share=1, fanout=0)

    def _has_biases(self) -> bool:
        return True

    def _rows(self, kind: type[Rows], layout: Layout, side: Side, strength: float) -> Rows:
        assert self.k
        extra: list[Literal["one", "bias"]] = (
            ["one", "bias"] if layout.graph.scale and self._has_biases() else []
        )
        if side == "items":
            return kind(layout, side, self.k, extra, Prior(strength))
        # A user's row has few updates, so it takes longer strides.
        return kind(layout, side, self.k, extra[::-1], Prior(strength), rate=8, meets_every_batch=False)


class Pmf(Mf):
    summary = "Probabilistic matrix factorisation: the mean rating plus a product of factors, without biases"
    paper = "Mnih and Salakhutdinov 2007"
    parts = "Tables, dot; squared"
    needs = (RATINGS,)

    name: str = "pmf"

    def _has_biases(self) -> bool:
        return False


class Svdpp(Mf):
    summary = "SVD++: matrix factorisation with biases, whose user also pools rows of the items rated"
    paper = "Koren 2008"
    parts = "Tables, pooled history, dot; squared"
    needs = (RATINGS,)

    name: str = "svdpp"

    def head(self, task: Task, layout: Layout) -> Head:
        assert self.l2
        return HistoryHead(self._user(layout), self._rows(Embedding, layout, "items", self.l2), 1, fanout=0)

    def _user(self, layout: Layout) -> Lookup:
        assert self.k and self.l2
        history = Embedding(layout, "items", self.k, (), Prior(self.l2), scale=0.01)
        return LookupWithHistory(self._rows(Embedding, layout, "users", self.l2), Pooled(history))


class BiasesModel(Model):
    summary = "The mean rating plus a bias for each user and item"
    paper = "Koren 2008"
    parts = "Biases; alternating least squares"
    needs = (RATINGS,)

    name: str = "biases"

    def resolved(self, graph: Graph) -> Self:
        return self.filled(l2=5.0)

    def tasks(self, graph: Graph) -> list[Task]:
        return ["rating"]

    def head(self, task: Task, layout: Layout) -> Head:
        assert self.l2
        return Biases(
            MeanError(self.l2),
            Embedding(layout, "items", 0, ["one", "bias"], Prior(self.l2)),
        )


class PopularityModel(Model):
    summary = "The items with the most edges, for everyone"
    paper = ""
    parts = "Counts"

    name: str = "popularity"

    def tasks(self, graph: Graph) -> list[Task]:
        return ["ranking"]

    def head(self, task: Task, layout: Layout) -> Head:
        return Popularity(Constant(), Embedding(layout, "items", 0, ["bias"]), layout.graph.users.count)
