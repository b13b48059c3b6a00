"""Users and items that come after training, and the run that is kept in memory."""

import shutil
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import gaedist
from tests.support.data import QUICK, predictions


def assert_same(first, second, but=()):
    frames = (each.to_pandas().drop(columns=list(but), errors="ignore") for each in (first, second))
    pd.testing.assert_frame_equal(*frames, atol=1e-5)


def test_a_new_user_is_served_like_a_known_one_with_the_same_ratings(run, known, held_out):
    def renamed(rows):
        return rows.assign(user=rows["user"].map("new {}".format))

    history, pairs = renamed(known), renamed(held_out)

    assert_same(gaedist.recommend(run, "new 7", history=history), gaedist.recommend(run, 7), but=["user"])
    assert predictions(run, pairs, history=history) == pytest.approx(predictions(run, held_out), abs=1e-5)
    report = gaedist.evaluate(run, pairs, history=history)
    assert report["unknown_users"] == 0
    assert report["ndcg@20"] == pytest.approx(gaedist.evaluate(run, held_out)["ndcg@20"], abs=1e-4)


def test_a_known_users_history_adds_to_the_stored_ratings_and_the_latest_wins(run, known, gloo_workers):
    own = known[known["user"] == 7]
    best = gaedist.recommend(run, 7, n=1)["item"][0].as_py()
    recent = pd.DataFrame({"item": [own["item"].iloc[0], best, best, 9999], "rating": [1, 2, 5, 3]})
    recent["time"] = 10**9 + np.array([0, 2, 1, 3])
    merged = pd.concat([own[1:], recent[:2]])[["item", "rating"]].assign(user="twin")

    lists = gaedist.recommend(run, history=recent.assign(user=7), workers=2)

    assert_same(lists, gaedist.recommend(run, history=merged), but=["user"])
    assert set(lists["user"].to_pylist()) == {7} and best not in lists["item"].to_pylist()
    assert len(gaedist.recommend(run, all=True, n=1, history=merged, workers=2)) == 301


def test_a_history_on_another_scale_or_of_other_items_is_refused(run):
    for change, message in (
        ({"rating": 90}, "between 1 and 5"),
        ({"item": "x"}, "none of the history's items"),
    ):
        with pytest.raises(gaedist.UserError, match=message):
            gaedist.recommend(run, history=pd.DataFrame({"user": ["new"], "item": 1, "rating": 4} | change))


def test_repeated_events_in_a_history_add_up_as_in_training(known, tmp_path):
    events = pd.concat([known, known[::3], known[::9]])[["user", "item"]]
    gaedist.train(events, tmp_path, set=QUICK | {"split.valid_share": 0})

    lists = gaedist.recommend(tmp_path, history=events[events["user"] == 7].assign(user="new"))

    assert_same(lists, gaedist.recommend(tmp_path, 7), but=["user"])


def test_a_new_item_scores_like_one_with_its_features_that_training_knew_without_edges(known, tmp_path):
    rng, genre = np.random.default_rng(0), np.arange(124) % 4
    features = pd.DataFrame(
        {
            "item": range(124),
            "title": [f"Film number {item} of kind {each}" for item, each in enumerate(genre)],
            "genres": [f"genre {each}|other {each // 2}" for each in genre],
            "year": rng.integers(1950, 2020, 124),
            "poster": list(rng.normal(size=(124, 3))),
            **{f"e{at}": rng.normal(size=124) for at in range(8)},
        }
    )
    gaedist.train(known, tmp_path / "run", set=QUICK, item_features=features)
    new = features[121:].assign(item=["a", "b", "c"]).rename(columns=str.upper).iloc[::-1]
    twins, pairs = (pd.DataFrame({"user": 5, "item": items}) for items in ([121, 122, 123], ["a", "b", "c"]))

    scores = predictions(tmp_path / "run", pairs, new_items=new)
    lists = gaedist.load(tmp_path / "run", new_items=new).recommend(5, allow=["a", 121]).to_pandas()

    assert scores == pytest.approx(predictions(tmp_path / "run", twins), abs=1e-3) and len(set(scores)) == 3
    assert set(lists["item"]) == {"a", "121"} and set(lists["title"]) == {features["title"][121]}
    assert lists["score"][0] == pytest.approx(lists["score"][1], abs=1e-6)
    for bad, message in (
        (new[["ITEM"]].assign(size=1), "none of the features"),
        (new.assign(YEAR="old"), "are no number"),
    ):
        with pytest.raises(gaedist.UserError, match=message):
            gaedist.recommend(tmp_path / "run", 5, new_items=bad)


def test_a_loaded_run_answers_like_the_commands_from_many_threads_after_its_folder_is_gone(
    run, known, tmp_path
):
    model = gaedist.load(shutil.copytree(run, tmp_path / "run"))
    shutil.rmtree(tmp_path / "run")
    own = known[known["user"] == 7]
    history, pairs = dict(zip(own["item"], own["rating"], strict=True)), own[["user", "item"]]
    calls = [
        (lambda: model.recommend(7), gaedist.recommend(run, 7)),
        (lambda: model.recommend(history=history), gaedist.recommend(run, 7)),
        (
            lambda: model.recommend(7, history={3: 1}),
            gaedist.recommend(run, history=pd.DataFrame({"user": [7], "item": 3, "rating": 1})),
        ),
        (
            lambda: model.recommend(history=own.assign(user="new"), by="rating"),
            gaedist.recommend(run, 7, by="rating"),
        ),
        (lambda: model.recommend([9, "new"], deny=[4]), gaedist.recommend(run, [9, "new"], deny=[4])),
        (lambda: model.recommend(history=[]), gaedist.recommend(run, "new")),
        (lambda: model.predict(pairs), gaedist.predict(run, pairs)),
        (
            lambda: model.predict([("new", 3)], history=history).drop_columns("item"),
            gaedist.predict(run, pairs[:1].assign(item=3)).drop_columns("item"),
        ),
        (lambda: model.similar(3), gaedist.similar(run, 3)),
        (lambda: model.explain(7, 3), gaedist.explain(run, 7, 3)),
        (lambda: model.explain(None, 3, history=history), gaedist.explain(run, 7, 3)),
    ] * 4

    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda call: call[0](), calls))

    for answer, (_, expected) in zip(answers, calls, strict=True):
        assert_same(answer, expected, but=["user"])


def test_loading_needs_neither_ray_nor_pickle(run, monkeypatch):
    for name in [name for name in sys.modules if name.startswith("gaedist.runtime")] + ["ray"]:
        monkeypatch.setitem(sys.modules, name, None)
    monkeypatch.setattr("torch.load", None)

    assert len(gaedist.load(run).recommend(7)) == 20
    assert {file.suffix for file in run.rglob("*") if file.is_file() and "tfevents" not in file.name} <= {
        *("", ".json", ".yaml", ".html", ".arrow", ".parquet", ".safetensors")
    }


def test_a_history_is_never_overwritten(run, known, tmp_path):
    known[:50].to_csv(file := tmp_path / "today.csv", index=False)

    for history in (file, [file], tmp_path, tmp_path / "to*.csv"):
        with pytest.raises(gaedist.UserError, match="is an input too"):
            gaedist.recommend(run, history=history, out=file)


def test_a_loaded_run_refuses_a_history_of_unknown_items(run):
    with pytest.raises(gaedist.UserError, match="none of the history's items"):
        gaedist.load(run).recommend(history={"x": 5})
