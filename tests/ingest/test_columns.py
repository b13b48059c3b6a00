import pytest


@pytest.mark.parametrize(
    "header", ["userId,movieId,rating", "USER ID,Movie_ID,Stars", "reviewerID,asin,overall"]
)
def test_columns_are_found_by_their_usual_names(read, header):
    assert read.rows(f"{header}\na,b,3\n") == [("a", "b", 3)]


def test_order_and_other_columns_do_not_matter(read):
    content = ",stars,title,item_id,age,user_id,username\n0,3,Up,b,31,a,ann\n"

    assert read.rows(content) == [("a", "b", 3)]


def test_given_columns_win_by_name_or_position(read):
    assert read.rows("who,what,rating,mine\na,b,3,5\n", user="Who", item="2", rating="mine") == [
        ("a", "b", 5)
    ]
    assert read.rows("b,a,3\nd,c,4\n", user="2", item="1", rating="3") == [("a", "b", 3), ("c", "d", 4)]
    assert read.rows("who,what\n1,2\n", user="1", item="2") == [("1", "2")]


def test_an_empty_name_ignores_a_role(read):
    (source,) = read.sources("user,item,rating,time\na,b,?,?\n", rating="", time="")

    assert (source.has_ratings, source.has_times) == (False, False)
    assert source.description == "text, commas, utf-8; clicks; user = 'user', item = 'item'"


def test_unknown_numbers_do_not_silently_make_implicit_data(read):
    content = "user,item,note\na,b,4\n"

    assert "--columns rating=note" in read.error(content)
    assert read.rows(content, rating="") == [("a", "b")]
    assert "--columns rating=3" in read.error("1,2,4\n", user="1", item="2")


def test_row_numbers_and_text_are_not_taken_for_ratings(read):
    assert read.rows(",user,item,title\n0,a,b,Up\n") == [("a", "b")]


def test_a_file_without_header_is_read_by_position(read):
    assert read.rows("1 2\n3 4\n") == [("1", "2"), ("3", "4")]
    assert read.rows("1\t2\t3\t881250949\n") == [("1", "2", 3, 881250949_000_000)]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("user,rating\n1,2\n", "no column with a usual name for the item"),
        ("who,what,rating\n1,2,3\n", "no column with a usual name for the user"),
        ("user,movie_id,book_id\n1,2,3\n", "several item columns"),
        ("user,item,rating,rating\n1,2,3,4\n", "several rating columns"),
        ("1,2,881250949\n", "not plainly"),
        ("1,2,7,4\n", "not plainly"),
        ("1,2,3,4,5\n", "not plainly"),
        ("who,what\nann,up\n", "not plainly"),
    ],
)
def test_doubt_shows_the_first_rows_and_the_option(read, content, cause):
    message = read.error(content)

    assert cause in message
    assert "--columns user=" in message
    assert content.splitlines()[0].replace(",", " | ") in message


def test_mistakes_in_the_option_are_named(read):
    content = "user,item\n1,2\n"

    assert "no column 'stars'" in read.error(content, rating="stars")
    assert "no role 'movie'" in read.error(content, movie="item")
    assert "cannot be ignored" in read.error(content, user="")
    assert "one column for two roles" in read.error(content, user="1", item="user")
