import contextlib
import csv
import io
import math
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.parquet as pq
from hypothesis import given, settings
from hypothesis import strategies as st

from gaedist.errors import UserError
from gaedist.ingest import write_table
from gaedist.storage import place

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=100)
ids = st.text("a0 ,;|\t\"'\\=-#é山", min_size=1, max_size=6).map(str.strip).filter(bool)
plain_ids = st.text("ab01._é山", min_size=1, max_size=6)
half_stars = st.integers(0, 10).map(lambda halves: halves / 2)
damage = st.lists(
    st.tuples(st.floats(0, 1), st.integers(0, 4), st.binary(max_size=3)), min_size=1, max_size=3
)


def damaged(content, edits):
    for where, removed, added in edits:
        at = int(where * len(content))
        content = content[:at] + added + content[at + removed :]
    return content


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


@seeded
@given(damage, st.booleans())
def test_a_damaged_file_gives_valid_rows_or_a_message(read, edits, as_parquet):
    content = b'user,item,rating,date\n"a",1,4.5,31/01/2024\nb,2,3,01/02/2024\nc,3,1,02/02/2024\n'
    if as_parquet:
        sink = io.BytesIO()
        pq.write_table(pa.table({"user": ["a", "b"], "item": [1, 2], "rating": [4.5, 3]}), sink)
        content = sink.getvalue()

    with contextlib.suppress(UserError):
        for batch in read.batches(damaged(content, edits)):
            for row in batch.rows.to_pylist():
                assert not {None, ""} & set(row.values())
                assert math.isfinite(row.get("rating", 0))
