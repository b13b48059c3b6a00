"""MCCF's parts, and the weights that it exports."""

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

import gaedist
from benchmarks.motives import three_motives
from gaedist import cli
from gaedist.models.components import GAIN, Components
from gaedist.models.decoders import Pairs
from gaedist.models.networks import Messages
from gaedist.models.perceptrons import BatchNorm, Perceptron
from gaedist.ops import Edges, Key
from gaedist.ops.backends import Portions
from gaedist.parallel.group import Group
from gaedist.runs import Run
from gaedist.sampling import Hop
from gaedist.storage import place
from tests.support.data import predictions, random_edges
from tests.support.presets import inputs_for

degrees = st.lists(st.sampled_from([0, 1, 2, 9]), max_size=5)
seeds = st.integers(0, 999)


def train(data, folder, workers=1, **settings):
    settings = {f"model.{name}": value for name, value in settings.items()}
    return gaedist.train(out=folder, **inputs_for("mccf", "ratings", data, settings), workers=workers)


def exported(run, folder, **options):
    tables = gaedist.export(run, folder, **options)["tables"]
    return {name: pd.read_parquet(table["file"]) for name, table in tables.items()}


@pytest.fixture(scope="module")
def named(known):
    return known.assign(user="u" + known["user"].astype(str), item=known["item"] + 5000)


@pytest.fixture(scope="module")
def trained(named, tmp_path_factory):
    train(named, folder := tmp_path_factory.mktemp("mccf"))
    return folder


@given(degrees, seeds)
def test_the_layer_follows_its_equations(degrees, seed):
    torch.manual_seed(seed)
    layer, edges = Components(3, 4, True, True, False), random_edges(degrees, 9, seed)
    own_rows, other_rows = torch.randn(len(degrees), 24) / GAIN, torch.randn(9, 24) / GAIN
    hop = Hop(edges, torch.arange(len(degrees)), edges.targets, edges.degrees, None)

    codes = layer(Messages("items", hop, own_rows, other_rows, None))

    attention = layer.attention[1]
    for node, code in enumerate(codes):
        neighbours, merged = other_rows[edges.span(node, node + 1).targets].view(-1, 6, 4), []
        for m, own in enumerate(own_rows[node].view(6, 4)[:3]):
            hidden = (GAIN * (own @ attention.hidden[m] + neighbours[:, 3 + m]) + attention.bias[m]).relu()
            alpha = (hidden @ attention.output[m, 0]).softmax(0)
            merged.append(torch.cat([own, alpha @ neighbours[:, 3 + m]]) @ layer.merges[1, m])
        assert_close(code, layer.combiners[1](GAIN * torch.cat(merged)).softmax(0) @ torch.stack(merged))


def error_on_motives(components, attends, seed=0):
    """A node is to tell, for each of three motives, the mean value of its neighbours of that motive."""
    torch.manual_seed(seed)
    edges, motives = random_edges([9] * 150, 60, seed), torch.eye(3).repeat(20, 1)
    features = torch.cat([motives * torch.randn(60, 1), motives], 1)
    sums, counts = features[edges.targets].view(150, 9, 6).sum(1).chunk(2, 1)
    wanted, layer = sums / counts.clamp(min=1), Components(components, 6, attends, True, False)
    hop = Hop(edges, torch.arange(150), edges.targets, edges.degrees, None)
    rows = features.repeat(1, 2 * components) / GAIN
    messages = Messages("users", hop, torch.zeros(150, rows.shape[1]), rows, None)
    optimizer = torch.optim.Adam(layer.parameters(), 0.05, foreach=True)
    for _ in range(150):
        optimizer.zero_grad()
        (error := (GAIN * layer(messages)[:, :3] - wanted).square().mean()).backward()
        optimizer.step()
    return error.item()


def test_three_motives_need_three_components_and_attention():
    three = error_on_motives(3, attends=True)

    assert three < error_on_motives(1, attends=True) / 4 and three < error_on_motives(3, attends=False) / 4


def test_it_learns_tastes_that_biases_cannot(tmp_path):
    settings = {"model.k": 12, "model.fanout": 2, "train.epochs": 40, "train.batch_edges": 5000}

    report = gaedist.train(three_motives(0).query("user < 150"), tmp_path, model="mccf", set=settings)

    assert report["rmse"] < 0.8 * report["baselines"]["biases"]["rmse"]


