"""Whole commands on a real GPU, against the CPU."""

import numpy as np
import pytest
import torch

import gaedist
from gaedist.ops import reference
from gaedist.training.optimizer import Optimizer
from gaedist.training.replay import Replay
from tests.support.data import QUICK, predictions
from tests.support.gloo import GlooPool
from tests.support.presets import CASES, inputs_for

pytestmark = pytest.mark.gpu


def assert_alike(first, second):
    for metric in ("rmse", "ndcg@20"):
        assert first.get(metric) == pytest.approx(second.get(metric), abs=0.002)


@pytest.fixture(scope="module")
def on_cpu(known, held_out, tmp_path_factory):
    return gaedist.train(known, tmp_path_factory.mktemp("cpu"), set=QUICK, test=held_out)


@pytest.mark.parametrize(("name", "kind"), CASES)
@pytest.mark.parametrize("small_rows", [1, 65_536])
def test_every_preset_gives_the_cpus_results_and_loads_on_both(
    name, kind, small_rows, known, held_out, tmp_path
):
    inputs = inputs_for(name, kind, known, {"tables.small_rows": small_rows}) | {"test": held_out}

    assert_alike(
        gaedist.train(out=tmp_path / "gpu", **inputs, gpu=True), gaedist.train(out=tmp_path / "cpu", **inputs)
    )
    for run in (tmp_path / "gpu", tmp_path / "cpu"):
        ways = [{"model": inputs["model"], "gpu": gpu} for gpu in (True, False)]
        scores = [predictions(run, held_out, **way) for way in ways]
        assert scores[0] == pytest.approx(scores[1], abs=1e-3)
        lists = [gaedist.recommend(run, all=True, n=5, **way).to_pandas() for way in ways]
        assert lists[0]["score"].to_numpy() == pytest.approx(lists[1]["score"].to_numpy(), abs=1e-3)
        assert (lists[0]["item"] == lists[1]["item"]).mean() > 0.99


@pytest.mark.parametrize(
    ("target", "value"),
    [
        ("gaedist.ops.backends.gpu_kernels", lambda: reference),
        ("gaedist.sampling.residence.room_for_edges", lambda device: 40_000),
        ("gaedist.training.replay.HEADROOM", 1),
    ],
    ids=["without Triton", "streamed", "recorded again"],
)
def test_other_ways_give_the_same_results(target, value, on_cpu, known, held_out, tmp_path, monkeypatch):
    monkeypatch.setattr(target, value)

    assert_alike(gaedist.train(known, tmp_path, set=QUICK, test=held_out, gpu=True), on_cpu)


def test_bfloat16_rows_give_the_same_results(on_cpu, known, held_out, tmp_path):
    settings = QUICK | {"tables.precision": "bfloat16"}

    assert_alike(gaedist.train(known, tmp_path, set=settings, test=held_out, gpu=True), on_cpu)


@pytest.mark.parametrize("model", ["resgae", "mf"])
@pytest.mark.parametrize("small_rows", [1, 65_536])
def test_no_step_waits_for_the_device(model, small_rows, known, tmp_path, monkeypatch):
    step, replayed = Optimizer.step, []

    def strict_step(optimizer, *arguments):
        torch.cuda.set_sync_debug_mode("error")
        try:
            step(optimizer, *arguments)
        finally:
            torch.cuda.set_sync_debug_mode("default")
        replayed.append(isinstance(optimizer._replay, Replay))

    monkeypatch.setattr(Optimizer, "step", strict_step)
    settings = QUICK | {"tables.small_rows": small_rows, "tables.placement": "replicated"}

    gaedist.train(known, tmp_path, model=model, set=settings, gpu=True)

    assert replayed and all(replayed)


@pytest.mark.parametrize("starts_on_gpu", [True, False])
def test_a_run_resumes_on_the_other_device(starts_on_gpu, on_cpu, known, held_out, tmp_path, monkeypatch):
    step, numbers = Optimizer.step, []
    inputs = {"set": QUICK | {"checkpoints.seconds": 0}, "test": held_out}

    def step_or_stop(optimizer, batch, number, rate):
        numbers.append(number)
        if len(numbers) == 12:
            raise KeyboardInterrupt
        step(optimizer, batch, number, rate)

    monkeypatch.setattr(Optimizer, "step", step_or_stop)
    with pytest.raises(KeyboardInterrupt):
        gaedist.train(known, tmp_path, **inputs, gpu=starts_on_gpu)

    assert_alike(gaedist.train(known, tmp_path, **inputs, gpu=not starts_on_gpu), on_cpu)
    assert numbers[12] == 9


@pytest.fixture(scope="module")
def nccl():
    pool = GlooPool(2, "nccl")
    yield pool
    pool.close()


@pytest.mark.timeout(90)
@pytest.mark.parametrize(("placement", "partitions"), [("replicated", 4), ("sharded", 4), ("sharded", 1)])
def test_two_workers_under_nccl_give_the_cpus_results(
    placement, partitions, nccl, known, held_out, tmp_path, monkeypatch
):
    """With one partition a worker has no edges, so some messages are empty."""
    inputs = {"set": QUICK | {"tables.placement": placement}, "test": held_out, "partitions": partitions}
    alone = gaedist.train(known, tmp_path / "cpu", **inputs)
    for module in ("serving", "train"):
        monkeypatch.setattr(f"gaedist.api.{module}.runner_for", nccl.runner_for)

    assert_alike(gaedist.train(known, tmp_path / "gpu", **inputs, workers=2, gpu=True), alone)
    shared = predictions(tmp_path / "gpu", held_out, workers=2, gpu=True)
    assert np.abs(shared - predictions(tmp_path / "cpu", held_out)).max() < 1e-2
    assert len(gaedist.recommend(tmp_path / "gpu", all=True, n=3, workers=2, gpu=True)) == 900
