"""What defines ssmdae and each of its baselines."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
import torch

import gaedist
from gaedist.parallel.group import Group
from gaedist.runs import Run
from gaedist.storage import place
from tests.support.data import predictions, same_weights
from tests.support.presets import inputs_for

USERS, ITEMS, GENRES = 150, 120, 4
FEW_STEPS = {
    "model.k": 4,
    "train.epochs": 20,
    "train.batch_edges": 1500,
    "train.lr": 0.04,
    "split.valid_share": 0,
}
CONTENT_MODELS = {
    "ssmdae": {"model.k": 8, "model.hidden": [32, 32], "model.pretrain_steps": 10, "model.lambda_v": 100},
    "ctr": {"model.k": 8, "model.lambda_v": 1000},
}


@cache
def by_genre():
    """A user's rating depends on the item's genre alone. The last 20 items are rated only in the test."""
    rng = np.random.default_rng(0)
    user, item = np.nonzero(rng.random((USERS, ITEMS)) < 0.4)
    rating = 3 + rng.normal(size=(USERS, GENRES))[user, item % GENRES] + rng.normal(0, 0.2, len(user))
    rows = pd.DataFrame({"user": user, "item": item, "rating": rating})
    return rows[item < ITEMS - 20], rows[item >= ITEMS - 20]


def genres(items):
    return pd.DataFrame({"item": range(ITEMS), "genre": [f"genre {item % GENRES}" for item in items]})


def coded(folder):
    """The run's stack of autoencoders, and the items' content."""
    run = Run.open(place(folder))
    items = run.head("rating", run.graph(), Group()).items
    return items.coder.stack, items.content.of(range(items.nodes)).rows


@pytest.mark.parametrize("name", CONTENT_MODELS)
def test_true_content_predicts_unrated_items_and_shuffled_content_does_not(name, tmp_path):
    (known, cold), settings = by_genre(), FEW_STEPS | CONTENT_MODELS[name]
    orders = {"true": range(ITEMS), "shuffled": np.arange(ITEMS) // GENRES}

    true, shuffled = (
        gaedist.train(
            known, tmp_path / label, model=name, set=settings, test=cold, item_features=genres(order)
        )
        for label, order in orders.items()
    )
    pmf = gaedist.train(known, tmp_path / "pmf", model="pmf", set=FEW_STEPS, test=cold)

    assert true["rmse"] < 0.5 * pmf["rmse"]
    assert shuffled["rmse"] > 0.95 * shuffled["baselines"]["biases"]["rmse"]


def test_topics_rank_unrated_items_without_ratings(known, tmp_path):
    clicks, is_cold = known[["user", "item"]], known["item"] >= ITEMS - 20
    settings = FEW_STEPS | {"train.epochs": 30}
    gaedist.train(clicks[~is_cold], tmp_path, model="ctr", set=settings, item_features=genres(range(ITEMS)))
    pairs = pd.DataFrame(
        [(user, item) for user in range(100) for item in range(100, ITEMS)], columns=["user", "item"]
    )

    scores = predictions(tmp_path, pairs).reshape(100, 20)

    assert np.mean(scores.argmax(1) % GENRES == np.arange(100) % GENRES) > 0.8


def test_beta_moves_the_mean_activations_to_rho(known, tmp_path):
    def activity(beta):
        settings = {"model.beta": beta, "model.rho": 0.2, "model.hidden": [], "model.pretrain_steps": 100}
        folder = tmp_path / str(beta)
        gaedist.train(
            known, folder, model="ssmdae", set=FEW_STEPS | settings | {"train.epochs": 0.1, "train.lr": 0.3}
        )
        stack, rows = coded(folder)
        return stack(rows).mean(0)

    assert (activity(1) - 0.2).abs().max() < 0.02 < (activity(0) - 0.2).abs().min()


def test_dcr_smdae_is_ssmdae_without_sparsity(known, tmp_path):
    inputs = inputs_for("ssmdae", "ratings", known)

    gaedist.train(out=tmp_path / "dcr", **inputs | {"model": "dcr_smdae"})
    gaedist.train(out=tmp_path / "zero", **inputs_for("ssmdae", "ratings", known, {"model.beta": 0}))
    gaedist.train(out=tmp_path / "sparse", **inputs)

    assert same_weights(tmp_path / "dcr", tmp_path / "zero")
    assert not same_weights(tmp_path / "dcr", tmp_path / "sparse")


def test_contraction_makes_codes_less_sensitive_to_noise(known, tmp_path):
    def sensitivity(contraction):
        settings = {"model.contraction": contraction, "model.pretrain_steps": 40, "train.epochs": 0.1}
        gaedist.train(known, tmp_path / str(contraction), model="autosvd", set=FEW_STEPS | settings)
        stack, rows = coded(tmp_path / str(contraction))
        noise = 0.01 * torch.randn(len(rows.values), generator=torch.Generator().manual_seed(0))
        return (stack(rows._replace(values=rows.values + noise)) - stack(rows)).norm()

    assert sensitivity(0.3) < 0.6 * sensitivity(0)


@pytest.mark.parametrize(("name", "plain"), [("autosvd", "mf"), ("autosvdpp", "svdpp")])
def test_without_its_codes_autosvd_is_the_plain_model(name, plain, known, held_out, tmp_path):
    def predicted(model, **settings):
        folder = tmp_path / f"{model}{len(settings)}"
        gaedist.train(
            out=folder, **inputs_for(model, "ratings", known, {"model": settings} if settings else {})
        )
        return predictions(folder, held_out)

    expected = predicted(plain)

    assert np.abs(predicted(name, beta=0) - expected).max() < 1e-5 < np.abs(predicted(name) - expected).max()


def test_pmf_recovers_a_low_rank_and_has_no_biases(tmp_path):
    rows = by_genre()[0]
    test = rows.iloc[::10]

    report = gaedist.train(rows, tmp_path, model="pmf", set=FEW_STEPS | {"model.l2": 1}, test=test)

    assert report["rmse"] < 0.35
    assert predictions(tmp_path, pd.DataFrame({"user": ["new"] * 2, "item": [0, 1]})).std() == 0


def test_svdpp_learns_tastes_from_what_was_rated(tmp_path):
    """Two groups disagree on ten items, and the tested users rated none of these."""
    rng = np.random.default_rng(0)
    user, item = np.nonzero(rng.random((200, 50)) < 0.5)
    is_disputed = item < 10
    rating = 3 + is_disputed * np.where((user + item) % 2, 1.5, -1.5) + rng.normal(0, 0.2, len(user))
    rows = pd.DataFrame({"user": user, "item": item, "rating": rating})[is_disputed | (user % 2 == item % 2)]
    settings, test = FEW_STEPS | {"model.l2": 2}, rows[(rows["user"] < 40) & (rows["item"] < 10)]

    svdpp, mf = (
        gaedist.train(rows, tmp_path / name, model=name, set=settings, test=test) for name in ("svdpp", "mf")
    )

    assert svdpp["rmse"] < 0.6 * mf["rmse"]
