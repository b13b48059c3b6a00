"""Recommenders that read an item's text, picture or sound."""

import torch
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor, nn

from gaedist.errors import UserError
from gaedist.graph import Graph
from gaedist.models.decoders import (
    AsFields,
    Dot,
    Factorised,
    Product,
    Viewed,
    columns,
    with_one,
)
from gaedist.models.embedding import Layout
from gaedist.models.heads import Head, Task
from gaedist.models.inputs import Folded, Fused, Ids, Mapped, Part, Pictured
from gaedist.models.layers import Apart, Beside, Own, Then
from gaedist.models.losses import Confident, Pairwise, Softmax, Watched
from gaedist.models.network_head import Pretraining
from gaedist.models.networks import Layer
from gaedist.models.perceptrons import Perceptron
from gaedist.models.presets.base import Size, Weight
from gaedist.models.presets.composed import Recommender
from gaedist.models.presets.needs import (
    ITEM_FEATURES,
    ITEM_TEXT,
    REVIEWS,
    TWO_SETS,
)
from gaedist.models.presets.sampled import Sampled
from gaedist.models.readers import Reviewed, Text, Triggers, Windows
from gaedist.models.regularisers import Costs
from gaedist.models.texts import Documents, Reviews
from gaedist.sampling import SIDES


class Convolving(Recommender):
    filters: Size = 16
    windows: list[PositiveInt] = Field([3, 5], min_length=1, max_length=8)

    def batch_edges(self, graph: Graph) -> int:
        """A step reads most items' content, however few edges it has."""
        return Sampled.batch_edges(self, graph)


class Reading(Convolving):
    needs = (TWO_SETS, ITEM_TEXT)

    length: PositiveInt = 72
    words: int = Field(8192, ge=2, le=32_767)
    word_width: Size = 16

    def _text(self, layout: Layout, width: int, *more: Triggers) -> Part:
        words = self.table(layout, self.words, self.word_width, scale=0.3, l2=self.l2 / 10)
        return Text(Documents(layout, self.length, self.words), words, [self._windows(), *more], width)

    def _windows(self) -> Windows:
        return Windows(self.word_width, self.filters, self.windows)


class Convmf(Reading):
    summary = "ConvMF: PMF whose item factors are offsets from a text CNN's output"
    paper = "Kim et al. 2016"
    parts = "Table, text CNN, dot; squared, tie"
    simplified = "Gradient steps, biases, hashed words, and a smaller CNN"
    predicts_ratings = True

    name: str = "convmf"
    l2: PositiveFloat = 10.0
    lambda_v: PositiveFloat = 15.0

    def head(self, task: Task, layout: Layout) -> Head:
        k, users = self.k, self.ids(layout, "users", self.k, bias=True)
        # Bounded, or the CNN would escape the priors.
        codes = Mapped(
            self._text(layout, k), lambda rows: nn.functional.pad(rows.tanh() * k**-0.5, (0, 1)), k + 1
        )
        items = Fused(Ids(self.table(layout, "items", k, 0, bias=True, l2=self.lambda_v)), codes, adds=True)
        return self.joined(layout, [users, items], [], Product(self.squared_loss(task)))


class Deepconn(Reading):
    summary = "DeepCoNN: CNNs read a user's and an item's reviews, for a factorisation machine"
    paper = "Zheng, Noroozi and Yu 2017"
    parts = "Text CNN per side, FM; squared"
    simplified = "The mean over a few reviews' beginnings, hashed words, and a bias for each node"
    needs = (TWO_SETS, REVIEWS)
    predicts_ratings, uses_side_data = True, False

    name: str = "deepconn"
    k: int = Field(8, ge=1, le=64)
    l2: PositiveFloat = 5.0
    length: PositiveInt = 32
    windows: list[PositiveInt] = Field([3], min_length=1, max_length=8)
    reviews: PositiveInt = 6
    asked_share: float = Field(0.5, gt=0, le=1)
    hide_targets: bool = True

    def head(self, task: Task, layout: Layout) -> Head:
        reviews, k = Reviews(layout, self.length, self.words), self.k

        def side() -> Layer:
            read = Reviewed(
                reviews, self.table(layout, self.words, self.word_width), self._windows(), self.reviews, k
            )
            return Then(Beside(read, Own(0, 1)), AsFields(k), k * k + 1)

        inputs, decoder = [self.bias(layout, each) for each in SIDES], Factorised(self.squared_loss(task), k)
        return self.joined(layout, inputs, [Apart(side(), side())], decoder, values=reviews)


class AttCnn(Reading):
    summary = "Attention CNN: a text's trigger words, beside a CNN over all of it, tell who picks it"
    paper = "Gong and Zhang 2016"
    parts = "Text CNN, local attention, dot; sampled softmax"
    simplified = "Users stand for the paper's hashtags, and items for its posts. Hashed words"

    name: str = "att_cnn"
    negatives: int = Field(16, ge=1, le=1000)

    def head(self, task: Task, layout: Layout) -> Head:
        users, items = (
            self.ids(layout, "users", self.k, bias=True),
            self._text(layout, self.k + 1, Triggers(self.word_width, self.k)),
        )
        return self.joined(layout, [users, items], [], Product(Softmax(layout.graph.items.count)))


