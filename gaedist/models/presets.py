"""The presets. Each is its typed settings, with defaults that suit the data, and the heads that they make."""

from typing import Annotated, Any, ClassVar, Self

import torch
from pydantic import BeforeValidator, Field, PositiveFloat, PositiveInt

from gaedist.config import Settings, suggest
from gaedist.errors import UserError
from gaedist.graph import Graph
from gaedist.models.embedding import Embedding, Layout, Prior
from gaedist.models.encoders import Constant, Lookup, MeanError, Pooled, Residual
from gaedist.models.heads import Biases, EventHead, Head, Popularity, RankingHead, RatingHead, Task
from gaedist.models.side import Tables

Size = Annotated[int, Field(ge=1, le=4096)]
Share = Annotated[float, Field(gt=0, lt=1)]
Tasks = Annotated[
    list[Task], BeforeValidator(lambda one: [one] if isinstance(one, str) else one), Field(min_length=1)
]


class Model(Settings):
    """Settings that are ``None`` get a default that depends on the data's size and density."""

    summary: ClassVar[str]
    fewest_epochs: ClassVar[int] = 3  # the least that ``train.max_epochs`` defaults to
    sizes: ClassVar[dict[Task, list[int]]] = {}  # the values of K to search

    name: str
    k: Size | None = None
    l2: PositiveFloat | None = None

    @classmethod
    def describe(cls) -> dict[str, Any]:
        return {"name": cls.model_fields["name"].default, "summary": cls.summary}

    def resolved(self, graph: Graph) -> Self:
        return self

    def tasks(self, graph: Graph) -> list[Task]:
        """A head for each, in the order of training. ``k`` and ``l2`` are the first one's."""
        raise NotImplementedError

    def head(self, task: Task, layout: Layout) -> Head:
        raise NotImplementedError

    def build(self, task: Task, layout: Layout, seed: int = 0) -> Head:
        """The head on the workers' device. Dense weights are drawn on the CPU, so all devices start alike."""
        with torch.random.fork_rng(devices=[]), torch.device("cpu"):
            torch.default_generator.manual_seed(seed)
            return self.head(task, layout).to(layout.group.device)

    def space(self, task: Task, l2: float | None) -> dict[str, Any]:
        """What ``tune`` searches for a head whose λ is ``l2`` by default."""
        span = (
            {}
            if l2 is None
            else {"model.l2": {"low": round(l2 / 5, 6), "high": round(l2 * 5, 6), "log": True}}
        )
        return span | ({"model.k": self.sizes[task]} if self.sizes else {})

    def _need_ratings(self, graph: Graph) -> None:
        if not graph.scale:
            raise UserError(
                f"This {self.name} model predicts ratings, but the data has none, or all are the same. "
                "Use resgae with its default heads, mf or popularity."
            )


class RankingSettings(Settings):
    k: Size | None = None
    l2: PositiveFloat | None = None
    asked_share: Share = 0.45
    fanout: PositiveInt = 4096


class Resgae(Model):
    summary = "Variational graph autoencoder whose messages are residuals, with a rating and a ranking head"
    sizes: ClassVar = {"rating": [8, 14, 30, 62, 126], "ranking": [16, 32, 64, 128, 256]}

    name: str = "resgae"
    heads: Tasks | None = None
    hops: int = Field(3, ge=1, le=16)
    history: bool = True
    hidden: int = Field(64, ge=0, le=4096)
    asked_share: Share = 0.45
    fanout: PositiveInt = 1024
    side: bool | None = None
    side_l2: PositiveFloat | None = None
    ranking: RankingSettings = RankingSettings()

    def resolved(self, graph: Graph) -> Self:
        tasks, ranking = self.tasks(graph), self.ranking
        ranking_defaults = {"k": 128, "l2": 10.0}
        if "rating" in tasks:
            self._need_ratings(graph)
            model = self.filled(k=62, l2=1.1)
            ranking = ranking.filled(**ranking_defaults)
        else:
            model = self.filled(**ranking_defaults)
        return model.model_copy(update={"heads": tasks, "ranking": ranking})

    def tasks(self, graph: Graph) -> list[Task]:
        every: list[Task] = ["rating", "ranking"]
        return [task for task in every if task in (self.heads or (every if graph.scale else ["ranking"]))]

    def head(self, task: Task, layout: Layout) -> Head:
        if task == "ranking":
            own, are_events = self.ranking.filled(k=self.k, l2=self.l2), not layout.graph.scale
            assert own.k and own.l2
            parts = self._parts(layout, own.k, Prior(own.l2), side_scale=0.003, rate=0.6)
            items = parts.items(own.k, (), 0.01)
            encoder = Pooled(parts.items(own.k, (), 0.01), parts.side("users"), are_events)
            return (EventHead if are_events else RankingHead)(encoder, items, own.asked_share, own.fanout)
        assert self.k and self.l2
        width = self.k + 2
        parts = self._parts(layout, width, Prior(self.l2, learned=True), side_scale=0.02, rate=1)
        items = parts.items(self.k, ["one", "bias"], 0.06)
        history, side = parts.items(width, (), 0.3) if self.history else None, parts.side("users")
        start = Pooled(history, side) if history or side else None
        return RatingHead(
            Residual(self.k, self.hops, start, self.hidden), items, self.asked_share, self.fanout
        )

    def _parts(self, layout: Layout, width: int, prior: Prior, side_scale: float, rate: float) -> Tables:
        side_prior = prior._replace(strength=prior.strength * (self.side_l2 or 1))
        return Tables(layout, width, prior, rate, side_prior if self.side is not False else None, side_scale)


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


PRESETS: dict[str, type[Model]] = {
    model.describe()["name"]: model for model in (Resgae, Mf, BiasesModel, PopularityModel)
}


def preset(name: str) -> type[Model]:
    if name not in PRESETS:
        raise UserError(f"Unknown model '{name}'. {suggest(name, PRESETS)}")
    return PRESETS[name]


def baselines(graph: Graph) -> dict[Task, Model]:
    """What every run is compared with."""
    rating: dict[Task, Model] = {"rating": BiasesModel().resolved(graph)} if graph.scale else {}
    return rating | {"ranking": PopularityModel()}
