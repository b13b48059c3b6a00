"""``train``."""

from functools import partial
from typing import Any, Unpack

from gaedist import progress
from gaedist.api.compute import runner_for
from gaedist.api.options import GraphOptions, resources_of
from gaedist.api.seeds import train_seeds
from gaedist.api.settings import Assignments, Config
from gaedist.api.training_data import TrainingData, copy_graph, settings_in, stored_graph
from gaedist.config import as_yaml, flatten, merge
from gaedist.errors import UserError
from gaedist.graph import Graph
from gaedist.ingest import Data
from gaedist.models.user_code import model_settings
from gaedist.parallel.runner import Compute
from gaedist.reports import run_report
from gaedist.runs import Run
from gaedist.storage import PathLike, Place, place
from gaedist.storage.outputs import Output, write_json
from gaedist.training.plan import fit
from gaedist.training.settings import RunConfig


def train(
    data: Data,
    out: PathLike,
    *,
    model: str | None = None,
    config: Config = None,
    set: Assignments = (),
    from_: PathLike | None = None,
    refit: bool = False,
    seeds: int | None = None,
    overwrite: bool = False,
    **options: Unpack[GraphOptions],
) -> dict[str, Any]:
    """Train a model on ratings or a stored graph, and return its report. The same call again resumes.

    Args:
        data: Files, folders or tables in memory, or the folder that ``prepare`` wrote.
        out: The run's folder.
        model: A preset's name (see ``models``), or your own preset or PyG module as ``file.py:Class``.
        config: A YAML file of settings, or its content.
        set: Single settings, which win over ``config``.
        from_: A finished run to continue on this data, with its model and its weights.
        refit: Train once more, on the validation edges too.
        seeds: Train this many runs on one graph, each in a subfolder, and report means and deviations.
        overwrite: Replace another run in ``out``, once this one has succeeded.
        options: How to read and split the data, its side files, and the workers.
    """
    resources, source = resources_of(options, GraphOptions), TrainingData(data, options, stored_graph(data))
    earlier = None if from_ is None else Run.open(place(from_)).to_serve(model)
    if earlier and earlier.model.name == "blend":
        raise UserError("A blend cannot be continued. Continue its members, and blend them again.")
    layers = source.settings(config, set, **model_settings(model) | {"train.refit": refit})
    settings = RunConfig.of(_inherited(earlier), *layers.rest)
    if earlier and settings.model.name.rpartition(":")[2] != earlier.model.name.rpartition(":")[2]:
        raise UserError(
            f"--from's model is {earlier.model.name}, but the settings name {settings.model.name}."
        )
    train_one = partial(_train, source, resources, overwrite, earlier)
    return (
        train_one(place(out), settings)
        if seeds is None
        else train_seeds(train_one, place(out), settings, seeds)
    )


def _inherited(earlier: Run | None) -> dict[str, Any]:
    """The settings that a continued run starts with. Those that suit the data's size are found anew."""
    if not earlier:
        return {}
    config = dict(flatten(earlier.manifest["config"]))
    kept = {key: config[key] for key in ("seed", "train.lr", "train.ranking.lr")} | settings_in(
        config, "tables"
    )
    return kept | {"model": earlier.model.model_dump(mode="json")}


def _train(
    source: TrainingData,
    resources: Compute,
    overwrite: bool,
    earlier: Run | None,
    folder: Place,
    settings: RunConfig,
    sibling: Place | None = None,
) -> dict[str, Any]:
    """``sibling`` is a finished run on the same data, whose graph this one then shares."""
    with Output(folder, "run", overwrite).held() as output:
        identity = source.open(output.scratch, settings.split) | settings.identity()
        identity |= {"--from": earlier.data.name} if earlier else {}
        if manifest := output.finished(identity):
            progress.say(
                f"This run is already finished in {output.folder}. Add --overwrite to train it again."
            )
        else:
            draft = output.draft(identity)
            progress.say(f"Curves: tensorboard --logdir {draft}")
            if sibling and not Graph.is_at(draft / "graph"):
                copy_graph(Run.open(sibling).graph().folder, draft / "graph")
            reads = [*source.inputs.files, *([earlier.data] if earlier else [])]
            with runner_for(resources, reads, output.folder) as runner:
                graph = source.store(draft / "graph", runner)
                settings.resolved(graph)  # refuses a model that the data cannot feed
                content = runner.gang(partial(fit, draft, settings, source.has_new_test, earlier))
            manifest = output.publish(content)
        return finish(output.folder, manifest)


def finish(folder: Place, manifest: dict[str, Any]) -> dict[str, Any]:
    """Write the files for people beside a run's manifest, and return its report."""
    report = Run(folder / manifest["data"], manifest).report()
    (folder / "config.yaml").write_bytes(
        as_yaml(manifest["config"] | merge(settings_in(manifest["identity"], "side")))
    )
    write_json(folder / "metrics.json", report)
    (folder / "report.html").write_bytes(run_report(folder.name, manifest, report).encode())
    return {"run": str(folder), "report": str(folder / "report.html"), **report}
