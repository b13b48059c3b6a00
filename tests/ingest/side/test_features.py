import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st

from gaedist.errors import UserError
from gaedist.ingest.side import SideOptions, open_side
from gaedist.storage import place

WORDS = ["red", "night", "return", "of", "the", "lost", "city", "été", "Москва", "river", "storm", "king"]


def catalogue(size=60):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "title": [" ".join(rng.choice(WORDS, 4)) for _ in range(size)],
            "item_id": np.arange(size) * 7 + 3,
            "price": np.where(rng.random(size) < 0.1, np.nan, rng.lognormal(2, 2, size).round(2)),
            "released": pd.Timestamp("2001-01-01") + pd.to_timedelta(rng.integers(0, 7000, size), "D"),
            "in_stock": rng.random(size) < 0.4,
            "colour": rng.choice(["red", "light blue", "grün", None], size),
            "tags": [
                list(map(str, rng.choice(["a, b", "it's", "é", "z"], at % 3, False))) for at in range(size)
            ],
            "embedding": rng.normal(size=(size, 3)).round(4).tolist(),
            "brand_id": np.where(rng.random(size) < 0.1, np.nan, rng.integers(1, 12, size)),
            "link": [f"https://example.com/{at}" for at in range(size)],
            "key": [f"k{at}x" for at in range(size)],
        }
    )
    return frame.assign(**{f"flag {letter}": (rng.random(size) < 0.2) * 1 for letter in "abcdefgh"})


def one_column(cells, name="x"):
    return pd.DataFrame({"id": [f"{at:04}" for at in range(len(cells))], name: cells})


def dense(aligned):
    return aligned.features.toarray()


def kinds(aligned):
    return {name: kind for name, kind, _, _ in aligned.fields}


def test_each_column_gets_its_kind_and_a_mean_squared_norm_of_one(align, monkeypatch):
    said = []
    monkeypatch.setattr("gaedist.progress.say", said.append)

    aligned = align(catalogue())

    assert kinds(aligned) == {
        "title": "text",
        "price": "number",
        "released": "date",
        "in_stock": "boolean",
        "colour": "category",
        "tags": "list",
        "embedding": "vector",
        "brand_id": "category",
        "flag a to flag h": "vector",
    }
    assert list(aligned.left_out) == ["key", "link"]
    assert "price = number" in said[0]
    for _, _, first, last in aligned.fields:
        squares = (dense(aligned)[:, first : last + 1] ** 2).sum(axis=1)
        assert squares[squares > 0].mean() == pytest.approx(1, rel=1e-4)


def as_json_lists(frame):
    return frame.assign(tags=frame.tags.map(json.dumps), embedding=frame.embedding.map(json.dumps))


SAVED = {
    "a.csv": lambda frame, path: frame.to_csv(path, index=False),
    "indexed.csv": lambda frame, path: as_json_lists(frame).to_csv(path),
    "german.csv": lambda frame, path: frame.to_csv(
        path, index=False, sep=";", decimal=",", na_rep="NA", date_format="%d.%m.%Y", encoding="utf-16"
    ),
    "a.parquet": lambda frame, path: frame.astype({"price": "float32", "item_id": str}).to_parquet(path),
    "a.jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True, date_format="iso"),
    "a.xlsx": lambda frame, path: as_json_lists(frame).to_excel(path, index=False),
}


@pytest.mark.parametrize("name", [*SAVED, "polars", "parts", "reordered"])
def test_format_and_row_order_do_not_change_the_matrix(align, tmp_path, name):
    frame = catalogue()
    shuffled = frame.sample(frac=1, random_state=1, ignore_index=True)
    if name in SAVED:
        SAVED[name](shuffled, tmp_path / name)
    others = {
        "polars": pl.from_pandas(shuffled),
        "parts": [shuffled[:25], shuffled[25:]],
        "reordered": shuffled[[*frame.columns[11:], *frame.columns[10::-1]]],
    }

    expected, found = align(frame), align(others.get(name, tmp_path / name))

    assert found.fields == expected.fields
    assert np.array_equal(dense(found), dense(expected))
    assert found.titles == expected.titles


@pytest.mark.parametrize(
    "cells",
    [
        ["3.5", "1,200", "15,000.25", "", "8"],
        ["3,5", "1.200", "15.000,25", "n/a", "8"],
        ["3,50 €", "1\xa0200,00 €", "15 000,25 €", "-", "8,00 €"],
        ["$3.50", "$1,200.00", "$15,000.25", "NULL", "$8.00"],
    ],
)
def test_numbers_are_read_as_people_write_them(align, cells):
    assert np.array_equal(
        dense(align(one_column(cells))), dense(align(one_column([3.5, 1200, 15000.25, None, 8])))
    )


