"""Long independent jobs as Ray tasks. Ray repeats one whose worker dies."""

import os
from collections.abc import Callable, Iterable
from typing import Any

import ray

from gaedist.parallel.runner import Job, Result
from gaedist.runtime.cluster import Resources
from gaedist.runtime.worker import WorkerSetup


def run_tasks(
    work: Callable[[Job], Result], jobs: Iterable[Job], at_once: int, resources: Resources, setup: WorkerSetup
) -> list[Result]:
    task = ray.remote(num_cpus=resources["CPU"], num_gpus=resources.get("GPU", 0))(_run)
    calls: list[Any] = []
    try:
        for job in jobs:
            if len(calls) >= at_once:
                ray.get(ray.wait(calls, num_returns=len(calls) - at_once + 1)[0])
            calls.append(task.remote(setup, work, job))
        return list(ray.get(calls))
    except ray.exceptions.RayTaskError as error:
        raise error.cause from error


def _run(setup: WorkerSetup, work: Callable[[Job], Result], job: Job) -> Result:
    setup()
    os.environ.pop("RAY_ADDRESS", None)  # or a command would ask the cluster for the GPU that it has
    return work(job)
