from datetime import UTC, date, datetime

import pyarrow as pa
import pytest

MIDNIGHT = int(datetime(2024, 1, 31, tzinfo=UTC).timestamp()) * 10**6
AFTERNOON = MIDNIGHT + (13 * 60 + 45) * 60 * 10**6


def with_times(*times):
    return "user;item;time\n" + "".join(f"a;b;{time}\n" for time in times)


@pytest.mark.parametrize(
    "spelling",
    ["2024-01-31", "2024/1/31", "31/01/2024", "1/31/24", "31.01.2024", "31 Jan 2024", "January 31st, 2024"],
)
def test_dates(read, spelling):
    assert read.rows(with_times(spelling)) == [("a", "b", MIDNIGHT)]


@pytest.mark.parametrize(
    "spelling",
    [
        "2024-01-31 13:45:00",
        "2024-01-31T13:45:00.000Z",
        "2024-01-31T15:45:00+02:00",
        "2024-01-31 13:45:00 UTC",
        "2024/01/31 08:45 -0500",
        "1/31/2024 1:45 PM",
        *(AFTERNOON * 1000 // unit for unit in (1, 10**3, 10**6, 10**9)),
    ],
)
def test_moments(read, spelling):
    assert read.rows(with_times(spelling)) == [("a", "b", AFTERNOON)]


@pytest.mark.parametrize(
    "column",
    [
        pa.array([date(2024, 1, 31)]),
        pa.array([MIDNIGHT * 1000], pa.timestamp("ns", "Asia/Tokyo")),
        pa.array([MIDNIGHT // 10**6], pa.int32()),
        pa.array(["31/01/2024"]).dictionary_encode(),
    ],
)
def test_typed_times_share_the_unit(read, column):
    assert read.rows(pa.table({"user": [1], "item": [2], "time": column})) == [(1, 2, MIDNIGHT)]


def test_one_late_date_settles_day_and_month_for_the_whole_file(read, small_blocks):
    early = ["01/02/2024"] * 200
    day = 86_400 * 10**6

    assert read.rows(with_times(*early, "13/02/2024"))[0][2] == MIDNIGHT + day
    assert read.rows(with_times(*early, "02/13/2024"))[0][2] == MIDNIGHT - 29 * day
    assert "--date-order day-first" in read.error(with_times(*early))
    assert read.rows(with_times(*early), date_order="day-first")[0][2] == MIDNIGHT + day
    assert read.rows(with_times(*early), date_order="month-first")[0][2] == MIDNIGHT - 29 * day


def test_since_leaves_out_and_counts_earlier_rows(read):
    content = with_times("2024-01-30T23:59:59", "2024-01-31T00:00:00")

    assert read.rows(content, since=date(2024, 1, 31)) == [("a", "b", MIDNIGHT)]
    assert read.skipped(content, since="2024-01-31") == {"before_since": 1}
    assert "--since takes a date" in read.error(content, since="01/02/2024")
    assert "no dates or Unix times" in read.error("user,item\n1,2\n", since="2024-01-31")
    assert "no dates or Unix times" in read.error(with_times(1, 2), since="2024-01-31")


@pytest.mark.parametrize(
    "times",
    [("31/01/2024", "01/31/2024"), ("2024-01-31", "2023-02-29"), ("5", "soon"), ("5", "nan"), ("5", "")],
)
def test_a_bad_time_is_named_with_the_way_out(read, times):
    message = read.error(with_times(*times))

    assert "line 3: the time" in message
    assert "--columns time=" in message


def test_day_numbers_are_not_mixed_with_dates(read, folder_of):
    folder = folder_of({"a.csv": with_times(1_700_000_000), "b.csv": with_times(45292)})

    assert "day numbers" in read.error(folder)
