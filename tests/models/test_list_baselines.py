import numpy as np
import pandas as pd
import pytest

import gaedist
from gaedist.parallel.group import Group
from gaedist.runs import Run
from gaedist.storage import place
from tests.support.data import predictions

WHOLE = {"split.valid_share": 0}
ALL_PAIRS = pd.MultiIndex.from_product([range(300), range(120)], names=["user", "item"]).to_frame(index=False)


@pytest.fixture
def matrix(known):
    return known.pivot(index="user", columns="item", values="rating").to_numpy()


def test_ease_is_a_ridge_regression_of_each_item_on_the_others(known, matrix, tmp_path, monkeypatch):
    monkeypatch.setattr("gaedist.models.item_to_item.ENTRIES_AT_ONCE", 5000)
    gaedist.train(known, tmp_path, model="ease", set=WHOLE | {"model.l2": 30})
    picks = 1.0 * ~np.isnan(matrix)

    scores = predictions(tmp_path, ALL_PAIRS).reshape(300, 120)

    for item in (0, 77):
        others = np.delete(picks, item, 1)
        weights = np.linalg.solve(others.T @ others + 30 * np.eye(119), others.T @ picks[:, item])
        assert scores[:, item] == pytest.approx(others @ weights, abs=1e-4)


def test_ease_refuses_a_catalogue_whose_square_would_not_fit(known, tmp_path, monkeypatch):
    monkeypatch.setattr("gaedist.models.presets.lists.MOST_EASE_ITEMS", 100)

    with pytest.raises(gaedist.UserError, match="up to 100 items, but the data has 120"):
        gaedist.train(known, tmp_path, model="ease")


def test_knn_adds_up_the_cosines_of_each_items_nearest(known, matrix, tmp_path):
    gaedist.train(known[["user", "item"]], tmp_path, model="knn", set=WHOLE | {"model.k": 5})
    picks = 1.0 * ~np.isnan(matrix)
    cosines = picks.T @ picks / np.sqrt(np.outer(picks.sum(0), picks.sum(0))) * (1 - np.eye(120))

    totals = predictions(tmp_path, ALL_PAIRS).reshape(300, 120).sum(1)
    similar = gaedist.similar(tmp_path, 3, n=5).to_pandas()

    assert totals == pytest.approx(picks @ np.sort(cosines)[:, -5:].sum(1), rel=1e-4)
    assert similar["score"].tolist() == pytest.approx(cosines[3, similar["item"]], rel=1e-4)


def test_knn_predicts_from_correlated_items(known, held_out, tmp_path):
    report = gaedist.train(known, tmp_path, model="knn", test=held_out)

    assert report["rmse"] < 0.8 * report["baselines"]["biases"]["rmse"]


def test_lightgcn_scores_the_mean_of_its_smoothed_rows(known, matrix, tmp_path):
    gaedist.train(known, tmp_path, model="lightgcn", set=WHOLE | {"model.k": 4, "train.epochs": 1})
    run = Run.open(place(tmp_path))
    graph, picks = run.graph(), 1.0 * ~np.isnan(matrix)
    network, sides = run.head("ranking", graph, Group()).encoder, ("users", "items")
    rows = [
        getattr(network, side)
        .table.values[:-1]
        .numpy()[getattr(graph, side).ids(np.arange(count)).to_numpy().argsort()]
        for side, count in zip(sides, picks.shape, strict=True)
    ]
    smooth, layers = picks / np.sqrt(np.outer(picks.sum(1), picks.sum(0))), [rows]
    for _ in range(3):
        layers.append([smooth @ layers[-1][1], smooth.T @ layers[-1][0]])
    users, items = (np.mean(each, 0) for each in zip(*layers, strict=True))

    assert predictions(tmp_path, ALL_PAIRS) == pytest.approx((users @ items.T).ravel(), abs=1e-5)


@pytest.mark.parametrize(
    ("model", "settings"),
    [
        ("lightgcn", {"model.hops": 2}),
        ("multvae", {"model.hidden": 16, "train.lr": 0.03}),
        ("multvae", {"model.hidden": 16, "train.lr": 0.03, "tables.small_rows": 1}),
        ("resgae", {"model.ranking.form": "cosine"}),
        ("resgae", {"model.ranking.rivals": 15, "tables.small_rows": 1}),
    ],
    ids=str,
)
def test_users_that_training_never_saw_get_good_lists(
    model, settings, known, held_out, tmp_path, monkeypatch
):
    monkeypatch.setattr("gaedist.models.embedding.MOST_CANDIDATES", 50)
    clicks, pairs = known[["user", "item"]], held_out[held_out["user"] >= 200]
    gaedist.train(
        clicks[clicks["user"] < 200],
        tmp_path,
        model=model,
        set={"model.k": 6, "train.epochs": 20 + 30 * ("model.ranking.rivals" in settings)} | settings,
    )

    report = gaedist.evaluate(tmp_path, pairs, history=clicks[clicks["user"] >= 200])

    assert report["ndcg@20"] > 1.6 * report["baselines"]["popularity"]["ndcg@20"]
