"""Jobs on a cluster whose hosts share nothing but S3."""

import numpy as np
import pyarrow.parquet as pq
import pytest

import gaedist
from gaedist.storage import place
from tests.support.data import QUICK, predictions

pytestmark = pytest.mark.cluster


def test_from_ratings_on_s3_to_recommendations_on_s3(cluster, bucket, known, held_out, tmp_path):
    place(f"{bucket}/ratings/2024.csv").write_bytes(known[:4000].to_csv(index=False).encode())
    place(f"{bucket}/ratings/2025.parquet").write_bytes(known[4000:].to_parquet(index=False))
    (tmp_path / "my run.yaml").write_text("model: {k: 6}\ntrain: {epochs: 2}\ntables: {placement: sharded}\n")
    on_two = "--workers", 2, "--json"

    graph = cluster.submit("prepare", f"{bucket}/ratings", "--out", f"{bucket}/graph", *on_two).result()
    training = cluster.submit(
        "train", f"{bucket}/graph", "--out", f"{bucket}/run", "--config", tmp_path / "my run.yaml", *on_two
    )
    report = training.result()
    partitions = [cached_partitions(host) for host in (cluster.head, *cluster.nodes)]
    cluster.submit(
        "recommend", f"{bucket}/run", "--all", "-n", 3, "--out", f"{bucket}/lists.parquet", *on_two
    ).result()

    alone = gaedist.train(known, tmp_path / "alone", set=QUICK)
    assert graph["edges"] == len(known)
    assert report["rmse"] == pytest.approx(alone["rmse"], abs=1e-4)
    assert (
        np.abs(predictions(f"{bucket}/run", held_out) - predictions(tmp_path / "alone", held_out)).max()
        < 1e-3
    )
    assert pq.read_table(place(f"{bucket}/lists.parquet").fetch()).num_rows == 3 * 300
    assert partitions == [0, 12, 12]  # each node fetched its own half, and the head none
    stored = b"".join((place(f"{bucket}/run") / name).read_bytes() for name in ("run.json", "config.yaml"))
    for secret in (cluster.token, cluster.s3.environment["AWS_SECRET_ACCESS_KEY"]):
        assert secret not in training.log and secret.encode() not in stored


def cached_partitions(host):
    files = [file.read_bytes() for file in host.disk.glob("gaedist-cache-*/**/*") if file.is_file()]
    return sum(content.startswith(b"ARROW1") and b"split" in content for content in files)


def test_a_client_without_the_token_is_refused(cluster):
    submission = cluster.submit("models", token=False)

    assert submission.status() == 2 and "token is missing or wrong" in submission.log


def test_a_request_that_cannot_be_met_fails_the_job_with_both_numbers(cluster, bucket, known):
    place(f"{bucket}/r.parquet").write_bytes(known.to_parquet())

    submission = cluster.submit(
        "train", f"{bucket}/r.parquet", "--out", f"{bucket}/$(run); 'x", "--workers", 3, "--gpu"
    )

    assert submission.status(90) == 2
    assert "needs 3 workers with 1 CPU and 1 GPU each, but the cluster has room for 0" in submission.log


def test_a_disk_that_is_not_shared_after_all_is_noticed(cluster, bucket, known):
    place(f"{bucket}/r.parquet").write_bytes(known.to_parquet())
    out = cluster.folder / "disk/graph"

    submission = cluster.submit(
        "prepare", f"{bucket}/r.parquet", "--out", out, "--workers", 2, options=["--shared-disk"]
    )

    assert submission.status() == 2 and f"cannot see {out}" in submission.log


def test_a_detached_job_returns_its_id_at_once(cluster):
    assert cluster.submit("models", options=["--detach", "--json"]).result()["job"].startswith("raysubmit_")


def test_a_search_runs_as_a_job_from_s3_to_s3(cluster, bucket, known):
    place(f"{bucket}/r.parquet").write_bytes(known.to_parquet())
    options = "--trials", 4, "--model", "mf", "--set", "train.max_epochs=30", "--json"

    search = cluster.submit("tune", f"{bucket}/r.parquet", "--out", f"{bucket}/search", *options).result()

    assert search["winner"]["rmse"] <= search["defaults"]["rmse"] + 1e-6
    assert {"best", "report.html", "trials.csv"} <= set(place(f"{bucket}/search").children())
    assert len(gaedist.recommend(f"{bucket}/search/best", 1)) == 20
