"""What a command learns from or describes: files to build a graph of, or a stored graph."""

import os
from collections.abc import Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

from gaedist.api.inputs import Inputs
from gaedist.api.options import GraphOptions, ReadingOptions, SideFiles, given, spelt
from gaedist.api.settings import Assignments, Config, Layers
from gaedist.errors import UserError
from gaedist.graph import Graph, SplitSettings
from gaedist.graph.format import info_file, test_file
from gaedist.ingest import Data
from gaedist.ingest.side import SideOptions
from gaedist.parallel.runner import Runner
from gaedist.runs import Run
from gaedist.storage import Place, place
from gaedist.storage.outputs import UNFINISHED, read_manifest


class StoredGraph(NamedTuple):
    folder: Place  # with its files
    identity: dict[str, Any]


class TrainingData:
    def __init__(self, data: Data, options: GraphOptions, stored: StoredGraph | None) -> None:
        self._data, self._options = None if stored else data, options
        self._stored = stored.folder if stored else None
        self._stored_identity = stored.identity if stored else {}
        self.has_new_test = False

    def settings(self, config: Config, assignments: Assignments, **options: Any) -> Layers:
        """The command's settings, on top of those that a stored graph was made with."""
        base = settings_in(self._stored_identity, "split", "side")
        layers = Layers(config, assignments, base, {"split.method": self._options.get("split"), **options})
        self._side = layers.take("side", SideOptions)
        return layers

    def open(self, scratch: Place, split: SplitSettings) -> dict[str, Any]:
        """Find the files' formats and columns, and return the data's identity."""
        if self._stored:
            self.refuse_changes(split)
        self.inputs = Inputs.open(self._data, self._options, split, self._side, scratch)
        self.has_new_test = bool(self._stored and self.inputs.sources)
        return {
            "partitions": self._options.get("partitions"),
            **self._stored_identity,
            **self.inputs.identity(),
        }

    def refuse_changes(self, split: SplitSettings, *also_fixed: str) -> None:
        """A stored graph can only be given a test, which the reading options then describe."""
        options, stored = given(self._options, GraphOptions), Layers(self._stored_identity, ())
        fixed = ["valid", "partitions", "since", "links", *also_fixed, *SideFiles.__annotations__]
        if "test" not in options:
            fixed += ReadingOptions.__annotations__
        changed = [spelt(name) for name in dict.fromkeys(fixed) if name in options]
        changed += ["split.* settings"] * (split != stored.take("split", SplitSettings))
        changed += ["side.* settings"] * (self._side != stored.take("side", SideOptions))
        if changed:
            raise UserError(
                "The edges, splits, partitions and side data of a stored graph are fixed. "
                f"Give {', '.join(changed)} to 'gaedist prepare', with the original files."
            )

    def store(self, folder: Place, runner: Runner) -> Graph:
        """Put the graph into ``folder``, unless an earlier attempt has."""
        if Graph.is_at(folder):
            return Graph(folder)
        if self._stored:
            self.inputs.keep_test_rows(folder)
            copy_graph(self._stored, folder, [test_file(folder).name] * self.has_new_test)
        else:
            self.inputs.build(folder, runner)
            self.inputs.scratch.delete()
        return Graph(folder)


def as_folder(data: Data) -> Place | None:
    return place(data) if isinstance(data, str | os.PathLike | Place) and not place(data).is_file() else None


def stored_graph(data: Data) -> StoredGraph | None:
    """None unless ``data`` names what ``prepare`` wrote."""
    folder = as_folder(data)
    if not folder or not any((folder / name).is_file() for name in ("graph.json", UNFINISHED)):
        return None
    manifest = read_manifest(folder, "graph")
    return StoredGraph(folder / manifest["data"], manifest["identity"])


def graph_in(data: Data) -> StoredGraph | None:
    """Like ``stored_graph``, for a run's folder too."""
    if (folder := as_folder(data)) and (folder / "run.json").is_file():
        run = Run.open(folder)
        return StoredGraph(run.graph().folder, run.manifest["identity"])
    return stored_graph(data)


def settings_in(identity: Mapping[str, Any], *sections: str) -> dict[str, Any]:
    return {key: value for key, value in identity.items() if key.partition(".")[0] in sections}


def copy_graph(source: Place, target: Place, left_out: Collection[str] = ()) -> None:
    copy_files(source, target, [info_file(source).name, *left_out])
    info_file(target).copy_from(info_file(source))  # last, since it marks the graph as whole


def copy_files(source: Place, target: Place, left_out: Collection[str] = ()) -> None:
    """On one disk the files are linked, and within S3 the server copies them."""
    names = [name for name in source.children() if name not in left_out and not name.startswith(".")]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda name: (target / name).copy_from(source / name), names))
