"""What every preset must do, on each kind of data that it takes."""

from contextlib import suppress
from functools import cache
from itertools import combinations

import numpy as np
import pandas as pd
import pytest

import gaedist
from gaedist.training.optimizer import Optimizer
from tests.support.data import predictions, same_weights
from tests.support.presets import ALIKE, CASES, MAIN_KIND, NAMES, SMALL, Graphs, model_of

ALONE = pd.DataFrame({"user": [1000, 0], "item": [0, 1000], "rating": [3.0, 3.0]})
"""As validation pairs, they give the graph a user and an item without training edges."""


@pytest.fixture(scope="module")
def trained(known, tmp_path_factory):
    graphs = Graphs(tmp_path_factory.mktemp("graphs"), known, pd.concat([known[::20], ALONE]))

    @cache
    def train(name, kind):
        inputs, folder = graphs.inputs(name, kind), tmp_path_factory.mktemp(name)
        gaedist.train(out=folder, **inputs)
        return inputs, known, folder

    return train


@pytest.fixture(params=CASES, ids="-".join)
def case(request, trained):
    return trained(*request.param)


def test_a_run_that_is_stopped_and_resumed_equals_an_unbroken_one(case, tmp_path, monkeypatch):
    """So the same seed gives the same run, too."""
    inputs, _, unbroken = case
    inputs, step, steps = inputs | {"set": inputs["set"] | {"checkpoints.seconds": 0}}, Optimizer.step, []

    def step_or_stop(*arguments):
        steps.append(None)
        if len(steps) in (4, 13):
            raise KeyboardInterrupt
        step(*arguments)

    monkeypatch.setattr(Optimizer, "step", step_or_stop)
    for _ in range(3):
        with suppress(KeyboardInterrupt):
            gaedist.train(out=tmp_path, **inputs)

    assert same_weights(unbroken, tmp_path, inputs["model"])


def test_nodes_without_training_edges_get_finite_scores(case):
    pairs = pd.DataFrame({"user": [1000, 1000, 1], "item": [1000, 1, 1000]})

    assert np.isfinite(predictions(case[2], pairs, model=case[0]["model"])).all()


def test_unknown_ids_get_finite_predictions_that_are_nobody_elses(case):
    pairs = pd.DataFrame(
        {"user": ["new", "newer", "0", "0", "new"], "item": ["0", "0", "new", "newer", "new"]}
    )

    scores = predictions(case[2], pairs, model=case[0]["model"])

    assert np.isfinite(scores).all()
    assert scores[[0, 2]] == pytest.approx(scores[[1, 3]], abs=1e-6)


def test_lists_hold_no_known_edge(case):
    inputs, data, folder = case

    lists = gaedist.recommend(folder, all=True, n=10, model=inputs["model"]).to_pandas()

    assert set(lists["user"]) >= set(data["user"]) and (lists.groupby("user").size() == 10).all()
    assert lists.merge(data).empty
    assert (lists.groupby("user")["score"].diff().dropna() <= 0).all()


@pytest.mark.parametrize(
    ("name", "kind", "placement"),
    [(*each, "sharded") for each in CASES]
    + [(*each, "replicated") for each in CASES if each[0] not in ALIKE],
)
def test_two_workers_give_one_workers_results(
    name, kind, placement, trained, held_out, gloo_workers, tmp_path
):
    inputs, _, alone = trained(name, kind)

    report = gaedist.train(
        out=tmp_path, **inputs | {"set": inputs["set"] | {"tables.placement": placement}}, workers=2
    )

    on_two = predictions(tmp_path, held_out, model=inputs["model"], workers=2)
    assert np.abs(on_two - predictions(alone, held_out, model=inputs["model"])).max() < 1e-3
    assert report["ndcg@20"] == pytest.approx(gaedist.evaluate(alone)["ndcg@20"], abs=1e-3)


def test_no_two_presets_are_one_model(trained, held_out):
    scores = {each: predictions(trained(*each)[2], held_out, model=model_of(each[0])) for each in CASES}

    for first, second in combinations(CASES, 2):
        assert first[1] != second[1] or np.abs(scores[first] - scores[second]).max() > 1e-3, (first, second)


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    rows = pd.DataFrame({"user": [0, 0, 1], "item": [3, 2, 3], "rating": [1, 5, 3]})
    return Graphs(tmp_path_factory.mktemp("tiny"), rows)


@pytest.mark.parametrize("name", NAMES)
def test_three_ratings_are_enough(name, tiny, tmp_path):
    settings, model = SMALL.get(name, {}) | {"train.epochs": 3}, model_of(name)

    gaedist.train(tiny[MAIN_KIND[name]], tmp_path, model=model, set=settings)

    lists = gaedist.recommend(tmp_path, [0, 1], allow=[2, 3], model=model)
    assert lists.select(["user", "item"]).to_pylist() == [{"user": 1, "item": 2}]
    assert np.isfinite(predictions(tmp_path, tiny.ratings, model=model)).all()


@pytest.mark.parametrize(
    "model", [each for each in gaedist.models()["models"] if each["needs"]], ids=lambda each: each["name"]
)
def test_data_that_cannot_feed_a_preset_is_refused_with_the_reason(model, tiny, tmp_path):
    kind = "links" if "users and items" in model["needs"] else "clicks"

    with pytest.raises(gaedist.UserError, match=f"{model['name']} model needs ({'|'.join(model['needs'])})"):
        gaedist.train(tiny[kind], tmp_path, model=model["name"])