def test_dots_between_thousands_are_not_taken_for_decimal_points(align):
    found, expected = align(one_column(["950", "1.200", "12.345"])), align(one_column([950, 1200, 12345]))

    assert np.array_equal(dense(found), dense(expected))


def test_a_huge_number_leaves_the_others_apart(align):
    values = dense(align(one_column([*range(10, 109), 1e12])))[:, 0]

    assert values[98] - values[0] > 1
    assert (np.diff(values) > 0).all()


def test_stray_text_among_numbers_is_missing_and_counted(align):
    aligned = align(one_column([*map(str, range(5, 35)), "unknown"]))

    assert (kinds(aligned), aligned.counts["unreadable_cells"], dense(aligned)[-1, 0]) == (
        {"x": "number"},
        1,
        0,
    )


@pytest.mark.parametrize(
    "spelling", ["{}|{}", "{}, {}", "['{}', '{}']", "['{}' '{}']", '[{{"n": "{}"}}, {{"n": "{}"}}]']
)
def test_lists_are_read_in_any_spelling(align, spelling):
    lists = [["a b", "c"], ["c", "d"], ["d", "a b"], ["e", "c"], ["d", "e"]]

    found = align(one_column([spelling.format(*each) for each in lists]))

    assert np.array_equal(dense(found), dense(align(one_column(lists))))


@given(
    st.lists(st.lists(st.sampled_from(["a", "b,", "'", '"q"', "\\", "é", "😀", "[x]", "a: b"])), min_size=3)
)
def test_lists_written_by_python_or_as_json_equal_real_lists(align, lists):
    lists = [["a"], ["a"], [], *lists]
    expected = dense(align(one_column(lists)))

    for write in (repr, json.dumps):
        assert np.array_equal(dense(align(one_column(list(map(write, lists))))), expected)


@given(st.lists(st.text("0123456789.,:|[]'\"\\{} -/eé中", max_size=9), min_size=1, max_size=8), st.data())
def test_damaged_cells_give_finite_features_or_a_message(align, cells, data):
    kind = data.draw(st.sampled_from([None, "number", "date", "boolean", "list", "text", "counts", "vector"]))
    try:
        aligned = align(one_column(cells * 2), options={"items": {"x": kind} if kind else {}})
    except UserError as error:
        assert "side.items.x=ignored" in str(error)
    else:
        assert (
            list(aligned.left_out) == ["x"] if aligned.features is None else np.isfinite(dense(aligned)).all()
        )


def test_texts_that_share_words_are_near_in_any_script(align):
    texts = ["東京の夜景", "夜景と東京", "Тихий ДОН!", "дон, тихий", "Café noir", "cafe\u0301 (NOIR)"]

    rows = dense(align(one_column(texts, "description")))

    assert np.allclose(rows @ rows.T, np.kron(np.eye(3), np.ones((2, 2))), atol=1e-6)


def test_counted_words_weigh_as_the_words_themselves(align):
    counted = align(one_column(["a:2 b:1", "b:1 c:3", "c:1 a:1", "a:1"]))

    assert kinds(counted) == {"x": "counts"}
    assert np.allclose(dense(counted), dense(align(one_column(["a b a", "c c b c", "a c", "a"], "text"))))


def test_the_vocabulary_keeps_the_commonest_words(align):
    aligned = align(one_column(["a", "b", "b", "a", "b", "c", "c"], "text"), options={"vocabulary": 1})

    assert dense(aligned).ravel().tolist() == [0, 1, 1, 0, 1, 0, 0]


def test_a_user_overrules_kinds_and_the_id(align):
    options = {"items": {"PRICE": "ignored", "flag*": "boolean", "key": "id", "9": "number"}}

    aligned = align(catalogue(), rated=["k1x"], options=options)

    assert kinds(aligned)["brand_id"] == "number"
    assert "price" not in {*kinds(aligned), *aligned.columns}
    with pytest.raises(UserError, match="Did you mean 'price'"):
        align(catalogue(), options={"items": {"prize": "ignored"}})


def test_rows_of_one_id_are_merged_in_any_order(align):
    long = pd.DataFrame({"id": [1, 1, 2, 3, 3, 4], "tag": list("abbaac"), "size": [2, 4, 9, 5, 5, 7]})
    wide = pd.DataFrame({"id": [1, 2, 3, 4], "tag": [["a", "b"], ["b"], ["a"], ["c"]], "size": [3, 9, 5, 7]})

    forward, backward = align(long), align(long[::-1])

    assert np.array_equal(dense(forward), dense(align(wide)))
    assert np.array_equal(dense(forward), dense(backward))
    assert forward.columns == backward.columns
    assert forward.counts["repeated_ids"] == 2


