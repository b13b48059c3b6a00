"""Graph autoencoders that rebuild a node's row of the adjacency matrix."""

from pydantic import Field, NonNegativeInt, PositiveFloat

from gaedist.models.decoders import Viewed, columns
from gaedist.models.embedding import Layout
from gaedist.models.heads import Head, Task
from gaedist.models.inputs import Fused, Ids, Part
from gaedist.models.layers import Apart
from gaedist.models.losses import Confident, Logistic
from gaedist.models.network_head import Pretraining
from gaedist.models.perceptrons import Perceptron
from gaedist.models.presets.base import Rate, Size, Weight
from gaedist.models.presets.composed import Composed, sides_of
from gaedist.models.regularisers import Tie
from gaedist.models.rows import RowCoder


class RowCoding(Composed):
    hidden: Size = 128

    def _inputs(self, layout: Layout, tied: bool, reads_features: bool) -> list[Part]:
        parts: list[Part] = []
        for side in sides_of(layout):
            ids: Part = Ids(
                self.table(layout, side, self.hidden + 1 + (0 if tied else self.hidden), scale=0.05)
            )
            features = self.features(layout, side, self.hidden) if reads_features else []
            parts.append(Fused(ids, *features) if features else ids)
        return parts

    def _rebuilds_both_ways(self, layout: Layout) -> bool:
        return layout.graph.relation.links != "directed"


class Longae(RowCoding):
    summary = "LoNGAE: an autoencoder of a node's links and features, whose decoder has the encoder's weights"
    paper = "Tran 2018"
    parts = "Row, tied reconstruction; logistic, masking"
    simplified = "Sampled negatives in place of class weights. Features are read but not rebuilt"

    name: str = "longae"
    k: Size = 128
    hidden: Size = 256
    masking: Rate = 0.5
    asked_share: float = Field(1, gt=0, le=1)
    hide_targets: bool = False

    def head(self, task: Task, layout: Layout) -> Head:
        coder = RowCoder(self.hidden, self.k, tied=True, rated=False, masking=self.masking)
        decoder = coder.decoder(Logistic(), self._rebuilds_both_ways(layout))
        return self.joined(layout, self._inputs(layout, tied=True, reads_features=True), [coder], decoder)


class Sdne(RowCoding):
    summary = "SDNE: an autoencoder of a node's links, in which links weigh more and draw their ends together"
    paper = "Wang, Cui and Zhu 2016"
    parts = "Row, reconstruction; squared, tie"
    simplified = "Sampled zeros, a linear output, and no pretraining"
    uses_side_data = False

    name: str = "sdne"
    k: Size = 64
    alpha: Weight = 0.1
    beta: PositiveFloat = 5.0
    negatives: int = Field(25, ge=1, le=1000)
    asked_share: float = Field(1, gt=0, le=1)
    hide_targets: bool = False

    def head(self, task: Task, layout: Layout) -> Head:
        coder, inputs = (
            RowCoder(self.hidden, self.k, tied=False, rated=False),
            self._inputs(layout, tied=False, reads_features=False),
        )
        decoder = coder.decoder(Confident(self.beta**2), self._rebuilds_both_ways(layout))
        return self.joined(layout, inputs, [coder], decoder, Tie(self.alpha, columns(0, self.k)))


class MlpGae(RowCoding):
    summary = "MLP GAE: autoencoders of both ends' rows, then a perceptron on their frozen codes"
    paper = "After the survey of Li et al. 2022"
    parts = "Row, reconstruction, then perceptron; squared or logistic; staged"
    simplified = "Reconstructed"
    predicts_ratings = True
    uses_side_data = False

    name: str = "mlp_gae"
    hidden: Size = 64
    pretrain_epochs: NonNegativeInt = 100

    def head(self, task: Task, layout: Layout) -> Head:
        coders = [RowCoder(self.hidden, self.k, tied=False, rated=task == "rating") for _ in sides_of(layout)]
        layer, loss = Apart(*coders) if coders[1:] else coders[0], self.usual_loss(task)
        inputs = self._inputs(layout, tied=False, reads_features=False)
        before = Pretraining(
            self.pretrain_epochs, coders[0].decoder(loss, self._rebuilds_both_ways(layout)), [layer, *inputs]
        )
        decoder = Viewed(
            Perceptron(self.k, [self.hidden, self.hidden // 2 + 1], criterion=loss), columns(0, self.k)
        )
        return self.joined(layout, inputs, [layer], decoder, before=before)
