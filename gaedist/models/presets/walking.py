"""Models of random walks, and the baselines that need only the graph's structure."""

from typing import ClassVar, Self

from pydantic import Field, PositiveFloat, PositiveInt

from gaedist.graph import Graph
from gaedist.models.decoders import Dot, Viewed, columns
from gaedist.models.embedding import Embedding, Layout, Prior
from gaedist.models.games import WalkCoder
from gaedist.models.heads import Head, Task
from gaedist.models.inputs import Ids
from gaedist.models.losses import Closeness, Logistic
from gaedist.models.presets.base import Model, Size, Weight
from gaedist.models.presets.composed import Composed, sides_of
from gaedist.models.presets.needs import ONE_SET
from gaedist.models.proximities import CommonNeighbours, Spectral
from gaedist.sampling import Walk


class Walking(Composed):
    uses_side_data = False

    steps: int = Field(5, ge=1, le=200)
    p: float = Field(1, ge=0.1, le=10)
    q: float = Field(1, ge=0.1, le=10)
    asked_share: float = Field(1, gt=0, le=1)

    def batch_edges(self, graph: Graph) -> int:
        return Model.batch_edges(self, graph)


class Deepwalk(Walking):
    summary = "DeepWalk: skip-gram on random walks; with settings, node2vec and LINE"
    paper = "Perozzi, Al-Rfou and Skiena 2014"
    parts = "Table, dot; logistic; walks"
    simplified = "Each walk is one window long. Uniform negatives. An undirected node has one vector"

    name: str = "deepwalk"
    k: Size = 64
    negatives: int = Field(2, ge=1, le=1000)

    def head(self, task: Task, layout: Layout) -> Head:
        width = self.embedding_width() * (2 if layout.graph.relation.links == "directed" else 1)
        inputs = [self.ids(layout, side, width, scale=0.03) for side in sides_of(layout)]
        decoder = Viewed(Dot(Logistic()), columns(0, self.k), columns(width - self.k, self.k))
        return self.joined(layout, inputs, [], decoder, walk=Walk(self.steps, self.p, self.q))


class Netra(Walking):
    summary = "NetRA: an LSTM autoencoder of random walks, under a learned prior"
    paper = "Yu et al. 2018"
    parts = "Table, LSTM on walks; softmax, tie, Wasserstein critic; alternating"
    simplified = "A sampled softmax, and rows of length 1"
    needs = (ONE_SET,)

    name: str = "netra"
    l2: PositiveFloat = 0.01
    tie: PositiveFloat = 3.0
    critic: Weight = 0.1

    def head(self, task: Task, layout: Layout) -> Head:
        rows, coder = (
            Ids(Embedding(layout, "users", self.k, (), Prior(self.l2), unit=True)),
            WalkCoder(self.k, self.critic),
        )
        walk = Walk(self.steps, self.p, self.q, asks=False)
        return self.joined(
            layout,
            [rows],
            [],
            Dot(Closeness(self.tie)),
            coder,
            opponents=[coder.critic],
            walk=walk,
            negatives=0,
        )


class Structural(Model):
    def tasks(self, graph: Graph) -> list[Task]:
        return ["ranking"]


class CommonNeighboursModel(Structural):
    summary = "The number of neighbours that two nodes share"
    paper = "Liben-Nowell and Kleinberg 2003"
    parts = "Counts"
    needs = (ONE_SET,)

    name: str = "common_neighbours"

    def head(self, task: Task, layout: Layout) -> Head:
        return CommonNeighbours(layout)


class SpectralModel(Structural):
    summary = "Spectral embedding: the first singular vectors of the normalised adjacency matrix"
    paper = "Belkin and Niyogi 2003"
    parts = "Subspace iteration"
    simplified = "λ is added to all degrees"
    sizes: ClassVar = {"ranking": [16, 32, 64, 128, 256]}

    name: str = "spectral"
    rounds: PositiveInt = 20

    def resolved(self, graph: Graph) -> Self:
        return self.filled(k=64, l2=round(graph.train_edges / graph.items.count, 1) or 0.1)

    def head(self, task: Task, layout: Layout) -> Head:
        assert self.k and self.l2
        return Spectral(layout, self.k, self.l2, self.rounds)
