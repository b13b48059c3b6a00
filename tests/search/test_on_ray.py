"""``tune`` on a real Ray."""

import json
import subprocess
import sys
from contextlib import nullcontext, suppress
from functools import partial

import pandas as pd
import psutil
import pytest
import ray
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import gaedist
from gaedist.parallel.runner import LocalRunner
from gaedist.training.search.state import Search
from tests.support.cluster import wait_for
from tests.support.planted import blocks
from tests.support.presets import EXAMPLE

pytestmark = pytest.mark.ray

SHORT = {"model.k": 6, "model.ranking.k": 8, "train.max_epochs": 40, "search.space.model.k": [2, 6, 14]}


@pytest.fixture(scope="class")
def two_cpus():
    import gaedist.runtime  # noqa: F401  (sets Ray's variables)

    ray.init("local", num_cpus=2, num_gpus=1, include_dashboard=False, log_to_driver=False)
    yield
    ray.shutdown()


def replace_work(monkeypatch, work_for):
    """Run ``work_for(trial number, real segment)`` in place of each segment."""
    segments = Search.segments
    monkeypatch.setattr(
        Search,
        "segments",
        lambda self, trial: [work_for(trial.number, each) for each in segments(self, trial)],
    )


@pytest.mark.usefixtures("two_cpus")
class TestOnTwoCpus:
    def test_the_winner_is_a_run_that_its_config_reproduces(self, known, tmp_path):
        space = {"search.space.train.lr": [0.012, 0.05], "model.k": 2}
        search = gaedist.tune(known, tmp_path / "search", trials=4, set=SHORT | space)
        plain = gaedist.train(
            known, tmp_path / "plain", set={"model.ranking.k": 8, "train.max_epochs": 40, "model.k": 2}
        )

        gaedist.train(known, tmp_path / "again", config=tmp_path / "search/best/config.yaml")

        assert search["defaults"]["rmse"] == pytest.approx(plain["rmse"], abs=1e-4)
        assert search["winner"]["rmse"] < plain["rmse"] - 0.02
        assert search["winner"]["ndcg@20"] == plain["ndcg@20"]
        assert gaedist.evaluate(tmp_path / "again")["rmse"] == pytest.approx(
            search["winner"]["rmse"], abs=1e-4
        )
        assert len(gaedist.recommend(tmp_path / "search/best", 1)) == 20
        assert pd.read_csv(tmp_path / "search/trials.csv")["trial"].tolist() == [0, 1, 2, 3]
        (first,) = tmp_path.glob("search/data-*/trials/trial-000*")
        events = EventAccumulator(str(first)).Reload()
        steps = [event.step for event in events.Scalars("rating/rmse")]
        assert steps == list(range(40, steps[-1] + 1, 40)) and events.PluginTagToContent("hparams")

        longer = gaedist.tune(known, tmp_path / "search", trials=5, set=SHORT | space)
        assert longer["trials"][:4] == search["trials"] and len(longer["trials"]) == 5

    def test_a_users_module_reaches_the_trials_and_its_arguments_are_searched(
        self, known, tmp_path, monkeypatch
    ):
        monkeypatch.chdir(EXAMPLE.parent)
        settings = {"model.k": 6, "train.epochs": 2, "search.space.model.args.gain": [1.0, 30.0]}

        search = gaedist.tune(known, tmp_path, model="layer.py:RatedMean", trials=2, set=settings)

        assert len({trial["rmse"] for trial in search["trials"] if trial["status"] == "finished"}) == 2
        assert len(gaedist.recommend(tmp_path / "best", 1, model="layer.py:RatedMean")) == 20

    def test_a_comparison_tunes_a_graph_autoencoder_for_auc(self, tmp_path):
        settings = {"train.max_epochs": 10}

        summary = gaedist.compare(blocks(), tmp_path, models="gae,common_neighbours", trials=2, set=settings)

        tuned, counted = summary["models"]
        assert tuned["auc"] == pytest.approx(pd.read_csv(tmp_path / "gae/trials.csv")["auc"].max())
        assert tuned["search_seconds"] and counted["auc"] > 0.5 and counted["search_seconds"] is None

    def test_a_ranking_metric_tunes_the_ranking_head_alone(self, known, tmp_path):
        search = gaedist.tune(known, tmp_path, metric="NDCG@20", trials=3, set=SHORT)

        model = json.loads((tmp_path / "best/run.json").read_text())["config"]["model"]
        assert (model["k"], model["ranking"]["k"]) == (6, search["params"]["model.k"])
        assert search["winner"]["ndcg@20"] == max(
            each["ndcg@20"] for each in search["trials"] if each["status"] == "finished"
        )

    def test_trials_that_crash_or_diverge_neither_win_nor_end_the_search(self, known, tmp_path, monkeypatch):
        def die(group):
            psutil.Process().kill()  # as the kernel does when memory runs out

        replace_work(monkeypatch, lambda number, segment: die if number == 1 else segment)
        grid = {"search.grid": True, "search.space.train.lr": [0.001, 0.012, 0.02, 1e30], "train.epochs": 2}

        search = gaedist.tune(known, tmp_path, set={"model.k": 6, **grid})

        assert [trial["status"] for trial in search["trials"]] == ["finished", "failed", "finished", "failed"]

    def test_a_search_in_which_all_trials_fail_is_an_error(self, known, tmp_path):
        with pytest.raises(gaedist.UserError, match=r"No trial finished.*diverged"):
            gaedist.tune(known, tmp_path, trials=2, set={"train.lr": 1e30})

        assert not (tmp_path / "best").exists() and not (tmp_path / "search.json").exists()

    @pytest.mark.cluster
    def test_two_worker_trials_take_turns_on_two_cpus(self, known, tmp_path, monkeypatch):
        # Only the trials start workers: the graph and the winner would add half again to the time.
        monkeypatch.setattr("gaedist.api.tune.runner_for", lambda *_, **__: nullcontext(LocalRunner()))
        settings = {"model.heads": "rating", "model.k": 6, "train.epochs": 2, "search.parallel": 2}
        alone = gaedist.train(
            known, tmp_path / "alone", set={k: v for k, v in settings.items() if "search" not in k}
        )

        search = gaedist.tune(known, tmp_path / "search", trials=2, set=settings, workers=2)

        assert [trial["status"] for trial in search["trials"]] == ["finished"] * 2
        assert search["defaults"]["rmse"] == pytest.approx(alone["rmse"], abs=1e-4)

    @pytest.mark.parametrize("share", [1, 0.5])
    def test_a_stopped_trial_frees_its_gpu_for_the_next(self, share, known, tmp_path, monkeypatch):
        """The GPU is a logical one: Ray hands it out, and the work stays on the CPU."""
        from gaedist.parallel.runner import Compute
        from gaedist.runtime import cluster

        def work_for(number, segment):
            def work(group):
                assert ray.get_runtime_context().get_assigned_resources()["GPU"] == share
                return (
                    segment(group) if number == 0 else {**segment(group), "metrics": {"rmse": 9.0 + number}}
                )

            return work

        replace_work(monkeypatch, work_for)
        on_gpu = cluster.trials_at_once(Compute(gpu=True, gpu_share=share), wanted=8)
        monkeypatch.setattr(cluster, "trials_at_once", lambda compute, wanted: on_gpu)

        search = gaedist.tune(known, tmp_path, trials=3, set=SHORT | {"model.heads": "rating"})

        assert on_gpu[0] == 1 / share
        assert [search["trials"][number]["status"] for number in (0, 2)] == ["finished", "stopped"]
        wait_for(lambda: ray.available_resources().get("GPU") == 1, 20, "the GPU to be free")

    def test_more_gpus_than_exist_fail_with_both_numbers(self, known, tmp_path):
        with pytest.raises(
            gaedist.UserError, match=r"needs 2 workers .* 1 GPU each, but the cluster has room for 1"
        ):
            gaedist.tune(known, tmp_path, workers=2, gpu=True)


