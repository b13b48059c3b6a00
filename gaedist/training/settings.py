"""A run's config."""

from collections.abc import Mapping
from functools import cache
from typing import Any, Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt, SerializeAsAny, create_model

from gaedist.config import Settings, flatten, merge, validate
from gaedist.errors import UserError
from gaedist.graph import Graph, SplitSettings
from gaedist.models import Model, preset
from gaedist.models.user_code import names_code
from gaedist.parallel.table import TableSettings

DEFAULT_MODEL = "resgae"


class RankingTrainSettings(Settings):
    """Where the ranking head is to differ. ``auto`` lets it stop early although ``train.epochs`` is set."""

    epochs: PositiveFloat | Literal["auto"] | None = None
    max_epochs: PositiveFloat | None = None
    patience: PositiveInt | None = None
    batch_edges: PositiveInt | None = None
    lr: PositiveFloat | None = None


class TrainSettings(Settings):
    epochs: PositiveFloat | None = None
    """Exactly this many. Without it, each head stops on its validation metric."""
    max_epochs: PositiveFloat | None = None
    patience: PositiveInt = 3
    batch_edges: PositiveInt | None = None
    """Over all workers."""
    lr: PositiveFloat = 0.012
    refit: bool | None = None
    """By default only where validation takes all the latest edges, or all those of some nodes."""
    ranking: RankingTrainSettings = RankingTrainSettings()

    def for_ranking(self) -> Self:
        own = self.ranking.model_dump(exclude_none=True)
        return self.model_copy(update={key: None if value == "auto" else value for key, value in own.items()})

    def steps_per_epoch(self, graph: Graph) -> int:
        assert self.batch_edges
        return max(round(graph.train_edges / self.batch_edges), 1)


class CheckpointSettings(Settings):
    seconds: float = Field(default=60, ge=0)


class RunConfig(Settings):
    seed: int = 0
    model: SerializeAsAny[Model]
    train: TrainSettings = TrainSettings()
    split: SplitSettings = SplitSettings()
    tables: TableSettings = TableSettings()
    checkpoints: CheckpointSettings = CheckpointSettings()

    @staticmethod
    def of(*layers: Mapping[str, Any]) -> "RunConfig":
        """From nested or dotted settings; later layers win. ``model: mf`` is short for ``model.name: mf``."""
        named = [
            {"model.name" if key.lower() == "model" else key: value for key, value in flatten(layer)}
            for layer in layers
        ]
        name = str((given := merge(*named).get("model", {})).get("name", DEFAULT_MODEL))
        name = name if names_code(name) else name.lower()
        if name == "blend" and "members" not in given:
            raise UserError("A blend is made of finished runs. Use 'gaedist blend RUN RUN --out DIR'.")
        model = preset(name, given.get("code"))
        return validate(_config_class(model), merge(model.defaults, *named, {"model.name": name}))

    def __reduce__(self) -> tuple[Any, ...]:
        return RunConfig.of, (self.model_dump(),)  # its class is made at run time

    def resolved(self, graph: Graph) -> Self:
        """With every default that depends on the data filled in."""
        self.model.require(graph)
        train = self.train.filled(
            refit=graph.relation.valid_split in ("time", "cold_users", "cold_items"),
            batch_edges=self.model.batch_edges(graph),
            max_epochs=self.model.max_epochs(graph),
        )
        return self.model_copy(update={"model": self.model.resolved(graph), "train": train})

    def identity(self) -> dict[str, Any]:
        """The settings that shape the result. The others may change when a run is resumed."""
        settings = flatten(
            self.model_dump(mode="json", exclude={"checkpoints": True, "tables": {"placement"}})
        )
        # Stored runs and checkpoints have False for the default.
        return dict(settings) | {
            "train.refit": "never" if self.train.refit is False else bool(self.train.refit)
        }


@cache
def _config_class(model: type[Model]) -> type[RunConfig]:
    return create_model("RunConfig", __base__=RunConfig, model=(model, ...))
