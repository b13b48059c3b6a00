"""A user's own module as the model."""

import json
import pickle
import re
import shlex
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import gaedist
from gaedist import cli
from gaedist.api.submit import for_cluster
from gaedist.models.user_code import model_settings
from gaedist.training.search.space import SearchSettings, Space
from gaedist.training.search.trial import Segment
from gaedist.training.settings import RunConfig
from tests.support.data import QUICK, graph_of, predictions, same_weights
from tests.support.presets import EXAMPLE, PYG_PAGE, model_of

MODULES = """
import torch
from torch_geometric.nn import GCN, GATConv, GCNConv, GraphConv, GraphSAGE, RGCNConv, SAGEConv

class Skipping(torch.nn.Module):
    def __init__(self, hidden_channels, out_channels, P=0.5):
        super().__init__()
        self.first, self.second = SAGEConv((-1, -1), hidden_channels), SAGEConv((-1, -1), out_channels)
        self.between = torch.nn.Sequential(torch.nn.BatchNorm1d(hidden_channels), torch.nn.Dropout(P))

    def forward(self, x, edge_index):
        return x + self.second(self.between(self.first(x, edge_index)).relu_(), edge_index) / 4

class Looping(GATConv):
    def __init__(self, inputs, outputs):
        super().__init__(inputs, outputs)

    def forward(self, x, edge_index):
        return super().forward(x, edge_index)

class Pooling(SAGEConv):
    def forward(self, x, edge_index):
        return super().forward(x, edge_index).sum(0)

class Failing(SAGEConv):
    def forward(self, x, edge_index):
        return 1 / 0

class Plain: ...
"""


@pytest.fixture(scope="module")
def modules(tmp_path_factory):
    (file := tmp_path_factory.mktemp("code") / "Modules.py").write_text(MODULES)
    return file


@pytest.fixture(scope="module")
def graph(known, tmp_path_factory):
    """The folder."""
    gaedist.prepare(known[:2500], folder := tmp_path_factory.mktemp("graph"), partitions=2)
    return folder


