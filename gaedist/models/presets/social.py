"""Recommenders that read the links between users."""

from pydantic import Field
from torch.nn.functional import pad

from gaedist.models.decoders import Dot, Interaction, Joined, Viewed, columns
from gaedist.models.embedding import Layout
from gaedist.models.heads import Head, Task
from gaedist.models.inputs import Fused, Mapped
from gaedist.models.losses import Pairwise
from gaedist.models.presets.base import Weight
from gaedist.models.presets.composed import Recommender
from gaedist.models.presets.needs import SOCIAL, TWO_SETS
from gaedist.models.regularisers import Costs
from gaedist.models.social import Alternatives, Outdoing, Sociable


class Esrf(Recommender):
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


class Nscr(Recommender):
    summary = "NSCR: a perceptron on the product of ids and attributes, with friends' rows tied together"
    paper = "Wang et al. 2017"
    parts = "Table and features, perceptron; BPR, tie"
    simplified = "Attributes are summed, and both losses are learned together"
    needs = (TWO_SETS, SOCIAL)

    name: str = "nscr"
    tie: Weight = 3.0

    def head(self, task: Task, layout: Layout) -> Head:
        loss, k = Pairwise(self.negatives), self.k
        attributes = [
            Mapped(each, lambda rows: pad(rows, (0, 1)), k + 1) for each in self.features(layout, "users", k)
        ]
        users = Fused(Sociable(layout, self.table(layout, "users", k), self.tie), *attributes, adds=True)
        decoder = Viewed(Joined([Dot(), Interaction(loss, k, k)], loss, [1, 1]), columns(0, k))
        return self.joined(layout, [users, self.described(layout, "items", k)], [], decoder, Costs("users"))
