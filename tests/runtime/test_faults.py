"""Breaks a running job at seeded moments. ``GAEDIST_FAULTS`` says at how many."""

import os
import random
import time

import numpy as np
import pytest

import gaedist
from gaedist.storage import place
from tests.support.cluster import wait_for
from tests.support.data import predictions

pytestmark = pytest.mark.cluster

FAULTS = ["worker", "driver", "s3", "node"]
# Five moments against four faults: twenty seeds give every pair once.
MOMENTS = ["checkpoint write", "training", "checkpoint write", "partitioning", "second head"]
SETTINGS = [
    "model.k=6",
    "train.epochs=6",
    "train.batch_edges=500",
    "checkpoints.seconds=0",
    "tables.placement=sharded",
]


@pytest.fixture(scope="module")
def unbroken(known, held_out, tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    gaedist.train(known, folder, set=SETTINGS, partitions=4)
    return predictions(folder, held_out)


def has_come(moment, keys, step):
    if moment == "partitioning":
        return any("/coded-" in key for key in keys)
    head = "ranking" if moment == "second head" else "rating"
    steps = [key.split("/")[-2].split("-")[1] for key in keys if f"/weights/{head}-" in key]
    return any(int(each) >= step for each in steps if each.isdigit() and len(each) < 8)


@pytest.mark.parametrize("seed", range(int(os.environ.get("GAEDIST_FAULTS", 3))))
def test_a_broken_run_ends_like_an_unbroken_one(seed, cluster, bucket, known, held_out, unbroken):
    rng, fault, moment = random.Random(seed), FAULTS[seed % 4], MOMENTS[seed % 5]
    place(f"{bucket}/r.parquet").write_bytes(known.to_parquet(index=False))
    command = [
        "train",
        f"{bucket}/r.parquet",
        "--out",
        f"{bucket}/run",
        "--workers",
        2,
        "--partitions",
        4,
        "--json",
    ]
    command += [f"--set={setting}" for setting in SETTINGS]
    submission, step, node = cluster.submit(*command), rng.randint(16, 48), rng.choice(cluster.nodes)

    def keys():
        assert submission.process.poll() is None, submission.log
        return [
            each["Key"] for each in cluster.s3.client.list_objects_v2(Bucket=bucket[5:]).get("Contents", [])
        ]

    # A checkpoint's first file has just appeared, and its manifest has not.
    wait_for(lambda: has_come(moment, keys(), step), 200, moment)
    if moment in ("training", "second head"):
        time.sleep(rng.uniform(0, 0.4))
    if fault == "s3":
        cluster.s3.stop()
        time.sleep(rng.uniform(3, 12))
        cluster.s3.start()
    elif fault == "node":
        node.kill()
        cluster.nodes.remove(node)
    elif fault == "worker":
        (worker,) = node.processes("ray::RayTrainWorker", "ray::_Worker")
        worker.kill()
    else:
        for driver in cluster.head.processes("python -m gaedist"):
            driver.kill()
        assert submission.status() != 0
        submission = cluster.submit(*command)
    try:
        submission.result()
    finally:
        cluster.add_nodes(2 - len(cluster.nodes))

    assert np.abs(predictions(f"{bucket}/run", held_out) - unbroken).max() < 1e-3
    if fault != "s3" and moment != "partitioning":
        assert "Resuming from the checkpoint" in submission.log
    if fault == "node":
        assert "Going on with 1 of 2 workers" in submission.log
