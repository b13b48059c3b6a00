"""A pool of Ray actors for independent jobs. A job whose actor dies goes to another."""

from collections import Counter, deque
from collections.abc import Callable, Iterable
from typing import Any

import ray

from gaedist import progress
from gaedist.errors import StorageError, UserError
from gaedist.parallel.runner import Job, Result
from gaedist.runtime.cluster import Resources, wait_seconds
from gaedist.runtime.worker import WorkerSetup

ATTEMPTS = 4
MOST_JOBS_PER_ACTOR = 8


class _Worker:
    def start(self, setup: WorkerSetup) -> None:
        setup()

    def run(self, work: Callable[[Job], Result], job: Job) -> Result:
        return work(job)


class ActorPool:
    """Jobs go only to actors that have started, so one that the cluster has no room for holds nothing up."""

    def __init__(self, size: int, resources: Resources, setup: WorkerSetup) -> None:
        self._slots, self._setup = min(setup.threads, MOST_JOBS_PER_ACTOR), setup
        options = {
            "num_cpus": resources["CPU"],
            "max_concurrency": self._slots,
            "scheduling_strategy": "SPREAD",
        }
        self._kind = ray.remote(**options)(_Worker)
        self._actors: set[Any] = set()
        self._idle: deque[Any] = deque()  # an actor once for each job that it can take
        self._calls: dict[
            Any, tuple[Any, int | None]
        ] = {}  # the actor, and its job's number unless it is starting
        for _ in range(size):
            self._add_actor()

    def map(self, work: Callable[[Job], Result], jobs: Iterable[Job]) -> list[Result]:
        listed, shared_work = list(jobs), ray.put(work)
        waiting, failures = deque(range(len(listed))), Counter[int | None]()
        results: dict[int, Result] = {}
        while len(results) < len(listed):
            while waiting and self._idle:
                actor, number = self._idle.popleft(), waiting.popleft()
                self._calls[actor.run.remote(shared_work, listed[number])] = actor, number
            call = self._next_finished()
            actor, finished = self._calls.pop(call)
            try:
                result = ray.get(call)
            except (ray.exceptions.RayActorError, ray.exceptions.OutOfMemoryError, StorageError) as error:
                failures[finished] += 1
                if failures[finished] >= ATTEMPTS * (1 if finished is not None else len(self._actors)):
                    raise getattr(error, "cause", None) or error from None
                waiting.extend([] if finished is None else [finished])
                self._replace(actor)
                continue
            except ray.exceptions.RayTaskError as error:
                raise error.cause from error
            self._idle.extend([actor] * (self._slots if finished is None else actor in self._actors))
            if finished is not None:
                results[finished] = result
        return [results[number] for number in range(len(listed))]

    def close(self) -> None:
        for actor in self._actors:
            ray.kill(actor)

    def _next_finished(self) -> Any:
        is_working = any(number is not None for _, number in self._calls.values())
        ready, _ = ray.wait(list(self._calls), timeout=None if is_working else wait_seconds())
        if not ready:
            raise UserError(
                f"No worker started within {wait_seconds():g} s: the cluster is busy, or has lost its nodes."
            )
        return ready[0]

    def _add_actor(self) -> None:
        actor = self._kind.remote()
        self._actors.add(actor)
        self._calls[actor.start.remote(self._setup)] = actor, None

    def _replace(self, actor: Any) -> None:
        if actor in self._actors:
            progress.say("A worker was lost. Its jobs go to the others.")
            self._actors.remove(actor)
            self._idle = deque(each for each in self._idle if each != actor)
            ray.kill(actor)
            self._add_actor()
