"""Factorisations whose rows are anchored by denoising autoencoders of the content."""

from pydantic import Field, NonNegativeInt, PositiveFloat

from gaedist.models.anchors import Anchored, AnchoredNetwork, Autoencoded, Borrowing
from gaedist.models.autoencoders import Penalties, Stack
from gaedist.models.content import Content
from gaedist.models.decoders import (
    Dot,
)
from gaedist.models.embedding import Embedding, Layout, Prior
from gaedist.models.heads import Head, Task
from gaedist.models.losses import Pairwise
from gaedist.models.presets.base import Rate, Size, Weight
from gaedist.models.presets.composed import Recommender
from gaedist.models.presets.needs import (
    ITEM_FEATURES,
    RATINGS,
    TIMES,
    TWO_SETS,
    USER_FEATURES,
)
from gaedist.models.presets.sequential import Timesvdpp
from gaedist.models.presets.ssmdae import DcrSmdae

BATCH_NODES, WEIGHT_DECAY = 256, 0.1


class Cdl(DcrSmdae):
    summary = "CDL: PMF anchored by a stacked denoising autoencoder, with drawn noise"
    paper = "Wang, Wang and Yeung 2015"
    parts = "Tables, stacked autoencoders, dot; squared, tie, masking"
    simplified = "Gradient steps in place of alternating least squares"
    needs = (TWO_SETS, ITEM_FEATURES)

    name: str = "cdl"
    hidden: list[Size] = Field([100], max_length=8)
    lambda_u: PositiveFloat = 1.0
    lambda_n: PositiveFloat = 1.0
    lambda_w: Weight = 0.1

    def _penalties(self) -> Penalties:
        return super()._penalties()._replace(noise=0, masking=self.noise)


class Dcf(DcrSmdae):
    summary = "DCF: PMF with both sides anchored by linear marginalised denoisers"
    paper = "Li, Kawale and Fu 2015"
    parts = "Tables, linear autoencoders, dot; squared, tie, marginalised noise"
    simplified = "Gradient steps in place of closed forms, and biases"
    needs = (TWO_SETS, RATINGS, ITEM_FEATURES, USER_FEATURES)

    name: str = "dcf"
    hidden: list[Size] = Field([], max_length=8)
    user_codes: bool = True
    biases: bool = True
    lambda_u: PositiveFloat = 12.0
    lambda_v: Weight = 15.0
    lambda_n: PositiveFloat = 0.1
    lambda_w: Weight = 10.0

    def _penalties(self) -> Penalties:
        return super()._penalties()._replace(is_linear=True)


class Denoised(Recommender):
    hidden: list[Size] = Field([100], max_length=8)
    masking: Rate = 0.3
    pretrain_steps: NonNegativeInt = 100

    def _anchor(self, rows: Anchored, layout: Layout, tie: float | None, gain: float = 1) -> Embedding:
        content = Content(layout, "items", most_ratings=0)
        stack = Stack(
            layout, [content.width, *self.hidden, self.k], Penalties(WEIGHT_DECAY, masking=self.masking)
        )
        return rows.anchor(content, Autoencoded(stack, self.pretrain_steps, BATCH_NODES, tie, gain))


class Cdr(Denoised):
    summary = "CDR: cdl with a pairwise loss"
    paper = "Ying et al. 2016"
    parts = "Tables, stacked autoencoders, dot; BPR, tie, masking"
    simplified = "BPR in place of a squared pairwise loss"
    needs = (TWO_SETS, ITEM_FEATURES)

    name: str = "cdr"
    k: Size = 50
    l2: PositiveFloat = 0.1
    lambda_v: PositiveFloat = 1.0

    def head(self, task: Task, layout: Layout) -> Head:
        items = self._anchor(
            Anchored(layout, "items", self.k, (), Prior(self.lambda_v), 0.01), layout, 10 * self.lambda_v
        )
        users, decoder = self.ids(layout, "users", self.k), Dot(Pairwise(self.negatives))
        return self.joined(layout, [users, items], [], decoder, kind=AnchoredNetwork)


class Hrcd(Timesvdpp, Denoised):
    summary = "HRCD: timesvdpp on frozen denoising codes; an unrated item borrows from the nearest ones"
    paper = "Wei et al. 2016"
    parts = "Those of timesvdpp, stacked autoencoders; staged"
    simplified = "Codes anchor the item factors. An unrated item borrows rows, not predictions"
    needs = (TWO_SETS, RATINGS, TIMES, ITEM_FEATURES)
    uses_side_data, head_kind = True, AnchoredNetwork

    name: str = "hrcd"

    def _item_rows(self, layout: Layout) -> Embedding:
        return self._anchor(
            Borrowing(layout, "items", self.k, ["one", "bias"], Prior(self.l2)), layout, tie=None, gain=0.3
        )
