"""Graph autoencoders whose encoder is a graph convolution."""

from typing import Literal, Self

import torch
from pydantic import Field, PositiveFloat
from torch import Tensor
from torch.nn.functional import normalize

from gaedist.errors import UserError
from gaedist.graph import Graph
from gaedist.models.convolutions import Convolution
from gaedist.models.decoders import Decoder, Dot, Gravity, Interaction, View, Viewed
from gaedist.models.embedding import Layout
from gaedist.models.games import Adversarial
from gaedist.models.heads import Head, Task
from gaedist.models.inputs import Fused, Part
from gaedist.models.kinds import Kinds
from gaedist.models.layers import Apart, Beside, Gaussian, Own
from gaedist.models.losses import Logistic, Pairwise
from gaedist.models.networks import Layer
from gaedist.models.presets.base import Rate, Size, Weight
from gaedist.models.presets.composed import Composed, sides_of
from gaedist.models.presets.needs import DIRECTION, ITEM_FEATURES, TWO_SETS
from gaedist.models.regularisers import Costs, Regulariser
from gaedist.sampling import Side

ACTIVATIONS: dict[str, View] = {"relu": torch.relu_, "elu": torch.nn.functional.elu_}


class Gae(Composed):
    summary = "GAE: graph convolutions, and the product of two codes"
    paper = "Kipf and Welling 2016"
    parts = "Convolution, dot; logistic"
    simplified = "Sampled negatives, and batches that hide their targets"
    large_fanout = 5

    name: str = "gae"
    k: Size = 16
    l2: PositiveFloat = 0.01
    hidden: Size = 32
    hops: int = Field(2, ge=1, le=8)
    inputs: Literal["features", "ids", "both"] | None = None
    norm: Literal["symmetric", "left"] = "symmetric"
    attention: bool = False
    activation: Literal["relu", "elu"] = "relu"
    skips: bool = False
    """Whether each layer keeps its input beside its result, so that a code has all of them."""
    dropout: Rate = 0
    masking: Rate = 0
    """The share of the features that training leaves out."""
    length: PositiveFloat | None = None
    """Of every code, if they are to have the same."""
    decoder: Literal["dot", "perceptron"] = "dot"
    negatives: int = Field(1, ge=1, le=1000)
    asked_share: float = Field(0.5, gt=0, le=1)
    dense_rate: PositiveFloat = 1.0

    def resolved(self, graph: Graph) -> Self:
        if self.inputs == "features" and not (graph.features("users") and graph.features("items")):
            raise UserError(
                "model.inputs is features, but some kind of node has none. Give them, or choose both."
            )
        return (
            super()
            .resolved(graph)
            .filled(inputs="features" if graph.is_one_set and graph.features("items") else "both")
        )

    def head(self, task: Task, layout: Layout) -> Head:
        width = self.hidden if self.hops > 1 else self._outputs()
        inputs, (*layers, last) = (
            [self._input(layout, side, width) for side in sides_of(layout)],
            self._layers(layout),
        )
        regularisers, decoder = self._regularisers(), Viewed(self._decoder(layout), self._codes)
        critics = [each for each in regularisers if isinstance(each, Adversarial)]
        return self.joined(
            layout,
            inputs,
            [*layers, self._coded(last, layout)],
            decoder,
            *regularisers,
            opponents=critics,
            values=self._kinds(layout),
        )

    def _input(self, layout: Layout, side: Side, width: int) -> Part:
        """What it gives is already the product with the first layer's matrix."""
        parts = [] if self.inputs == "features" else [self.ids(layout, side, width)]
        parts += [] if self.inputs == "ids" else self.features(layout, side, width, masking=self.masking)
        return Fused(*parts, adds=True) if parts[1:] else parts[0]

    def embedding_width(self) -> int:
        return self.k + self.skips * (self.hops * self.hidden if self.hops > 1 else self.k)

    def _layers(self, layout: Layout) -> list[Layer]:
        layers: list[Layer] = []
        inputs = self.hidden if self.hops > 1 else self._outputs()
        for number in range(1, self.hops + 1):
            width = None if number == 1 else self._outputs() if number == self.hops else self.hidden
            layer = self._convolution(inputs, width, is_last=number == self.hops)
            layers.append(Beside(layer, Own(0, inputs)) if self.skips else layer)
            inputs = layers[-1].width
        return layers

    def _convolution(self, inputs: int, width: int | None, is_last: bool) -> Layer:
        activation, dropout = (None, 0) if is_last else (ACTIVATIONS[self.activation], self.dropout)
        return Convolution(inputs, width, activation, self.norm, self.attention, dropout)

    def _kinds(self, layout: Layout) -> Kinds | None:
        """Of the edges, if the layers tell them apart."""
        return None

    def _outputs(self) -> int:
        return self.k

    def _coded(self, last: Layer, layout: Layout) -> Layer:
        return last

    def _decoder(self, layout: Layout) -> Decoder:
        return (
            Dot(Logistic())
            if self.decoder == "dot"
            else Interaction(Logistic(), self.embedding_width(), self.hidden)
        )

    def _codes(self, states: Tensor) -> Tensor:
        codes = states[:, : self.embedding_width()]
        return normalize(codes, eps=1e-3) * self.length if self.length else codes

    def _regularisers(self) -> list[Regulariser]:
        return []


