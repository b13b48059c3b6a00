"""Side data as the rows' prior mean, and the weights of events."""

import numpy as np
import pandas as pd
import pytest

import gaedist
from tests.support.data import QUICK, predictions
from tests.support.planted import Fitted, alike, pairs_where
from tests.support.presets import side_data

NEW = range(100, 120)
SETTINGS = {"model.k": 8, "train.epochs": 15}


def genres(order):
    return pd.DataFrame({"item": range(120), "genre": [f"genre {item % 4}" for item in order]})


def links(order):
    return (
        pd.DataFrame({"source": order[:-8], "target": order[4:-4]})
        .query("source < 100")
        .pipe(lambda chain: pd.concat([chain, pd.DataFrame({"source": order[100:], "target": order[:20]})]))
    )


@pytest.mark.parametrize(
    ("option", "make", "small_rows"),
    [("item_features", genres, 65_536), ("item_features", genres, 1), ("item_graph", links, 65_536)],
)
def test_new_items_are_ranked_by_their_side_data(option, make, small_rows, ratings, tmp_path):
    clicks = ratings.loc[~ratings["item"].isin(NEW), ["user", "item"]]
    pairs = pd.MultiIndex.from_product([range(300), NEW], names=["user", "item"]).to_frame(index=False)

    def share_of_own_genre(name, order):
        settings = SETTINGS | {"tables.small_rows": small_rows}
        gaedist.train(clicks, tmp_path / name, set=settings, **{option: make(order)})
        best = predictions(tmp_path / name, pairs).reshape(300, -1).argmax(1)
        return (best % 4 == np.arange(300) % 4).mean()

    assert share_of_own_genre("true", np.arange(120)) > 0.85
    assert share_of_own_genre("shuffled", np.random.default_rng(0).permutation(120)) < 0.5


def test_features_predict_the_ratings_of_new_users_and_items(tmp_path):
    rng = np.random.default_rng(0)
    user, item = rng.integers(200, size=(2, 8000))
    rows = pd.DataFrame({"user": user, "item": item, "rating": 3 + (user % 2 - 0.5) * (item % 2 - 0.5) * 4})
    rows["rating"] += rng.normal(0, 0.2, len(rows))
    is_new = (user >= 170) | (item >= 170)
    side = {
        f"{name}_features": pd.DataFrame({name: range(200), "kind": ["even", "odd"] * 100})
        for name in ("user", "item")
    }

    def rmse(uses_side):
        settings = SETTINGS | {"model.heads": "rating", "model.side": uses_side, "train.epochs": 30}
        return gaedist.train(
            rows[~is_new], tmp_path / str(uses_side), set=settings, test=rows[is_new], **side
        )["rmse"]

    assert rmse(True) < 0.6 * rmse(False)


def test_an_event_with_more_weight_scores_higher(tmp_path):
    user, item = np.nonzero(np.random.default_rng(0).random((300, 20)) < 0.5)
    events = pd.DataFrame({"user": user, "item": item, "event": np.where(item < 5, "buy", "view")})

    gaedist.train(events, tmp_path, set=SETTINGS, event_weights={"view": 1, "buy": 10})

    assert (gaedist.recommend(tmp_path, all=True, n=1).to_pandas()["item"] < 5).mean() > 0.9


def test_an_item_that_appears_after_the_cut_in_time_is_learned(ratings, tmp_path):
    clicks = ratings[["user", "item"]].assign(time=np.arange(len(ratings)) + 10**9)
    latest = pd.DataFrame({"user": range(0, 280, 4), "item": 500, "time": 2 * 10**9})

    gaedist.train(pd.concat([clicks, latest]), tmp_path, set=SETTINGS | {"train.epochs": 40})

    fans, others = (
        predictions(tmp_path, pd.DataFrame({"user": range(280, 300), "item": 500})).reshape(5, 4).T[:2]
    )
    assert fans.mean() > others.mean() + 0.1


@pytest.mark.parametrize("model", ["resgae", "mf", "popularity", "biases"])
def test_ids_that_only_side_data_names_are_served_by_any_model(model, known, tmp_path):
    gaedist.train(known, tmp_path, model=model, set=QUICK, **side_data(known))

    lists = gaedist.recommend(tmp_path, all=True, n=3).to_pandas()

    assert len(lists) == 3 * 301 and np.isfinite(lists["score"]).all()
    assert np.isfinite(predictions(tmp_path, pd.DataFrame({"user": [0, 300], "item": [120, 0]}))).all()


def test_items_without_edges_do_not_flood_the_lists_of_the_cosine_form(ratings, tmp_path):
    clicks = ratings.loc[~ratings["item"].isin(NEW), ["user", "item"]]
    settings = SETTINGS | {"model.ranking.form": "cosine"}
    gaedist.train(clicks, tmp_path, set=settings, item_features=genres(np.arange(120)))

    best = gaedist.recommend(tmp_path, all=True, n=5).to_pandas()
    best_new = gaedist.recommend(tmp_path, all=True, n=1, allow=NEW).to_pandas()

    assert best["item"].isin(NEW).mean() < len(NEW) / 120
    assert (best_new["item"] % 4 == best_new["user"] % 4).mean() > 0.85


def test_an_items_audience_tells_its_rating_where_its_own_few_ratings_cannot(tmp_path):
    """Two of four circles' items are good. Each circle has its own items, and ratings are mostly noise."""
    pairs, rng = pairs_where(0.1 * alike(200, 600) + 0.002), np.random.default_rng(0)
    pairs = pd.concat([pairs, pairs_where(np.full((600, 600), 0.006), 1).eval("user = user + 200")])
    ratings = pairs.assign(rating=3 + pairs["item"] % 2 + rng.normal(0, 1, len(pairs)))
    settings = {"model.heads": "rating", "model.k": 4, "train.epochs": 25, "split.valid_share": 0.2}

    with_it, without = (
        gaedist.train(ratings, tmp_path / str(k), set=settings | {"model.audience": k})["rmse"]
        for k in (8, 0)
    )

    assert with_it < without - 0.01


def test_what_features_say_is_left_to_them_so_that_new_items_keep_it(tmp_path):
    pairs = pairs_where(0.2 * alike(300, 400) + 0.01).eval("rating = 1 + item % 4")
    features = pd.DataFrame({"item": range(400), "kind": ["even", "odd"] * 200})

    def gap(side):
        """Between the even and the odd items' mean audiences."""
        fitted = Fitted(
            tmp_path / str(side),
            pairs,
            "resgae",
            1,
            options={"item_features": features},
            side=side,
            audience=6,
        )
        audiences = fitted.head().items.mean[0].items.table.values[fitted.rows(range(400))]
        return (audiences[::2].mean(0) - audiences[1::2].mean(0)).norm()

    assert gap(True) < 0.2 * gap(False)
