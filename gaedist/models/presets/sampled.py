"""What the presets on the general sampler share."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field, PositiveInt

from gaedist.graph import Graph
from gaedist.models.presets.base import Model
from gaedist.sampling import Reach


class Sampled(Model):
    defaults: ClassVar = {"train.patience": 4}

    fanout: PositiveInt | None = None
    """For each hop. The default depends on the graph's size."""
    asked_share: Annotated[float, Field(gt=0, le=1)] = 0.25
    hide_targets: bool = True
    weighting: Literal["uniform", "rating"] = "uniform"
    sampler: Literal["own", "pyg"] = "own"

    def reach(self, hops: int = 1, negatives: int = 0) -> Reach:
        return Reach((self.fanout,) * hops, self.weighting, self.hide_targets, negatives, self.sampler)

    def batch_edges(self, graph: Graph) -> int:
        """Larger than for blocks alone: a step samples around most items, however few users it has."""
        return max(min(round(300 * graph.train_edges**0.5), graph.train_edges // 2), 1)
