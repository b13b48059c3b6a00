"""Neural recommenders over ids, fields and histories."""

from functools import partial

from pydantic import Field, NonNegativeInt, PositiveFloat
from torch.nn.functional import normalize

from gaedist.models.decoders import (
    Decoder,
    Dot,
    Factorised,
    Joined,
    Product,
    Viewed,
    columns,
    perceptron,
    with_one,
)
from gaedist.models.embedding import Layout
from gaedist.models.games import Duel
from gaedist.models.heads import Head, Task
from gaedist.models.histories import Attended, FieldAttention
from gaedist.models.inputs import Fields, Folded, Fused, Ids, Mapped, Part, PerDomain
from gaedist.models.layers import Beside, Own, Then
from gaedist.models.losses import Logistic, Pairwise, Softmax
from gaedist.models.network_head import Pretraining
from gaedist.models.networks import Layer
from gaedist.models.perceptrons import Perceptron
from gaedist.models.presets.base import Size
from gaedist.models.presets.composed import Recommender
from gaedist.models.presets.needs import (
    ITEM_FEATURES,
    TWO_SETS,
    USER_FEATURES,
)
from gaedist.models.rows import Row
from gaedist.sampling import SIDES, Side


class Deep(Recommender):
    hidden: list[Size] = Field([32, 16], min_length=1, max_length=8)

    def _fields(self, layout: Layout, side: Side) -> list[Part]:
        """A vector for the id, and one for each field of the features."""
        table_for = partial(self.table, layout, width=self.k)
        return [
            self.ids(layout, side, self.k),
            *([Fields(layout, side, table_for)] if layout.graph.features(side) else []),
        ]

    def _linear(self, layout: Layout, side: Side, width: int) -> Part:
        """Weights of the id and the features, which start at 0."""
        return Fused(
            self.ids(layout, side, width, scale=0), *self.features(layout, side, width, scale=0), adds=True
        )

    def _beside_deep(self, widths: tuple[int, int], shallow: Decoder) -> Decoder:
        """Plus a perceptron on the states' first columns."""
        deep = Viewed(Perceptron(widths, self.hidden), *(columns(0, width) for width in widths))
        return Joined([shallow, deep], Logistic(), [1, 1])


class Ncf(Deep):
    summary = "NeuMF: a perceptron on two ids' rows, beside the product of two others"
    paper = "He et al. 2017"
    parts = "Tables, perceptron and dot; logistic"
    simplified = "No pretraining. The product's columns have no weights"

    name: str = "ncf"
    product_k: NonNegativeInt = 32
    """0 leaves the perceptron alone."""

    def head(self, task: Task, layout: Layout) -> Head:
        inputs = [self.described(layout, side, self.k + self.product_k) for side in SIDES]
        if not self.product_k:
            return self.joined(layout, inputs, [], Perceptron(self.k, self.hidden, criterion=Logistic()))
        return self.joined(
            layout,
            inputs,
            [],
            self._beside_deep((self.k, self.k), Viewed(Dot(), columns(self.k, self.product_k))),
        )


class WideDeep(Deep):
    summary = (
        "Wide & Deep: weights for crosses of user features with items, beside a perceptron on all fields"
    )
    paper = "Cheng et al. 2016"
    parts = "Table per field, crosses, perceptron; logistic"
    simplified = "Adam for both parts. User features are folded into `model.crosses` columns"
    needs = (TWO_SETS, USER_FEATURES)

    name: str = "wide_deep"
    k: Size = 16
    crosses: Size = 63

    def head(self, task: Task, layout: Layout) -> Head:
        users, items = (Fused(*self._fields(layout, side)) for side in SIDES)
        wide = Viewed(
            Dot(), lambda states: with_one(states[:, users.width :]), columns(items.width, self.crosses + 1)
        )
        inputs = [
            Fused(users, Folded(layout, "users", self.crosses)),
            Fused(items, self._linear(layout, "items", self.crosses + 1)),
        ]
        return self.joined(layout, inputs, [], self._beside_deep((users.width, items.width), wide))


class Deepfm(Deep):
    summary = "DeepFM: a factorisation machine and a perceptron on the same fields' vectors"
    paper = "Guo et al. 2017"
    parts = "Table per field, FM and perceptron; logistic"

    name: str = "deepfm"

    def head(self, task: Task, layout: Layout) -> Head:
        users, items = (Fused(*self._fields(layout, side), self._linear(layout, side, 1)) for side in SIDES)
        decoder = self._beside_deep((users.width - 1, items.width - 1), Factorised(Logistic(), self.k))
        return self.joined(layout, [users, items], [], decoder)


class Cccfnet(Recommender):
    summary = "CCCFNet: a product with a collaborative and a content half, over users that domains share"
    paper = "Lian et al. 2017"
    parts = "Tables and features, dot; squared"
    simplified = "Reconstructed. An item's domain is one of its features"
    needs = (TWO_SETS, ITEM_FEATURES)
    predicts_ratings = True

    name: str = "cccfnet"
    l2: PositiveFloat = 3.0

    def head(self, task: Task, layout: Layout) -> Head:
        users = self.described(layout, "users", 2 * self.k, bias=True)
        items = Fused(*self.features(layout, "items", self.k), self.ids(layout, "items", self.k, bias=True))
        return self.joined(layout, [users, items], [], Product(self.squared_loss(task)))


