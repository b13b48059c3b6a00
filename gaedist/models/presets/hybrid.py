"""What the presets share that anchor factors at a code of the content."""

from typing import Any, ClassVar

from pydantic import PositiveFloat, PositiveInt

from gaedist.models.anchors import Anchored, AnchoredEvents, AnchoredRatings, Coder
from gaedist.models.content import Content
from gaedist.models.embedding import Embedding, Layout
from gaedist.models.encoders import Lookup
from gaedist.models.heads import Head, Task
from gaedist.models.presets.base import Weight
from gaedist.models.presets.plain import Mf
from gaedist.sampling import Side

STAR_VARIANCE = 1.25
"""Of five-star ratings, for which papers state their weights. Ours have variance 1, whatever their scale.

Dividing an objective by the variance standardises the ratings. The users' factors shrink along, so λu stays.
The items' factors are tied to codes and cannot, so all other weights are divided.
"""


def around(value: float, factor: float = 100) -> dict[str, Any]:
    """A range for ``Model.space``."""
    return {"low": value / factor, "high": value * factor, "log": True}


class Hybrid(Mf):
    uses_side_data = True

    fanout: PositiveInt = 128
    """The most ratings that describe a node, where there are no features."""

    def _anchored(self, layout: Layout, side: Side, strength: float) -> Anchored:
        content = Content(layout, side, self.fanout)
        return self._rows(Anchored, layout, side, strength).anchor(content, self._coder(content))

    def _coder(self, content: Content) -> Coder:
        raise NotImplementedError


class Collaborative(Hybrid):
    """PMF with λu on the users, and λv on the distance of items from their codes. ``l2`` scales both."""

    sizes: ClassVar = {task: [10, 25, 50, 100, 200] for task in ("rating", "ranking")}

    lambda_u: PositiveFloat
    lambda_v: Weight
    biases: bool = False

    def head(self, task: Task, layout: Layout) -> Head:
        items = self._anchored(layout, "items", self._strength("items", layout))
        kind = AnchoredRatings if task == "rating" else AnchoredEvents
        return kind(Lookup(self._users(layout)), items, asked_share=1, fanout=0)

    def space(self, task: Task, l2: float | None) -> dict[str, Any]:
        return {"model.k": self.sizes[task]} | self._ranges("lambda_u", "lambda_v")

    def _ranges(self, *names: str) -> dict[str, Any]:
        return {f"model.{name}": around(getattr(self, name)) for name in names if getattr(self, name)}

    def _users(self, layout: Layout) -> Embedding:
        return self._rows(Embedding, layout, "users", self._strength("users", layout))

    def _strength(self, side: Side, layout: Layout) -> float:
        assert self.l2
        variance = STAR_VARIANCE if layout.graph.scale else 1
        return self.l2 * (self.lambda_u if side == "users" else self.lambda_v / variance)

    def _has_biases(self) -> bool:
        return self.biases
