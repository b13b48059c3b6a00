import bz2
import gzip
import lzma

import pyarrow as pa
import pytest

from gaedist.ingest import encoding

CLEAN = "user,item,rating\nJosé Müller,0123,4.5\nNA,123,1\n1e5,012X,2\n"
ROWS = [("José Müller", "0123", 4.5), ("NA", "123", 1.0), ("1e5", "012X", 2.0)]
HEADER = "user,item,rating\n"

SAVED_AS = {
    "clean": CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no final newline": CLEAN.strip(),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "decimal comma": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal comma": CLEAN.replace("4.5", '"4,5"'),
    "spaces": CLEAN.replace(",", " , "),
    "no-break spaces": CLEAN.replace(",", "\xa0,"),
    "quotes": '"' + CLEAN.strip().replace(",", '","').replace("\n", '"\n"') + '"',
    "quotes after spaces": '"' + CLEAN.strip().replace(",", '", "').replace("\n", '"\n"') + '"',
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator in the header": CLEAN.replace("rating", "rating,"),
    "title": 'Ratings of "2024"\n\n' + CLEAN,
    "title with padding": "Ratings,,\n,,\n" + CLEAN,
    "comments": "# made on Monday, by a script\n# \n" + CLEAN,
    "commented header": "# " + CLEAN,
    "excel hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "no header": CLEAN.removeprefix(HEADER),
    "comment and no header": "# ratings\n" + CLEAN.removeprefix(HEADER),
    "bom": CLEAN.encode("utf-8-sig"),
    "bom and no header": CLEAN.removeprefix(HEADER).encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "windows": CLEAN.encode("cp1252"),
    "gzip": gzip.compress(CLEAN.encode()),
    "bz2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "zstd": pa.compress(CLEAN.encode(), "zstd", asbytes=True),
}


@pytest.mark.parametrize("way", SAVED_AS)
def test_every_way_of_saving_gives_the_same_rows(read, way):
    assert read.rows(SAVED_AS[way]) == ROWS


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ("\n \n", "is empty"),
        (HEADER, "has a header but no rows"),
        (HEADER.strip(), "has a header but no rows"),
        (HEADER + ",,\n", "has a header but no rows"),
        (HEADER + "1,2,3\n1,3,NaN\n", "line 3: the rating 'NaN' is not a finite number"),
        (HEADER + "1,2,3\n1,3,1e99\n", "line 3: the rating '1e99' is not a finite number"),
        (HEADER + "1,2,3\n1,3,\n", "line 3: the rating is missing"),
        (HEADER + "1,2,3\n\n  \n1,3,good\n", "line 5: the rating 'good' is not a number"),
        (HEADER + '1,2,"1,234"\n', "decimal comma or a thousands separator"),
        (HEADER + "1,2,3\n ,3,4\n", "line 3: the user is missing"),
        (HEADER + "1,2,3\n\n1,3\n4,5,1\n", "line 4 does not have the table's 3 columns but 2"),
        (HEADER + "1,2,3,5\n1,3,4,5\n", "line 2 does not have the table's 3 columns but 4"),
        ("7\n1,2,3\n1,3,4\n2,3,4\n", "line 1 does not have"),
        (HEADER + "1," + "x" * 5000 + ",3\n", "longer than 4,096 bytes"),
        ("user,item,note\n" + "1,2,ok\n" * 2000 + '1,2,"oh\n3,4,ok\n', "line 2,002 opens a quote"),
        ("user,item\n1," + "x" * (3 << 20), "more than 1 MiB"),
        ("," * 20_000 + "user,item\n" + "," * 20_000 + "1,2\n", "the limit is 10,000"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-20], "cut short"),
        (lzma.compress(CLEAN.encode())[:-20], "cut short"),
        (bytes(range(256)) * 8, "neither text nor Parquet"),
        ("user\n1\n2\n", "no clear column separator"),
    ],
    ids=lambda value: repr(value[:30]),
)
def test_a_bad_file_is_named_with_its_cause(read, content, cause):
    message = read.error(content)

    assert "ratings.csv" in message
    assert cause in message


