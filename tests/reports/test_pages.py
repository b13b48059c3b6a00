import re

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from gaedist.reports import run_report, search_report
from gaedist.reports.axes import NumberAxis
from gaedist.reports.chart import Chart
from gaedist.reports.scores import score_tables
from gaedist.reports.search_charts import SearchCharts
from tests.reports.examples import REPORT, checks, manifest, search, trial

NUMBERS = st.floats(allow_nan=False, allow_infinity=False) | st.integers(0, 512)
ANYTHING = NUMBERS | st.none() | st.booleans() | st.text(max_size=20) | st.lists(st.integers(), max_size=2)
CHECKS = st.lists(st.floats(), max_size=4).map(lambda values: checks(*values))


@st.composite
def searches(draw):
    keys = draw(st.lists(st.sampled_from(["model.l2", "model.k", "train.lr"]), min_size=1, unique=True))
    kinds = st.sampled_from([NUMBERS, st.floats(1e-320, 1e308), ANYTHING])
    trials = st.builds(
        trial,
        st.none() | NUMBERS,
        params=st.fixed_dictionaries({key: draw(kinds) for key in keys}),
        status=st.sampled_from(["finished", "stopped", "failed", "running"]),
        checks=CHECKS,
    )
    return search(*draw(st.lists(trials, min_size=1, max_size=15)), lower_is_better=draw(st.booleans()))


def assert_drawn_inside(html):
    for width, height, svg in re.findall(r'viewBox="0 0 (\d+) (\d+)"(.*?)</svg>', html, re.DOTALL):
        shapes = " ".join(re.findall(r' (?:d|transform)="([^"]*)"', svg))
        points = re.findall(r"[ML(]([^ ,]+),([^ )]+)", shapes)
        points += re.findall(r'<text[^>]* x="([^"]*)" y="([^"]*)"', svg)
        assert points
        assert all(0 <= float(x) <= int(width) and 0 <= float(y) <= int(height) for x, y in points)


@given(searches())
@example(search(trial(0.9, l2=0.0), trial(0.8, l2=-0.0)))
def test_any_search_is_drawn_inside_its_charts(odd):
    html = search_report("odd", odd)

    assert html.count('<td class="status') == len(odd["trials"])
    assert html.count("<svg") >= len(odd["space"])
    assert_drawn_inside(html)


@given(CHECKS)
def test_any_run_is_drawn_inside_its_charts(odd):
    assert_drawn_inside(run_report("odd", manifest(odd), REPORT))


def test_a_run_without_checks_or_metrics_says_so():
    html = run_report("bare", manifest([]), {"model": "mf", "validation": {"baselines": {"biases": {}}}})

    assert "no metrics" in html and "no learning curves" in html and "model.k" in html


def test_a_name_that_is_not_utf8_can_be_written():
    assert b"<h1>caf?</h1>" in run_report("caf\udce9", manifest([]), REPORT).encode()


def test_the_defaults_are_compared_on_validation_data_only():
    validation, test = score_tables("Winner", REPORT, {"rmse": 0.87})

    assert list(validation.rows) == ["Winner", "Defaults", "Baseline: biases", "Baseline: popularity"]
    assert "Defaults" not in test.rows
    assert test.metrics == ["rmse", "mae", "recall@20", "ndcg@20"]
    assert (test.best("rmse"), test.best("ndcg@20")) == (0.86, 0.22)


@pytest.mark.parametrize("sign", [1, -1])
def test_an_outlier_does_not_stretch_the_colours(sign):
    trials = [trial(sign * value) for value in (0.85, 0.86, 0.87, 40)]

    colours = SearchCharts(search(*trials, lower_is_better=sign > 0)).colours

    assert (colours.best, colours.worst) == (sign * 0.85, sign * 0.87)
    assert colours.colour(sign * 40) == colours.colour(sign * 0.87) != colours.colour(sign * 0.86)


def test_the_map_is_logarithmic_and_colours_finished_trials_only():
    trials = trial(0.8, 1, 8), trial(0.9, 2, 16), trial(0.7, 4, 32, status="stopped")

    low, middle, high = sorted(SearchCharts(search(*trials)).map().marks, key=lambda mark: mark.x)

    assert (middle.x, middle.y) == pytest.approx(((low.x + high.x) / 2, (low.y + high.y) / 2), abs=0.1)
    assert low.fill and middle.fill and not high.fill


def test_the_line_joins_the_best_trial_of_each_value():
    trials = trial(0.90, k=4), trial(0.95, k=4), trial(0.88, k=8), trial(0.85, k=8)

    chart = SearchCharts(search(*trials, best=3)).against("model.k")

    at = {mark.tip.split()[1]: f"{mark.x},{mark.y}" for mark in chart.marks}
    assert [line.path for line in chart.lines if line.style == "best"] == [f"M{at['0']} L{at['3']}"]


def test_a_line_breaks_where_it_leaves_the_chart():
    chart = Chart("", NumberAxis("", 0, 3), NumberAxis("", 0, 1))

    chart.add_line([(0, 0), (1, 9), (2, 9), (3, 0)], "", "")

    assert re.sub("[^ML]", "", chart.lines[0].path) == "MLML"
