"""Workers that go in step, under Ray Train, started again when one of them is lost."""

import time
from collections.abc import Callable
from functools import partial
from tempfile import TemporaryDirectory
from typing import Any

import torch.distributed as dist
from ray import train
from ray.train.torch import TorchConfig, TorchTrainer, get_device
from ray.train.v2._internal.exceptions import RayTrainError, WorkerGroupStartupTimeoutError

from gaedist import progress
from gaedist.errors import StorageError, UserError
from gaedist.parallel.group import Group
from gaedist.parallel.runner import Compute, Result
from gaedist.runtime.cluster import Resources, await_workers, wait_seconds
from gaedist.runtime.worker import WorkerSetup, choose_network_interface

QUICK_FAILURES = 5
"""Give up after this many attempts in a row that each failed within ``STEADY_SECONDS``."""
STEADY_SECONDS = 300


def run_gang(
    work: Callable[[Group], Result], compute: Compute, resources: Resources, setup: WorkerSetup
) -> Result:
    """Ray Train's own retries would repeat a user's error too, and wait without end for a lost node."""
    failures, waiting_since = 0, time.monotonic()
    while True:
        workers, began = await_workers(compute, resources), time.monotonic()
        if workers < compute.workers:
            progress.say(f"Going on with {workers} of {compute.workers} workers.")
        try:
            return _attempt(work, workers, resources, setup)
        except train.TrainingFailedError as error:
            if isinstance(getattr(error, "controller_failure", None), WorkerGroupStartupTimeoutError):
                if time.monotonic() > waiting_since + wait_seconds():
                    raise UserError(
                        f"The cluster has been too busy to start {workers} workers for {wait_seconds():g} s. "
                        "Try again later, or lower --workers."
                    ) from None
                continue
            causes = list(getattr(error, "worker_failures", {}).values())
            if final := next((cause for cause in causes if not _may_pass(cause)), None):
                raise final from error
            failures = failures + 1 if time.monotonic() < began + STEADY_SECONDS else 1
            if failures >= QUICK_FAILURES:
                raise next((cause for cause in causes if isinstance(cause, StorageError)), error) from None
            progress.say("A worker was lost, or could not reach its storage. Starting the workers again.")
            waiting_since = time.monotonic()


def _may_pass(error: BaseException) -> bool:
    """Whether an error tells of a lost store, a lost worker, or a lost connection to one."""
    lost_peer = isinstance(error, RuntimeError) and any(
        name in str(error).lower() for name in ("gloo", "nccl")
    )
    return lost_peer or isinstance(error, RayTrainError | StorageError | dist.DistError)


def _attempt(
    work: Callable[[Group], Result], workers: int, resources: Resources, setup: WorkerSetup
) -> Result:
    # Our checkpoints go straight to the run's folder, so Ray Train has nothing to keep.
    with TemporaryDirectory(ignore_cleanup_errors=True) as unused:
        trainer = TorchTrainer(
            partial(_work_on_worker, work, setup),
            torch_config=_Config(),
            scaling_config=train.ScalingConfig(
                num_workers=workers, use_gpu="GPU" in resources, resources_per_worker=dict(resources)
            ),
            run_config=train.RunConfig(
                storage_path=unused,
                failure_config=train.FailureConfig(
                    max_failures=0, controller_failure_limit=0, max_preemption_failures=0
                ),
                logging_config=train.LoggingConfig(log_level="ERROR"),
            ),
        )
        return trainer.fit().return_value


def _work_on_worker(work: Callable[[Group], Result], setup: WorkerSetup) -> Result:
    setup()
    return work(Group.joined(get_device()))


class _Backend(TorchConfig().backend_cls):  # type: ignore[misc]
    def on_start(self, worker_group: Any, backend_config: Any) -> None:
        worker_group.execute(choose_network_interface)
        super().on_start(worker_group, backend_config)


class _Config(TorchConfig):
    @property
    def backend_cls(self) -> type:
        return _Backend
