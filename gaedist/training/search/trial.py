"""What each of a trial's workers does, from one rung to the next."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from gaedist.graph import Graph
from gaedist.inference.metrics import TASK_OF
from gaedist.models import Task
from gaedist.parallel.group import Group
from gaedist.storage import Place
from gaedist.training.plan import Plan
from gaedist.training.settings import RunConfig

_open_graph = lru_cache(maxsize=1)(Graph)  # a worker serves one trial after another


@dataclass(frozen=True)
class Segment:
    graph: Place
    folder: Place
    config: RunConfig
    task: Task
    metric: str
    pause_epoch: float | None

    def __call__(self, group: Group) -> dict[str, Any]:
        """Train the tuned head from its checkpoint to the pause or the end, and validate it."""
        plan, scored_as = Plan(self.folder, _open_graph(self.graph), self.config, group), TASK_OF[self.metric]
        if scored_as == "ranking":
            plan.fit_baseline("ranking")  # users without edges get its list
        head = plan.fit_head(self.task, plan.config.model, self.task, pause_epoch=self.pause_epoch)
        metrics = plan.evaluator.check(head, self.metric, plan.validation)
        stages = plan.checkpoints.stages
        stage, pretraining = (
            stages[self.task],
            sum(each.seconds for each in stages.values() if each.is_pretraining),
        )
        figures = {"metrics": metrics, "seconds": stage.seconds + pretraining}
        return figures | stage.model_dump(include={"done", "epochs", "checks"})
