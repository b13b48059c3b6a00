"""``train --from``, and runs that were stored under earlier defaults."""

import json

import numpy as np
import pandas as pd
import pytest

import gaedist
from gaedist.training.optimizer import Optimizer
from tests.support.data import QUICK, edges_of, predictions, same_weights

STILL = {"train.epochs": 0.01, "train.lr": 1e-9}


@pytest.mark.parametrize(("model", "workers"), [("resgae", 2), ("mf", 1)])
def test_known_ids_and_features_keep_their_rows_and_those_that_are_gone_leave(
    model, workers, known, gloo_workers, tmp_path
):
    def features(items, rarer):
        """A term's column depends on how common it is."""
        return pd.DataFrame(
            {"item": items, "genre": [f"genre {each % 4 if each < 120 else rarer}" for each in items]}
        )

    old = known[known["item"] < 110]
    side = {"item_features": features([*range(110), 200, 201], 0)}
    gaedist.train(old, tmp_path / "old", model=model, set=QUICK | {"tables.placement": "sharded"}, **side)
    # The same ratings under other ids keep the scale, and nobody's code changes.
    grown = pd.concat([old, old.assign(user=old["user"] + 1000, item=old["item"] + 1000)])
    side = {"item_features": features([*range(110), 300, 301, 302], 3)}

    gaedist.train(grown, tmp_path / "new", from_=tmp_path / "old", set=STILL, workers=workers, **side)

    assert predictions(tmp_path / "new", old) == pytest.approx(predictions(tmp_path / "old", old), abs=0.03)
    items = set(gaedist.recommend(tmp_path / "new", 0, n=500, include_seen=True)["item"].to_pylist())
    assert {0, 300, 1000} <= items and 200 not in items


def test_new_items_are_learned_in_a_fraction_of_the_epochs(known, held_out, tmp_path):
    settings, new = (
        {"model.k": 6, "model.heads": "rating", "train.epochs": 50},
        held_out[held_out["item"] >= 96],
    )
    gaedist.train(known[known["item"] < 96], tmp_path / "old", set=settings)
    full = gaedist.train(known, tmp_path / "full", set=settings, test=new)

    continued = gaedist.train(known, tmp_path / "new", from_=tmp_path / "old", test=new)

    assert continued["epochs"]["rating"] < 10 and continued["rmse"] < full["rmse"] + 0.05


def test_validation_leaves_out_the_edges_that_an_earlier_run_may_have_learned(run, known, held_out, tmp_path):
    valid = pd.concat([known[:200], held_out[:200]])
    gaedist.train(pd.concat([known, held_out]), tmp_path, valid=valid, from_=run, set=STILL)
    graph = gaedist.runs.Run.open(gaedist.storage.place(tmp_path)).graph()

    assert edges_of(graph)["held_out"].sum() == 400
    assert gaedist.evaluate(tmp_path)["rmse"] == pytest.approx(
        gaedist.evaluate(tmp_path, held_out[:200])["rmse"], abs=1e-5
    )
    with pytest.raises(gaedist.UserError, match="no run has trained on"):
        gaedist.evaluate(tmp_path, at=5)


def test_a_run_can_replace_the_one_that_it_continues(known, tmp_path):
    gaedist.train(known[1000:], tmp_path, set=QUICK)

    gaedist.train(known, tmp_path, from_=tmp_path, overwrite=True)

    assert json.loads((tmp_path / "run.json").read_text())["lineage"]["generation"] == 1
    assert np.isfinite(predictions(tmp_path, known)).all()


def test_what_cannot_be_continued_is_refused(run, known, tmp_path):
    for data, options, message in [
        (known, {"model": "mf"}, "this run's model is resgae"),
        (known, {"set": {"model.k": 7}}, "give other weights"),
        (known[["user", "item"]], {}, "The data has none"),
        (known.assign(item=known["item"] + 500), {}, "none of these items"),
    ]:
        with pytest.raises(gaedist.UserError, match=message):
            gaedist.train(data, tmp_path, from_=run, **options)


def test_runs_and_checkpoints_without_a_revision_keep_the_squared_ranking_head(known, tmp_path, monkeypatch):
    clicks, step, settings = known[["user", "item"]], Optimizer.step, QUICK | {"checkpoints.seconds": 0}
    gaedist.train(clicks, tmp_path / "whole", set=settings | {"model.ranking.form": "squared"})

    def strip(file):
        content = json.loads(file.read_text())
        del content["revision"]
        for name in ("form", "power", "rivals", "trends"):
            content.get("config", {}).get("model", {}).get("ranking", {}).pop(name, None)
        file.write_text(json.dumps(content))

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("gaedist.training.checkpoints.REVISION", 0)
        patch.setattr(
            Optimizer,
            "step",
            lambda *given: step(*given) if given[2] < 12 else (_ for _ in ()).throw(KeyboardInterrupt),
        )
        gaedist.train(clicks, tmp_path / "old", set=settings)
    strip(next(tmp_path.glob("old/*/checkpoint.json")))
    gaedist.train(clicks, tmp_path / "old", set=settings)
    strip(tmp_path / "old/run.json")

    assert same_weights(tmp_path / "old", tmp_path / "whole")


def test_a_run_of_revision_one_has_no_audience_and_can_be_continued(known, tmp_path):
    gaedist.train(known, tmp_path / "old", set=QUICK | {"model.audience": 0})
    expected, manifest = (
        predictions(tmp_path / "old", known),
        json.loads((tmp_path / "old/run.json").read_text()),
    )
    del manifest["config"]["model"]["audience"]
    (tmp_path / "old/run.json").write_text(json.dumps(manifest | {"revision": 1}))

    gaedist.train(known, tmp_path / "new", from_=tmp_path / "old")

    assert (predictions(tmp_path / "old", known) == expected).all()
    assert "audience: 0" in (tmp_path / "new/config.yaml").read_text()
