"""The plain models that others are judged by."""

from typing import ClassVar, Self

from gaedist.graph import Graph
from gaedist.models.embedding import Embedding, Layout, Prior
from gaedist.models.encoders import Constant, Lookup, MeanError
from gaedist.models.heads import Biases, EventHead, Head, Popularity, RatingHead, Task
from gaedist.models.presets.base import Model


class Mf(Model):
    summary = "Matrix factorisation with biases; on data without ratings, by squared error over all items"
    fewest_epochs = 30  # a user's row learns once an epoch
    sizes: ClassVar = {"rating": [4, 8, 14, 30, 62, 126], "ranking": [8, 16, 30, 64, 128, 256]}

    name: str = "mf"

    def resolved(self, graph: Graph) -> Self:
        # Noise alone gives the standardised ratings singular values of about this size.
        noise = sum((graph.train_edges / side.count) ** 0.5 for side in (graph.users, graph.items))
        return self.filled(k=30, l2=round(0.7 * noise, 1) if graph.scale else 10.0)

    def tasks(self, graph: Graph) -> list[Task]:
        return ["rating" if graph.scale else "ranking"]

    def head(self, task: Task, layout: Layout) -> Head:
        assert self.k and self.l2
        prior, rates = Prior(self.l2), task == "rating"
        items = Embedding(
            layout, layout.graph.items.count, self.k, ["one", "bias"] if rates else [], prior, 0.1
        )
        # A user's row has few updates, so it takes longer strides.
        users = Embedding(
            layout,
            layout.graph.users.count,
            self.k,
            ["bias", "one"] if rates else [],
            prior,
            0.1,
            rate=8,
            meets_every_batch=False,
        )
        return (RatingHead if rates else EventHead)(Lookup(users), items, asked_share=1, fanout=0)


class BiasesModel(Model):
    summary = "The mean rating plus a bias for each user and item"

    name: str = "biases"

    def resolved(self, graph: Graph) -> Self:
        self._need_ratings(graph)
        return self.filled(l2=5.0)

    def tasks(self, graph: Graph) -> list[Task]:
        return ["rating"]

    def head(self, task: Task, layout: Layout) -> Head:
        assert self.l2
        return Biases(
            MeanError(self.l2),
            Embedding(layout, layout.graph.items.count, 0, ["one", "bias"], Prior(self.l2)),
        )


class PopularityModel(Model):
    summary = "The items with the most edges, for everyone"

    name: str = "popularity"

    def tasks(self, graph: Graph) -> list[Task]:
        return ["ranking"]

    def head(self, task: Task, layout: Layout) -> Head:
        return Popularity(
            Constant(), Embedding(layout, layout.graph.items.count, 0, ["bias"]), layout.graph.users.count
        )
