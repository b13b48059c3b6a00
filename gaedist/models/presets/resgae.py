"""The default model."""

from dataclasses import replace
from typing import ClassVar, Literal, Self

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

from gaedist.config import Settings
from gaedist.graph import Graph
from gaedist.models.audiences import Audience
from gaedist.models.embedding import Layout, Prior
from gaedist.models.encoders import Pooled, Residual
from gaedist.models.heads import EventHead, Head, RankingHead, RatingHead, Task
from gaedist.models.picks import Direction, PickHead, PooledPicks, Rectified
from gaedist.models.presets.base import Model, Share, Size, Tasks, noise_level
from gaedist.models.presets.needs import RATINGS
from gaedist.models.side import Tables

COLD_SHARE = 0.1
SPARSE, DENSE = 0.002, 0.02  # shares of all pairs that are edges
RIVALS_PER_EDGE = 256  # at most, or users with few edges would cost far more than they teach
GROWTH = 0.3  # of a cosine code with the degree, as a power
MANY_USERS = 10_000
FEW_EDGES = 100  # of an average edge's item: too few to fit two free rows to it
ENOUGH_RATINGS = 1000  # of an average item: its raters then say little that their ratings do not


class RankingSettings(Settings):
    form: Literal["rectified", "cosine", "squared"] | None = None
    k: Size | None = None
    l2: PositiveFloat | None = None
    power: float | None = Field(default=None, ge=1, le=2, multiple_of=0.5)
    rivals: PositiveInt | None = None
    trends: bool | None = None
    asked_share: Share = 0.45
    fanout: PositiveInt = 4096

    def suiting(self, graph: Graph) -> Self:
        """With the form and its own settings filled in."""
        density, degrees = graph.train_edges / (graph.users.count * graph.items.count), graph.item_degrees()
        is_thin = density < DENSE and np.average(degrees, weights=degrees) < FEW_EDGES
        affordable = RIVALS_PER_EDGE * max(round(graph.train_edges / graph.users.count), 1)
        own = self.filled(form="cosine" if density < SPARSE or is_thin else "rectified")
        if own.form == "cosine":
            return own.filled(power=1, rivals=min(4096, affordable), trends=True)
        if own.form == "squared":
            return own
        return own.filled(
            power=2 if density < DENSE else 1.5,
            rivals=min(1024, affordable),
            trends=graph.users.count >= MANY_USERS,
        )

    def usual_l2(self, graph: Graph) -> float:
        if self.form == "rectified":
            return round(min(0.35 * noise_level(graph), 12), 1)
        return 0.01 if self.form == "cosine" else 10.0


class Resgae(Model):
    summary = "Variational graph autoencoder whose messages are residuals, with a rating and a ranking head"
    paper = "This project"
    parts = "Residual hops, dot; squared and rectified losses"
    uses_side_data = True
    sizes: ClassVar = {"rating": [8, 14, 30, 62, 126], "ranking": [16, 32, 64, 128, 256]}

    name: str = "resgae"
    heads: Tasks | None = None
    hops: int = Field(3, ge=1, le=16)
    history: bool = True
    audience: int | None = Field(None, ge=0, le=1024)
    hidden: int = Field(64, ge=0, le=4096)
    asked_share: Share = 0.45
    fanout: PositiveInt = 1024
    side: bool | None = None
    side_l2: PositiveFloat | None = None
    ranking: RankingSettings = RankingSettings()

    def resolved(self, graph: Graph) -> Self:
        tasks = self.tasks(graph)
        ranking = self.ranking.suiting(graph)
        ranking_defaults = {"k": 128, "l2": ranking.usual_l2(graph)}
        if "rating" in tasks:
            self.require(graph, RATINGS)
            model = self.filled(k=62, l2=1.1, audience=_usual_audience(graph))
            ranking = ranking.filled(**ranking_defaults)
        else:
            model = self.filled(**ranking_defaults)
        return model.model_copy(update={"heads": tasks, "ranking": ranking})

    def as_of(self, revision: int) -> Self:
        model = self if revision > 1 else self.model_copy(update={"audience": 0})
        if revision:
            return model
        return model.model_copy(update={"ranking": self.ranking.model_copy(update={"form": "squared"})})

    def takes_new_items(self) -> bool:
        return self.side is not False

    def tasks(self, graph: Graph) -> list[Task]:
        every: list[Task] = ["rating", "ranking"]
        return [task for task in every if task in (self.heads or (every if graph.scale else ["ranking"]))]

    def head(self, task: Task, layout: Layout) -> Head:
        if task == "ranking":
            return self._ranking_head(layout)
        assert self.k and self.l2
        width = self.k + 2
        parts = self._parts(layout, width, Prior(self.l2, learned=True), side_l2=0.3, side_scale=0.02, rate=1)
        audience = [Audience(self.audience, parts)] if self.audience else []
        items = parts.items(self.k, ["one", "bias"], 0.06, *audience)
        history, side = parts.items(width, (), 0.3) if self.history else None, parts.side("users")
        start = Pooled(history, side) if history or side else None
        # Hops make up for any start, so only users without seen edges teach what side data says of a new one.
        hops, cold_share = Residual(self.k, self.hops, start, self.hidden), COLD_SHARE if side else 0
        return RatingHead(hops, items, self.asked_share, self.fanout, cold_share)

    def _ranking_head(self, layout: Layout) -> Head:
        own, are_events = self.ranking.filled(k=self.k, l2=self.l2), not layout.graph.scale
        assert own.k and own.l2
        parts = self._parts(layout, own.k, Prior(own.l2), side_l2=0.05, side_scale=0.003, rate=0.6)
        sampling = own.asked_share, own.fanout
        if own.form == "squared":
            items = parts.items(own.k, (), 0.01)
            pooled = Pooled(parts.items(own.k, (), 0.01), parts.side("users"), are_events)
            return (EventHead if are_events else RankingHead)(pooled, items, *sampling)
        assert own.power and own.rivals
        if own.form == "cosine":
            parts = replace(parts, rate=1.7, unit=True, untrained_length=0.8 if own.trends else 0.65)
            floor = 0.45 * min(128 / own.k, 1) ** 0.4  # unrelated rows' cosines shrink as the rows grow
            rule = Rectified(own.power, own.rivals, floor, rival_weight=0.05, evenness=0.1)
            direction = Direction(
                layout, parts.side("users"), are_events, length=1.43, growth=GROWTH if own.trends else 0
            )
            return PickHead(direction, parts.items(own.k, (), 0.03), *sampling, layout, rule)
        parts = replace(parts, prior=Prior(own.l2, temperature=0.04))
        rule = Rectified(own.power, own.rivals, floor=0, rival_weight=1, evenness=0.3)
        items, history = (parts.items(own.k, (), 0.01) for _ in range(2))
        encoder = PooledPicks(history, parts.side("users"), are_events, bool(own.trends))
        return PickHead(encoder, items, *sampling, layout, rule)

    def _parts(
        self, layout: Layout, width: int, prior: Prior, side_l2: float, side_scale: float, rate: float
    ) -> Tables:
        side_prior = prior._replace(strength=prior.strength * (self.side_l2 or side_l2))
        return Tables(layout, width, prior, rate, side_prior, side_scale, self.side is not False)


def _usual_audience(graph: Graph) -> int:
    """Well below the matrix's rank, or it would just name the raters."""
    most = min(graph.users.count, graph.items.count) // 8
    return min(64, most) if graph.train_edges < ENOUGH_RATINGS * graph.items.count else 0