class Regressing(Convolving):
    """Fits a weighted factorisation, and then predicts its item factors from the content."""

    pretrain_epochs: NonNegativeInt = 60
    l2: PositiveFloat = 2.0

    def head(self, task: Task, layout: Layout) -> Head:
        k, users, factors = self.k, self.ids(layout, "users", self.k), self.ids(layout, "items", self.k)

        def with_error(rows: Tensor) -> Tensor:
            return torch.cat([rows, (rows[:, :k] - rows[:, k:]).square().sum(1, True)], 1)

        items = Mapped(Fused(self._content(layout), factors), with_error, 2 * k + 1)
        before = Pretraining(
            self.pretrain_epochs, Viewed(Dot(Confident()), columns(0, k), columns(k, k)), [users, factors]
        )
        decoder = Viewed(Dot(Watched(Confident())), columns(0, k))
        return self.joined(layout, [users, items], [], decoder, Costs("items"), before=before)

    def _content(self, layout: Layout) -> Part:
        raise NotImplementedError


class TextCnn(Regressing, Reading):
    summary = "Text CNN: predicts the item factors of a weighted factorisation from an item's text"
    paper = "Shen et al. 2016"
    parts = "Tables, then text CNN, dot; squared, tie; staged"
    simplified = "Sampled zeros, and hashed words"

    name: str = "text_cnn"

    def _content(self, layout: Layout) -> Part:
        return self._text(layout, self.k)


class AudioCnn(Regressing):
    summary = "Audio CNN: predicts the item factors of a weighted factorisation from a spectrogram"
    paper = "van den Oord, Dieleman and Schrauwen 2013"
    parts = "Tables, then CNN, dot; squared, tie; staged"
    simplified = "Sampled zeros. Without `model.bands` the features are one frame"
    needs = (TWO_SETS, ITEM_FEATURES)

    name: str = "audio_cnn"
    filters: Size = 64
    windows: list[PositiveInt] = Field([4], min_length=1, max_length=8)
    bands: PositiveInt | None = None

    def _content(self, layout: Layout) -> Part:
        features = layout.graph.features("items")
        assert features
        if (width := features.width) % (bands := self.bands or width):
            raise UserError(
                f"An item has {width:,} features, which model.bands must divide. Give only the spectrograms."
            )
        windows = Windows(bands, self.filters, self.windows if self.bands else [1])
        frames = Mapped(
            Folded(layout, "items", width), lambda rows: rows.unflatten(1, (bands, -1)).mT * width**0.5, bands
        )
        return Mapped(frames, nn.Sequential(windows, nn.Linear(windows.width, self.k)), self.k)


class Vbpr(Recommender):
    summary = "VBPR: BPR with a second product, of a user's visual factors and a projection of the picture"
    paper = "He and McAuley 2016"
    parts = "Tables and features, dot; BPR"
    simplified = "Pictures come as vectors"
    needs = (TWO_SETS, ITEM_FEATURES)

    name: str = "vbpr"
    l2: PositiveFloat = 2.0
    visual_k: Size = 30
    lambda_e: PositiveFloat = 20.0
    """λ of the projection."""

    def head(self, task: Task, layout: Layout) -> Head:
        k, users = self.k, self.ids(layout, "users", self.k + self.visual_k)
        items = Fused(
            self.ids(layout, "items", k, bias=True),
            *self.features(layout, "items", self.visual_k + 1, l2=self.lambda_e),
        )

        def with_ones(rows: Tensor) -> Tensor:
            """For the item's own bias, and its picture's."""
            return torch.cat([with_one(rows[:, :k]), with_one(rows[:, k:])], 1)

        return self.joined(
            layout,
            [users, items],
            [],
            Viewed(Dot(Pairwise(self.negatives)), with_ones, columns(0, items.width)),
        )


class TagCnn(Recommender):
    summary = "Tag CNN: a perceptron ranks pairs of a user and a picture"
    paper = "Nguyen et al. 2017"
    parts = "Table, features, perceptron; BPR"
    simplified = "Reconstructed. Pictures come as vectors, and pairs take the place of tag triples"
    needs = (TWO_SETS, ITEM_FEATURES)

    name: str = "tag_cnn"
    hidden: Size = 32

    def head(self, task: Task, layout: Layout) -> Head:
        (pictures,), k = self.features(layout, "items", 2 * self.k, scale=0.3), self.k
        items = Mapped(pictures, nn.Sequential(nn.ReLU(), nn.Linear(2 * k, k)), k)
        decoder = Perceptron(k, [self.hidden], criterion=Pairwise(self.negatives))
        return self.joined(layout, [self.ids(layout, "users", k), items], [], decoder)


class Vpoi(Recommender):
    summary = "VPOI: PMF whose item factors must also pick out their own picture"
    paper = "Wang et al. 2017"
    parts = "Tables, features, dot; squared, logistic"
    simplified = "Reconstructed. Pictures come as vectors, and only items have them"
    needs = (TWO_SETS, ITEM_FEATURES)
    predicts_ratings = True

    name: str = "vpoi"
    l2: PositiveFloat = 3.0
    alpha: Weight = 1.0

    def head(self, task: Task, layout: Layout) -> Head:
        (pictures,), k = self.features(layout, "items", self.k), self.k
        inputs = [
            self.ids(layout, "users", k),
            Pictured(layout, self.table(layout, "items", k), pictures, self.alpha),
        ]
        return self.joined(
            layout, inputs, [], Viewed(Dot(self.squared_loss(task)), columns(0, k)), Costs("items")
        )
