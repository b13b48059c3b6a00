import contextlib
import csv
import io
import json
import math
import tarfile
import zipfile
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gaedist.errors import UserError
from gaedist.ingest import write_table
from gaedist.storage import place

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=100)
ids = st.text("a0 ,;|\t\"'\\=-#é山", min_size=1, max_size=6).map(str.strip).filter(bool)
plain_ids = st.text("ab01._é山", min_size=1, max_size=6)
half_stars = st.integers(0, 10).map(lambda halves: halves / 2)


@seeded
@given(st.lists(st.tuples(ids, ids, half_stars), min_size=1, max_size=8), st.sampled_from(["csv", "tsv"]))
def test_what_gaedist_writes_it_reads_back(read, rows, extension):
    batch = pa.record_batch(list(map(list, zip(*rows, strict=True))), names=["user", "item", "rating"])
    out = read.folder / f"out.{extension}"

    write_table([batch], place(out))

    assert read.rows(out) == rows


@seeded
@given(
    st.lists(st.tuples(plain_ids, plain_ids, half_stars), min_size=1, max_size=8),
    st.sampled_from(",;\t| "),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_the_dialect_does_not_change_the_rows(read, rows, separator, line_end, quoting, encoding):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, lineterminator=line_end, quoting=quoting)
    writer.writerows([("user", "item", "rating"), *rows])

    assert read.rows(text.getvalue().encode(encoding)) == rows


@seeded
@given(
    st.datetimes(datetime(1970, 1, 1), datetime(2060, 1, 1)).map(
        lambda moment: moment.replace(microsecond=0)
    ),
    st.sampled_from(["%Y/%m/%d %H:%M:%S", "%d %b %y %H:%M:%S", "%B %d, %Y %I:%M:%S %p"]),
)
def test_dates_agree_with_the_standard_library(read, moment, spelling):
    table = pa.table({"user": [1], "item": [2], "time": [moment.strftime(spelling)]})

    assert read.rows(table) == [(1, 2, moment.replace(tzinfo=UTC).timestamp() * 10**6)]


def parquet_sample():
    sink = io.BytesIO()
    pq.write_table(pa.table({"user": ["a", "b"], "item": [1, 2], "rating": [4.5, 3]}), sink)
    return sink.getvalue()


def archive_sample(kind):
    sink = io.BytesIO()
    if kind == "zip":
        with zipfile.ZipFile(sink, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr(zipfile.ZipInfo("set/ratings.csv"), TABLE)
    else:
        with tarfile.open(fileobj=sink, mode="w:xz") as archive:
            member = tarfile.TarInfo("set/ratings.csv")
            member.size = len(TABLE)
            archive.addfile(member, io.BytesIO(TABLE))
    return sink.getvalue()


TABLE = b'user,item,rating,date\n"a",1,4.5,31/01/2024\nb,2,3,01/02/2024\nc,3,1,02/02/2024\n'
SAMPLES = {
    "ratings.csv": TABLE,
    "ratings.parquet": parquet_sample(),
    "set.zip": archive_sample("zip"),
    "set.tar.xz": archive_sample("tar"),
    "ratings.jsonl": b"".join(b'{"user": "a", "item": %d, "rating": 4.5, "x": [1]}\n' % n for n in range(3)),
    "ratings.dat": b"1::2::3::978300760\n4::5::1::978300761\n",
    "combined_data_1.txt": b"1:\n7,3,2005-09-06\n8,4,2005-09-07\n2:\n7,5,2004-01-01\n",
    "probe.txt": b"1:\n7\n8\n2:\n7\n",
    "train.txt": b"0 1 2\n1 3\n2 4 5 6\n3 1 2 3 4\n",
    "users.dat": b"2 1 2\n0\n3 4 5 6\n",
}
meaningful = st.sampled_from([b"", b"\n", b"\r", b'"', b":", b",", b" ", b"{", b"[", b"\\", b"\xff", b"null"])
damage = st.lists(
    st.tuples(st.integers(0, 1000), st.integers(0, 6), meaningful | st.binary(max_size=3)),
    min_size=1,
    max_size=3,
)


def damaged(content, edits):
    for where, removed, added in edits:
        at = where % (len(content) + 1)
        content = content[:at] + added + content[at + removed :]
    return content


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", SAMPLES)
@settings(seeded, max_examples=40)
@given(edits=damage, skip=st.booleans())
def test_a_damaged_file_gives_valid_rows_or_a_message(read, name, edits, skip):
    with contextlib.suppress(UserError):
        for batch in read.batches(damaged(SAMPLES[name], edits), name=name, skip_bad_rows=skip):
            for row in batch.rows.to_pylist():
                assert not {None, ""} & set(row.values())
                assert math.isfinite(row.get("rating", 0))


@settings(seeded, max_examples=50)
@given(st.lists(st.tuples(ids | st.integers(), ids | st.integers(0, 9), half_stars), min_size=1, max_size=6))
def test_json_lines_give_the_text_of_ids_of_any_type(read, rows):
    lines = [json.dumps({"user": user, "item": item, "rating": rating}) for user, item, rating in rows]

    found = read.rows("\n".join(lines), name="ratings.jsonl")

    assert found == [(str(u), str(i), r) for u, i, r in rows]
