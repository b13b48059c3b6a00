"""CTR: Wang and Blei, Collaborative Topic Modeling for Recommending Scientific Articles (2011)."""

from typing import Self

from pydantic import PositiveFloat, PositiveInt

from gaedist.graph import Graph
from gaedist.models.anchors import Coder, Topics
from gaedist.models.content import Content
from gaedist.models.presets.base import Weight
from gaedist.models.presets.hybrid import Collaborative


class Ctr(Collaborative):
    summary = "Collaborative topic regression, simplified: PMF anchored by LDA topics that are fitted first"
    paper = "Wang and Blei 2011"
    parts = "Tables, topics, dot; squared, tie"
    simplified = "Topics are fitted first"

    name: str = "ctr"
    lambda_u: PositiveFloat = 0.01
    lambda_v: Weight = 100.0
    topic_passes: PositiveInt = 30

    def resolved(self, graph: Graph) -> Self:
        return self.filled(k=50, l2=1.0)

    def _coder(self, content: Content) -> Coder:
        assert self.k
        return Topics(content.layout, content.width, self.k, self.topic_passes)
