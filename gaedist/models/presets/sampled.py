"""What the presets on the general sampler share."""

from collections.abc import Callable
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field, PositiveInt, ValidationError, WrapValidator
from pydantic_core import PydanticCustomError

from gaedist.errors import UserError
from gaedist.graph import Graph
from gaedist.models.presets.base import Model
from gaedist.sampling import Reach


def _with_one_message(value: Any, validate: Callable[[Any], Any]) -> Any:
    try:
        return validate(value)
    except ValidationError:
        raise PydanticCustomError("fanout", "Give a whole number above 0, or a list of them") from None


class Sampled(Model):
    defaults: ClassVar = {"train.patience": 4}

    fanout: Annotated[PositiveInt | list[PositiveInt] | None, WrapValidator(_with_one_message)] = None
    """For all hops, or for each from the asked edges outwards. The default depends on the graph's size."""
    asked_share: Annotated[float, Field(gt=0, le=1)] = 0.25
    hide_targets: bool = True
    weighting: Literal["uniform", "rating"] = "uniform"
    sampler: Literal["own", "pyg"] = "own"

    def reach(self, hops: int = 1, negatives: int = 0) -> Reach:
        fanouts = tuple(self.fanout) if isinstance(self.fanout, list) else (self.fanout,) * hops
        if len(fanouts) != hops:
            raise UserError(
                f"model.fanout lists {len(fanouts)} hops, but this model has {hops}. Give one for each."
            )
        return Reach(fanouts, self.weighting, self.hide_targets, negatives, self.sampler)

    def batch_edges(self, graph: Graph) -> int:
        """Larger than for blocks alone: a step samples around most items, however few users it has."""
        return max(min(round(300 * graph.train_edges**0.5), graph.train_edges // 2), 1)
