"""A finished run, opened for reading."""

from dataclasses import dataclass
from typing import Any

from gaedist.config import validate
from gaedist.graph import Graph
from gaedist.models import Head, Layout, Model, Task, baselines, preset
from gaedist.parallel.group import Group
from gaedist.parallel.table import TableSettings
from gaedist.runs.snapshots import Snapshot, Snapshots
from gaedist.storage import Place
from gaedist.storage.outputs import read_manifest


def baseline_stage(task: Task) -> str:
    return f"{task}-baseline"


@dataclass(frozen=True)
class Run:
    """Holds no data, so it can be sent to workers."""

    data: Place
    manifest: dict[str, Any]

    @classmethod
    def open(cls, folder: Place) -> "Run":
        manifest = read_manifest(folder, "run")
        return cls(folder / manifest["data"], manifest)

    def graph(self) -> Graph:
        return Graph(self.data / "graph")

    @property
    def model(self) -> Model:
        settings = self.manifest["config"]["model"]
        return validate(preset(settings["name"]), settings)

    def report(self) -> dict[str, Any]:
        """The metrics at the top are the test's if there was one, and else the validation's."""
        report = self.manifest["report"]
        scored_on = "test" if "test" in report else "validation"
        epochs = {name: stage["epochs"] for name, stage in self.manifest["stages"].items()}
        return {
            "model": self.model.name,
            "scored_on": scored_on,
            **report[scored_on],
            **report,
            "epochs": epochs,
        }

    def head(self, task: Task, graph: Graph, group: Group) -> Head:
        return self._load(self.model, task, task, graph, group)

    def baseline(self, task: Task, graph: Graph, group: Group) -> Head:
        return self._load(baselines(graph)[task], task, baseline_stage(task), graph, group)

    def _load(self, model: Model, task: Task, stage: str, graph: Graph, group: Group) -> Head:
        tables = validate(TableSettings, self.manifest["config"]["tables"])
        head = model.build(task, Layout(graph, group, tables)).requires_grad_(False)
        Snapshots(self.data / "weights", group).load(Snapshot(**self.manifest["weights"][stage]), head)
        return head