class Youtube(Recommender):
    summary = "YouTube's candidate network: the mean of a user's items, a perceptron, and a softmax"
    paper = "Covington, Adams and Sargin 2016"
    parts = "Row, perceptron, dot; sampled softmax"
    simplified = "Any of a user's items may be asked, not only the next"
    large_fanout = 256

    name: str = "youtube"
    k: Size = 63
    l2: PositiveFloat = 0.3
    hidden: Size = 128
    negatives: int = Field(16, ge=1, le=1000)
    asked_share: float = Field(0.3, gt=0, lt=1)
    hide_targets: bool = True

    def head(self, task: Task, layout: Layout) -> Head:
        (users, tower), k = self._user_tower(layout), self.k
        decoder = Viewed(Dot(Softmax(layout.graph.items.count)), with_one, columns(0, k + 1))
        return self.for_users(
            layout, [users, self.ids(layout, "items", 2 * k, bias=True)], tower, Own(k, k + 1), decoder
        )

    def _user_tower(self, layout: Layout) -> tuple[Part, Layer]:
        """It reads the items' first ``k`` columns, and the user's features but not the id."""
        features = self.features(layout, "users", self.k)
        read = [Row(0, self.k, power=1), *(Own(0, self.k) for _ in features)]
        tower = Then(Beside(*read), perceptron(self.k * len(read), self.hidden, self.k), self.k)
        return features[0] if features else self.bias(layout, "users"), tower


class Dssm(Youtube):
    summary = "Multi-view DSSM: the cosine of a user's tower and, for each domain, an item's"
    paper = "Elkahky, Song and He 2015"
    parts = "Perceptron per side and domain, cosine; sampled softmax"
    simplified = "A user is described by the items met and any features; an item by its id and any features"

    name: str = "dssm"
    sharpness: PositiveFloat = 8.0

    def head(self, task: Task, layout: Layout) -> Head:
        (users, tower), k, length = self._user_tower(layout), self.k, self.sharpness**0.5
        towers = PerDomain(
            layout, self.described(layout, "items", k), partial(perceptron, k, self.hidden, k), k
        )
        decoder = Viewed(
            Dot(Softmax(layout.graph.items.count)), lambda states: normalize(states, eps=1e-3) * length
        )
        return self.for_users(
            layout, [users, Fused(self.ids(layout, "items", k), towers)], tower, Own(k, k), decoder
        )


class AttentiveCf(Recommender):
    summary = "Attentive CF: a user's row plus attention over the items met, and over each item's media"
    paper = "Chen et al. 2017"
    parts = "Tables, attention over items and fields, dot; BPR"
    simplified = "An item's parts are the fields of its features, whose attention does not depend on the user"
    large_fanout = 256

    name: str = "attentive_cf"
    attention: bool = True
    lambda_u: PositiveFloat = 5.0
    asked_share: float = Field(0.3, gt=0, lt=1)
    hide_targets: bool = True

    def head(self, task: Task, layout: Layout) -> Head:
        k, table_for = self.k, partial(self.table, layout, width=self.k, scale=0.03)
        media = (
            [Mapped(Fields(layout, "items", table_for), FieldAttention(k), k)]
            if layout.graph.features("items")
            else []
        )
        items = Fused(
            self.ids(layout, "items", k, bias=True), Fused(self.ids(layout, "items", k), *media, adds=True)
        )
        users, layer = (
            Ids(self.table(layout, "users", k, l2=self.lambda_u)),
            Then(Attended(k + 1, k, self.attention), with_one, k + 1),
        )
        return self.for_users(layout, [users, items], layer, Own(0, k + 1), Dot(Pairwise(self.negatives)))


class Irgan(Recommender):
    summary = "IRGAN: a factorisation whose negatives a second one learns to choose"
    paper = "Wang et al. 2017"
    parts = "Tables, dot; logistic, adversarial; staged, alternating"
    simplified = "The generator chooses among uniform candidates. The discriminator is served"
    uses_side_data = False

    name: str = "irgan"
    k: Size = 31
    negatives: int = Field(8, ge=1, le=1000)
    temperature: PositiveFloat = 8.0
    pretrain_epochs: NonNegativeInt = 20

    def head(self, task: Task, layout: Layout) -> Head:
        judges, generators = ([self.ids(layout, side, self.k, bias=True) for side in SIDES] for _ in range(2))
        inputs, duel = (
            [Fused(*pair) for pair in zip(judges, generators, strict=True)],
            Duel(self.k + 1, self.temperature),
        )
        before = Pretraining(self.pretrain_epochs, Joined([duel.judge, duel.generator]))
        return self.joined(layout, inputs, [], duel, opponents=[*generators, duel.generator], before=before)
