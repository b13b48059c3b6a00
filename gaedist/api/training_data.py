"""What ``train`` and ``tune`` learn from: files to build a graph of, or a stored graph."""

from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from gaedist.api.graphs import stored_graph
from gaedist.api.inputs import Columns, Inputs
from gaedist.errors import UserError
from gaedist.graph import Graph, Split
from gaedist.graph.format import info_file, test_file
from gaedist.ingest import Data
from gaedist.parallel.runner import Runner
from gaedist.storage import Place
from gaedist.training.settings import RunConfig


class TrainingData:
    def __init__(
        self, data: Data, valid: Data | None, test: Data | None, partitions: int | None, columns: Columns
    ) -> None:
        stored = stored_graph(data)
        self._stored = stored[0] if stored else None
        self._stored_identity = stored[1] if stored else {}
        self._given = {Split.TRAIN: None if self._stored else data, Split.VALID: valid, Split.TEST: test}
        self._partitions, self._columns = partitions, columns
        self.has_new_test = bool(self._stored) and test is not None
        self.split_settings = {
            key: value for key, value in self._stored_identity.items() if key.startswith("split.")
        }
        """Those that a stored graph was made with."""

    def open(self, scratch: Place, config: RunConfig) -> dict[str, Any]:
        """Find the files' formats and columns, and return the data's identity."""
        has_other_split = not self.split_settings.items() <= config.identity().items()
        if self._stored and (self._given[Split.VALID] is not None or self._partitions or has_other_split):
            raise UserError(
                "The validation edges and partitions of a stored graph are fixed. "
                "Give --valid, --partitions and split.* settings to 'gaedist prepare'."
            )
        self.inputs, self._split = Inputs.open(self._given, scratch, self._columns), config.split
        return {"partitions": self._partitions, **self._stored_identity, **self.inputs.identity()}

    def store(self, folder: Place, runner: Runner) -> Graph:
        """Put the graph into ``folder``, unless an earlier attempt has."""
        if Graph.is_at(folder):
            return Graph(folder)
        if self._stored:
            self.inputs.keep_test_rows(folder)
            copy_graph(self._stored, folder, [test_file(folder).name] * self.has_new_test)
        else:
            self.inputs.build(folder, runner, self._split, self._partitions)
            self.inputs.scratch.delete()
        return Graph(folder)


def copy_graph(source: Place, target: Place, left_out: Collection[str] = ()) -> None:
    copy_files(source, target, [info_file(source).name, *left_out])
    info_file(target).copy_from(info_file(source))  # last, since it marks the graph as whole


def copy_files(source: Place, target: Place, left_out: Collection[str] = ()) -> None:
    """On one disk the files are linked, and within S3 the server copies them."""
    names = [name for name in source.children() if name not in left_out and not name.startswith(".")]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda name: (target / name).copy_from(source / name), names))
