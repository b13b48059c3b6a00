"""Published layouts, with invented content."""

import gzip

import pytest

DAY = 86_400 * 10**6
MOVIES = {
    "training_set/mv_0000001.txt": "1:\n7,3,1970-01-02\n8,5,1970-01-03",
    "training_set/mv_0000002.txt": "2:\r\n7,1,1970-01-02\r\n\r\n",
}
NETFLIX_ROWS = [("7", "1", 3, DAY), ("8", "1", 5, 2 * DAY), ("7", "2", 1, DAY)]


def test_netflix_gives_the_same_rows_from_many_files_or_one(read, folder_of):
    folder = folder_of(MOVIES)
    joined = "\n".join(MOVIES.values())

    assert len(read.sources(folder)) == 1
    assert read.rows(folder) == read.rows(joined) == read.rows(gzip.compress(joined.encode())) == NETFLIX_ROWS


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("3:\n7,1,1970-01-02\n7,x,1970-01-02\n", "mv_0000003.txt, line 3: the rating 'x'"),
        ("3:\n7,1\n", "mv_0000003.txt, line 2 does not have"),
        ("7,1,1970-01-02\n", "mv_0000003.txt does not start with its movie"),
    ],
)
def test_a_bad_movie_file_is_named(read, folder_of, content, cause):
    assert cause in read.error(folder_of({**MOVIES, "training_set/mv_0000003.txt": content}))


def test_a_damaged_movie_line_is_never_skipped(read):
    assert "line 3" in read.error("1:\n7,3,1970-01-02\n2;\n7,1,1970-01-02\n", skip_bad_rows=True)


def test_the_probe_takes_its_ratings_from_training_and_qualifying_pairs_have_none(read):
    probe, qualifying = "1:\n7\n8\n10:\n7\n", "1:\n7,1970-01-02\n"

    assert read.rows(probe, meaning="ratings") == [("7", "1"), ("8", "1"), ("7", "10")]
    assert read.sources(probe)[0].takes_ratings_from_training
    assert read.rows(qualifying, rating="", time="") == [("7", "1")]
    assert not read.sources(qualifying)[0].takes_ratings_from_training


def test_double_colons(read):
    assert read.rows("1::020::4.5::978300760\n") == [("1", "020", 4.5, 978300760 * 10**6)]


def test_book_crossing_zeros_are_no_ratings_and_late_letters_are_latin_1(read, monkeypatch):
    monkeypatch.setattr("gaedist.ingest.encoding.HEAD_BYTES", 60)
    lines = ['"User-ID";"ISBN";"Book-Rating"', '"1";"012X";"0"', '"1";"0123";"8"', '"2";"\\"N°5";"3"', ""]
    content = "\r\n".join(lines).encode("latin-1")

    assert read.rows(content) == [("1", "0123", 8), ("2", '"N°5', 3)]
    assert read.skipped(content) == {"not_rated": 1}
    assert len(read.rows(content, meaning="clicks")) == 3
    assert read.rows("User-ID,ISBN,Book-Rating\n1,2,0\n1,3,5\n") == [("1", "3", 5)]
    assert len(read.rows("User-ID,ISBN,Book-Rating\n1,2,0\n1,3,5\n", layout="table")) == 2


def test_both_amazon_orders_give_the_same_rows(read, folder_of):
    pairs = [("A1QQQQQQQQQQQ1", "B000000AA1"), ("AZZZZZZZZZZZ2", "012345678X")]
    files = {
        "2014.csv": "".join(f"{user},{item},5.0,1005177600\n" for user, item in pairs),
        "2018.csv": "".join(f"{item},{user},5.0,1005177600\n" for user, item in pairs),
    }

    assert [row[:2] for row in read.rows(folder_of(files))] == pairs * 2


def test_adjacency_lines(read):
    assert read.rows("0 5 6\n1\n2 7 \n3 5 6 7\n") == [
        tuple(pair) for pair in ("05", "06", "27", "35", "36", "37")
    ]
    assert read.rows("a 5 6\nb 7 8\n", layout="adjacency") == [
        tuple(pair) for pair in ("a5", "a6", "b7", "b8")
    ]
    assert "--layout adjacency" in read.error("1 2 3\n1 3\n1 4 5 1\n2 2 3\n")


def test_counted_lists(read):
    assert read.rows("2 5 6\n0\n1 5\n", name="users.dat") == [("0", "5"), ("0", "6"), ("2", "5")]
    assert read.rows("1 5\n", name="mine.txt", layout="citeulike") == [("0", "5")]
    assert "line 2 does not start with the number" in read.error("1 5\n3 5 6\n", name="users.dat")


def test_citations_run_from_the_citing_paper(read):
    assert read.rows("old\tnew\n", name="papers.cites") == [("new", "old")]


def test_a_wrong_layout_is_named(read):
    assert "Did you mean 'netflix'" in read.error("1,2\n", layout="netfix")
    assert "does not start like" in read.error("1,2\n", layout="netflix")


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("movie_titles.txt", '1,NULL,Été, "a" b\n'.encode("latin-1"), {"year": None, "title": 'Été, "a" b'}),
        ("movies.dat", "1::Été: 2 (1995)::Drama|War\n".encode("latin-1"), {"title": "Été: 2 (1995)"}),
        ("movies.dat", "1::Été (1995)::Drama|War\n", {"title": "Été (1995)", "genres": "Drama|War"}),
        ("movies.csv", 'movieId,title,genres\n1,"A, The",War\n', {"item": "1", "title": "A, The"}),
        ("users.dat", "1::F::1::10::00000\n", {"user": "1", "gender": "F", "occupation": "10"}),
        ("u.user", "1|24|M|cook|00000\n", {"user": "1", "age": "24"}),
        ("u.item", "1|Up|01-Jan-1995||url" + "|0" * 18 + "|1\n", {"title": "Up", "Western": "1"}),
        (
            "BX-Users.csv",
            '"User-ID";"Location";"Age"\r\n"1";"a;b";NULL\r\n',
            {"location": "a;b", "age": None},
        ),
        ("a.content", "p\t0\t1\t0\tAI\n", {"id": "p", "word2": "1", "class": "AI"}),
        ("mult.dat", "2 4:1 9:3\n", {"item": "0", "words": "4:1 9:3"}),
        ("citations.dat", "0\n1 0\n", {"source": 1, "target": "0"}),
        ("artists.dat", 'id\tname\turl\tpictureURL\n1\t"A" B\tu\t\n', {"name": '"A" B'}),
        ("meta_Toys.json", "{'asin': '01', 'categories': [['a', \"b's\"]]}\n", {"categories": ["a", "b's"]}),
    ],
)
def test_side_files_get_their_columns(read, name, content, expected):
    (record,) = read.records(content, name)

    assert {key: record[key] for key in expected} == expected