def test_each_gpu_worker_gets_a_gpu_of_its_own(monkeypatch):
    """The GPUs are logical ones, so the workers meet through Gloo and stay on the CPU."""
    import torch

    from gaedist.parallel.group import Group
    from gaedist.parallel.runner import Compute
    from gaedist.runtime import gang
    from gaedist.runtime.runner import ray_runner

    def on_worker(work, setup):
        return work(Group.joined(torch.device("cpu")))

    def owners(group):
        return group.sum(torch.bincount(torch.tensor([*map(int, ray.get_gpu_ids())]), minlength=2)).tolist()

    monkeypatch.setattr(gang, "_Config", partial(gang._Config, backend="gloo"))
    monkeypatch.setattr(gang, "_work_on_worker", on_worker)
    ray.init("local", num_cpus=2, num_gpus=2, include_dashboard=False, log_to_driver=False)
    try:
        with ray_runner(Compute(workers=2, gpu=True), [], None) as runner:
            assert runner.gang(owners) == [1, 1]
    finally:
        ray.shutdown()


@pytest.mark.cluster
def test_a_killed_search_resumes_without_repeating_a_trial(known, tmp_path):
    known.to_parquet(tmp_path / "r.parquet")
    command = [
        sys.executable,
        "-m",
        "gaedist",
        "tune",
        tmp_path / "r.parquet",
        "--out",
        tmp_path / "search",
        "--json",
    ]
    command += [
        "--trials=6",
        "--set=model.heads=rating",
        "--set=train.max_epochs=15",
        "--set=search.parallel=1",
    ]

    def ended():
        trials = [
            json.loads(file.read_text())["trials"] for file in tmp_path.glob("search/data-*/checkpoint.json")
        ]
        return [trial for each in trials for trial in each if trial["status"] != "running"]

    first = psutil.Popen(command)
    try:
        wait_for(lambda: len(ended()) >= 2, 200, "two trials")
        children = first.children(recursive=True)
    finally:
        first.kill()
    for child in children:
        with suppress(psutil.NoSuchProcess):
            child.kill()
    before = ended()
    second = subprocess.run(command, capture_output=True, text=True)

    assert second.returncode == 0, second.stderr
    assert len(before) < 6 == len(json.loads(second.stdout)["trials"])
    assert all(trial in ended() for trial in before)