def test_a_larger_l0_closes_more_gates(known, tmp_path):
    def closed_share(l0):
        settings = {"model.l0": l0, "train.epochs": 6, "train.lr": 0.5, "model.dense_rate": 0.02}
        gaedist.train(out=tmp_path / str(l0), **inputs_for("mccf", "ratings", known, settings))
        run = Run.open(place(tmp_path / str(l0)))
        rows = run.head("rating", run.graph(), Group()).encoder.items.served.values[:-1]
        return (rows.view(-1, 6) == 0).all(1).float().mean()

    none, some, most = map(closed_share, (0, 0.5, 10))

    assert none < 0.05 < some < most and most > 0.8


def test_id_inputs_give_the_same_on_two_workers_with_large_tables(known, held_out, gloo_workers, tmp_path):
    settings = {"model.inputs": "ids", "model.gate_dropout": 0.2, "tables.small_rows": 1}
    for workers in (1, 2):
        gaedist.train(
            out=tmp_path / str(workers), **inputs_for("mccf", "ratings", known, settings), workers=workers
        )

    assert np.abs(predictions(tmp_path / "1", held_out) - predictions(tmp_path / "2", held_out)).max() < 1e-3
    alone, together = (exported(tmp_path / "1", tmp_path / f"out{n}", workers=n) for n in (1, 2))
    for name, table in alone.items():
        ids = [column for column in table if column in ("user", "item")]
        pd.testing.assert_frame_equal(
            *(each.sort_values(ids, ignore_index=True) for each in (table, together[name])), atol=1e-5
        )


def test_exported_weights_have_raw_ids_and_add_up_to_one(trained, named, tmp_path):
    tables = exported(trained, tmp_path)

    for side in ("user", "item"):
        shares, attention = tables[f"{side}_components"].set_index(side), tables[f"{side}_attention"]
        assert list(shares) == ["component_1", "component_2"] and set(shares.index) == set(named[side])
        assert np.allclose(shares.sum(axis=1), 1) and shares["component_1"].std() > 1e-3
        assert len(attention) == len(attention.merge(named)) == Run.open(place(trained)).graph().train_edges
        by_node = attention.groupby(side)[list(shares)]
        assert np.allclose(by_node.sum(), 1, atol=1e-5) and (by_node.std().mean() > 1e-5).all()


def test_the_ablations_make_the_weights_uniform(known, tmp_path):
    train(known, tmp_path / "run", neighbour_attention=False, component_attention=False)

    tables = exported(tmp_path / "run", tmp_path / "out")

    attention = tables["item_attention"]
    assert np.allclose(attention["component_2"] * attention.groupby("item").transform("size"), 1)
    assert (tables["user_components"]["component_1"] == 0.5).all()


def test_export_writes_csv_and_says_what_it_cannot_do(trained, run, tmp_path, capsys):
    def command(*words):
        return cli.run(["export", *map(str, words)]), "".join(capsys.readouterr())

    assert command(trained, "--out", tmp_path / "csv", "--format", "csv")[0] == 0
    assert len(pd.read_csv(tmp_path / "csv/item_components.csv")) == 120
    for words, message in [
        ((trained, "--out", tmp_path / "none", "--by", "liked"), "cannot list --by liked"),
        ((trained, "--out", tmp_path / "weights.csv"), "Give --out a folder"),
        ((trained, "--out", tmp_path / "none", "--format", "xml"), "--format is one of"),
    ]:
        status, text = command(*words)
        assert status == 2 and message in text
    assert [path.name for path in tmp_path.iterdir()] == ["csv"]


@given(st.integers(0, 5), st.integers(1, 9), st.sampled_from([[3], [5, 2]]), st.booleans(), seeds)
def test_a_perceptrons_tile_holds_its_scores_of_all_pairs(users, items, widths, is_full, seed):
    torch.manual_seed(seed)
    decoder = Perceptron(4, widths, 0.5, is_full, Group() if is_full else None).requires_grad_(False)
    codes = torch.randn(users, 4), torch.randn(items, 4)
    targets = torch.arange(items, dtype=torch.int32).repeat(users)
    edges = Edges.of(torch.arange(users), torch.full((users,), items), targets, targets.float())
    decoder(Pairs(edges, targets, *codes, Key(seed)))  # moves the averages

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("gaedist.models.decoders.portions", lambda device: Portions(80, 0, 0, 0))
        tile = decoder.tile(*codes)

    assert_close(tile.flatten(), decoder(Pairs(edges, targets, *codes, None)), atol=1e-4, rtol=1e-4)


def test_batch_norm_counts_a_row_as_often_as_it_occurs():
    rows, counts = torch.tensor([[1.0, 5], [2, -1], [9, 9], [4, 0]]), torch.tensor([3, 1, 0, 2])

    normalised = BatchNorm(2, Group())(rows, counts.float())

    expected = torch.nn.functional.batch_norm(rows.repeat_interleave(counts, 0), None, None, training=True)
    assert_close(normalised.repeat_interleave(counts, 0), expected)
