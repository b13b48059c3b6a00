"""A run's folder: resuming, refusing, replacing."""

import json
import shutil
import sys
from functools import partial

import cloudpickle
import numpy as np
import pytest

import gaedist
from gaedist.api import train as train_module
from gaedist.storage import place
from gaedist.training import plan
from gaedist.training.optimizer import Optimizer
from gaedist.training.schedule import Schedule
from tests.support.data import QUICK, predictions, same_weights

OFTEN = QUICK | {"train.epochs": 4, "checkpoints.seconds": 0}


class CrashError(Exception):
    pass


def fit_and_crash(steps, *arguments):
    """Runs on every worker."""
    taken, step = iter(range(steps)), Optimizer.step

    def step_or_crash(*given):
        if next(taken, None) is None:
            raise CrashError
        step(*given)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Optimizer, "step", step_or_crash)
        return plan.fit(*arguments)


def crash(after_steps, *arguments, **options):
    with pytest.MonkeyPatch.context() as patch, pytest.raises(CrashError):
        patch.setattr(train_module, "fit", partial(fit_and_crash, after_steps))
        gaedist.train(*arguments, **options)


@pytest.fixture(autouse=True, scope="module")
def send_this_module_by_value():
    cloudpickle.register_pickle_by_value(sys.modules[__name__])


@pytest.mark.parametrize("steps", [3, 20, 45])
def test_a_resumed_run_equals_an_unbroken_one(steps, known, tmp_path):
    gaedist.train(known, tmp_path / "whole", set=OFTEN)
    crash(steps, known, tmp_path / "broken", set=OFTEN)
    with pytest.raises(gaedist.UserError, match="not finished"):
        gaedist.evaluate(tmp_path / "broken")

    gaedist.train(known, tmp_path / "broken", set=OFTEN)

    assert same_weights(tmp_path / "whole", tmp_path / "broken")


def test_resuming_repeats_no_saved_step_and_keeps_the_early_stopping_state(known, tmp_path, monkeypatch):
    settings = {"model.k": 6, "model.heads": "rating", "train.patience": 2}
    whole = gaedist.train(known, tmp_path / "whole", set=settings)
    crash(130, known, tmp_path / "broken", set=settings | {"checkpoints.seconds": 0})
    steps, step = [], Optimizer.step
    monkeypatch.setattr(Optimizer, "step", lambda self, *given: (steps.append(given[1]), step(self, *given)))

    resumed = gaedist.train(known, tmp_path / "broken", set=settings)

    assert 128 < steps[0] <= 131
    assert resumed["epochs"] == whole["epochs"] and whole["epochs"]["rating"] < 300
    assert same_weights(tmp_path / "whole", tmp_path / "broken")


@pytest.mark.parametrize(("model", "workers"), [("resgae", 3), ("resgae", 1), ("mf", 3)])
def test_a_run_from_two_workers_resumes_on_any_number(
    model, workers, known, held_out, gloo_workers, tmp_path
):
    settings = OFTEN | {"tables.small_rows": 1}
    gaedist.train(known, tmp_path / "whole", model=model, set=settings)
    crash(20, known, tmp_path / "broken", model=model, set=settings, workers=2)

    gaedist.train(known, tmp_path / "broken", model=model, set=settings, workers=workers)

    assert (
        np.abs(predictions(tmp_path / "broken", held_out) - predictions(tmp_path / "whole", held_out)).max()
        < 1e-3
    )


