"""Every path on S3, with one worker."""

import pandas as pd
import pytest

import gaedist
from gaedist.storage import place
from tests.support.data import QUICK, edges_of, graph_of, predictions

pytestmark = pytest.mark.s3


def test_s3_gives_what_a_disk_gives(s3_url, known, held_out, tmp_path):
    for name, rows in (("ratings.csv", known), ("test.csv", held_out)):
        place(f"{s3_url}/{name}").write_bytes(rows.to_csv(index=False).encode())
    place(f"{s3_url}/quick.yaml").write_bytes(b"model.k: 6\ntrain.epochs: 2")
    local = gaedist.train(known, tmp_path / "run", set=QUICK, test=held_out)

    gaedist.prepare(f"{s3_url}/ratings.csv", f"{s3_url}/graph", test=f"{s3_url}/test.csv")
    remote = gaedist.train(f"{s3_url}/graph", f"{s3_url}/run", config=f"{s3_url}/quick.yaml")
    gaedist.predict(f"{s3_url}/run", f"{s3_url}/test.csv", f"{s3_url}/out.parquet")

    assert remote["test"] == local["test"]
    written = pd.read_parquet(place(f"{s3_url}/out.parquet").fetch())
    assert (written["prediction"] == predictions(tmp_path / "run", held_out)).all()


@pytest.mark.parametrize("given", ["whole.csv", "parts/*.csv", "packed.zip"])
def test_byte_ranges_patterns_and_archives_give_the_graph_of_a_frame(
    given, s3_url, known, tmp_path, monkeypatch
):
    monkeypatch.setattr("gaedist.ingest.lines.SPAN_BYTES", 20_000)
    known.to_csv(tmp_path / "packed.zip", index=False, compression={"method": "zip", "archive_name": "r.csv"})
    tables = {
        "whole.csv": known,
        "parts/1.csv": known[:900],
        "parts/2.csv": known[900:],
        "parts/3.txt": known,
    }
    for name, rows in tables.items():
        place(f"{s3_url}/{name}").write_bytes(rows.to_csv(index=False).encode())
    place(f"{s3_url}/packed.zip").write_bytes((tmp_path / "packed.zip").read_bytes())

    remote = graph_of(f"{s3_url}/{given}", f"{s3_url}/graph", partitions=2)

    as_text = known.astype({"user": str, "item": str})
    assert edges_of(remote).equals(edges_of(graph_of(as_text, tmp_path / "graph", partitions=2)))


def test_a_grown_prefix_is_not_taken_for_yesterdays(s3_url, known, held_out):
    place(f"{s3_url}/days/1.parquet").write_bytes(known.to_parquet())
    gaedist.prepare(f"{s3_url}/days", f"{s3_url}/graph", partitions=2)
    place(f"{s3_url}/days/2.parquet").write_bytes(held_out.to_parquet())

    with pytest.raises(gaedist.UserError, match="training data differs"):
        gaedist.prepare(f"{s3_url}/days", f"{s3_url}/graph", partitions=2)
    grown = gaedist.prepare(f"{s3_url}/days", f"{s3_url}/graph", partitions=2, overwrite=True)

    assert grown["edges"] == len(known) + len(held_out)


def test_a_run_that_is_being_written_is_refused(s3_url, known, monkeypatch):
    monkeypatch.setenv("GAEDIST_S3_LEASE", "2")

    with place(f"{s3_url}/run").lock(), pytest.raises(gaedist.UserError, match="Another command"):
        gaedist.train(known, f"{s3_url}/run", set=QUICK)