class LinearGae(Gae):
    summary = "Linear GAE: one convolution without an activation"
    paper = "Salha, Hennequin and Vazirgiannis 2019"
    parts = "Linear convolution, dot; logistic"

    name: str = "linear_gae"
    hops: Literal[1] = 1


class Vgae(Gae):
    summary = "VGAE: gae with Gaussian codes"
    parts = "Convolution, dot; logistic, KL"

    name: str = "vgae"
    skips: Literal[False] = False
    kl: Weight = 1.0
    """As a multiple of the paper's weight: the mean over the nodes, divided by their number."""

    def _outputs(self) -> int:
        return 2 * self.k

    def _coded(self, last: Layer, layout: Layout) -> Layer:
        return Gaussian(last, self.k, self._kl(layout))

    def _kl(self, layout: Layout) -> float:
        nodes = sum(layout.graph.nodes(side).count for side in sides_of(layout))
        return self.kl * 2 * layout.graph.train_edges / nodes**2

    def _regularisers(self) -> list[Regulariser]:
        return [*super()._regularisers(), Costs()]


class Arga(Gae):
    summary = "ARGA: gae whose codes a critic pushes towards a standard normal distribution"
    paper = "Pan et al. 2018"
    parts = "Convolution, dot; logistic, adversarial; alternating"

    name: str = "arga"
    k: Size = 32
    norm: Literal["symmetric", "left"] = "left"
    masking: Rate = 0.3
    adversarial: Weight = 0.1
    critic_hidden: Size = 64

    def _regularisers(self) -> list[Regulariser]:
        return [
            *super()._regularisers(),
            Adversarial(self.adversarial, self.embedding_width(), self.critic_hidden),
        ]


class Arvga(Arga, Vgae):
    summary = "ARVGA: arga with Gaussian codes"
    parts = "Convolution, dot; logistic, KL, adversarial; alternating"

    name: str = "arvga"
    skips: Literal[False] = False


class GravityGae(Gae):
    summary = "Gravity GAE: a link's logit is its target's mass less the logarithm of the distance"
    paper = "Salha et al. 2019"
    parts = "Convolution over outgoing links, gravity; logistic"
    needs = (DIRECTION,)

    name: str = "gravity_gae"
    k: int = Field(33, ge=2, le=4096)
    hidden: Size = 64
    norm: Literal["symmetric", "left"] = "left"
    decoder: Literal["gravity"] = "gravity"  # type: ignore[assignment]
    pull: Weight = 1.0

    def _decoder(self, layout: Layout) -> Decoder:
        return Gravity(Logistic(), self.pull)


class MmGae(Gae):
    summary = "Multimedia GAE: convolutions of its own for each side, over ids and media features"
    paper = "Xu et al. 2018"
    parts = "Convolution per side, dot; BPR"
    simplified = "Reconstructed from a survey. Media come as vectors"
    needs = (TWO_SETS, ITEM_FEATURES)

    name: str = "mm_gae"
    k: Size = 64
    hidden: Size = 64
    decoder: Literal["dot"] = "dot"
    negatives: int = Field(4, ge=1, le=1000)

    def _convolution(self, inputs: int, width: int | None, is_last: bool) -> Layer:
        return Apart(
            super()._convolution(inputs, width, is_last), super()._convolution(inputs, width, is_last)
        )

    def _decoder(self, layout: Layout) -> Decoder:
        return Dot(Pairwise(self.negatives))
