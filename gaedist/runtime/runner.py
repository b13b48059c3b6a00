"""The runner that spreads work over a Ray cluster."""

import signal
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import TYPE_CHECKING

from gaedist.parallel.group import Group
from gaedist.parallel.runner import Compute, Job, Result, Runner
from gaedist.runtime import cluster, events
from gaedist.runtime.actors import ActorPool
from gaedist.runtime.gang import run_gang
from gaedist.runtime.tasks import run_tasks
from gaedist.runtime.worker import WorkerSetup
from gaedist.storage import LocalPlace, Place, s3_environment

if TYPE_CHECKING:  # it imports Optuna, which only a search needs
    from gaedist.training.search.state import Search


class RayRunner:
    def __init__(self, compute: Compute, resources: cluster.Resources, setup: WorkerSetup) -> None:
        self.compute, self.resources, self.setup = compute, resources, setup
        self._pool: ActorPool | None = None

    def map(self, work: Callable[[Job], Result], jobs: Iterable[Job]) -> list[Result]:
        self._pool = self._pool or ActorPool(self.compute.workers, self.resources, self.setup)
        return self._pool.map(work, jobs)

    def gang(self, work: Callable[[Group], Result]) -> Result:
        self.release_actors()
        with _own_interrupt_handler():
            return run_gang(work, self.compute, self.resources, self.setup)

    def tasks(self, work: Callable[[Job], Result], jobs: Iterable[Job]) -> list[Result]:
        self.release_actors()
        return run_tasks(work, jobs, self.compute.workers, self.resources, self.setup)

    def release_actors(self) -> None:
        if self._pool:
            self._pool.close()
        self._pool = None


@contextmanager
def ray_runner(
    compute: Compute, reads: Sequence[Place], writes: Place | None, dashboard: bool = False
) -> Iterator[RayRunner]:
    with cluster.connected(compute, dashboard), ExitStack() as stack:
        resources = cluster.worker_resources(compute)
        paths = {each.path: each.path for each in reads if isinstance(each, LocalPlace)}
        if isinstance(writes, LocalPlace):
            # Another node may have a folder of that name on its own disk, where the result would be lost.
            writes.path.mkdir(parents=True, exist_ok=True)
            paths[writes.path] = Path(
                stack.enter_context(NamedTemporaryFile(dir=writes.path, prefix=".")).name
            )
        setup = WorkerSetup(
            int(resources["CPU"]), s3_environment(), stack.enter_context(events.shown_here()), paths
        )
        runner = RayRunner(compute, resources, setup)
        stack.callback(runner.release_actors)
        yield runner


@contextmanager
def trial_cluster(compute: Compute, runner: Runner, writes: Place) -> Iterator[Callable[["Search"], None]]:
    """Trials run on Ray even if each has one worker, and ``runner`` is therefore a local one."""
    from gaedist.runtime.tune import run_trials

    with ExitStack() as stack:
        if not isinstance(runner, RayRunner):
            runner = stack.enter_context(ray_runner(compute, [], writes, dashboard=True))
        runner.release_actors()
        yield partial(run_trials, compute=compute, setup=runner.setup)


@contextmanager
def _own_interrupt_handler() -> Iterator[None]:
    """Ray Train answers Ctrl-C with exit status 0, and leaves its handler in place afterwards."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    handler = signal.getsignal(signal.SIGINT)
    try:
        yield
    except SystemExit as exit:
        raise (exit if exit.code else KeyboardInterrupt()) from None
    finally:
        signal.signal(signal.SIGINT, handler)
