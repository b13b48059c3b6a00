"""``compare``."""

from collections.abc import Sequence
from functools import partial
from typing import Any, Unpack

import pyarrow as pa

import gaedist
from gaedist import progress
from gaedist.api.compute import runner_for
from gaedist.api.options import GraphOptions, resources_of
from gaedist.api.seeds import refuse_foreign_files
from gaedist.api.settings import Assignments, Config, Layers
from gaedist.api.training_data import TrainingData, settings_in, stored_graph
from gaedist.errors import DivergedError, UserError
from gaedist.graph import Graph
from gaedist.inference.metrics import TASK_OF
from gaedist.ingest import Data, write_table
from gaedist.models.presets import PRESETS
from gaedist.models.user_code import model_settings
from gaedist.parallel.runner import Compute
from gaedist.reports import comparison_report
from gaedist.runs import Run
from gaedist.storage import PathLike, Place, place
from gaedist.storage.outputs import write_json
from gaedist.training.settings import RunConfig

Row = dict[str, Any]
SUMMARY, TABLE, REPORT = "comparison.json", "comparison.csv", "report.html"


def compare(
    data: Data,
    out: PathLike,
    *,
    models: str | Sequence[str],
    trials: int | None = None,
    blend: bool = False,
    config: Config = None,
    set: Assignments = (),
    overwrite: bool = False,
    **options: Unpack[GraphOptions],
) -> dict[str, Any]:
    """Train presets on one split, each as the run ``out/NAME``. The same call again resumes.

    Args:
        models: Their names, as a list or with commas between them; or ``all``.
        trials: Tune each with so many trials.
        blend: Also blend the runs.
        options: As for ``train``, but ``workers`` is how many presets are trained at once, as Ray tasks.
    """
    resources, folder, names = resources_of(options, GraphOptions), place(out), _names(models)
    source = TrainingData(data, options, stored := stored_graph(data))
    given = {key: value for layer in Layers(config, set).rest for key, value in layer.items()}
    for_runs = {key: value for key, value in given.items() if key not in settings_in(given, "search")}
    configs = {
        name: RunConfig.of(*source.settings(for_runs, (), **model_settings(name)).rest) for name in names
    }
    if not (folder / SUMMARY).is_file():
        refuse_foreign_files(
            folder, "compare", "graph|blend|" + "|".join([*PRESETS, *map(_folder_of, names)])
        )
    if stored:
        source.refuse_changes(configs[names[0]].split, "test")
    else:
        building = settings_in(given, "split", "side")
        gaedist.prepare(data, data := folder / "graph", set=building, overwrite=overwrite, **options)
        stored = stored_graph(data)
    assert stored
    graph = Graph(stored.folder)

    rows = {name: _refusal(name, each, graph) for name, each in configs.items()}
    arguments = {"data": data, "overwrite": overwrite, "gpu": resources.gpu}
    tuned = [name for name in names if trials and not rows[name] and _has_space(configs[name], graph)]
    waiting = [name for name in names if not rows[name] and name not in tuned]
    with runner_for(resources if waiting else Compute(), [graph.folder], folder) as runner:
        rows |= zip(
            waiting,
            runner.tasks(partial(_row, "train", folder, arguments | {"config": for_runs}), waiting),
            strict=True,
        )
    tuning = arguments | {"config": given, "trials": trials, "threads": resources.threads}
    rows |= {name: _row("tune", folder, tuning, name) for name in tuned}
    if not (finished := [row for row in rows.values() if row["status"] == "finished"]):
        raise UserError("\n".join(["No preset could be trained.", *(row["reason"] for row in rows.values())]))
    if blend:
        rows["blend"] = _blended(finished, graph, folder / "blend")
    return _publish(list(rows.values()), finished[0]["scored_on"], folder)


def _names(models: str | Sequence[str]) -> list[str]:
    given = [name.strip() for name in (models.split(",") if isinstance(models, str) else models)]
    names = list(dict.fromkeys(name if ":" in name else name.lower() for name in given if name))
    if not names or len({*map(_folder_of, names)}) < len(names):
        raise UserError("--models takes distinct names with commas between them, such as resgae,mf; or all.")
    return list(PRESETS) if names == ["all"] else names


def _folder_of(name: str) -> str:
    return name.rpartition(":")[2].lower()


def _refusal(name: str, config: RunConfig, graph: Graph) -> Row:
    """Empty if the data can feed the preset."""
    try:
        config.resolved(graph)
    except UserError as error:
        progress.say(f"Skipping {name}. {error}")
        return {"model": name, "status": "skipped", "reason": str(error)}
    return {}


def _has_space(config: RunConfig, graph: Graph) -> bool:
    model = config.resolved(graph).model
    return bool(model.space(model.tasks(graph)[0], model.l2))


def _row(command: str, folder: Place, arguments: dict[str, Any], name: str) -> Row:
    progress.say(f"Comparing {name}.")
    try:
        result = getattr(gaedist, command)(out=folder / _folder_of(name), model=name, **arguments)
    except DivergedError as error:
        return {"model": name, "status": "failed", "reason": str(error)}
    return _scored(name, result.get("winner", result)) | {
        key: result[key] for key in result.keys() & {"search_seconds"}
    }


def _scored(name: str, report: dict[str, Any]) -> Row:
    metrics = {metric: report[metric] for metric in TASK_OF if metric in report}
    own = {key: report[key] for key in ("train_seconds", "scored_on", "run")}
    return {"model": name, "status": "finished", **metrics, **own}


def _blended(rows: Sequence[Row], graph: Graph, folder: Place) -> Row:
    """Of the presets that predict ratings if there are two, and else of those with a ranking head."""
    tasks = {
        row["run"]: Run.open(place(row["run"])).model.tasks(graph) for row in rows if ":" not in row["model"]
    }
    for task in ("rating", "ranking"):
        if len(runs := [run for run in tasks if task in tasks[run]]) > 1:
            row = _scored("blend", gaedist.blend(runs, folder, head=task, overwrite=True))
            return row | {
                "train_seconds": sum(
                    each["train_seconds"] for each in [row, *rows] if each["run"] in [*runs, row["run"]]
                )
            }
    return {"model": "blend", "status": "skipped", "reason": "It needs two presets with one kind of head."}


def _publish(rows: list[Row], scored_on: str, folder: Place) -> dict[str, Any]:
    known = ["model", "status", *TASK_OF, "train_seconds", "search_seconds", "run", "reason"]
    columns = [name for name in known if any(name in row for row in rows)]
    summary = {"scored_on": scored_on, "models": [{name: row.get(name) for name in columns} for row in rows]}
    write_json(folder / SUMMARY, summary)
    write_table(pa.Table.from_pylist(summary["models"]).to_batches(), folder / TABLE)
    (folder / REPORT).write_bytes(comparison_report(folder.name, summary).encode())
    return {**summary, "report": str(folder / REPORT), "table": str(folder / TABLE)}
