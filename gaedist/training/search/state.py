"""A search's trials and decisions. All of it is one JSON file, so a killed search goes on from there."""

import math
import re
import time
from collections.abc import Callable
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel

from gaedist.graph import Graph
from gaedist.inference.metrics import as_cost
from gaedist.ops import Key
from gaedist.runs import curves
from gaedist.storage import Place
from gaedist.storage.outputs import CHECKPOINT
from gaedist.training.schedule import Schedule
from gaedist.training.search import proposals
from gaedist.training.search.space import Params, SearchSettings, Space
from gaedist.training.search.trial import Segment

DEFAULT_TRIALS = 10
FIRST_RUNG_CHECKS = 4
REDUCTION = 3  # each rung lies this many times further on, and one trial in this many passes it


class Trial(BaseModel):
    number: int
    params: Params
    status: Literal["running", "finished", "stopped", "failed"] = "running"
    probes: list[float] = []  # the metric at each rung, after a short cool-down
    value: float | None = None
    metrics: dict[str, float] = {}
    epochs: float = 0
    seconds: float = 0
    wall_seconds: float = 0
    checks: list[dict[str, float]] = []
    error: str | None = None

    @property
    def name(self) -> str:
        values = [f"{key.rpartition('.')[2]}={value}" for key, value in self.params.items()]
        return re.sub(r"[^\w=.-]+", "_", "_".join([f"trial-{self.number:03}", *values]))[:100]


class _Stored(BaseModel):
    trials: list[Trial] = []
    seconds: float = 0


class Search:
    """Asynchronous successive halving (ASHA). Trial 0 has the defaults, and is never stopped."""

    def __init__(self, data: Place, settings: SearchSettings, space: Space, graph: Graph) -> None:
        self.data, self.settings, self.space = data, settings, space
        self.on_change: Callable[[Trial], None] = lambda trial: None
        file = data / CHECKPOINT
        stored = _Stored.model_validate_json(file.read_bytes() if file.is_file() else "{}")
        self.trials, self._began = stored.trials, time.monotonic() - stored.seconds
        self._interrupted = [trial for trial in self.trials if trial.status == "running"]
        self._planned = proposals.grid(space) if settings.grid else proposals.opening(space)
        unbounded = len(self._planned) if settings.grid else 10**6 if settings.minutes else DEFAULT_TRIALS
        self.most_trials = settings.trials or unbounded
        train = space.base.train
        steps_per_epoch = train.steps_per_epoch(graph)
        self._first_rung = (
            FIRST_RUNG_CHECKS * Schedule.of(train, steps_per_epoch, True).steps_per_check / steps_per_epoch
        )
        self._started_at: dict[int, float] = {}

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._began

    @property
    def best(self) -> Trial | None:
        """Only a finished trial can win; ties go to the earlier."""
        return min((each for each in self.trials if each.status == "finished"), key=self._cost, default=None)

    def has_work(self) -> bool:
        return bool(self._interrupted) or self._next_params() is not None

    def next_trial(self) -> Trial | None:
        if self._interrupted:
            trial = self._interrupted.pop(0)
        elif (params := self._next_params()) is not None:
            self.trials.append(trial := Trial(number=len(self.trials), params=params))
        else:
            return None
        self._started_at[trial.number] = time.monotonic() - trial.wall_seconds
        self._changed(trial)
        return trial

    def segments(self, trial: Trial) -> list[Segment]:
        """The trial's remaining work. After each part, ``report`` says whether to go on."""
        config, space = self.space.config(trial.params), self.space
        rungs = (
            [self._first_rung * REDUCTION**rung for rung in range(3)] if self.settings.early_stopping else []
        )
        pauses = [*rungs[len(trial.probes) :], None]
        return [
            Segment(self.data / "graph", self.folder(trial), config, space.task, space.metric, at)
            for at in pauses
        ]

    def folder(self, trial: Trial) -> Place:
        return self.data / "trials" / trial.name

    def report(self, trial: Trial, outcome: dict[str, Any]) -> bool:
        """Take what a segment returned, or ``{"error": text}``. Returns whether the trial goes on."""
        value = outcome.get("metrics", {}).get(self.space.metric, math.nan)
        trial.wall_seconds = time.monotonic() - self._started_at[trial.number]
        if not math.isfinite(value):
            trial.status, trial.value = "failed", None
            trial.error = outcome.get("error") or f"Its {self.space.metric} is not a number."
        else:
            trial.value = value
            for field in ("metrics", "epochs", "seconds", "checks"):
                setattr(trial, field, outcome[field])
            if outcome["done"]:
                trial.status = "finished"
            else:
                trial.probes.append(value)
                trial.status = "running" if self._passes(trial) else "stopped"
        self._changed(trial)
        if trial.status != "running":
            self._close(trial)
        return trial.status == "running"

    def importances(self) -> dict[str, float]:
        """By the first rung where there is one, since all trials got that far."""
        valued = [each for each in self.trials if each.value is not None]
        at_rung = [
            (each.params, as_cost(self.space.metric, each.probes[0])) for each in valued if each.probes
        ]
        return proposals.importances(self.space, at_rung or self._scored())

    def _next_params(self) -> Params | None:
        number = len(self.trials)
        if number >= self.most_trials or (number and self._is_out_of_time()):
            return None
        if number < len(self._planned):
            return self._planned[number]
        if self.settings.grid:
            return None
        seed = Key.of(self.space.base.seed, "search", number).bits
        return proposals.suggest(self.space, self._scored(), [each.params for each in self.trials], seed)

    def _passes(self, trial: Trial) -> bool:
        rung = len(trial.probes) - 1
        costs = [
            as_cost(self.space.metric, each.probes[rung]) for each in self.trials if len(each.probes) > rung
        ]
        is_ahead = self._cost(trial) <= np.quantile(costs, 1 / REDUCTION)
        return trial.number == 0 or (bool(is_ahead) and not self._is_out_of_time())

    def _is_out_of_time(self) -> bool:
        return self.seconds > 60 * (self.settings.minutes or math.inf)

    def _cost(self, trial: Trial) -> float:
        return math.inf if trial.value is None else as_cost(self.space.metric, trial.value)

    def _scored(self) -> proposals.Scored:
        """A failure counts as the worst result, so that its region is avoided."""
        ended = [each for each in self.trials if each.status != "running"]
        worst = max((self._cost(each) for each in ended if each.value is not None), default=0)
        return [(each.params, min(self._cost(each), worst)) for each in ended]

    def _changed(self, trial: Trial) -> None:
        stored = _Stored(trials=self.trials, seconds=self.seconds)
        (self.data / CHECKPOINT).write_bytes(stored.model_dump_json().encode())
        self.on_change(trial)

    def _close(self, trial: Trial) -> None:
        """Show the trial among TensorBoard's HParams, and keep the weights of the best one alone."""
        curves.write_hparams(self.folder(trial), trial.params | {"status": trial.status}, trial.metrics)
        losers = (
            [each for each in self.trials if each.status == "finished"] if trial is self.best else [trial]
        )
        for loser in losers:
            if loser is not self.best:
                (self.folder(loser) / "weights").delete()
