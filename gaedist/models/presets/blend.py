"""The model of a run that ``gaedist blend`` made."""

from typing import Any

from gaedist.config import validate
from gaedist.graph import Graph
from gaedist.models import presets
from gaedist.models.blends import Blended
from gaedist.models.embedding import Layout
from gaedist.models.heads import Head, Task
from gaedist.models.presets.base import Model


class Blend(Model):
    name: str = "blend"
    task: Task
    members: list[dict[str, Any]]  # each one's settings

    def tasks(self, graph: Graph) -> list[Task]:
        return [self.task]

    def head(self, task: Task, layout: Layout) -> Head:
        return Blended(
            [validate(presets.preset(each["name"]), each).head(task, layout) for each in self.members]
        )
