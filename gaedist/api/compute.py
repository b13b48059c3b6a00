"""Where a command's work runs."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TypedDict

from gaedist.config import validate
from gaedist.parallel.runner import Compute, LocalRunner, Runner
from gaedist.storage import Place


class ComputeOptions(TypedDict, total=False):
    """The fields of ``Compute``, as keyword arguments."""

    workers: int
    min_workers: int
    threads: int | None
    gpu: bool
    gpu_share: float


def compute_of(options: ComputeOptions) -> Compute:
    return validate(Compute, options)


@contextmanager
def runner_for(
    compute: Compute, reads: Sequence[Place], writes: Place | None, dashboard: bool = False
) -> Iterator[Runner]:
    """``writes`` is a folder. Both are checked to be within every worker's reach."""
    # In a Ray job the driver's node seldom has a GPU.
    if compute.workers == 1 and not (compute.gpu and "RAY_ADDRESS" in os.environ):
        yield LocalRunner(compute.gpu, compute.threads)
        return
    from gaedist.runtime.runner import ray_runner

    with ray_runner(compute, reads, writes, dashboard) as runner:
        yield runner
