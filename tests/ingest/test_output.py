import csv

import pyarrow as pa
import pytest

from gaedist.errors import UserError
from gaedist.ingest import check_output, write_table
from gaedist.storage import place

IDS = ["=1+1", "@a", "+1", "-x", "'=1", "'a", "007", "NA", 'a"b', "a,b", "\\,", "a\tb"]
BATCH = pa.record_batch({"user": IDS, "item": range(len(IDS))})


@pytest.mark.parametrize("name", ["out.csv", "out.TSV", "out.parquet"])
def test_ids_come_back_unchanged(read, tmp_path, name):
    assert write_table([BATCH, BATCH], place(tmp_path / name)) == 2 * len(IDS)

    assert [user for user, _ in read.rows(tmp_path / name)] == IDS * 2


def test_no_cell_is_a_formula(tmp_path):
    write_table([BATCH], place(tmp_path / "out.csv"))

    cells = [row[0] for row in csv.reader((tmp_path / "out.csv").read_text().splitlines())]

    assert cells[1:7] == ["'=1+1", "'@a", "'+1", "'-x", "''=1", "'a"]


def test_a_failed_write_leaves_nothing(tmp_path):
    def batches():
        yield BATCH
        raise RuntimeError

    with pytest.raises(RuntimeError):
        write_table(batches(), place(tmp_path / "out.csv"))

    assert not list(tmp_path.iterdir())


def test_unusable_outputs_are_refused_early(tmp_path):
    (tmp_path / "folder.csv").mkdir()

    with pytest.raises(UserError, match="is a folder"):
        check_output(place(tmp_path / "folder.csv"))
    with pytest.raises(UserError, match="does not give a format"):
        check_output(place(tmp_path / "out.xlsx"))
