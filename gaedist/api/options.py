"""Keyword arguments that several commands share."""

from collections.abc import Mapping
from typing import Any, TypedDict

from gaedist.api.compute import ComputeOptions
from gaedist.config import suggest, validate
from gaedist.errors import UserError
from gaedist.ingest import Data, ReadOptions
from gaedist.parallel.runner import Compute

NO_FILE = "none"
"""In place of a path: go without the file that a published folder would bring."""


class ReadingOptions(TypedDict, total=False):
    """The fields of ``ReadOptions``."""

    columns: Mapping[str, str] | None
    links: str | None
    layout: str | None
    meaning: str | None
    event_weights: Mapping[str, float] | None
    since: Any
    date_order: str | None
    skip_bad_rows: bool


class SideFiles(TypedDict, total=False):
    """Each is a path, a table or a matrix in memory, or a list of these."""

    node_features: Any
    item_features: Any
    user_features: Any
    item_titles: Any
    user_graph: Any
    item_graph: Any


class FileOptions(SideFiles, total=False):
    valid: Data | None
    """Pairs to stop on. By default some are held out by ``split``."""
    test: Data | None
    """Pairs to score at the end. They are kept out of training."""


class ScoringOptions(ReadingOptions, ComputeOptions, total=False):
    """Of the commands that read pairs for a finished run."""


class GraphOptions(ScoringOptions, FileOptions, total=False):
    """Of the commands that build a graph."""

    split: str | None
    """Short for the setting ``split.method``."""
    partitions: int | None


def given(options: Mapping[str, Any], group: Any) -> dict[str, Any]:
    """Those of a group's options that are not at their default of None or False."""
    chosen = {name: options.get(name) for name in group.__annotations__}
    return {name: value for name, value in chosen.items() if value is not None and value is not False}


def spelt(name: str) -> str:
    """An option as the command line has it."""
    return f"--{name.replace('_', '-')}"


def reading_of(options: Mapping[str, Any]) -> ReadOptions:
    return validate(ReadOptions, given(options, ReadingOptions))


def resources_of(options: Mapping[str, Any], accepted: Any) -> Compute:
    """Also refuses the options that are not ``accepted``."""
    if unknown := options.keys() - accepted.__annotations__.keys():
        name = min(unknown)
        raise UserError(f"Unknown option '{name}'. {suggest(name, accepted.__annotations__)}")
    return validate(
        Compute, {name: options[name] for name in ComputeOptions.__annotations__ if name in options}
    )
