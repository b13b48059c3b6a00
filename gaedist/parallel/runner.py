"""Who runs the work: this process, or Ray. The work itself cannot tell."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol, TypeVar

import pyarrow as pa
from pydantic import Field, PositiveInt

from gaedist.config import Settings

if TYPE_CHECKING:
    from gaedist.parallel.group import Group

Job = TypeVar("Job")
Result = TypeVar("Result")


class Compute(Settings):
    workers: PositiveInt = 1
    min_workers: PositiveInt = 1
    """A cluster that has lost nodes may go on with as few as this."""
    threads: PositiveInt | None = None
    """For each worker. By default the workers share out all cores."""
    gpu: bool = False
    gpu_share: float = Field(default=1, gt=0, le=1)
    """Of a GPU, for a trial with one worker."""


class Runner(Protocol):
    def map(self, work: Callable[[Job], Result], jobs: Iterable[Job]) -> list[Result]:
        """Run independent jobs, and return their results in order. A job may be run twice."""

    def gang(self, work: Callable[[Group], Result]) -> Result:
        """Run ``work`` on all workers at once, and return the first one's result. It may be restarted."""

    def tasks(self, work: Callable[[Job], Result], jobs: Iterable[Job]) -> list[Result]:
        """Like ``map``, for jobs that each need a worker's cores and GPU to themselves."""


@dataclass(frozen=True)
class LocalRunner:
    """One worker, in the calling process."""

    gpu: bool = False
    threads: int | None = None

    def __post_init__(self) -> None:
        if self.gpu:  # a missing GPU shows before any data is read
            from gaedist.parallel.group import Group

            Group.alone(gpu=True)

    def map(self, work: Callable[[Job], Result], jobs: Iterable[Job]) -> list[Result]:
        # Each job holds some hundred megabytes, and more than a few wait for the disk anyway.
        pool = ThreadPoolExecutor(self.threads or min(pa.cpu_count(), 8))
        try:
            return list(pool.map(work, jobs))
        finally:
            pool.shutdown(cancel_futures=True)

    def gang(self, work: Callable[[Group], Result]) -> Result:
        from gaedist.ops import use_threads
        from gaedist.parallel.group import Group

        if self.threads:
            use_threads(self.threads)
        return work(Group.alone(self.gpu))

    def tasks(self, work: Callable[[Job], Result], jobs: Iterable[Job]) -> list[Result]:
        return self.gang(lambda _: list(map(work, jobs)))
