"""What every preset is: typed settings, with defaults that suit the data, and the heads that they make."""

from typing import Annotated, Any, ClassVar, Self

import torch
from pydantic import BeforeValidator, ConfigDict, Field, PositiveFloat

from gaedist.config import Settings
from gaedist.errors import UserError
from gaedist.graph import Graph
from gaedist.models.embedding import Layout
from gaedist.models.heads import Head, Task
from gaedist.models.presets.needs import Need

REVISION = 2
"""Counts the changes of defaults that give a model other weights. Runs and checkpoints store it."""

Size = Annotated[int, Field(ge=1, le=4096)]
Weight = Annotated[float, Field(ge=0)]
Rate = Annotated[float, Field(ge=0, lt=1)]
Share = Annotated[float, Field(gt=0, lt=1)]
Tasks = Annotated[
    list[Task], BeforeValidator(lambda one: [one] if isinstance(one, str) else one), Field(min_length=1)
]


def noise_level(graph: Graph) -> float:
    """About the singular values that noise of variance 1 on the edges would have."""
    return float(sum((graph.train_edges / side.count) ** 0.5 for side in (graph.users, graph.items)))


class Model(Settings):
    """Settings that are ``None`` get a default that depends on the data's size and density."""

    model_config = ConfigDict(defer_build=True)  # a command uses few of the many presets

    summary: ClassVar[str] = ""
    paper: ClassVar[str] = ""
    parts: ClassVar[str] = ""
    simplified: ClassVar[str] = ""  # how it differs from the paper
    needs: ClassVar[tuple[Need, ...]] = ()
    fewest_epochs: ClassVar[int] = 3  # the least that ``train.max_epochs`` defaults to
    uses_side_data: ClassVar[bool] = False
    defaults: ClassVar[dict[str, Any]] = {}  # for settings outside ``model``, by dotted key
    sizes: ClassVar[dict[Task, list[int]]] = {}  # the values of K to search

    name: str
    k: Size | None = None
    l2: PositiveFloat | None = None

    @classmethod
    def describe(cls) -> dict[str, Any]:
        facts = {name: getattr(cls, name) for name in ("summary", "paper", "parts", "simplified")}
        return {"name": cls.model_fields["name"].default, **facts, "needs": [each.name for each in cls.needs]}

    def require(self, graph: Graph, *needs: Need) -> None:
        """By default its own ``needs``."""
        for need in needs or self.needs:
            if not need.is_met(graph):
                raise UserError(f"This {self.name} model needs {need.name}. {need.fix}")

    def resolved(self, graph: Graph) -> Self:
        return self

    def as_of(self, revision: int) -> Self:
        """With the defaults that stored weights of this ``REVISION`` were trained under."""
        return self

    def takes_new_items(self) -> bool:
        """Whether an item that has only features can be added without training."""
        return False

    def batch_edges(self, graph: Graph) -> int:
        """The default of ``train.batch_edges``."""
        return max(min(round(45 * graph.train_edges**0.5), graph.train_edges // 8), 1)

    def max_epochs(self, graph: Graph) -> float:
        """The default of ``train.max_epochs``. A large graph gives each item many updates in one epoch."""
        return float(min(max(round(4e8 / graph.train_edges), self.fewest_epochs), 300))

    def tasks(self, graph: Graph) -> list[Task]:
        """A head for each, in the order of training. ``k`` and ``l2`` are the first one's."""
        raise NotImplementedError

    def head(self, task: Task, layout: Layout) -> Head:
        raise NotImplementedError

    def build(self, task: Task, layout: Layout, seed: int = 0) -> Head:
        """The head on the workers' device. Dense weights are drawn on the CPU, so all devices start alike."""
        with torch.random.fork_rng(devices=[]), torch.device("cpu"):
            torch.default_generator.manual_seed(seed)
            return self.head(task, layout).to(layout.group.device)

    def space(self, task: Task, l2: float | None) -> dict[str, Any]:
        """What ``tune`` searches for a head whose λ is ``l2`` by default."""
        span = (
            {}
            if l2 is None
            else {"model.l2": {"low": round(l2 / 5, 6), "high": round(l2 * 5, 6), "log": True}}
        )
        return span | ({"model.k": self.sizes[task]} if self.sizes else {})
