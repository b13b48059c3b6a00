"""Progress bars and messages, on stderr. Workers send their events to the process that shows them."""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any, NamedTuple

from rich import box
from rich.console import Console
from rich.live import Live
from rich.progress import BarColumn, Progress, TaskID, TextColumn
from rich.table import Table

log = logging.getLogger("gaedist")
console = Console(stderr=True, markup=False, highlight=False)

LOG_EVERY_SECONDS = 10


class Event(NamedTuple):
    """News of the bar called ``title``; without a title, ``text`` is a message."""

    title: str
    text: str = ""
    advance: float = 0
    total: float | None = None
    unit: str = ""  # given when the bar opens
    closed: bool = False


def per_second(rate: float, unit: str) -> str:
    return f"{rate / 1e6:,.1f} M {unit}/s" if rate >= 1e5 else f"{rate:,.0f} {unit}/s"


@dataclass
class _Shown:
    task: TaskID
    unit: str
    done: float
    total: float = 0
    text: str = ""
    advanced: float = 0  # since it opened: a resumed bar starts part-way
    opened: float = field(default_factory=time.monotonic)
    logged: float = field(default_factory=time.monotonic)

    def status(self) -> str:
        rate = self.advanced / max(time.monotonic() - self.opened, 1e-3)
        left = timedelta(seconds=round(max(self.total - self.done, 0) / rate)) if rate else "?"
        share = min(self.done / (self.total or 1), 1)
        return f"{share:4.0%}  {per_second(rate, self.unit)}  {left} left  {self.text}".rstrip()


class Display:
    """Draws bars on a terminal or in a notebook. Elsewhere it logs a line now and then."""

    def __init__(self) -> None:
        self.live = console.is_terminal or console.is_jupyter
        self._shown: dict[str, _Shown] = {}
        self._lock = threading.Lock()
        title, status = (
            TextColumn(f"{{task.{name}}}", markup=False) for name in ("description", "fields[status]")
        )
        self._bars = Progress(
            title, BarColumn(20), status, console=console, transient=True, refresh_per_second=4
        )

    def __call__(self, event: Event) -> None:
        with self._lock:
            if not event.title:
                log.info("%s", event.text)
            elif event.unit:
                self._open(event)
            elif event.closed:
                self._close(event.title)
            elif event.title in self._shown:
                self._update(self._shown[event.title], event)

    def _open(self, event: Event) -> None:
        self._close(event.title)  # a restarted worker opens its bar again
        task = self._bars.add_task(event.title, total=event.total, completed=int(event.advance), status="")
        self._shown[event.title] = _Shown(task, event.unit, event.advance, event.total or 0)
        if self.live:
            self._bars.start()

    def _update(self, shown: _Shown, event: Event) -> None:
        shown.done, shown.advanced = shown.done + event.advance, shown.advanced + event.advance
        shown.total, shown.text = event.total or shown.total, event.text or shown.text
        if self.live:
            self._bars.update(shown.task, completed=shown.done, total=shown.total, status=shown.status())
        elif time.monotonic() - shown.logged > LOG_EVERY_SECONDS:
            shown.logged = time.monotonic()
            log.info("%s: %s", event.title, shown.status())

    def _close(self, title: str) -> None:
        if title in self._shown:
            self._bars.remove_task(self._shown.pop(title).task)
        if self.live and not self._shown:
            self._bars.stop()


sink: Callable[[Event], None] = Display()
"""Where this process's events go."""


def say(text: str) -> None:
    sink(Event("", text))


class Bar(NamedTuple):
    """A handle that any worker may advance."""

    title: str
    shown: bool = True

    def send(self, **news: Any) -> None:
        if self.shown:
            sink(Event(self.title, **news))

    def advance(self, amount: float, text: str = "", total: float | None = None) -> None:
        self.send(advance=amount, text=text, total=total)


_are_hidden = ContextVar("are_hidden", default=False)


@contextmanager
def hidden() -> Iterator[None]:
    """This thread opens no bars."""
    token = _are_hidden.set(True)
    try:
        yield
    finally:
        _are_hidden.reset(token)


@contextmanager
def bar(title: str, total: float, unit: str, done: float = 0, shown: bool = True) -> Iterator[Bar]:
    """Workers that go in step all open the bar, and only the first has it ``shown``."""
    handle = Bar(title, shown and not _are_hidden.get())
    handle.send(advance=done, total=total, unit=unit)
    try:
        yield handle
    finally:
        handle.send(closed=True)


class LiveTable:
    """On a terminal its latest rows are redrawn. Elsewhere a row is logged once it is final."""

    def __init__(self, live: Live | None) -> None:
        self._live = live
        self._rows: dict[int, dict[str, str]] = {}

    def update(self, number: int, row: Mapping[str, Any], is_final: bool) -> None:
        cells = {
            name: f"{value:.4g}" if isinstance(value, float) else "" if value is None else str(value)
            for name, value in row.items()
        }
        self._rows[number] = cells
        if self._live:
            drawn = Table(*cells, box=box.SIMPLE_HEAD)
            for each in sorted(self._rows)[-max(console.height - 8, 4) :]:
                drawn.add_row(*(cell[:40] for cell in self._rows[each].values()))
            self._live.update(drawn, refresh=True)
        elif is_final:
            say(", ".join(f"{name} {cell}" for name, cell in cells.items() if cell))


@contextmanager
def table() -> Iterator[LiveTable]:
    with (
        Live(console=console, auto_refresh=False)
        if console.is_terminal or console.is_jupyter
        else nullcontext() as live
    ):
        yield LiveTable(live)
