"""A finished run, opened for reading."""

from dataclasses import dataclass, replace
from typing import Any, get_args

from gaedist.config import validate
from gaedist.errors import UserError
from gaedist.graph import Graph
from gaedist.models import Head, Layout, Model, Task, baselines, preset
from gaedist.models.presets.coded import Coded
from gaedist.models.user_code import UserCode, names_code
from gaedist.parallel.group import Group
from gaedist.parallel.table import TableSettings
from gaedist.runs.snapshots import Snapshot, Snapshots
from gaedist.storage import Place
from gaedist.storage.outputs import read_manifest


def baseline_stage(task: Task) -> str:
    return f"{task}-baseline"


def validated_stage(task: Task) -> str:
    """Of the weights from before a head learned from the validation edges too."""
    return f"{task}-validated"


@dataclass(frozen=True)
class Run:
    """Holds no data, so it can be sent to workers."""

    data: Place
    manifest: dict[str, Any]
    code: UserCode | None = None

    @classmethod
    def open(cls, folder: Place) -> "Run":
        manifest = read_manifest(folder, "run")
        return cls(folder / manifest["data"], manifest)

    def graph(self) -> Graph:
        return Graph(self.data / "graph")

    @property
    def model(self) -> Model:
        settings = self.manifest["config"]["model"]
        model = validate(
            preset(settings["name"], self.code), settings | ({"code": self.code} if self.code else {})
        )
        return model.as_of(self.manifest.get("revision", 0))

    @property
    def needs_code(self) -> bool:
        return isinstance(self.model, Coded)

    @property
    def is_refitted(self) -> bool:
        return bool(self.manifest["config"]["train"]["refit"])

    def as_validated(self) -> "Run | None":
        """With weights that have never learned from the validation edges, if it has them."""
        weights, stages = self.manifest["weights"], self.manifest["stages"]
        tasks = [task for task in get_args(Task) if f"{task}-refit" in stages]
        if self.generation or any(validated_stage(task) not in weights for task in tasks):
            return None
        earlier = {task: weights[validated_stage(task)] for task in tasks}
        return replace(self, manifest=self.manifest | {"weights": weights | earlier})

    @property
    def generation(self) -> int:
        """How many runs it continues."""
        return int(self.manifest.get("lineage", {}).get("generation", 0))

    def to_serve(self, model: str | None) -> "Run":
        """With the user's code that it needs, if the option ``--model`` names that very code."""
        stored = self.model
        code = UserCode.read(model) if model and names_code(model) else None
        if model and (code.class_name if code else model.lower()) != stored.name.rpartition(":")[2]:
            raise UserError(f"--model is {model}, but this run's model is {stored.name}.")
        if not isinstance(stored, Coded):
            return self
        if code and code.checksum != stored.code:
            raise UserError(
                f"{code.file_name} is not the file that this run was trained with: its SHA-256 is "
                f"{code.checksum}, and not {stored.code}. Name that version of the file, or train again."
            )
        return replace(self, code=code or stored.named_code())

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
        for embedding in head.embeddings().values():
            embedding.blank()  # for new items, which have no stored row
        self.fill(head, stage)
        return head

    def fill(self, head: Head, stage: str) -> None:
        """Give a head of this run's model the weights of a stage."""
        Snapshots(self.data / "weights", head.items.table.group).load(
            Snapshot(**self.manifest["weights"][stage]), head
        )
