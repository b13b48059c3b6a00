"""What a search may vary, and how a trial's values become a config."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import Field, PositiveFloat, PositiveInt

from gaedist.config import Settings, flatten, validate
from gaedist.errors import UserError
from gaedist.graph import Graph
from gaedist.inference.evaluation import listing_task
from gaedist.inference.metrics import LINK_METRICS, TASK_OF, main_metric
from gaedist.models import Task
from gaedist.training.settings import RunConfig

Params = dict[str, Any]
FIXED = ("model.name", "model.code", "model.heads", "split.", "tables.", "checkpoints.", "train.refit")


class SearchSettings(Settings):
    metric: Literal["rmse", "mae", "ndcg@20", "recall@20", "auc", "ap"] | None = None
    trials: PositiveInt | None = None
    minutes: PositiveFloat | None = None
    parallel: PositiveInt | None = None
    early_stopping: bool = True
    grid: bool = False
    space: dict[str, Any] = Field(default_factory=dict)

    def identity(self) -> dict[str, Any]:
        """The budget is left out, so that a search can be extended."""
        return dict(flatten({"search": self.model_dump(exclude={"trials", "minutes", "parallel"})}))


class Range(Settings):
    """Of whole numbers if the setting is one."""

    low: float
    high: float
    log: bool = False


Dimension = Range | list[Any]


@dataclass(frozen=True)
class Space:
    """Its keys are those of a run with the tuned head alone."""

    base: RunConfig
    metric: str
    task: Task
    has_two_heads: bool
    dimensions: dict[str, Dimension]

    @classmethod
    def of(cls, settings: SearchSettings, config: RunConfig, graph: Graph) -> "Space":
        base = config.resolved(graph)
        tasks = base.model.tasks(graph)
        metric = settings.metric or main_metric(tasks[0], graph)
        if TASK_OF[metric] == "rating" and "rating" not in tasks:
            raise UserError(f"This model predicts no ratings, so it has no {metric}. Use --metric ndcg@20.")
        if metric in LINK_METRICS and not graph.is_one_set:
            raise UserError(f"{metric} is measured on graphs with one kind of node. Use --metric ndcg@20.")
        if not graph.relation.valid_edges:
            raise UserError(
                "A search needs validation edges, and this graph has none. Raise split.valid_share."
            )
        task = listing_task(tasks) if TASK_OF[metric] == "ranking" else "rating"
        space = cls(base, metric, task, len(tasks) > 1, {})
        given = settings.space or base.model.space(task, space.default_of("model.l2"))
        space.dimensions.update(_dimensions(given))
        space._check(settings.grid)
        return space

    def defaults(self) -> Params:
        return {key: self.default_of(key) for key in self.dimensions}

    def default_of(self, key: str) -> Any:
        settings = dict(flatten(self.base.model_dump()))
        own = settings.get(self._own_key(key))
        return settings.get(key) if own is None else own

    def config(self, params: Params) -> RunConfig:
        """The whole run's config. A head that is not tuned keeps its settings."""
        shared = [
            key for key in params if key.startswith("train.") and self.has_two_heads and self.task == "rating"
        ]
        ranking = self.base.train.for_ranking()
        kept = {f"train.ranking.{name}": getattr(ranking, name, None) or "auto" for name in _names(shared)}
        own = {self._own_key(key): value for key, value in params.items()}
        return RunConfig.of(self.base.model_dump(), own, kept)

    def _own_key(self, key: str) -> str:
        section, _, name = key.partition(".")
        is_second = self.has_two_heads and self.task == "ranking" and section in ("model", "train")
        return f"{section}.ranking.{name}" if is_second and not name.startswith("ranking.") else key

    def _check(self, is_grid: bool) -> None:
        if not self.dimensions:
            raise UserError(f"The {self.base.model.name} model has no settings to search.")
        for key, dimension in self.dimensions.items():
            if key.startswith(FIXED):
                raise UserError(f"'{key}' cannot be searched: all trials share it.")
            if ".ranking." in key and self.task == "rating":
                raise UserError(f"'{key}' has no effect on {self.metric}. Search it with --metric ndcg@20.")
            if isinstance(dimension, Range) and is_grid:
                raise UserError(f"A grid needs a list of values for '{key}', not a range.")
            for value in [dimension.low, dimension.high] if isinstance(dimension, Range) else dimension:
                self.config({key: value})


def _names(keys: list[str]) -> list[str]:
    return [key.partition(".")[2] for key in keys]


def _dimensions(tree: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Dimension]]:
    for name, value in tree.items():
        key = prefix + name
        if isinstance(value, Mapping) and not value.keys() & Range.model_fields.keys():
            yield from _dimensions(value, f"{key}.")
        elif isinstance(value, Mapping) and value.keys() >= {"low", "high"}:
            span = validate(Range, value)
            if not (0 if span.log else -float("inf")) < span.low < span.high:
                raise UserError(
                    f"The range of '{key}' needs low below high, and above 0 if it is logarithmic."
                )
            yield key, span
        elif isinstance(value, list) and value:
            yield key, sorted(set(value)) if all(type(each) in (int, float) for each in value) else value
        else:
            raise UserError(
                f"To search '{key}', give a list of values, or a range such as {{low: 1, high: 9}}."
            )
