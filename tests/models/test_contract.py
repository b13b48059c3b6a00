"""What every preset must do, on ratings and on clicks."""

import numpy as np
import pandas as pd
import pytest

import gaedist
from tests.support.data import QUICK, predictions, same_weights

NAMES = [model["name"] for model in gaedist.models()["models"]]
CASES = [
    (name, kind) for name in NAMES for kind in ("ratings", "clicks") if (name, kind) != ("biases", "clicks")
]


@pytest.fixture(scope="module", params=CASES, ids="-".join)
def case(request, known, tmp_path_factory):
    name, kind = request.param
    data, folder = known if kind == "ratings" else known[["user", "item"]], tmp_path_factory.mktemp(name)
    gaedist.train(data, folder, model=name, set=QUICK)
    return name, data, folder


def test_the_same_seed_gives_the_same_run(case, tmp_path):
    name, data, first = case

    gaedist.train(data, tmp_path, model=name, set=QUICK)

    assert same_weights(first, tmp_path)


def test_unknown_ids_get_finite_predictions_that_are_nobody_elses(case):
    pairs = pd.DataFrame(
        {"user": ["new", "newer", "0", "0", "new"], "item": ["0", "0", "new", "newer", "new"]}
    )

    scores = predictions(case[2], pairs)

    assert np.isfinite(scores).all()
    assert scores[0] == scores[1] and scores[2] == scores[3]


def test_lists_hold_no_known_edge(case):
    _, data, folder = case

    lists = gaedist.recommend(folder, all=True, n=10).to_pandas()

    assert len(lists) == 10 * data["user"].nunique()
    assert lists.merge(data).empty
    assert (lists.groupby("user")["score"].diff().dropna() <= 0).all()


@pytest.mark.parametrize("placement", ["replicated", "sharded"])
def test_two_workers_give_one_workers_results(case, placement, held_out, gloo_workers, tmp_path):
    name, data, alone = case

    report = gaedist.train(data, tmp_path, model=name, set=QUICK | {"tables.placement": placement}, workers=2)

    assert np.abs(predictions(tmp_path, held_out, workers=2) - predictions(alone, held_out)).max() < 1e-3
    assert report["ndcg@20"] == pytest.approx(gaedist.evaluate(alone)["ndcg@20"], abs=1e-3)


@pytest.mark.parametrize("name", NAMES)
def test_three_ratings_are_enough(name, tmp_path):
    rows = pd.DataFrame({"user": ["a", "a", "b"], "item": ["x", "y", "x"], "rating": [1, 5, 3]})

    gaedist.train(rows, tmp_path, model=name)

    assert gaedist.recommend(tmp_path, ["a", "b"]).select(["user", "item"]).to_pylist() == [
        {"user": "b", "item": "y"}
    ]
    assert np.isfinite(predictions(tmp_path, rows)).all()
