"""Ray Tune's side of a trial. The actor only directs: it needs no CPU of its own and never loads PyTorch.

The work runs in Ray tasks named after the trial, which is how the dashboard shows it. Ray reuses their
processes, and a trial that crashes takes only its own along.
"""

import json
from dataclasses import dataclass
from typing import Any

import ray
from ray import tune

from gaedist.parallel.runner import Compute
from gaedist.runtime.cluster import Resources
from gaedist.runtime.worker import WorkerSetup


@dataclass(frozen=True)
class TrialContext:
    compute: Compute
    resources: Resources  # of one worker
    setup: WorkerSetup


class TrialActor(tune.Trainable):
    """Its config has the trial's ``name``, and its ``segments``, packed so that only workers open them."""

    def setup(self, config: dict[str, Any], context: TrialContext) -> None:
        self.context = context

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        return True

    def step(self) -> dict[str, str]:
        try:
            outcome = self._run(self.config["name"], self.config["segments"][self.iteration])
        except Exception as error:
            cause = getattr(error, "cause", None) or error
            outcome = {"error": f"{type(cause).__name__}: {str(cause).strip()[:500]}"}
        return {"outcome": json.dumps(outcome)}  # as text, or Tune would flatten it

    def _run(self, name: str, segment: bytes) -> dict[str, Any]:
        context = self.context
        if context.compute.workers > 1:
            options = {"num_cpus": 0, "max_retries": 0, "label_selector": _this_node()}
        else:
            options = {"num_cpus": context.resources["CPU"], "num_gpus": context.resources.get("GPU", 0)}
        return dict(ray.get(_advance.options(name=name, **options).remote(context, segment)))


# One retry covers a lost node. Without max_calls, Ray would start a process for each task that has a GPU.
@ray.remote(max_retries=1, max_calls=0, scheduling_strategy="DEFAULT")
def _advance(context: TrialContext, segment: bytes) -> Any:
    from gaedist.parallel.group import Group

    work = ray.cloudpickle.loads(segment)
    if context.compute.workers > 1:
        from gaedist.runtime.gang import run_gang

        return run_gang(work, context.compute, context.resources, context.setup)
    context.setup()
    return work(Group.alone(context.compute.gpu))


def _this_node() -> dict[str, str]:
    return {"ray.io/node-id": ray.get_runtime_context().get_node_id()}