def test_ids_that_only_one_file_has_are_counted(align):
    frame = pd.DataFrame({"id": [1, 2, 9, None], "size": [3, 5, 8, 1]})

    with_new, without = align(frame, rated="123"), align(frame, rated="123", options={"new_nodes": "none"})

    assert with_new.counts == {
        "with_features": 3,
        "without_features": 1,
        "without_edges": 1,
        "rows_without_id": 1,
    }
    assert (dense(with_new)[:, 0] != 0).tolist() == [True, True, False, True]
    assert without.counts["rows_with_unknown_ids"] == 1


def test_a_file_of_other_ids_is_refused_with_both_kinds_shown(align):
    with pytest.raises(UserError, match=r"like '0000', '0001'.*like '0', '1'.*side.items.COLUMN=id"):
        align(one_column([4, 7]), rated=[0, 1])


@pytest.mark.parametrize(
    "content",
    [
        "id,colour\nx,red\ny,red\nz,blue\n",
        "code,colour\nx1,red\ny1,red\nz1,blue\n",
        "Keys,,Looks\nid,link,colour\n1,,red\n2,,red\n3,,blue\nTotal,,\n",
    ],
)
def test_headers_and_totals_are_no_items(align, tmp_path, content):
    (tmp_path / "a.csv").write_text(content)

    aligned = align(tmp_path / "a.csv")

    assert (kinds(aligned), aligned.counts["with_features"]) == ({"colour": "category"}, 3)


@pytest.mark.parametrize(
    ("cells", "problem"),
    [(["01/02/2024", "03/04/2024"], "the day or the month"), ([[0.5, 1], [2, 3], [0.1]], "vector of 2")],
)
def test_unclear_cells_are_refused_with_their_id(align, cells, problem):
    with pytest.raises(UserError, match=f"of the id '000.*{problem}"):
        align(one_column(cells))


@pytest.mark.parametrize("density", [0.2, 1])
def test_a_matrix_equals_the_same_numbers_in_columns(align, tmp_path, density):
    rng = np.random.default_rng(0)
    values = (rng.normal(size=(12, 9)) * (rng.random((12, 9)) < density)).astype(np.float16)
    values[:, 0] += 1
    np.save(tmp_path / "a.npy", values)
    expected = dense(align(pd.DataFrame(values.astype(float)).add_prefix("e").rename_axis("id")))

    for matrix in (values, tmp_path / "a.npy", scipy.sparse.csc_matrix(values.astype(float))):
        assert np.array_equal(dense(align(matrix)), expected)
    assert np.array_equal(expected != 0, values[sorted(range(12), key=str)] != 0)


def test_two_files_of_one_shape_stand_side_by_side(align):
    aligned = align([one_column([2, 5, 9]), one_column([7, 7, 3])])

    assert list(kinds(aligned)) == ["x", "x (2)"]


def test_a_matrix_that_is_off_by_one_is_refused(align):
    with pytest.raises(UserError, match="count from 1"):
        align(np.eye(3), rated=[1, 2, 3])
    assert align(np.vstack([np.zeros(3), np.eye(3)]), rated=[1, 2, 3]).features.shape == (3, 3)


@pytest.mark.parametrize("damage", ["pickle", "cut", "text", "empty"])
def test_a_bad_npy_file_gets_a_message(align, tmp_path, damage):
    file = tmp_path / "a.npy"
    np.save(file, np.array([{}], object) if damage == "pickle" else np.eye(9))
    file.write_bytes(
        {"cut": file.read_bytes()[:-9], "text": b"1,2\n3,4\n", "empty": b""}.get(damage, file.read_bytes())
    )

    with pytest.raises(UserError, match="cannot be read as an array"):
        align(file)


def test_the_identity_follows_content_and_changed_settings(tmp_path):
    def identity(matrix, **options):
        return open_side(place(tmp_path), SideOptions(**options), item_features=matrix).identity()

    assert identity(None, vocabulary=5) == {}
    assert identity(np.eye(2)) == identity(np.eye(2), vocabulary=20_000)
    assert identity(2 * np.eye(2)) != identity(np.eye(2)) != identity(np.eye(2), vocabulary=5)


def test_a_bad_line_stops_the_job_unless_it_may_be_skipped(align, tmp_path):
    (tmp_path / "a.csv").write_text("id,size\n1,4\n2,5,6\n3,8\n4,9\n")

    with pytest.raises(UserError, match="line 3"):
        align(tmp_path / "a.csv")
    assert align(tmp_path / "a.csv", skip_bad_rows=True).features.shape == (3, 1)
