"""AutoSVD and AutoSVD++: Zhang, Yao and Xu (2017)."""

from typing import Self

from pydantic import NonNegativeInt, PositiveInt

from gaedist.graph import Graph
from gaedist.models.anchors import AnchoredHistory, AnchoredRatings, Autoencoded, Coder
from gaedist.models.autoencoders import Penalties, Stack
from gaedist.models.content import Content
from gaedist.models.embedding import Embedding, Layout
from gaedist.models.encoders import Lookup
from gaedist.models.heads import Head, Task
from gaedist.models.presets.base import Weight
from gaedist.models.presets.hybrid import Hybrid
from gaedist.models.presets.needs import RATINGS
from gaedist.models.presets.plain import Svdpp

WEIGHT_DECAY = 0.01


class Autosvd(Hybrid):
    summary = "AutoSVD: mf whose item factors are offsets from the codes of a contractive autoencoder"
    paper = "Zhang, Yao and Xu 2017"
    parts = "Tables, contractive autoencoder, dot; squared"
    needs = (RATINGS,)

    name: str = "autosvd"
    beta: Weight = 0.1
    contraction: Weight = 0.01
    pretrain_steps: NonNegativeInt = 200
    batch_nodes: PositiveInt = 256

    def resolved(self, graph: Graph) -> Self:
        return super().resolved(graph).model_copy(update={"k": self.k or 10})

    def head(self, task: Task, layout: Layout) -> Head:
        assert self.l2
        users = Lookup(self._rows(Embedding, layout, "users", self.l2))
        return AnchoredRatings(users, self._anchored(layout, "items", self.l2), asked_share=1, fanout=0)

    def _coder(self, content: Content) -> Coder:
        assert self.k
        stack = Stack(
            content.layout, [content.width, self.k], Penalties(WEIGHT_DECAY, contraction=self.contraction)
        )
        return Autoencoded(stack, self.pretrain_steps, self.batch_nodes, tie=None, gain=self.beta)


class Autosvdpp(Autosvd, Svdpp):
    summary = "AutoSVD++: autosvd with the user of svdpp"
    paper = "Zhang, Yao and Xu 2017"
    parts = "Those of autosvd, and a pooled history"

    name: str = "autosvdpp"

    def head(self, task: Task, layout: Layout) -> Head:
        assert self.l2
        return AnchoredHistory(self._user(layout), self._anchored(layout, "items", self.l2), 1, fanout=0)
