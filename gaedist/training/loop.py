"""The training loop. It names no model, and runs alike on one worker and on many."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from gaedist import progress
from gaedist.errors import DivergedError
from gaedist.inference.metrics import Metrics, as_cost, main_metric
from gaedist.models import TrainedHead
from gaedist.ops import portions
from gaedist.sampling import Batch, BlockSampler
from gaedist.training.checkpoints import Checkpoints, Stage
from gaedist.training.optimizer import Optimizer

PROBE_SHARE = 0.25  # the length of the cool-down at a pause, as a share of the steps so far
WORST_ERROR, WORST_FINAL_ERROR = 1000, 3  # as multiples of the loss of scoring everything 0


@dataclass
class Loop:
    name: str
    head: TrainedHead
    sampler: BlockSampler
    lr: float
    validate: Callable[[], Metrics]
    checkpoints: Checkpoints

    def run(self, stage: Stage, pause_epoch: float | None = None) -> bool:
        """Train until the stage's schedule ends, and leave the head with the weights to keep.

        At ``pause_epoch`` it saves a checkpoint to go on from, and leaves the head after a short cool-down.
        Heads can then be compared: at the full learning rate, their noise hides what they have learned.

        Returns:
            Whether the schedule has ended.
        """
        assert stage.schedule
        schedule = stage.schedule
        sampler, snapshots = self.sampler, self.checkpoints.snapshots
        optimizer = Optimizer(self.head, sampler)
        if stage.resume_from:
            snapshots.load(stage.resume_from, self.head, optimizer.state())
        began, (work, unit) = time.monotonic() - stage.seconds, sampler.work_per_step
        title, leads = f"Training {self.name}", sampler.group.leads
        with progress.bar(title, schedule.end * work, unit, stage.step * work, leads) as bar:
            batches, steps_per_look = (
                sampler.batches(stage.step),
                portions(sampler.group.device).steps_per_look,
            )
            pause = pause_epoch and round(pause_epoch * sampler.steps_per_epoch)
            while stage.step < schedule.end:
                if pause and pause <= stage.step < schedule.end / (1 + PROBE_SHARE):
                    self._save(stage, optimizer)
                    self._cool_down(stage.step, schedule.rate(stage.step), optimizer, batches)
                    stage.seconds = time.monotonic() - began
                    self.checkpoints.commit()
                    return False
                stage.step += 1
                optimizer.step(next(batches), stage.step, self.lr * schedule.rate(stage.step))
                stage.seconds, stage.epochs = time.monotonic() - began, stage.step / sampler.steps_per_epoch
                is_check, epoch_ended = (
                    schedule.is_check(stage.step),
                    stage.step % sampler.steps_per_epoch == 0,
                )
                news = ""
                if is_check or epoch_ended or stage.step % steps_per_look == 0:
                    error = self._healthy_error(optimizer, stage)
                    news = self._check(stage, error) if is_check else ""
                    if stage.step < schedule.end and self.checkpoints.is_due(epoch_ended):
                        self._save(stage, optimizer)
                bar.advance(work, news, total=schedule.end * work)
        optimizer.release()
        if stage.weights:
            snapshots.load(stage.weights, self.head)
        stage.seconds = time.monotonic() - began
        return True

    def _cool_down(self, step: int, rate: float, optimizer: Optimizer, batches: Iterator[Batch]) -> None:
        steps = max(round(PROBE_SHARE * step), 1)
        for taken in range(steps):
            optimizer.step(next(batches), step + taken + 1, self.lr * rate * (1 - taken / steps))
        self.head.refresh(self.sampler)

    def _check(self, stage: Stage, error: float) -> str:
        assert stage.schedule
        self.head.refresh(self.sampler)
        metrics, metric = self.validate(), main_metric(self.head.task, self.sampler.graph)
        stage.checks.append(
            {"step": stage.step, "epoch": stage.epochs, "seconds": stage.seconds, "loss": error, **metrics}
        )
        if metric not in metrics:
            return ""
        if stage.schedule.patience:
            cost = as_cost(metric, metrics[metric])
            stage.schedule.observe(stage.step, cost)
            if stage.best_cost is None or cost < stage.best_cost:
                stage.best_cost, stage.best_epoch = cost, stage.epochs
                stage.weights = self.checkpoints.snapshots.save(f"{self.name}-{stage.step}", self.head)
                self.checkpoints.prune()
        return f"epoch {stage.epochs:.1f}, {metric} {metrics[metric]:.4f}"

    def _save(self, stage: Stage, optimizer: Optimizer) -> None:
        began = time.monotonic()
        stage.resume_from = self.checkpoints.snapshots.save(
            f"{self.name}-{stage.step}", self.head, optimizer.state()
        )
        self.checkpoints.commit(began)

    def _healthy_error(self, optimizer: Optimizer, stage: Stage) -> float:
        assert stage.schedule
        error = float(optimizer.error)
        if not abs(error) < (WORST_FINAL_ERROR if stage.step == stage.schedule.end else WORST_ERROR):
            raise DivergedError(
                f"Training diverged at step {stage.step} of the {self.name} head: "
                f"its loss is {error:.3g} times that of a constant. Lower train.lr (now {self.lr:g})."
            )
        return error
