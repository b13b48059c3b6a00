"""The cluster: joining or starting one, and fitting workers into it."""

import logging
import os
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import pyarrow as pa
import ray
from ray._private.state import state
from ray.autoscaler.sdk import request_resources

from gaedist import progress
from gaedist.errors import UserError
from gaedist.parallel.runner import Compute

MOST_DEFAULT_THREADS = 16
OBJECT_STORE_BYTES = 2**28  # data travels through files and collectives, so little is needed

Resources = Mapping[str, float]


@contextmanager
def connected(compute: Compute, dashboard: bool = False) -> Iterator[None]:
    """Use the Ray that this program has, or the one at ``RAY_ADDRESS``, or else start a private one."""
    if ray.is_initialized():
        yield
        return
    options = {"logging_level": logging.ERROR, "log_to_driver": False}
    if "RAY_ADDRESS" in os.environ:
        context = ray.init(**options)
    else:
        progress.say("Starting Ray on this machine.")
        cpus = max(pa.cpu_count(), compute.workers * (compute.threads or 1))
        context = ray.init(
            "local",
            num_cpus=cpus,
            include_dashboard=dashboard,
            object_store_memory=OBJECT_STORE_BYTES,
            **options,
        )
    if dashboard and context.dashboard_url:
        progress.say(f"Ray dashboard: http://{context.dashboard_url} ('ray get-auth-token' prints its token)")
    try:
        yield
    finally:
        ray.shutdown()


class NodeGroup(NamedTuple):
    resources: Resources
    nodes: float  # may be infinite


def living_nodes() -> list[NodeGroup]:
    return [NodeGroup(node["Resources"], 1) for node in ray.nodes() if node["Alive"]]


def autoscaled_nodes() -> list[NodeGroup]:
    """The most that the autoscaler may start; nothing if there is none."""
    config = state.get_cluster_config()
    groups = config.node_group_configs if config else []
    # The protocol's "no limit" is -1.
    return [
        NodeGroup(dict(each.resources), each.max_count if each.max_count >= 0 else float("inf"))
        for each in groups
    ]


def room_for(worker: Resources, groups: Sequence[NodeGroup]) -> float:
    """How many such workers fit. A worker cannot span nodes."""
    per_node = [
        min(group.resources.get(name, 0) // need for name, need in worker.items()) for group in groups
    ]
    return sum(count * group.nodes for count, group in zip(per_node, groups, strict=True) if count)


def wait_seconds() -> float:
    """How long to wait for nodes or free resources."""
    return float(os.environ.get("GAEDIST_WAIT_SECONDS") or 600)


def worker_resources(compute: Compute, copies: int = 1) -> dict[str, float]:
    """What each worker reserves. Refuses a request that the cluster can never meet."""
    gpu = {"GPU": compute.gpu_share if compute.workers == 1 else 1.0} if compute.gpu else {}
    shapes = living_nodes(), autoscaled_nodes()
    choices = [compute.threads] if compute.threads else range(MOST_DEFAULT_THREADS, 0, -1)
    for groups in shapes:
        for threads in choices:
            if room_for({"CPU": threads, **gpu}, groups) >= copies * compute.workers:
                return {"CPU": threads, **gpu}
    least = {"CPU": choices[-1], **gpu}
    each = " and ".join(f"{count:g} {name}" for name, count in least.items())
    most = max(room_for(least, groups) for groups in shapes)
    raise UserError(
        f"This needs {compute.workers} workers with {each} each, but the cluster has room for {most:g}"
        f"{', even at the maximum of its autoscaler' if shapes[1] else ''}. Lower --workers, or add nodes."
    )


def trials_at_once(compute: Compute, wanted: int) -> tuple[int, dict[str, float]]:
    """How many trials fit side by side, and what each of their workers reserves."""
    least = worker_resources(compute) | {"CPU": compute.threads or 1}
    room = max(room_for(least, groups) for groups in (living_nodes(), autoscaled_nodes()))
    parallel = int(min(wanted, room / compute.workers))
    return parallel, worker_resources(compute, parallel)


def await_workers(compute: Compute, worker: Resources) -> int:
    """How many workers to start now: all, or as many as fit once waiting for new nodes is in vain."""
    deadline, has_asked = time.monotonic() + wait_seconds(), False
    while (room := room_for(worker, living_nodes())) < compute.workers:
        is_enough = room >= min(compute.min_workers, compute.workers)
        may_grow = room_for(worker, autoscaled_nodes()) > room
        if is_enough and (not may_grow or time.monotonic() > deadline):
            break
        if time.monotonic() > deadline:
            raise UserError(
                f"After {wait_seconds():g} s the cluster has room for {room:g} workers, and at least "
                f"{compute.min_workers} are needed. Add nodes, then repeat the command to resume."
            )
        if not has_asked:
            progress.say(f"Waiting for nodes: there is room for {room:g} of {compute.workers} workers.")
            request_resources(bundles=[{name: int(need) for name, need in worker.items()}] * compute.workers)
            has_asked = True
        time.sleep(1)
    if has_asked:
        request_resources(bundles=[])  # or the autoscaler would keep these nodes for ever
    return int(min(room, compute.workers))
