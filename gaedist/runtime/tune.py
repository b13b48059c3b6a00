"""Runs a search's trials under Ray Tune. The search decides; Tune places and reuses the actors."""

import json
import logging
from contextlib import redirect_stdout
from dataclasses import replace
from io import StringIO
from tempfile import TemporaryDirectory
from typing import Any

import ray
from ray import tune
from ray.tune.schedulers import FIFOScheduler
from ray.tune.search import Searcher

from gaedist import progress
from gaedist.parallel.runner import Compute
from gaedist.runtime import cluster
from gaedist.runtime.trial_actor import TrialActor, TrialContext
from gaedist.runtime.worker import WorkerSetup
from gaedist.training.search.state import Search


def run_trials(search: Search, compute: Compute, setup: WorkerSetup) -> None:
    # Trials that start together cannot learn from each other, so at most half of them do.
    wanted = search.settings.parallel or max(search.most_trials // 2, 1)
    parallel, resources = cluster.trials_at_once(compute, wanted)
    each = ", ".join(f"{count:g} {name}" for name, count in resources.items())
    progress.say(f"Running {parallel} trials at a time, each on {compute.workers} × ({each}).")
    context = TrialContext(compute, resources, replace(setup, threads=int(resources["CPU"]), mailbox=None))
    # On this node, and without a CPU: actors that took CPUs could leave none for the workers.
    here = tune.PlacementGroupFactory([{f"node:{ray.util.get_node_ip_address()}": 0.001}])
    logging.getLogger("ray.tune").setLevel(logging.CRITICAL)
    # Tune's own files and banner would point to a folder that is gone afterwards.
    with TemporaryDirectory(ignore_cleanup_errors=True) as unused, redirect_stdout(StringIO()):
        tune.Tuner(
            tune.with_resources(tune.with_parameters(TrialActor, context=context), here),
            tune_config=tune.TuneConfig(
                search_alg=_Searcher(search),
                scheduler=_Scheduler(search),
                num_samples=-1,
                max_concurrent_trials=parallel,
                reuse_actors=True,
                trial_name_creator=lambda trial: trial.config["name"],
                trial_dirname_creator=lambda trial: trial.trial_id,
            ),
            run_config=tune.RunConfig(
                storage_path=unused,
                verbose=0,
                checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
            ),
        ).fit()


class _Searcher(Searcher):
    def __init__(self, search: Search) -> None:
        super().__init__()
        self._search = search
        self._numbers: dict[str, int] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return object, ()  # Tune saves its searcher, but we resume from our own records

    def suggest(self, trial_id: str) -> Any:
        if (trial := self._search.next_trial()) is None:
            return Searcher.FINISHED
        self._numbers[trial_id] = trial.number
        segments = [ray.cloudpickle.dumps(segment) for segment in self._search.segments(trial)]
        return {"number": trial.number, "name": trial.name, "segments": segments}

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        trial = self._search.trials[self._numbers[trial_id]]
        if trial.status == "running":
            self._search.report(trial, {"error": "The trial's actor was lost."})


class _Scheduler(FIFOScheduler):
    def __init__(self, search: Search) -> None:
        super().__init__()
        self._search = search

    def __reduce__(self) -> tuple[Any, ...]:
        return FIFOScheduler, ()

    def on_trial_result(self, tune_controller: Any, trial: Any, result: dict[str, Any]) -> str:
        goes_on = self._search.report(
            self._search.trials[trial.config["number"]], json.loads(result["outcome"])
        )
        return str(self.CONTINUE if goes_on else self.STOP)
