"""``prepare`` and ``inspect``."""

from tempfile import TemporaryDirectory
from typing import Any, Unpack

from gaedist.api.compute import runner_for
from gaedist.api.memory import training_memory
from gaedist.api.options import GraphOptions, resources_of
from gaedist.api.settings import Assignments, Config
from gaedist.api.training_data import TrainingData, graph_in
from gaedist.config import flatten
from gaedist.graph import Graph
from gaedist.graph.statistics import statistics
from gaedist.ingest import Data
from gaedist.models.user_code import model_settings
from gaedist.storage import PathLike, place
from gaedist.storage.outputs import Output
from gaedist.training.settings import RunConfig


def prepare(
    data: Data,
    out: PathLike,
    *,
    config: Config = None,
    set: Assignments = (),
    overwrite: bool = False,
    **options: Unpack[GraphOptions],
) -> dict[str, Any]:
    """Store ratings as a partitioned graph, and describe it. Settings of the model do not count."""
    resources, source = resources_of(options, GraphOptions), TrainingData(data, options, None)
    split = RunConfig.of(*source.settings(config, set).rest).split
    with Output(place(out), "graph", overwrite).held() as output:
        identity = source.open(output.scratch, split) | dict(flatten({"split": split.model_dump()}))
        if not (manifest := output.finished(identity)):
            draft = output.draft(identity)
            with runner_for(resources, source.inputs.files, output.folder) as runner:
                source.store(draft, runner)
            manifest = output.publish({})
        return {"graph": str(output.folder), **Graph(output.folder / manifest["data"]).summary()}


def inspect(
    data: Data,
    *,
    model: str | None = None,
    config: Config = None,
    set: Assignments = (),
    **options: Unpack[GraphOptions],
) -> dict[str, Any]:
    """Describe files, a stored graph or a run's graph, and the memory that training will need."""
    resources = resources_of(options, GraphOptions)
    source = TrainingData(data, options, stored := graph_in(data))
    settings = RunConfig.of(*source.settings(config, set, **model_settings(model)).rest)

    def describe(graph: Graph) -> dict[str, Any]:
        memory = training_memory(graph, settings, resources.workers)
        return {**graph.summary(), **statistics(graph), "memory": memory}

    if stored:
        source.refuse_changes(settings.split, "test")
        return describe(Graph(stored.folder))
    with TemporaryDirectory(ignore_cleanup_errors=True) as temporary:
        folder = place(temporary)
        source.open(folder / "scratch", settings.split)
        with runner_for(resources, source.inputs.files, folder) as runner:
            graph = source.store(folder / "graph", runner)
        return describe(graph)