def test_the_commands_in_the_docs_train_a_model_that_beats_the_baseline(known, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("layer.py").write_text(EXAMPLE.read_text())
    known.to_csv("ratings.csv", index=False)
    train, recommend = map(shlex.split, re.search(r"```sh\n(.*?)```", PYG_PAGE, re.DOTALL)[1].splitlines())

    assert cli.run([*train[1:], "--set", "train.epochs=100"]) == 0
    capsys.readouterr()
    assert cli.run([*recommend[1:], "--json"]) == 0

    report = gaedist.evaluate("run")
    assert len(json.loads(capsys.readouterr().out)["recommendations"]) == 20
    assert report["rmse"] < 0.85 * report["baselines"]["biases"]["rmse"]


def test_clicks_are_ranked_better_than_by_popularity(known, held_out, tmp_path):
    clicks, settings = known[["user", "item"]], {"model.k": 6, "train.epochs": 120}

    report = gaedist.train(clicks, tmp_path, model=model_of("example"), set=settings, test=held_out)

    assert report["ndcg@20"] > 1.5 * report["baselines"]["popularity"]["ndcg@20"]


@pytest.mark.parametrize(
    ("name", "settings", "fanout"),
    [
        ("GATConv", {"hops": 2, "args.heads": 2}, 25),
        ("RGCNConv", {}, 25),
        ("GraphConv", {}, None),
        ("GraphSAGE", {"args.jk": "cat", "fanout": [4, 3, 2]}, [4, 3, 2]),
        ("GCN", {"args.normalize": False, "edge_weight": "symmetric"}, 25),
    ],
)
def test_pygs_own_classes_train_and_sums_get_all_neighbours(name, settings, fanout, modules, graph, tmp_path):
    report = gaedist.train(graph, tmp_path, model=f"{modules}:{name}", set=QUICK | {"model": settings})

    assert np.isfinite(report["rmse"])
    assert json.loads((tmp_path / "run.json").read_text())["config"]["model"]["fanout"] == fanout


def test_dropout_and_batch_norm_act_only_in_training_and_repeat(
    modules, graph, held_out, gloo_workers, tmp_path
):
    model = f"{modules}:Skipping"
    for seed, (run, rate) in enumerate([("first", 0.5), ("again", 0.5), ("without", 0)]):
        torch.manual_seed(seed)
        gaedist.train(graph, tmp_path / run, model=model, set=QUICK | {"model.args.P": rate})
    on_two = gaedist.train(graph, tmp_path / "two", model=model, set=QUICK, workers=2, test=held_out)

    assert same_weights(tmp_path / "first", tmp_path / "again", model)
    assert not same_weights(tmp_path / "first", tmp_path / "without", model)
    together, few = (
        predictions(tmp_path / "first", pairs, model=model) for pairs in (held_out, held_out[:3])
    )
    assert few == pytest.approx(together[:3], abs=1e-5)
    assert gaedist.evaluate(tmp_path / "two", held_out, model=model)["rmse"] == pytest.approx(
        on_two["rmse"], abs=1e-6
    )


@pytest.mark.parametrize(
    ("name", "settings", "cause"),
    [
        (":GCNConv", {"edge_weight": "symmetric"}, "pass normalize=False"),
        (":GCN", {}, "edge_weight may be negative"),
        (":Pooling", {}, r"one row for each of 8 nodes, but gave the shape \(32,\)"),
        (":Failing", {}, "failed at line 27 .* ZeroDivisionError"),
        (":Plain", {}, "no torch.nn.Module"),
        (":SageConv", {}, "has no class SageConv"),
        (":Skipping", {"hops": 3}, "whole model with 2"),
        (":Skipping", {"args.q": 1}, "model.args.* unexpected keyword argument 'q'"),
        (":SAGEConv", {"hops": 3, "fanout": [2, 2]}, "lists 2 hops, but this model has 3"),
        (":SAGEConv", {"fanout": [2, 0]}, "^Setting 'model.fanout' .* a list of them.$"),
        ("", {}, "as --model file.py:Class"),
        ("c.py:Layer", {}, "does not exist"),
    ],
)
def test_what_cannot_work_is_refused_with_its_cause(name, settings, cause, modules, graph, tmp_path):
    with pytest.raises(gaedist.UserError, match=cause):
        gaedist.train(graph, tmp_path, model=f"{modules}{name}", set={"model": settings})

    assert not list(tmp_path.glob("data-*"))


def test_self_loops_never_join_a_user_to_the_item_with_its_number(modules, graph, tmp_path):
    """Such a layer is right only when users and items share one matrix, so it is run that way."""
    with pytest.raises(gaedist.UserError, match="whole model with 1"):
        gaedist.train(graph, tmp_path, model=f"{modules}:Looping", set={"model.hops": 2})


def test_a_run_knows_its_code_and_imports_it_only_when_it_is_named(graph, held_out, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    file, model, mark = Path("layer.py"), "layer.py:RatedMean", tmp_path / "imported"
    file.write_text(text := f"{EXAMPLE.read_text()}\nopen({str(mark)!r}, 'w').close()\n")
    gaedist.train(graph, "run", model=model, set=QUICK)
    mark.unlink()
    del sys.modules[model_settings(model)["model.code"].load().__module__]

    for unnamed in (
        lambda: gaedist.predict("run", held_out),
        lambda: gaedist.evaluate("run", held_out),
        lambda: gaedist.recommend("run", 1),
        lambda: gaedist.export("run", "tables"),
        lambda: gaedist.train(graph, "again", config="run/config.yaml"),
    ):
        with pytest.raises(gaedist.UserError, match=f"add --model {model}"):
            unnamed()
    assert gaedist.evaluate("run")["model"] == model and gaedist.inspect("run")["edges"] == 2500
    file.write_text(text.replace("mean", "max"))
    with pytest.raises(gaedist.UserError, match="not the file that this run was trained with"):
        gaedist.recommend("run", 1, model=model)
    with pytest.raises(gaedist.UserError, match="this run's model is"):
        gaedist.recommend("run", 1, model="layer.py:MessagePassing")
    assert not mark.exists()
    with pytest.raises(gaedist.UserError, match=r"model\.code was"):
        gaedist.train(graph, "run", model=model, set=QUICK)

    Path("moved.py").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    assert len(gaedist.recommend("run", 1, model="moved.py:RatedMean")) == 20 and mark.exists()
    gaedist.train(graph, "again", model="moved.py:RatedMean", config="run/config.yaml")
    assert same_weights("run", "again", "moved.py:RatedMean")


def test_memory_is_estimated_for_a_users_module(modules, graph):
    small, large = (
        gaedist.inspect(graph, model=f"{modules}:Skipping", set={"model.k": k})["memory"] for k in (4, 64)
    )

    assert small["bytes_per_worker"] < large["bytes_per_worker"]


def test_a_trial_gets_the_code_and_its_arguments_without_the_file(known, gloo, tmp_path):
    (file := tmp_path / "layer.py").write_text(EXAMPLE.read_text() + "# that no worker has seen\n")
    graph, base = (
        graph_of(known[:2500], tmp_path / "graph"),
        RunConfig.of(model_settings(f"{file}:RatedMean"), QUICK),
    )
    space = Space.of(SearchSettings(space={"model.args.gain": {"low": 0, "high": 30}}), base, graph)
    file.unlink()

    def rmse(gain):
        config, folder = space.config({"model.args.gain": gain}), gaedist.storage.place(tmp_path / str(gain))
        segment = pickle.loads(pickle.dumps(Segment(graph.folder, folder, config, "rating", "rmse", None)))
        return gloo.each(1, segment)[0]["metrics"]["rmse"]

    assert space.defaults() == {"model.args.gain": 1.0}
    assert rmse(0) != rmse(30)


def test_submit_sends_the_file_along_without_running_it(tmp_path):
    (file := tmp_path / "ray.py").write_text("raise SystemExit")
    (files := tmp_path / "files").mkdir()

    words = for_cluster(["recommend", "s3://bucket/run", f"--model={file}:Layer"], files, shared_disk=False)

    assert words == ["recommend", "s3://bucket/run", "--model", "model/ray.py:Layer"]
    assert (files / "model/ray.py").read_text() == "raise SystemExit"


@pytest.mark.parametrize("setting", ["model.sampler=pyg", "model.adjacency=sparse"])
def test_without_the_extra_its_settings_say_how_to_install_it(setting, modules, graph, tmp_path, monkeypatch):
    for module in ("pyg_lib.sampler", "torch_sparse"):
        monkeypatch.setitem(sys.modules, module, None)

    with pytest.raises(gaedist.UserError, match=rf"^{setting} needs .* pip install 'gaedist\[pyg\]'"):
        gaedist.train(graph, tmp_path, model=f"{modules}:SAGEConv", set=[setting])


@pytest.mark.pyg
@pytest.mark.parametrize("name", ["GraphConv", "GATConv", "RGCNConv", "GraphSAGE"])
def test_a_sparse_adjacency_trains_the_same_model(name, modules, graph, held_out, tmp_path, monkeypatch):
    import torch_sparse

    model, made, make = f"{modules}:{name}", [], torch_sparse.SparseTensor
    gaedist.train(graph, tmp_path / "plain", model=model, set=QUICK)
    monkeypatch.setattr(torch_sparse, "SparseTensor", lambda **parts: made.append(1) or make(**parts))

    gaedist.train(graph, tmp_path / "sparse", model=model, set=QUICK | {"model.adjacency": "sparse"})

    plain, sparse = (predictions(tmp_path / run, held_out, model=model) for run in ("plain", "sparse"))
    assert made and sparse == pytest.approx(plain, abs=1e-3)


@pytest.mark.pyg
def test_pygs_sampler_repeats_its_run_and_serves_two_workers(graph, gloo_workers, tmp_path):
    model, settings = model_of("example"), QUICK | {"model.fanout": [3, 2], "model.sampler": "pyg"}
    for seed, run in enumerate(("first", "again")):
        torch.manual_seed(seed)
        alone = gaedist.train(graph, tmp_path / run, model=model, set=settings)
    gaedist.train(graph, tmp_path / "own", model=model, set=settings | {"model.sampler": "own"})

    on_two = gaedist.train(graph, tmp_path / "two", model=model, set=settings, workers=2)

    assert same_weights(tmp_path / "first", tmp_path / "again", model)
    assert not same_weights(tmp_path / "first", tmp_path / "own", model)
    assert on_two["rmse"] == pytest.approx(alone["rmse"], abs=0.02)
