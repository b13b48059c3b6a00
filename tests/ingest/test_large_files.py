"""Files that are cut into pieces and blocks."""

import csv
import gzip
import io
import pickle

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

pytestmark = pytest.mark.usefixtures("small_blocks")
seeded = settings(
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=30,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
HEADER = "user,item,rating\n"


def test_pieces_keep_ids_lines_and_progress(read):
    content = HEADER + "1,0123,3\n \n1,123,3\n" * 200 + "1,012X,4\n"
    (source,) = read.sources(content)

    pieces = pickle.loads(pickle.dumps(source.pieces()))

    assert len(pieces) > 5
    assert sum(batch.bytes_read for piece in pieces for batch in piece.batches()) == len(content)
    assert read.rows(content) == [("1", "0123", 3), ("1", "123", 3)] * 200 + [("1", "012X", 4)]
    assert "line 603:" in read.error(content + "1,2,x\n")
    assert "line 603:" in read.error(gzip.compress(f"{content}1,2,x\n".encode()))
    assert "line 603:" in read.error(f"{content}1,2,x\n".encode("utf-16"))


@seeded
@given(
    st.lists(st.text('a,"\n', max_size=8) | st.just("\n9,9,9\n"), min_size=1, max_size=6),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_line_breaks_in_quotes_survive_every_cut(read, monkeypatch, notes, line_end, quoting):
    monkeypatch.setattr("gaedist.ingest.encoding._SAMPLE_LINES", 4)
    text = io.StringIO()
    rows = [(note, str(number), "7") for number, note in enumerate(notes * (120 // len(notes)))]
    csv.writer(text, lineterminator="\r\n", quoting=quoting).writerows(rows)
    content = ("note,user,item\r\n" + "x,1,2\r\n" * 3 + text.getvalue()).replace("\r\n", line_end)

    assert read.rows(content)[3:] == [row[1:] for row in rows]
    assert f"line {len(content.splitlines()) + 1:,}:" in read.error(content + "x,1,")


def test_a_quote_inside_a_cell_opens_nothing(read):
    assert read.rows("user,item\n" + "1,2\n" * 1000 + '1,5" disk\n' * 100)[1000:] == [("1", '5" disk')] * 100


@seeded
@given(st.lists(st.integers(0, 40), min_size=1, max_size=8), st.sampled_from(["\n", "\r\n"]))
def test_netflix_rows_keep_their_movie_across_cuts(read, lengths, line_end):
    movies = {
        str(movie): [str(user) for user in range(length)] for movie, length in enumerate([1, *lengths], 1)
    }
    blocks = (f"{movie}:\n" + "".join(f"{user},3,1970-01-01\n" for user in movies[movie]) for movie in movies)
    content = "".join(blocks).replace("\n", line_end)

    assert read.rows(content) == [(user, movie, 3, 0) for movie in movies for user in movies[movie]]
    assert f"line {content.count(line_end) + 1}:" in read.error(content + "1,x,1970-01-01\n")


def test_counted_lists_number_their_lines_across_blocks(read):
    assert read.rows("1 7\n0\n" * 200, name="users.dat") == [(str(user), "7") for user in range(0, 400, 2)]


def test_json_values_may_change_type_late(read, monkeypatch):
    monkeypatch.setattr("gaedist.ingest.encoding.HEAD_BYTES", 100)
    content = '{"user": 7, "item": 1}\n' * 100 + '{"user": "007", "item": 1}\n'

    assert read.rows(content) == [("7", "1")] * 100 + [("007", "1")]
    assert "line 102 is not one JSON object" in read.error(content + '{"user": 7,\n')


def test_small_files_are_gathered_into_pieces(read, folder_of):
    files = {f"part-{number:02}.csv": HEADER + f"{number},2,3\n" for number in range(60)}
    (source,) = read.sources(folder_of(files))

    assert (len(source.files), len(source.identity()), len(source.pieces())) == (60, 60, 3)
    assert [row[0] for row in read.rows(folder_of({}))] == [str(number) for number in range(60)]
    assert "part-41.csv, line 2:" in read.error(folder_of({"part-41.csv": HEADER + "1,2,x\n"}))
