"""Graph autoencoders for edges of several kinds."""

from typing import Literal

from pydantic import Field

from gaedist.models.convolutions import Convolution
from gaedist.models.decoders import Decoder
from gaedist.models.embedding import Layout
from gaedist.models.inputs import Part
from gaedist.models.kinds import Kinds, RatingLevels, Snapshots, Types
from gaedist.models.layers import ByKind, Gaussian, Then
from gaedist.models.losses import Logistic
from gaedist.models.networks import Layer
from gaedist.models.presets.base import Size, Weight
from gaedist.models.presets.gae import ACTIVATIONS, Gae, Vgae
from gaedist.models.presets.gcmc import rating_levels, standardised_levels
from gaedist.models.presets.needs import ONE_SET, TIMES, TYPES
from gaedist.models.relations import AtSnapshot, Mixture, Relations
from gaedist.sampling import Side


class Rvgae(Vgae):
    summary = "R-VGAE: vgae with a matrix for each type of edge, and a DistMult decoder"
    paper = "Li et al. 2020"
    parts = "Convolution per type, relations; logistic, KL"
    simplified = "Reconstructed. Rating levels count as types"
    needs = (TYPES,)

    name: str = "rvgae"
    hops: int = Field(2, ge=2, le=8)
    norm: Literal["left"] = "left"
    decoder: Literal["relations"] = "relations"  # type: ignore[assignment]

    def _kinds(self, layout: Layout) -> Kinds:
        if (graph := layout.graph).relation.types:
            return Types(graph)
        return RatingLevels(ratings := rating_levels(graph), standardised_levels(graph, ratings))

    def _layers(self, layout: Layout) -> list[Layer]:
        kinds = self._kinds(layout)

        def layer(width: int, dropout: float) -> Layer:
            each = [
                Convolution(self.hidden, width, None, "left", self.attention, dropout) for _ in kinds.names
            ]
            return Then(ByKind(kinds, each, stacks=False), lambda sums: sums / len(kinds) ** 0.5)

        inner = [
            Then(layer(self.hidden, self.dropout), ACTIVATIONS[self.activation]) for _ in range(self.hops - 1)
        ]
        return [*inner, layer(self._outputs(), 0)]

    def _decoder(self, layout: Layout) -> Decoder:
        return Relations(self._kinds(layout), self.k)


class DynVgae(Vgae):
    summary = "Dynamic VGAE: a vgae for each snapshot in time, tied to the one before"
    paper = "Mahdavi, Khoshraftar and An 2019"
    parts = "Convolution per snapshot, dot; logistic, KL, tie"
    simplified = "All snapshots learn together; the last one predicts"
    needs = (TIMES,)

    name: str = "dyn_vgae"
    norm: Literal["left"] = "left"
    decoder: Literal["dot"] = "dot"
    snapshots: int = Field(3, ge=1, le=64)
    drift: Weight = 0.3

    def embedding_width(self) -> int:
        return self.k * self.snapshots

    def _kinds(self, layout: Layout) -> Snapshots:
        return Snapshots(layout.graph, self.snapshots)

    def _input(self, layout: Layout, side: Side, width: int) -> Part:
        return super()._input(layout, side, width * self.snapshots)

    def _layers(self, layout: Layout) -> list[Layer]:
        kinds, layers = self._kinds(layout), super()._layers
        return [
            ByKind(kinds, each, stacks=True)
            for each in zip(*(layers(layout) for _ in kinds.names), strict=True)
        ]

    def _coded(self, last: Layer, layout: Layout) -> Layer:
        return Gaussian(last, self.k, self._kl(layout) / self.snapshots, self.drift)

    def _decoder(self, layout: Layout) -> Decoder:
        return AtSnapshot(Logistic(), self._kinds(layout))


class Relearn(Gae):
    summary = (
        "ReLearn: each link picks a hidden relation, from which it, shared features and its text are rebuilt"
    )
    paper = "Yang et al. 2020"
    parts = "Convolution, Gumbel mixture; logistic, squared, KL"
    simplified = "Picks and links are diagonal bilinear forms; content is a bag of hashed words"
    needs = (ONE_SET,)

    name: str = "relearn"
    k: Size = 32
    hidden: Size = 100
    decoder: Literal["mixture"] = "mixture"  # type: ignore[assignment]
    relations: int = Field(2, ge=1, le=64)
    """At least as many as the links have types."""
    side_weight: Weight = 1.0

    def _decoder(self, layout: Layout) -> Decoder:
        types = Types(layout.graph) if layout.graph.relation.types else None
        return Mixture(
            layout, max(self.relations, len(types or ())), self.embedding_width(), types, self.side_weight
        )
