"""A search's decisions, with its trials run in this process."""

import math
from pathlib import Path

import pytest

import gaedist
from gaedist.api.settings import Layers
from gaedist.api.training_data import copy_graph
from gaedist.graph import Graph
from gaedist.parallel.group import Group
from gaedist.storage import place
from gaedist.training.search.space import SearchSettings, Space
from gaedist.training.search.state import Search
from gaedist.training.settings import RunConfig
from tests.support.data import graph_of

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def graph(ratings, tmp_path_factory):
    return graph_of(ratings, tmp_path_factory.mktemp("graph"), set={"split.valid_share": 0.15})


@pytest.fixture
def open_search(graph, tmp_path):
    copy_graph(graph.folder, place(tmp_path / "graph"))

    def open_search(config=None, **settings):
        layers = Layers(config, {key.replace("__", "."): value for key, value in settings.items()})
        search, base = layers.take("search", SearchSettings), RunConfig.of(*layers.rest)
        return Search(
            place(tmp_path), search, Space.of(search, base, graph), Graph(place(tmp_path / "graph"))
        )

    return open_search


def outcome(rmse, done=False):
    return {"metrics": {"rmse": rmse}, "done": done, "epochs": 1, "seconds": 1, "checks": []}


def run_all(search):
    while trial := search.next_trial():
        for segment in search.segments(trial):
            if not search.report(trial, segment(Group())):
                break
    return search


def test_the_defaults_come_first_and_are_never_stopped(open_search):
    search = open_search()
    default, good, poor = (search.next_trial() for _ in range(3))

    assert default.params == {"model.l2": 1.1, "model.k": 62}
    assert search.report(good, outcome(0.8))
    assert not search.report(poor, outcome(0.9))
    assert search.report(default, outcome(1.0))


def test_only_a_finished_trial_can_win(open_search):
    search = open_search()
    default, crashed, not_a_number, paused = (search.next_trial() for _ in range(4))

    search.report(crashed, outcome(0.1))
    search.report(crashed, {"error": "MemoryError"})
    search.report(not_a_number, outcome(math.nan, done=True))
    search.report(paused, outcome(0.05))
    assert search.best is None
    search.report(default, outcome(0.9, done=True))

    assert search.best is default and (crashed.status, not_a_number.status) == ("failed", "failed")


def test_a_reopened_search_goes_on_with_its_unfinished_trials_only(open_search):
    search = open_search(search__trials=3)
    first, second = search.next_trial(), search.next_trial()
    search.report(first, outcome(0.9, done=True))
    search.report(second, outcome(0.8))

    again = open_search(search__trials=3)
    resumed = again.next_trial()

    assert resumed.number == 1 and len(again.segments(resumed)) == len(search.segments(first)) - 1
    assert again.next_trial().number == 2 and again.next_trial() is None


def test_proposals_close_in_on_the_best_value_and_repeat_none(open_search):
    search = open_search(
        search__trials=30, search__space={"model.l2": {"low": 0.01, "high": 100, "log": True}}
    )

    while trial := search.next_trial():
        search.report(trial, outcome(1 + abs(math.log(trial.params["model.l2"] / 20)), done=True))

    values = [trial.params["model.l2"] for trial in search.trials]
    assert len(set(values)) == 30
    assert sum(7 < value < 60 for value in values[10:]) >= 10  # by chance it would be about five


def test_a_small_space_ends_the_search_and_a_grid_covers_it(open_search):
    search = open_search(
        search__grid=True, search__space={"model.k": [62, 4], "model.history": [True, False]}
    )

    while search.next_trial():
        pass

    assert [tuple(trial.params.values()) for trial in search.trials] == [
        (62, True),
        (4, True),
        (4, False),
        (62, False),
    ]


def test_no_trial_starts_after_the_minutes_are_spent(open_search):
    search = open_search(search__minutes=1e-9)

    assert search.next_trial().number == 0 and search.next_trial() is None


def test_tuning_one_head_leaves_the_others_settings_alone(open_search):
    params = {"model.k": 8, "model.l2": 3.0, "train.lr": 0.1, "train.epochs": 2}
    rating, ranking = (open_search(search__metric=metric).space for metric in ("rmse", "ndcg@20"))
    base, for_rating, for_ranking = rating.base, rating.config(params), ranking.config(params)

    assert (for_rating.model.k, for_rating.train.lr, for_rating.model.ranking) == (8, 0.1, base.model.ranking)
    assert (for_rating.train.for_ranking().lr, for_rating.train.for_ranking().epochs) == (base.train.lr, None)
    assert (for_ranking.model.ranking.k, for_ranking.train.for_ranking().lr) == (8, 0.1)
    assert (for_ranking.model.k, for_ranking.model.l2, for_ranking.train.lr) == (62, 1.1, base.train.lr)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"search__space": {"model.kk": [1]}}, "Did you mean 'model.k'"),
        ({"search__space": {"model.k": [0, 8]}}, "cannot be 0"),
        ({"search__space": {"model.k": 8}}, "give a list"),
        ({"search__space": {"model.l2": {"low": 0, "high": 1, "log": True}}}, "above 0"),
        ({"search__space": {"split.seed": [1, 2]}}, "all trials share it"),
        ({"search__grid": True}, "needs a list"),
        ({"search__trails": 3}, "Did you mean 'search.trials'"),
        ({"model": "popularity"}, "no settings to search"),
        ({"model__heads": "ranking", "search__metric": "rmse"}, "predicts no ratings"),
    ],
)
def test_a_mistake_is_refused_before_any_trial(open_search, settings, message):
    with pytest.raises(gaedist.UserError, match=message):
        open_search(**settings)


@pytest.mark.parametrize("name", sorted(each.name for each in (ROOT / "configs/searches").iterdir()))
def test_ready_searches_propose_valid_trials(open_search, name):
    search = open_search(ROOT / "configs/searches" / name)

    assert all(search.segments(search.next_trial()) for _ in range(15))


def test_pauses_do_not_change_what_a_trial_learns(open_search, ratings, tmp_path):
    settings = {"model.k": 6, "model.heads": "rating", "train.epochs": 50, "split.valid_share": 0.15}

    (trial,) = run_all(open_search(settings, search__trials=1)).trials

    assert trial.probes and trial.status == "finished"
    assert trial.value == gaedist.train(ratings, tmp_path / "plain", set=settings)["rmse"]


def test_the_error_over_k_flattens_at_the_planted_rank(open_search):
    grid = {"grid": True, "early_stopping": False, "space": {"model.k": [1, 2, 3, 12]}}

    search = run_all(open_search({"model": {"name": "mf", "l2": 3}, "search": grid}))

    error = {trial.params["model.k"]: trial.value for trial in search.trials}
    assert error[1] > error[2] + 0.05 > error[3] + 0.1 and error[12] > error[3] - 0.01
