import pytest


def third_column(values, header=""):
    return header + "".join(f"{user},7,{value}\n" for user, value in enumerate(values))


PLAYS = [1] * 20 + [2] * 8 + [3] * 3 + [5]
EVENTS = "user,item,event,quantity\na,b,view,1\na,b,buy,2\na,c,hover,1\n"


@pytest.mark.parametrize(
    "values",
    [[1, 2, 3, 4, 4, 5] * 9, [0.5, 4, 3.5], [1, 30, 70, 90, 100] * 9, [-9.5, 0, 8.2], [0, 7, 8, 10] * 9],
)
def test_numbers_on_a_short_scale_are_ratings(read, values):
    assert read.sources(third_column(values))[0].meaning == "ratings"


@pytest.mark.parametrize("values", [PLAYS, [13883, 11690, 200], [0, 1] * 20, [0.5, 12.25, 4000.5]])
def test_numbers_that_may_be_counts_are_asked_about(read, values):
    message = read.error(third_column(values))

    assert "--meaning counts" in message
    assert f"0 | 7 | {values[0]}" in message


def test_the_answer_settles_it(read):
    content = third_column([900, 0, 2])

    assert read.batches(content, meaning="counts")[0].rows["weight"].to_pylist() == [900, 2]
    assert read.batches(content, meaning="ratings")[0].rows["rating"].to_pylist() == [900, 0, 2]
    assert read.rows(content, meaning="clicks") == [("0", "7"), ("2", "7")]
    assert read.skipped(content, meaning="counts") == {"zero_weight": 1}
    assert read.sources(content, count="3")[0].meaning == "counts"
    assert read.sources(content, rating="3")[0].meaning == "ratings"


def test_a_name_settles_it_unless_the_values_deny_it(read):
    assert read.sources(third_column([4, 5], "user,item,play_count\n"))[0].meaning == "counts"
    assert read.sources(third_column(PLAYS, "user,item,rating\n"))[0].meaning == "ratings"
    assert "--meaning" in read.error(third_column([*PLAYS, *range(100, 2000, 200)], "user,item,rating\n"))
    assert read.sources("user,item,views,rating\n1,2,900,3\n")[0].meaning == "ratings"


def test_ones_are_clicks_only_if_they_stay_ones(read, small_blocks):
    assert read.rows(third_column([1, 1])) == [("0", "7"), ("1", "7")]
    assert "line 201" in read.error(third_column([1] * 200 + [2]), skip_bad_rows=True)


def test_ignoring_ratings_ignores_counts_too(read):
    assert read.rows("user,item,plays\na,b,0\n", rating="") == [("a", "b")]


def test_weights_multiply_counts_by_event_type(read):
    weights = {"view": 1, "buy": 5, "hover": 0}

    assert read.rows(EVENTS, event_weights=weights) == [("a", "b", 1), ("a", "b", 10)]
    assert read.skipped(EVENTS, event_weights=weights) == {"zero_weight": 1}
    assert read.rows("user,item,behavior_type\na,b,4\n", event_weights={"4": 3}) == [("a", "b", 3)]


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        (
            EVENTS,
            {"event_weights": {"view": 1}, "skip_bad_rows": True},
            "line 3: the event 'buy' has no weight",
        ),
        (EVENTS, {"event_weights": {"view": 1}, "meaning": "clicks"}, "cannot go with"),
        ("user,item\n1,2\n", {"event_weights": {"view": 1}}, "--columns event="),
        ("user,item,event,rating\n1,2,view,3\n", {"event_weights": {"view": 1}}, "Ignore the ratings"),
        ("user,item\n1,2\n", {"meaning": "ratings"}, "has no ratings"),
        ("user,item,plays\n1,2,-1\n", {}, "line 2: the count '-1' is below 0"),
        ("user,item,a,b\n1,2,3,4\n", {"rating": "a", "count": "b"}, "both ratings and counts"),
    ],
)
def test_contradictions_are_named(read, content, options, cause):
    assert cause in read.error(content, **options)
