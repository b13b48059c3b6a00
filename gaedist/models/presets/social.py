"""Recommenders that read the links between users."""

from pydantic import Field

from gaedist.graph import Graph
from gaedist.models.decoders import Dot, Viewed, columns
from gaedist.models.embedding import Layout
from gaedist.models.heads import Head, Task
from gaedist.models.losses import Pairwise
from gaedist.models.presets.base import Model, Weight
from gaedist.models.presets.composed import Composed
from gaedist.models.presets.needs import SOCIAL, TWO_SETS
from gaedist.models.regularisers import Costs
from gaedist.models.social import Alternatives, Outdoing


class Esrf(Composed):
    summary = (
        "ESRF: a generator picks each user's alternative neighbours, whose rows the recommender attends to"
    )
    paper = "Yu et al. 2020"
    parts = "Motif convolution, Gumbel selection, attention, dot; BPR, adversarial; alternating"
    simplified = "One motif, the triangle. Candidates lie within two links. No convolution over ratings"
    needs = (TWO_SETS, SOCIAL)

    name: str = "esrf"
    candidates: int = Field(16, ge=1, le=256)
    picks: int = Field(4, ge=1, le=64)
    beta: Weight = 0.2
    asked_share: float = Field(1, gt=0, le=1)

    def batch_edges(self, graph: Graph) -> int:
        return Model.batch_edges(self, graph)

    def head(self, task: Task, layout: Layout) -> Head:
        rows, profiles = (
            self.table(layout, "users", self.k),
            self.table(layout, "users", self.k, l2=self.l2 / 100),
        )
        users = Alternatives(layout, rows, profiles, self.candidates, self.picks)
        decoder = Viewed(Dot(Pairwise(self.negatives)), columns(0, self.k))
        inputs, regularisers = (
            [users, self.ids(layout, "items", self.k)],
            (Costs("users"), Outdoing(self.beta, self.k)),
        )
        return self.joined(layout, inputs, [], decoder, *regularisers, opponents=[users.generator])