def test_uneven_and_empty_workers_give_one_workers_weights(ratings, gloo_workers, tmp_path):
    """4,097 edges in batches of 1,024 on four workers, one of which has no partition and no item row."""
    rows = ratings[:4097].assign(item=ratings["item"][:4097] % 2, user=np.arange(4097) // 2)
    options = {"set": QUICK | {"train.batch_edges": 1024, "tables.placement": "sharded"}, "partitions": 3}

    alone, together = (
        gaedist.train(rows, tmp_path / str(count), workers=count, **options) for count in (1, 4)
    )

    assert together["rmse"] == pytest.approx(alone["rmse"], abs=1e-4)
    assert (
        np.abs(predictions(tmp_path / "4", rows, workers=4) - predictions(tmp_path / "1", rows)).max() < 1e-3
    )


def test_a_missing_shard_is_an_error_and_costs_no_checkpoint(known, tmp_path):
    crash(20, known, tmp_path, set=OFTEN)
    (shard,) = tmp_path.glob("data-*/weights/rating-16-*/items-*")
    content = shard.read_bytes()
    shard.unlink()

    with pytest.raises(gaedist.UserError, match="missing or damaged"):
        gaedist.train(known, tmp_path, set=OFTEN)

    shard.write_bytes(content)
    assert gaedist.train(known, tmp_path, set=OFTEN)["rmse"] < 1.2


def test_a_writer_that_dies_between_files_leaves_the_last_checkpoint(known, tmp_path, monkeypatch):
    from gaedist.runs import snapshots

    gaedist.train(known, tmp_path / "whole", set=OFTEN)
    write = snapshots._write

    def write_or_crash(file, tensors):
        if "rating-24-" in str(file) and file.name.startswith("items"):
            raise CrashError
        write(file, tensors)

    with monkeypatch.context() as patch, pytest.raises(CrashError):
        patch.setattr(snapshots, "_write", write_or_crash)
        gaedist.train(known, tmp_path / "broken", set=OFTEN)
    gaedist.train(known, tmp_path / "broken", set=OFTEN)

    assert same_weights(tmp_path / "whole", tmp_path / "broken")
    assert len(list(tmp_path.glob("broken/data-*/weights/*"))) == 4  # two heads and two baselines


@pytest.mark.parametrize("is_finished", [True, False])
def test_other_data_or_settings_are_refused_by_name(is_finished, known, tmp_path):
    gaedist.train(known, tmp_path, set=OFTEN) if is_finished else crash(20, known, tmp_path, set=OFTEN)

    with pytest.raises(gaedist.UserError, match="the training data differs"):
        gaedist.train(known[1:], tmp_path, set=OFTEN)
    with pytest.raises(gaedist.UserError, match=r"model\.name was resgae and is now mf"):
        gaedist.train(known, tmp_path, model="mf", set=OFTEN)

    assert list(tmp_path.glob("data-*/checkpoint.json"))


def test_overwrite_replaces_a_run_only_on_success(known, tmp_path):
    first = gaedist.train(known, tmp_path, set=QUICK)
    crash(5, known, tmp_path, model="mf", set=QUICK, overwrite=True)
    with pytest.raises(gaedist.DivergedError):
        gaedist.train(known, tmp_path, set=QUICK | {"train.lr": 1e9}, overwrite=True)
    assert gaedist.evaluate(tmp_path, known[:9])["model"] == "resgae"
    assert gaedist.train(known, tmp_path, set=QUICK) == first

    gaedist.train(known, tmp_path, model="mf", set=QUICK, overwrite=True)

    assert gaedist.evaluate(tmp_path)["model"] == "mf"
    assert len(list(tmp_path.glob("data-*"))) == 1


def test_a_folder_of_other_files_is_left_alone_even_with_overwrite(known, tmp_path):
    (tmp_path / "config.yaml").write_text("mine")

    with pytest.raises(gaedist.UserError, match=r"such as config\.yaml"):
        gaedist.train(known, tmp_path, overwrite=True)

    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"]


def test_a_run_that_is_being_written_is_refused(known, tmp_path):
    with place(tmp_path).lock(), pytest.raises(gaedist.UserError, match="Another command"):
        gaedist.train(known, tmp_path, set=QUICK)


def test_a_run_stands_alone_and_its_config_repeats_it(known, held_out, tmp_path):
    gaedist.prepare(known, tmp_path / "graph", set={"split.seed": 3})
    gaedist.train(tmp_path / "graph", tmp_path / "run", set=QUICK)
    shutil.rmtree(tmp_path / "graph")
    shutil.move(tmp_path / "run", tmp_path / "moved")

    gaedist.train(known, tmp_path / "again", config=tmp_path / "moved/config.yaml")

    assert (predictions(tmp_path / "moved", held_out) == predictions(tmp_path / "again", held_out)).all()
    files = [file for file in (tmp_path / "moved").rglob("[a-z]*.*") if "tfevents" not in file.name]
    assert {file.suffix for file in files} == {".json", ".yaml", ".html", ".arrow", ".safetensors"}


def test_a_stored_graph_takes_a_test_file_only_if_it_holds_none_of_it(known, held_out, tmp_path):
    gaedist.prepare(known, tmp_path / "graph")

    with pytest.raises(gaedist.UserError, match="7 test pairs are also edges"):
        gaedist.train(tmp_path / "graph", tmp_path / "run", set=QUICK, test=known[:7])
    report = gaedist.train(tmp_path / "graph", tmp_path / "run", set=QUICK, test=held_out)

    assert report["rmse"] == report["test"]["rmse"] == gaedist.evaluate(tmp_path / "run", held_out)["rmse"]


def test_refit_learns_from_the_validation_edges_and_keeps_the_honest_report(known, held_out, tmp_path):
    valid = held_out.assign(item=999, rating=5.0)
    plain = gaedist.train(known, tmp_path / "plain", set=QUICK | {"train.epochs": 8}, valid=valid)

    refit = gaedist.train(known, tmp_path / "refit", set=QUICK | {"train.epochs": 8}, valid=valid, refit=True)

    assert refit["validation"] == plain["validation"]
    assert predictions(tmp_path / "refit", valid).mean() > predictions(tmp_path / "plain", valid).mean() + 0.3


def test_a_later_format_is_refused(run, tmp_path):
    manifest = json.loads((run / "run.json").read_text())
    (tmp_path / "run.json").write_text(json.dumps(manifest | {"format": 99}))

    with pytest.raises(gaedist.UserError, match="Upgrade gaedist"):
        gaedist.evaluate(tmp_path)


def test_a_stall_starts_a_cool_down_that_ends_near_zero():
    schedule = Schedule(end=10_000, steps_per_check=10, patience=2)

    for step, cost in zip((10, 20, 30, 40), (0.9, 0.8, 0.8, 0.81), strict=True):
        assert schedule.end == 10_000
        schedule.observe(step, cost)

    assert 40 < schedule.end < 200
    assert schedule.rate(40) == 1 and 0 < schedule.rate(schedule.end) < 0.05
