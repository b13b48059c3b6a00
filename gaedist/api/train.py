"""``train``."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, Unpack

import yaml

from gaedist import progress
from gaedist.api.compute import ComputeOptions, compute_of, runner_for
from gaedist.api.graphs import stored_graph
from gaedist.api.inputs import Columns, Inputs
from gaedist.api.settings import Assignments, Config, load_config
from gaedist.errors import UserError
from gaedist.graph import Graph, Split
from gaedist.graph.format import info_file, test_file
from gaedist.ingest import Data
from gaedist.runs import Run
from gaedist.storage import PathLike, Place, place
from gaedist.storage.outputs import Output, write_json
from gaedist.training.plan import fit


def train(
    data: Data,
    out: PathLike,
    *,
    model: str | None = None,
    config: Config = None,
    set: Assignments = (),
    valid: Data | None = None,
    test: Data | None = None,
    refit: bool = False,
    partitions: int | None = None,
    columns: Columns = None,
    overwrite: bool = False,
    **compute: Unpack[ComputeOptions],
) -> dict[str, Any]:
    """Train a model on ratings or a stored graph, and return its report. The same call again resumes.

    Args:
        data: Files, folders or tables in memory, or the folder that ``prepare`` wrote.
        out: The run's folder.
        model: A preset's name; see ``models``.
        config: A YAML file of settings, or its content.
        set: Single settings, which win over ``config``.
        valid: Pairs to stop on. By default some are held out at random.
        test: Pairs to score at the end. They are kept out of training.
        refit: Train once more, on the validation edges too.
        overwrite: Replace another run in ``out``, once this one has succeeded.
    """
    resources, (stored, stored_identity) = compute_of(compute), stored_graph(data) or (None, {})
    stored_split = {key: value for key, value in stored_identity.items() if key.startswith("split.")}
    settings = load_config(config, set, stored_split, **{"model.name": model, "train.refit": refit})
    if stored and (
        valid is not None or partitions or not stored_split.items() <= settings.identity().items()
    ):
        raise UserError(
            f"{data} is a stored graph, so its validation edges and partitions are fixed. "
            "Give --valid, --partitions and split.* settings to 'gaedist prepare'."
        )

    with Output(place(out), "run", overwrite).held() as output:
        given = {Split.TRAIN: None if stored else data, Split.VALID: valid, Split.TEST: test}
        inputs = Inputs.open(given, output.scratch, columns)
        identity = {"partitions": partitions, **stored_identity, **inputs.identity(), **settings.identity()}
        if manifest := output.finished(identity):
            progress.say(
                f"This run is already finished in {output.folder}. Add --overwrite to train it again."
            )
        else:
            draft = output.draft(identity)
            with runner_for(resources, inputs.files, output.folder) as runner:
                if stored and not Graph.is_at(draft / "graph"):
                    inputs.keep_test_rows(draft / "graph")
                    copy_graph(stored, draft / "graph", with_test=test is None)
                elif not Graph.is_at(draft / "graph"):
                    inputs.build(draft / "graph", runner, settings.split, partitions)
                    output.scratch.delete()
                settings.resolved(Graph(draft / "graph"))  # refuses a model that the data cannot feed
                content = runner.gang(partial(fit, draft, settings, bool(stored) and test is not None))
            manifest = output.publish(content)
        return finish(output.folder, manifest)


def finish(folder: Place, manifest: dict[str, Any]) -> dict[str, Any]:
    """Write the files for people beside a run's manifest, and return its report."""
    report = Run(folder / manifest["data"], manifest).report()
    (folder / "config.yaml").write_bytes(yaml.safe_dump(manifest["config"], sort_keys=False).encode())
    write_json(folder / "metrics.json", report)
    return {"run": str(folder), **report}


def copy_graph(source: Place, target: Place, with_test: bool = True) -> None:
    """A run stands alone. On one disk the files are linked, and within S3 the server copies them."""
    left_out = {info_file(source).name} | (set() if with_test else {test_file(source).name})
    names = [name for name in source.children() if name not in left_out and not name.startswith(".")]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda name: (target / name).copy_from(source / name), names))
    info_file(target).copy_from(info_file(source))  # last, since it marks the graph as whole
