"""Every path on S3, with one worker."""

import pandas as pd
import pytest

import gaedist
from gaedist.storage import place
from tests.support.data import QUICK, predictions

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
