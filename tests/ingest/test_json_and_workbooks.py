import io
from datetime import datetime

import openpyxl
import pyarrow as pa
import pytest

from gaedist.ingest import read_rows, workbook

HEADER = ["user", "item", "rating"]


def book(**sheets):
    saved, made = io.BytesIO(), openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = made.create_sheet(name)
        for row in rows:
            sheet.append(row)
    made.save(saved)
    return saved.getvalue()


def test_an_id_is_the_same_as_a_number_or_as_text_in_every_format(read, folder_of):
    folder = folder_of(
        {
            "a.csv": "user,item\n7,007\n",
            "b.jsonl": '{"user": 7, "item": "007"}\n{"user": 7.0, "item": "007"}\n',
            "c.jsonl": '{"user": "7", "item": "007"}\n{"user": 7.0, "item": "007"}\n',
            "d.xlsx": book(data=[HEADER[:2], [7, "007"]]),
            "e.xlsx": book(data=[HEADER[:2], [7, "007"], ["7", "007"]]),
        }
    )

    sources = read.sources([*sorted(folder.iterdir()), pa.table({"user": [7.0], "item": ["007"]})])

    assert pa.Table.from_batches(read_rows(sources)).to_pylist() == [{"user": "7", "item": "007"}] * 9


def test_a_sheet_may_have_titles_gaps_dates_and_notes_beside_it(read):
    rows = [["Ratings"], [], [None, *HEADER, "date"], [None, "NA", "1e5", 4.5, datetime(1970, 1, 2)], []]
    content = book(notes=[["made", "today"], ["by", "me"]], data=[*rows, [None, "b", 2, "3", "1970-01-01"]])

    assert read.rows(content) == [("NA", "1e5", 4.5, 86_400 * 10**6), ("b", "2", 3, 0)]
    assert "sheet 'data', row 6: the item" in read.error(
        book(data=[*rows, [None, "b", None, 3, "1970-01-01"]])
    )


def test_of_several_tables_one_must_be_named(read):
    file = read.saved(book(may=[HEADER, [1, 2, 3]], june=[HEADER, [4, 5, 1]]), "r.xlsx")

    assert "r.xlsx#may" in read.error(file)
    assert read.rows(file.with_name("r.xlsx#june")) == [(4, 5, 1)]
    assert "no sheet 'july'" in read.error(file.with_name("r.xlsx#july"))


def test_an_id_that_a_spreadsheet_has_rounded_is_refused(read):
    assert "too large to be exact" in read.error(book(data=[HEADER, [1.2345678901234567e19, 2, 3]]))


def test_workbooks_past_the_limits_or_damaged_are_refused(read, monkeypatch):
    content = book(data=[HEADER, [1, 2, 3]])
    stray, saved = openpyxl.Workbook(), io.BytesIO()
    stray.active["A1"] = stray.active["XFD1048576"] = 1
    stray.save(saved)

    assert "the limit is 50,000,000" in read.error(saved.getvalue())
    assert "cut short" in read.error(content[:-40])
    monkeypatch.setattr(workbook, "MAX_WORKBOOK_BYTES", len(content))
    assert "the limit for a workbook" in read.error(content)


def test_reviews_as_json_lines(read):
    content = (
        '{"reviewerID": "A1", "asin": "01", "helpful": [0, 0], "overall": 5.0, "unixReviewTime": 1e9}\n\n'
        '{"asin": "02", "reviewerID": "A2", "reviewText": "ok", "overall": 3, "unixReviewTime": 1000000000}'
    )

    assert read.rows(content) == [("A1", "01", 5, 10**15, ""), ("A2", "02", 3, 10**15, "ok")]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"user": 1}', "line 2: the item is missing"),
        ('{"user": 1, "item": 2', "line 2 is not one JSON object"),
        ("[1, 2]", "line 2 is not one JSON object"),
    ],
)
def test_a_bad_line_is_named_or_skipped(read, line, cause):
    content = '{"user": 1, "item": 2}\n' + line

    assert cause in read.error(content)
    assert read.skipped(content, skip_bad_rows=True) == {"bad_rows": 1}


def test_json_below_a_comment_is_not_taken_for_a_table(read):
    assert "line 1 is not one JSON object" in read.error('// export\n{"user": 1, "item": 2}\n')


def test_a_json_document_is_told_from_json_lines(read):
    assert "JSON lines" in read.error('[\n  {\n    "user": 1,\n    "item": 2\n  }\n]')
