"""Several workers on a real Ray on this machine."""

import json
import os
import sys
import time
from contextlib import suppress

import numpy as np
import psutil
import pytest
import ray
import torch
from ray.core.generated.autoscaler_pb2 import ClusterConfig

import gaedist
from gaedist.parallel.runner import Compute
from gaedist.runtime import cluster
from gaedist.runtime.runner import ray_runner
from tests.support.cluster import wait_for
from tests.support.data import QUICK, predictions

pytestmark = pytest.mark.ray


@pytest.fixture(scope="class")
def three_cpus():
    with cluster.connected(Compute(workers=3, threads=1)):
        yield


@pytest.mark.usefixtures("three_cpus")
class TestOnOneRay:
    def test_two_workers_give_one_workers_run(self, known, held_out, tmp_path):
        alone = gaedist.train(known, tmp_path / "alone", set=QUICK, test=held_out)

        together = gaedist.train(known, tmp_path / "together", set=QUICK, test=held_out, workers=2)

        assert together["ndcg@20"] == pytest.approx(alone["ndcg@20"], abs=1e-3)
        assert (
            np.abs(predictions(tmp_path / "together", known) - predictions(tmp_path / "alone", known)).max()
            < 1e-3
        )

    def test_presets_are_compared_as_tasks(self, known, tmp_path):
        together, alone = (
            gaedist.compare(
                known, tmp_path / str(workers), models="mf,biases,knn", set=QUICK, workers=workers
            )
            for workers in (2, 1)
        )

        assert [row["rmse"] for row in together["models"]] == pytest.approx(
            [row["rmse"] for row in alone["models"]]
        )

    def test_a_bad_row_that_an_actor_meets_is_the_users_error(self, known, tmp_path):
        (tmp_path / "r.csv").write_text(known.to_csv(index=False) + "1,2,NaN\n")

        with pytest.raises(gaedist.UserError, match=f"line {len(known) + 2:,}"):
            gaedist.prepare(tmp_path / "r.csv", tmp_path / "graph", workers=2)

    def test_one_workers_error_soon_ends_the_others_and_is_not_retried(self, tmp_path):
        def work(group):
            if group.rank == 1:
                with (tmp_path / "attempts").open("a") as attempts:
                    attempts.write("x")
                raise ZeroDivisionError("on the second worker")
            group.sum(torch.zeros(1))

        began = time.monotonic()
        with (
            ray_runner(Compute(workers=2), [], None) as runner,
            pytest.raises(ZeroDivisionError, match="second"),
        ):
            runner.gang(work)

        assert time.monotonic() - began < 120  # the collective's own timeout is half an hour
        assert (tmp_path / "attempts").read_text() == "x"

    def test_the_job_of_an_actor_that_dies_goes_to_another(self, tmp_path):
        def work(job):
            if job == 3 and not (tmp_path / "died").exists():
                (tmp_path / "died").touch()
                os._exit(1)
            return job * job

        with ray_runner(Compute(workers=2), [], None) as runner:
            assert runner.map(work, range(8)) == [job * job for job in range(8)]
        assert (tmp_path / "died").exists()

    def test_the_autoscalers_maximum_bounds_a_request(self, monkeypatch):
        nodes = {"resources": {"CPU": 8, "GPU": 4}, "max_count": 2, "name": "gpu"}
        key, namespace = (
            ray._raylet.GCS_AUTOSCALER_CLUSTER_CONFIG_KEY,
            ray._raylet.GCS_AUTOSCALER_STATE_NAMESPACE,
        )
        store = ray.experimental.internal_kv
        store._internal_kv_put(
            key, ClusterConfig(node_group_configs=[nodes]).SerializeToString(), namespace=namespace
        )
        monkeypatch.setenv("GAEDIST_WAIT_SECONDS", "1")
        try:
            resources = cluster.worker_resources(Compute(workers=8, gpu=True))
            with pytest.raises(
                gaedist.UserError, match=r"needs 9 workers .* room for 8, even at the maximum"
            ):
                cluster.worker_resources(Compute(workers=9, gpu=True))
            with pytest.raises(gaedist.UserError, match="room for 0 workers, and at least 1"):
                cluster.await_workers(Compute(workers=8, gpu=True), resources)
        finally:
            store._internal_kv_del(key, namespace=namespace)

        assert resources == {"CPU": 2, "GPU": 1}


@pytest.mark.cluster
def test_a_run_with_little_shared_memory_leaves_no_worker_when_killed_and_resumes(known, tmp_path, caplog):
    known.to_parquet(ratings := tmp_path / "r.parquet")
    settings = ["model.k=6", "train.epochs=2", "train.batch_edges=40", "checkpoints.seconds=0.2"]
    gaedist.train(ratings, tmp_path / "whole", set=settings)
    command = [sys.executable, "-m", "gaedist", "train", ratings, "--out", tmp_path / "run", "--workers=2"]
    command += [f"--set={setting}" for setting in settings]
    # Docker's default; this needs root, and is left out elsewhere.
    small = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs -o size=64m shm /dev/shm && exec "$@"', "sh"]

    def has_saved_steps():
        return any(
            json.loads(file.read_text())["stages"].get("rating")
            for file in tmp_path.glob("run/*/checkpoint.json")
        )

    first = psutil.Popen([*small * (os.geteuid() == 0), *command])
    try:
        wait_for(has_saved_steps, 200, "a checkpoint")
        children = first.children(recursive=True)
    finally:
        first.kill()
    _, orphans = psutil.wait_procs(children, timeout=20)
    busy = [
        orphan for orphan in orphans if orphan.status() != psutil.STATUS_ZOMBIE and "Train" in orphan.name()
    ]
    for orphan in orphans:
        with suppress(psutil.NoSuchProcess):
            orphan.kill()
    with caplog.at_level("INFO", "gaedist"):
        gaedist.train(ratings, tmp_path / "run", set=settings)

    assert not busy
    assert "Resuming from the checkpoint" in caplog.text
    assert np.abs(predictions(tmp_path / "run", known) - predictions(tmp_path / "whole", known)).max() < 1e-3
