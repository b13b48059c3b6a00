"""The files that a graph is built from."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import chain
from typing import Any

from gaedist import progress
from gaedist.config import validate
from gaedist.errors import UserError
from gaedist.graph import Part, Split, SplitSettings, build
from gaedist.graph.format import test_file
from gaedist.ingest import Data, ReadOptions, Source, open_sources, read_rows, write_table
from gaedist.parallel.runner import Runner
from gaedist.storage import Place

Columns = Mapping[str, str] | None
"""For a role (user, item, rating, time), its column's name or position; an empty name ignores it."""

_NAMES = {Split.TRAIN: "training data", Split.VALID: "validation data", Split.TEST: "test data"}
MOST_PARTITIONS = 16_384


@dataclass(frozen=True)
class Inputs:
    sources: dict[Split, list[Source]]
    scratch: Place

    @classmethod
    def open(cls, data: Mapping[Split, Data | None], scratch: Place, columns: Columns) -> "Inputs":
        options = validate(ReadOptions, {"columns": columns})
        sources = {
            split: open_sources(each, scratch, options) for split, each in data.items() if each is not None
        }
        for each in sources.values():
            more = f" and {len(each) - 1} more" if each[1:] else ""
            progress.say(f"Reading {each[0].label}{more}: {each[0].description}")
        if (
            Split.VALID in sources
            and sources[Split.TRAIN][0].has_ratings > sources[Split.VALID][0].has_ratings
        ):
            raise UserError(
                f"The training data has ratings, but {sources[Split.VALID][0].label} has none. Add them."
            )
        return cls(sources, scratch)

    @property
    def files(self) -> list[Place]:
        """The user's own, not the copies of tables in memory."""
        files = (file for each in chain(*self.sources.values()) for file in each.files)
        return [file for file in files if file.parent != self.scratch]

    def identity(self) -> dict[str, Any]:
        """What was read from which content. A file may move or be renamed."""
        return {
            _NAMES[split]: [file for source in sources for file in source.identity()]
            for split, sources in self.sources.items()
        }

    def build(self, folder: Place, runner: Runner, split: SplitSettings, partitions: int | None) -> None:
        if partitions is not None and not 1 <= partitions <= MOST_PARTITIONS:
            raise UserError(f"--partitions must lie between 1 and {MOST_PARTITIONS:,}, but is {partitions}.")
        training = self.sources[Split.TRAIN]
        columns = ["rating"] * training[0].has_ratings + ["time"] * all(each.has_times for each in training)
        parts = [
            Part(piece, kind)
            for kind, sources in self.sources.items()
            for each in sources
            for piece in each.pieces()
        ]
        self.keep_test_rows(folder)
        build(parts, columns, folder, self.scratch, runner, split, partitions)

    def keep_test_rows(self, graph_folder: Place) -> None:
        if Split.TEST in self.sources:
            write_table(read_rows(self.sources[Split.TEST]), test_file(graph_folder))
