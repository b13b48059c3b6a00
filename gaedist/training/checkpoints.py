"""How far a run has come, kept so that any number of workers can go on from there."""

import time
from collections.abc import Callable

from pydantic import BaseModel

from gaedist.models import REVISION
from gaedist.parallel.group import Group
from gaedist.runs import Snapshot, Snapshots, curves
from gaedist.storage import Place
from gaedist.storage.outputs import CHECKPOINT
from gaedist.training.schedule import Schedule

SHORTEST_GAP_SECONDS = 2
WORK_PER_WRITE = 20  # an epoch's end is saved only after this many times the last write's duration


class Stage(BaseModel):
    """The fitting of a head, or one stage of its pretraining. Batches and noise follow from ``step``."""

    is_pretraining: bool = False
    done: bool = False
    step: int = 0
    seconds: float = 0
    epochs: float = 0
    schedule: Schedule | None = None
    checks: list[dict[str, float]] = []
    best_cost: float | None = None
    best_epoch: float | None = None
    weights: Snapshot | None = None  # the best so far
    resume_from: Snapshot | None = None  # the latest, with the optimiser's state


class _Stored(BaseModel):
    revision: int = 0
    stages: dict[str, Stage] = {}


def adopt_stage(source: Place, target: Place, name: str, copy_folder: Callable[[Place, Place], None]) -> None:
    """Start a run with a stage that another has finished."""
    stored = _Stored.model_validate_json((source / CHECKPOINT).read_bytes())
    stage = stored.stages[name]
    assert stage.done and stage.weights
    if not (target / CHECKPOINT).is_file():
        copy_folder(source / "weights" / stage.weights.name, target / "weights" / stage.weights.name)
        curves.write_checks(target, {name: stage.checks})
        (target / CHECKPOINT).write_bytes(
            _Stored(revision=stored.revision, stages={name: stage}).model_dump_json().encode()
        )


class Checkpoints:
    def __init__(self, data: Place, group: Group, seconds: float) -> None:
        self.group, self.snapshots = group, Snapshots(data / "weights", group)
        self._file, self._seconds = data / CHECKPOINT, seconds
        # One reader, so that all workers start from the same state.
        stored = self._file.read_bytes().decode() if group.leads and self._file.is_file() else "{}"
        state = _Stored.model_validate_json(group.gather(stored)[0])
        self.stages, self.revision = state.stages, state.revision if state.stages else REVISION
        self._committed, self._curves = self._in_use(), data
        self._drawn = {name: len(stage.checks) for name, stage in self.stages.items()}
        self._saved_at, self._write_seconds = time.monotonic(), 0.0

    def is_due(self, epoch_ended: bool) -> bool:
        """Asks the first worker's clock, so all must call it together."""
        waited = time.monotonic() - self._saved_at
        is_worth_it = epoch_ended and waited > max(SHORTEST_GAP_SECONDS, WORK_PER_WRITE * self._write_seconds)
        return bool(self.group.gather(is_worth_it or waited >= self._seconds)[0])

    def commit(self, began: float | None = None) -> None:
        """Make the stages' state the one to resume from. ``began`` is when its files were started."""
        if self.group.leads:
            self._file.write_bytes(
                _Stored(revision=self.revision, stages=self.stages).model_dump_json().encode()
            )
            new = {name: stage.checks[self._drawn.get(name, 0) :] for name, stage in self.stages.items()}
            curves.write_checks(self._curves, new)
            self._drawn = {name: len(stage.checks) for name, stage in self.stages.items()}
        self._committed = self._in_use()
        self.prune()
        self._saved_at = time.monotonic()
        self._write_seconds = self._saved_at - (began or self._saved_at)

    def prune(self) -> None:
        self.snapshots.prune(keep=self._committed | self._in_use())

    def _in_use(self) -> set[str]:
        return {
            each.name for stage in self.stages.values() for each in (stage.weights, stage.resume_from) if each
        }