def test_blank_rows_are_counted(read):
    (batch,) = read.batches(HEADER + "1,2,3\n\n,,\n \n4,5,1\n")

    assert (len(batch.rows), batch.skipped["empty_rows"]) == (2, 3)


@pytest.mark.parametrize("sentence", ["Well, then,\nfine. ", "Well, then, fine. "])
def test_long_text_in_an_unused_column_is_passed_over(read, sentence):
    review = '"' + sentence * 20_000 + '"'

    assert read.rows(f"user,item,rating,review\n1,2,3,{review}\n4,5,1,ok\n") == [("1", "2", 3), ("4", "5", 1)]


def test_quotes_may_be_plain_text_in_tsv(read):
    content = 'user\titem\treview\n1\t2\t"Great\n3\t4\tfine\n5\t6\tdull\n'

    assert read.rows(content) == [("1", "2"), ("3", "4"), ("5", "6")]


def test_backslash_escapes_are_undone(read):
    content = '"user";"item";"rating"\n"1";"a\\"b";"3"\n"2";"c";"0"\n'

    assert read.rows(content) == [("1", 'a"b', 3), ("2", "c", 0)]


def test_a_repeated_header_is_no_row(read):
    part = "\ufeffuser,item\nann,up\n"

    assert read.rows(part + part + '"user", item\nuser,7\n') == [("ann", "up"), ("ann", "up"), ("user", "7")]
    assert read.skipped(CLEAN + CLEAN) == {"repeated_headers": 1}
    assert "line 3 is a second header" in read.error(part + "item,user\nup,bob\n")
    assert "line 6: the rating" in read.error(CLEAN + HEADER + "1,2,x\n")


def test_bad_rows_are_skipped_and_counted_on_request(read):
    content = HEADER + "1,2,x\n1,2\n1,3,4\n,2,3\n1,2,inf\n\n1,2,3,4\n1,2,y\n5,6,1\n"

    assert "--skip-bad-rows" in read.error(content)
    assert read.rows(content, skip_bad_rows=True) == [("1", "3", 4), ("5", "6", 1)]
    assert read.skipped(content, skip_bad_rows=True) == {"bad_rows": 6, "empty_rows": 1}
    assert read.rows(HEADER + "1,2,x\n", skip_bad_rows=True) == []


def test_skipping_does_not_swallow_the_rows_below_an_open_quote(read):
    content = HEADER + "1,2,3\n" * 2000 + '1,"2,3\n4,5,1\n6,7,1\n'

    assert "line 2,002" in read.error(content, skip_bad_rows=True)


@pytest.mark.parametrize("odd", ["007", "1e5", "NA", "=1+1", "+7", "-0", "7.0", "0x7", "9" * 19, "00"])
def test_an_id_that_is_no_plain_number_stays_as_it_is(read, odd):
    assert read.rows(f"user,item\n7,0\n{odd},10\n") == [("7", "0"), (odd, "10")]


def test_a_column_of_whole_floats_holds_the_ids_of_their_numbers(read):
    floats = "user,item\n" + "".join(f"{user}.0,7.0\n" for user in range(10))

    assert read.rows(floats) == [(str(user), "7") for user in range(10)]
    assert read.rows(floats + "7,7.5\n")[0] == ("0.0", "7.0")


def test_review_text_is_kept_but_does_not_change_the_identity(read):
    (source,) = read.sources('user,item,reviewText\n1,2,"Good,\nreally"\n3,4,\n')

    assert read.rows(source.files) == [("1", "2", "Good,\nreally"), ("3", "4", "")]
    assert source.identity()[0]["columns"] == {"user": 0, "item": 1}


def test_another_encoding_late_in_the_file_is_an_error_not_a_guess(read, monkeypatch):
    monkeypatch.setattr(encoding, "HEAD_BYTES", 256)
    content = HEADER + "1,2,3\n" * 100 + "Zoë,2,3\n"

    assert read.rows(content)[-1] == ("Zoë", "2", 3)
    assert "line 102: the user" in read.error(content.encode("cp1252"))
    assert "line 103 does not have" in read.error(content.encode() + b"\xff,2\n")
