"""Stages that come before a head's own."""

import json

import pytest

import gaedist
from gaedist.parallel.group import Group
from gaedist.storage import place
from gaedist.training.optimizer import Optimizer
from gaedist.training.search.trial import Segment
from gaedist.training.settings import RunConfig
from tests.support.data import graph_of, same_weights
from tests.support.presets import inputs_for

SETTINGS = {"model.pretrain_steps": 10, "checkpoints.seconds": 0}


def count_steps(monkeypatch, stop_at=None):
    step, steps = Optimizer.step, []

    def step_or_stop(*arguments):
        steps.append(None)
        if len(steps) == stop_at:
            raise KeyboardInterrupt
        step(*arguments)

    monkeypatch.setattr(Optimizer, "step", step_or_stop)
    return steps


def test_a_run_resumes_in_the_middle_of_a_layer(known, tmp_path, monkeypatch):
    inputs = inputs_for("ssmdae", "ratings", known, SETTINGS)
    unbroken = gaedist.train(out=tmp_path / "unbroken", **inputs)
    steps = count_steps(monkeypatch, stop_at=10 + 9)

    with pytest.raises(KeyboardInterrupt):
        gaedist.train(out=tmp_path / "run", **inputs)
    stages = json.loads(next(tmp_path.glob("run/data-*/checkpoint.json")).read_text())["stages"]
    gaedist.train(out=tmp_path / "run", **inputs)

    assert [(name, each["step"], each["done"]) for name, each in stages.items()][-2:] == [
        ("rating-layer-1", 10, True),
        ("rating-layer-2", 8, False),
    ]
    assert len(steps) == 4 * 10 + 2 * 8 + 1  # only the broken step is repeated
    assert same_weights(tmp_path / "unbroken", tmp_path / "run")
    assert list(unbroken["epochs"])[-2:] == ["rating-stack", "rating"]
    assert not [*tmp_path.glob("run/data-*/weights/rating-layer*")]


def test_a_paused_trial_is_pretrained_once_and_ends_like_an_unpaused_one(known, tmp_path, monkeypatch):
    graph = graph_of(known, tmp_path / "graph").folder
    config = RunConfig.of(inputs_for("ssmdae", "ratings", known, SETTINGS)["set"], {"model": "ssmdae"})

    def run_to(folder, pause_epoch):
        return Segment(graph, place(tmp_path / folder), config, "rating", "rmse", pause_epoch)(Group())

    unpaused, paused = run_to("unpaused", None), run_to("paused", 0.75)
    steps = count_steps(monkeypatch)
    ended = run_to("paused", None)

    assert not paused["done"] and len(steps) == 10
    assert ended["metrics"] == unpaused["metrics"]
