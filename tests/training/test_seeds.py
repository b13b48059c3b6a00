import json
from contextlib import suppress

import numpy as np
import pytest

import gaedist
from gaedist import cli
from gaedist.api.inputs import Inputs
from gaedist.training.optimizer import Optimizer
from tests.support.data import same_weights

SETTINGS = {"model": "mf", "set": {"model.k": 4, "train.epochs": 1, "seed": 7, "split.test_share": 0.1}}


def test_each_seed_is_an_ordinary_run_on_a_graph_that_is_built_once(known, tmp_path, monkeypatch):
    alone = gaedist.train(known, tmp_path / "alone", model="mf", set=SETTINGS["set"] | {"seed": 8})
    build, builds = Inputs.build, []
    monkeypatch.setattr(Inputs, "build", lambda *arguments: builds.append(build(*arguments)))

    summary = gaedist.train(known, tmp_path / "all", seeds=3, **SETTINGS)

    errors = [gaedist.evaluate(run)["rmse"] for run in summary["runs"]]
    assert len(builds) == 1 and summary["seeds"] == [7, 8, 9] and len(set(errors)) == 3
    assert same_weights(tmp_path / "alone", tmp_path / "all/seed-8") and errors[1] == alone["rmse"]
    assert summary["scored_on"] == "test" and summary["values"]["rmse"] == errors
    assert summary["rmse"] == pytest.approx(np.mean(errors))
    assert summary["deviation"]["rmse"] == pytest.approx(np.std(errors, ddof=1))
    assert summary["validation"]["values"]["mae"][1] == alone["validation"]["mae"]
    assert json.loads((tmp_path / "all/seeds.json").read_text()) == summary


def test_seeds_resume_and_refuse_other_settings(known, tmp_path, monkeypatch):
    step, steps = Optimizer.step, []

    def step_or_stop(*arguments):
        steps.append(None)
        if len(steps) == 10:  # an epoch has 8
            raise KeyboardInterrupt
        step(*arguments)

    monkeypatch.setattr(Optimizer, "step", step_or_stop)
    with suppress(KeyboardInterrupt):
        gaedist.train(known, tmp_path, seeds=2, **SETTINGS)
    assert not (tmp_path / "seeds.json").exists()

    summary = gaedist.train(known, tmp_path, seeds=2, **SETTINGS)

    assert len(steps) == 10 + 8
    with pytest.raises(gaedist.UserError, match="holds another run"):
        gaedist.train(known, tmp_path, seeds=2, model="mf", set=SETTINGS["set"] | {"model.k": 5})
    assert json.loads((tmp_path / "seeds.json").read_text()) == summary


def test_a_single_run_is_not_mixed_with_seeds(run, known):
    with pytest.raises(gaedist.UserError, match="not from --seeds"):
        gaedist.train(known, run, seeds=2, overwrite=True)


@pytest.mark.parametrize(("seeds", "status", "text"), [(2, 0, "deviation"), (1, 2, "at least 2 seeds")])
def test_the_command_shows_the_deviation(seeds, status, text, known, tmp_path, capsys):
    known.to_csv(tmp_path / "ratings.csv", index=False)
    words = [
        "train",
        tmp_path / "ratings.csv",
        "--out",
        tmp_path / "all",
        "--model",
        "biases",
        "--seeds",
        seeds,
    ]

    assert cli.run([str(word) for word in words]) == status
    assert text in "".join(capsys.readouterr())
