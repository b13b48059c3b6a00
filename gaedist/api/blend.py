"""``blend``."""

from collections.abc import Sequence
from functools import partial
from typing import Any, Unpack, cast

from gaedist.api.compute import ComputeOptions, compute_of, runner_for
from gaedist.api.train import finish
from gaedist.api.training_data import copy_graph, settings_in
from gaedist.errors import UserError
from gaedist.graph import Graph
from gaedist.models import Task
from gaedist.runs import Run
from gaedist.storage import PathLike, place
from gaedist.storage.outputs import Output
from gaedist.training.blending import fit_blend
from gaedist.training.settings import RunConfig


def blend(
    runs: Sequence[PathLike],
    out: PathLike,
    *,
    head: str | None = None,
    overwrite: bool = False,
    **compute: Unpack[ComputeOptions],
) -> dict[str, Any]:
    """Make a run whose scores are a weighted sum of these runs'. The validation edges decide the weights.

    Args:
        runs: Finished runs on one graph.
        head: ``rating`` or ``ranking``; by default the first that all runs have.
    """
    if isinstance(runs, str) or len(runs) < 2:
        raise UserError("A blend needs at least two runs.")
    members, folder = [Run.open(place(each)) for each in runs], place(out)
    data, graph = _data_of(members[0]), members[0].graph()
    for name, run in zip(runs, members, strict=True):
        if _data_of(run) != data:
            raise UserError(f"{name} has other data or another split than {runs[0]}. Train all on one graph.")
        if run.needs_code or not run.as_validated() or place(name) == folder:
            raise UserError(
                f"{name} cannot be blended: it is the --out, has a model of your own, or used --from."
            )
    if not graph.relation.valid_edges:
        raise UserError("A blend's weights need validation edges, and these runs have none.")
    model = {
        "name": "blend",
        "task": _task(members, head, graph),
        "members": [run.model.model_dump(mode="json") for run in members],
    }
    refit = {"train.refit": any(run.is_refitted for run in members)}
    settings = RunConfig.of(settings_in(data, "split"), {"model": model}, refit)
    with Output(folder, "run", overwrite).held() as output:
        identity = data | settings.identity() | {"runs": [run.data.name for run in members]}
        if not (manifest := output.finished(identity)):
            copy_graph(graph.folder, (draft := output.draft(identity)) / "graph")
            with runner_for(compute_of(compute), [run.data for run in members], folder) as runner:
                manifest = output.publish(runner.gang(partial(fit_blend, draft, settings, members)))
        return finish(folder, manifest)


def _data_of(run: Run) -> dict[str, Any]:
    """The part of its identity that says which graph it has."""
    identity = run.manifest["identity"]
    own = settings_in(identity, "model", "train", "tables", "seed", "runs", "--from")
    return {key: value for key, value in identity.items() if key not in own}


def _task(runs: Sequence[Run], wanted: str | None, graph: Graph) -> Task:
    shared = [task for task in ("rating", "ranking") if all(task in run.model.tasks(graph) for run in runs)]
    if not shared or wanted not in (None, *shared):
        have = ", ".join(f"{run.model.name} has {' and '.join(run.model.tasks(graph))}" for run in runs)
        raise UserError(
            f"These runs do not all have {f'a {wanted} head' if wanted else 'one kind of head'}: {have}."
        )
    return cast(Task, wanted or shared[0])
