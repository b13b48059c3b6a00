"""``prepare`` and ``inspect``."""

import os
from tempfile import TemporaryDirectory
from typing import Any, Unpack

from gaedist.api.compute import ComputeOptions, compute_of, runner_for
from gaedist.api.inputs import Columns, Inputs
from gaedist.api.settings import Assignments, Config, load_config
from gaedist.config import flatten
from gaedist.graph import Graph, Split
from gaedist.ingest import Data
from gaedist.runs import Run
from gaedist.storage import PathLike, Place, place
from gaedist.storage.outputs import UNFINISHED, Output, read_manifest


def prepare(
    data: Data,
    out: PathLike,
    *,
    valid: Data | None = None,
    test: Data | None = None,
    partitions: int | None = None,
    columns: Columns = None,
    config: Config = None,
    set: Assignments = (),
    overwrite: bool = False,
    **compute: Unpack[ComputeOptions],
) -> dict[str, Any]:
    """Store ratings as a partitioned graph, and describe it. Of the settings, only ``split.*`` count."""
    split, resources = load_config(config, set).split, compute_of(compute)
    with Output(place(out), "graph", overwrite).held() as output:
        inputs = Inputs.open(
            {Split.TRAIN: data, Split.VALID: valid, Split.TEST: test}, output.scratch, columns
        )
        identity = {
            **inputs.identity(),
            **dict(flatten({"split": split.model_dump()})),
            "partitions": partitions,
        }
        if not (manifest := output.finished(identity)):
            draft = output.draft(identity)
            with runner_for(resources, inputs.files, output.folder) as runner:
                inputs.build(draft, runner, split, partitions)
            manifest = output.publish({})
        return {"graph": str(output.folder), **Graph(output.folder / manifest["data"]).summary()}


def inspect(data: Data, *, columns: Columns = None, **compute: Unpack[ComputeOptions]) -> dict[str, Any]:
    """Count the users, items and edges of files, a stored graph or a run, and what was skipped."""
    if manifest := stored_graph(data):
        return Graph(manifest[0]).summary()
    if isinstance(data, str | os.PathLike | Place) and (place(data) / "run.json").is_file():
        return Run.open(place(data)).graph().summary()
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        return {
            key: value
            for key, value in prepare(data, folder, columns=columns, **compute).items()
            if key != "graph"
        }


def stored_graph(data: Data) -> tuple[Place, dict[str, Any]] | None:
    """The folder with its files, and its identity, if ``data`` names what ``prepare`` wrote."""
    if not isinstance(data, str | os.PathLike | Place):
        return None
    folder = place(data)
    if folder.is_file() or not any((folder / name).is_file() for name in ("graph.json", UNFINISHED)):
        return None
    manifest = read_manifest(folder, "graph")
    return folder / manifest["data"], manifest["identity"]
