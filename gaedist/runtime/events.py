"""Carries the workers' progress to the process that shows it."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import ray

from gaedist import progress
from gaedist.progress import Event

INTERVAL_SECONDS = 0.5


class _Mailbox:
    def __init__(self) -> None:
        self._events: list[Event] = []

    def put(self, events: list[Event]) -> None:
        self._events += events

    def take(self) -> list[Event]:
        events, self._events = self._events, []
        return events


class Sender:
    """A worker's sink. It bundles a bar's advances, which may come a thousand times a second."""

    def __init__(self, mailbox: Any) -> None:
        self._mailbox, self._sent_at = mailbox, 0.0
        self._waiting: list[Event] = []
        self._lock = threading.Lock()

    def __call__(self, event: Event) -> None:
        with self._lock:
            self._waiting.append(event)
            is_advance = event.title and not event.unit and not event.closed
            if not is_advance or time.monotonic() > self._sent_at + INTERVAL_SECONDS:
                self._mailbox.put.remote(self._waiting)
                self._waiting, self._sent_at = [], time.monotonic()


@contextmanager
def shown_here() -> Iterator[Any]:
    """A mailbox whose events appear in this process."""
    here = {"ray.io/node-id": ray.get_runtime_context().get_node_id()}
    # Without task events, or its polling would bury the real work in the dashboard.
    mailbox = ray.remote(
        num_cpus=0, label_selector=here, max_restarts=-1, max_task_retries=-1, enable_task_events=False
    )(_Mailbox).remote()
    stop, sink = threading.Event(), progress.sink

    def show() -> None:
        stopping = False
        while not stopping:
            stopping = stop.wait(INTERVAL_SECONDS)
            for event in ray.get(mailbox.take.remote()):
                sink(event)

    thread = threading.Thread(target=show, daemon=True)
    thread.start()
    try:
        yield mailbox
    finally:
        stop.set()
        thread.join(10)
        ray.kill(mailbox)
