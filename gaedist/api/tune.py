"""``tune``."""

from functools import partial
from typing import Any, Unpack

import pyarrow as pa

from gaedist import progress
from gaedist.api.compute import runner_for
from gaedist.api.options import GraphOptions, resources_of
from gaedist.api.settings import Assignments, Config
from gaedist.api.train import finish
from gaedist.api.training_data import TrainingData, copy_files, copy_graph, stored_graph
from gaedist.errors import UserError
from gaedist.inference.metrics import as_cost
from gaedist.ingest import Data, write_table
from gaedist.models.user_code import model_settings
from gaedist.parallel.runner import Compute, Runner
from gaedist.reports import search_report
from gaedist.storage import PathLike, Place, place
from gaedist.storage.outputs import CHECKPOINT, Output
from gaedist.training.checkpoints import adopt_stage
from gaedist.training.plan import fit, refuse_known_test_pairs
from gaedist.training.search.space import Range, SearchSettings, Space
from gaedist.training.search.state import Search, Trial
from gaedist.training.settings import RunConfig


def tune(
    data: Data,
    out: PathLike,
    *,
    model: str | None = None,
    config: Config = None,
    set: Assignments = (),
    metric: str | None = None,
    trials: int | None = None,
    minutes: float | None = None,
    refit: bool = False,
    overwrite: bool = False,
    **options: Unpack[GraphOptions],
) -> dict[str, Any]:
    """Search settings on validation data, and leave the winner as the run ``out/best``.

    The same call again resumes, and with a larger budget it goes on. ``workers`` and ``threads`` are for
    each trial. The other arguments are those of ``train``, and these:

    Args:
        metric: What to improve; by default the first head's own.
        trials: How many to run in all.
        minutes: How long to go on starting trials.
    """
    resources, source = resources_of(options, GraphOptions), TrainingData(data, options, stored_graph(data))
    shorthands = {
        **model_settings(model),
        "train.refit": refit,
        "search.metric": metric and metric.lower(),
        "search.trials": trials,
        "search.minutes": minutes,
    }
    layers = source.settings(config, set, **shorthands)
    settings = layers.take("search", SearchSettings)
    base = RunConfig.of(*layers.rest)
    with Output(place(out), "search", overwrite).held() as output:
        data_identity = source.open(output.scratch, base.split)
        identity = data_identity | base.identity() | settings.identity()
        draft = output.reopen(manifest) if (manifest := output.finished(identity)) else output.draft(identity)
        with runner_for(resources, source.inputs.files, output.folder, dashboard=True) as runner:
            graph = source.store(draft / "graph", runner)
            if source.has_new_test:
                runner.gang(partial(refuse_known_test_pairs, graph.folder))
            search = Search(draft, settings, Space.of(settings, base, graph), graph)
            if search.has_work():
                _run_trials(search, resources, runner, output.folder)
            if not search.best:
                (draft / CHECKPOINT).delete()  # nothing is worth resuming
                raise UserError(f"No trial finished. The first one failed with: {search.trials[0].error}")
            winner = _finish_winner(search, search.best, data_identity, output.folder / "best", runner)
        summary = _summary(search, winner)
        _write_trials(search.trials, search.space.metric, output.folder / "trials.csv")
        (output.folder / "report.html").write_bytes(search_report(output.folder.name, summary).encode())
        output.publish({})
    files = {"report": str(output.folder / "report.html"), "table": str(output.folder / "trials.csv")}
    return {**summary, "trials": [_row(trial, search.space.metric) for trial in search.trials], **files}


def _run_trials(search: Search, resources: Compute, runner: Runner, folder: Place) -> None:
    from gaedist.runtime.runner import trial_cluster

    progress.say(f"Curves and HParams: tensorboard --logdir {search.data / 'trials'}")
    with progress.table() as table, trial_cluster(resources, runner, folder) as run_trials:

        def show(trial: Trial) -> None:
            row = _row(trial, search.space.metric)
            table.update(trial.number, row | {"error": trial.error or ""}, is_final=trial.status != "running")

        search.on_change = show
        run_trials(search)


def _finish_winner(
    search: Search, best: Trial, data_identity: dict[str, Any], folder: Place, runner: Runner
) -> dict[str, Any]:
    """The winner's head is taken as it is; the baselines and any other head are fitted now."""
    config = search.space.config(best.params)
    identity = data_identity | config.identity()
    with Output(folder, "run", overwrite=True).held() as output:
        if not (manifest := output.holds(identity)):
            draft = output.draft(identity)
            copy_graph(search.data / "graph", draft / "graph")
            adopt_stage(search.folder(best), draft, search.space.task, copy_files)
            manifest = output.publish(runner.gang(partial(fit, draft, config, False, None)))
        return finish(folder, manifest)


def _summary(search: Search, winner: dict[str, Any]) -> dict[str, Any]:
    space = search.space
    assert search.best
    return {
        "model": space.base.model.name,
        "metric": space.metric,
        "lower_is_better": as_cost(space.metric, 1) > 0,
        "space": {
            key: each.model_dump() if isinstance(each, Range) else each
            for key, each in space.dimensions.items()
        },
        "best": search.best.number,
        "params": search.best.params,
        "defaults": search.trials[0].metrics if search.trials[0].status == "finished" else {},
        "winner": winner,
        "importances": search.importances(),
        "search_seconds": search.seconds,
        "trials": [trial.model_dump() for trial in search.trials],
    }


def _row(trial: Trial, metric: str) -> dict[str, Any]:
    figures = {
        metric: trial.value,
        "epochs": trial.epochs,
        "seconds": trial.seconds,
        "wall_seconds": trial.wall_seconds,
    }
    return {"trial": trial.number, **trial.params, "status": trial.status, **figures}


def _write_trials(trials: list[Trial], metric: str, file: Place) -> None:
    others = dict.fromkeys(name for trial in trials for name in trial.metrics)
    rows = [
        _row(each, metric) | others | each.metrics | {metric: each.value, "error": each.error}
        for each in trials
    ]
    # As text, since a setting's values need not be of one type.
    table = pa.table(
        {name: [None if row[name] is None else str(row[name]) for row in rows] for name in rows[0]}
    )
    write_table(table.to_batches(), file)
