"""Parquet, frames and folders."""

import pickle
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy import sparse

from gaedist.ingest import parquet, table

TABLE = pa.table({"user": [1, 2], "item": ["007", "7"], "rating": [4, 5]})
ROWS = [(1, "007", 4.0), (2, "7", 5.0)]


def with_users(users):
    return pa.table({"user": users, "item": [1] * len(users)})


def test_batches_have_the_stated_types(read):
    (batch,) = read.batches(TABLE)

    assert batch.rows.schema == pa.schema({"user": pa.int64(), "item": pa.string(), "rating": pa.float32()})


def test_pandas_categories_and_a_named_index(read):
    frame = pd.DataFrame(TABLE.to_pydict()).astype({"item": "category"})

    assert read.rows(frame) == read.rows(frame.set_index("user")) == ROWS


def test_polars_strings_and_categories(read):
    pl = pytest.importorskip("polars")
    frame = pl.from_arrow(TABLE)

    assert read.rows(frame) == read.rows(frame.cast({"item": pl.Categorical})) == ROWS


@pytest.mark.parametrize("kind", [sparse.csr_matrix, sparse.csc_array, sparse.coo_array])
def test_a_sparse_matrix_gives_its_cells(read, kind):
    def matrix(values):
        return kind((values, ([0, 0, 70_000], [1, 2, 70_000])))

    assert read.rows(matrix([4.5, 0, 3])) == [(0, 1, 4.5), (70_000, 70_000, 3)]
    assert read.rows(matrix([True, False, True])) == [(0, 1), (70_000, 70_000)]
    assert "--meaning counts" in read.error(matrix([1, 2, 900]))


def test_too_many_rows_are_refused_before_they_are_read(read, monkeypatch):
    monkeypatch.setattr(table, "MAX_ROWS", 1)

    assert "the limit is 1." in read.error(TABLE)
    assert "the limit is 1." in read.error("1,2\n3,4\n")


def test_a_frame_is_identified_by_its_content(read):
    (source,) = read.sources([TABLE, pa.concat_tables([TABLE[:1], TABLE[1:]]), TABLE[:1]])
    whole, chunked, other = source.identity()

    assert whole == chunked != other


@pytest.mark.parametrize(
    ("users", "expected"),
    [
        (pa.array([3.0, -2.0]), [3, -2]),
        (pa.array([3], pa.uint8()), [3]),
        (pa.array([2**64 - 1], pa.uint64()), [str(2**64 - 1)]),
        (pa.array([Decimal(2**62)]), [2**62]),
        (pa.array([b"a "], pa.large_binary()), ["a"]),
    ],
)
def test_ids_of_other_types(read, users, expected):
    assert [user for user, _ in read.rows(with_users(users))] == expected


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (with_users([1.0, 1.5]), "row 2: the user '1.5' is not a 64-bit whole number"),
        (with_users([1.0, float("nan")]), "row 2: the user 'nan'"),
        (with_users(pa.array([2.0**24], pa.float32())), "too large to be exact"),
        (with_users([1, None]), "row 2: the user is missing"),
        (with_users([[1]]), "has the type list"),
        (TABLE[:0], "has no rows"),
        (pd.DataFrame({"user": [1], "item": [1], "rating": [float("nan")]}), "the rating is missing"),
        (pd.DataFrame({"user": [1, "a"], "item": [1, 2]}), "one type"),
        ([TABLE, with_users([1])], "has ratings, but the Table has clicks"),
        ([], "No data"),
        ({"user": [1]}, "from a dict"),
    ],
)
def test_bad_data_is_named_with_its_cause(read, data, cause):
    assert cause in read.error(data)


def test_parquet_is_cut_into_pieces_that_survive_pickling(read, tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "SPAN_ROWS", 4)
    pq.write_table(with_users([*range(9), None]), tmp_path / "part", row_group_size=2)
    (source,) = read.sources(tmp_path / "part")

    first, second, _ = pickle.loads(pickle.dumps(source.pieces()))

    assert [batch.rows["user"].to_pylist() for batch in second.batches()] == [[4, 5, 6, 7]]
    assert sum(batch.bytes_read for batch in first.batches()) == first.size
    assert "row 10" in read.error(tmp_path / "part")


def test_a_parquet_file_cut_short_is_named(read, tmp_path):
    pq.write_table(TABLE, tmp_path / "whole.parquet")

    message = read.error((tmp_path / "whole.parquet").read_bytes()[:-9], name="cut.parquet")

    assert "cut.parquet cannot be read as Parquet" in message


def test_a_folder_gives_its_tables_and_nothing_else(read, tmp_path):
    (tmp_path / "later").mkdir()
    pq.write_table(TABLE, tmp_path / "a.parquet")
    pq.write_table(TABLE[:0], tmp_path / "empty.parquet")
    (tmp_path / "later" / "b.CSV").write_text("user,item,rating\nx,y,1\n")
    for name in ("_SUCCESS", ".a.parquet.crc", "README.md"):
        (tmp_path / name).write_text("no table")

    assert read.rows(tmp_path) == [*ROWS, ("x", "y", 1)]
    assert "does not exist" in read.error(tmp_path / "missing.csv")
