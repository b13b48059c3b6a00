"""Two-sided networks: batches against the whole graph, and what must not leak."""

from itertools import islice

import numpy as np
import pandas as pd
import pytest
import torch
from torch.testing import assert_close

import gaedist
from gaedist.graph import Graph
from gaedist.models import Layout
from gaedist.models.decoders import Bilinear, Levels, Product
from gaedist.models.losses import Logistic, Pairs
from gaedist.models.user_code import model_settings
from gaedist.ops import Edges, Key, RowState
from gaedist.parallel.group import Group
from gaedist.sampling import HopSampler
from gaedist.training.settings import RunConfig
from tests.support.data import graph_of, same_weights
from tests.support.presets import inputs_for, model_of

NOISELESS = {
    "gcmc": {"model.hidden": 20, "model.dropout": 0, "model.norm": "symmetric"},
    "example": {"model.hops": 2},
}
each_network = pytest.mark.parametrize("name", NOISELESS)


@pytest.fixture(scope="module")
def graph(ratings, tmp_path_factory):
    """User 1000 and item 1000 have one edge, which is hidden when it is asked for."""
    rows = pd.concat([ratings[:2500], pd.DataFrame({"user": [1000], "item": [1000], "rating": [4.0]})])
    return graph_of(rows, tmp_path_factory.mktemp("graph"), partitions=3, set={"split.valid_share": 0})


def config_of(name, **settings):
    full = {"model.k": 4, "model.fanout": 1000, "model.asked_share": 1, "tables.placement": "sharded"}
    return RunConfig.of(model_settings(model_of(name)), full, NOISELESS[name], {"model": settings})


def start(config, graph, group, steps):
    """A fresh head that is ready for steps, and its sampler."""
    head = config.resolved(graph).model.build("rating", Layout(graph, group, config.tables))
    for name, embedding in head.embeddings().items():
        embedding.initialise(Key.of(name))
        embedding.table.values *= 10  # so that scores differ
        embedding.state = RowState.fresh(embedding.table.values)
        embedding.prepare(0, 1, torch.ones(()))
    return head, HopSampler(graph, group, Key(1), steps, head.asked_share, 0, reach=head.reach)


def gradient_of_an_epoch(config, folder, steps, group):
    head, sampler = start(config, Graph(folder), group, steps)
    tables = [each.table for each in head.embeddings().values() if each.learns]
    sums = [torch.zeros(table.count, table.width) for table in tables]
    for weight in head.parameters():
        weight.grad = torch.zeros_like(weight)
    for batch in islice(sampler.batches(), steps):
        head.loss(batch)[0].backward()
        for table, total in zip(tables, sums, strict=True):
            rows, gradients = table.collect()
            total[table.owned.start + rows] += gradients
    return [group.sum(each) for each in (*sums, *(weight.grad for weight in head.parameters()))]


def scores_in_training(head, batch):
    codes, items = head.encoder(batch), batch.hops[0]["items"].edges.sources
    places = torch.searchsorted(items, batch.asked.targets).int()
    return head.decoder(Pairs(batch.asked, places, codes["users"], codes["items"], None))


@each_network
def test_batch_gradients_add_up_to_the_whole_graphs_on_one_worker_and_on_two(name, graph, gloo):
    config, folder = config_of(name, hide_targets=False), graph.folder

    whole = gradient_of_an_epoch(config, folder, 1, Group())
    alone = gradient_of_an_epoch(config, folder, 4, Group())
    shared, _ = gloo.each(2, lambda group: gradient_of_an_epoch(config, folder, 4, group))

    assert all(each.abs().max() > 0.01 for each in whole[:2])  # the two tables
    assert_close(alone, whole, atol=1e-4, rtol=1e-3)
    assert_close(shared, whole, atol=1e-4, rtol=1e-3)


@each_network
def test_inference_layer_by_layer_equals_the_training_pass_with_all_neighbours(name, graph):
    head, sampler = start(config_of(name, hide_targets=False), graph, Group(), 4)
    batch = next(sampler.batches())

    head.refresh(sampler)

    expected = scores_in_training(head, batch)
    assert expected.std() > 1e-4
    assert_close(head.scores(batch.asked, batch.asked), expected, atol=1e-6, rtol=1e-4)


@each_network
@pytest.mark.parametrize("weighting", ["uniform", "rating"])
def test_a_targets_rating_cannot_reach_its_own_prediction(name, weighting, graph):
    def scores_change(hide_targets):
        config = config_of(name, fanout=5, asked_share=0.3, weighting=weighting, hide_targets=hide_targets)
        head, sampler = start(config, graph, Group(), 4)
        before = next(sampler.batches())
        asked = before.asked.sources[before.asked.owners] << 32 | before.asked.targets
        for side, order in (("users", 1), ("items", -1)):
            edges = sampler.bipartite[side].own
            users, items = (edges.sources[edges.owners], edges.targets.long())[::order]
            edges.values[torch.isin(users << 32 | items, asked)] *= -1
        return not torch.equal(
            *(scores_in_training(head, each) for each in (before, next(sampler.batches())))
        )

    assert scores_change(hide_targets=False) and not scores_change(hide_targets=True)


@each_network
def test_held_out_ratings_change_no_weight(name, known, held_out, tmp_path):
    inputs = inputs_for(name, "ratings", known[:2500], {"train.epochs": 1})

    for folder, rating in (("first", held_out["rating"]), ("changed", 60 - 9 * held_out["rating"])):
        pairs = held_out.assign(rating=rating)
        gaedist.train(out=tmp_path / folder, **inputs, valid=pairs[::2], test=pairs[1::2])

    assert same_weights(tmp_path / "first", tmp_path / "changed", inputs["model"])


@each_network
@pytest.mark.parametrize("scale", [0, 1])
def test_nodes_whose_edges_are_all_hidden_get_finite_gradients_also_from_rows_of_zeros(name, scale, graph):
    head, sampler = start(config_of(name), graph, Group(), 1)
    tables = [each.table for each in head.embeddings().values() if each.learns]
    for table in tables:
        table.values *= scale
    batch = next(sampler.batches())

    (loss := head.loss(batch)[0]).backward()

    assert not any(len(each.edges.targets) for hop in batch.hops for each in hop.values())
    gradients = [table.collect()[1] for table in tables] + [weight.grad for weight in head.parameters()]
    assert all(each.isfinite().all() for each in (loss, *gradients) if each is not None)


@pytest.mark.parametrize(
    "decoder", [Product(Logistic()), Bilinear(2, 1, Levels(torch.tensor([-1.0, 1])), torch.ones(2))]
)
def test_logits_of_a_hundred_and_more_keep_the_loss_and_its_gradients_finite(decoder):
    users, items = (torch.tensor([[30.0, 30], [-30, -30]], requires_grad=True) for _ in range(2))
    edges = Edges.of(torch.arange(2), torch.tensor([2, 2]), torch.tensor([0, 1, 0, 1]).int(), torch.ones(4))
    pairs = Pairs(edges, edges.targets, users, items, None)

    (loss := decoder.loss(pairs, pairs)[0]).backward()

    assert 100 < loss < np.inf and users.grad.isfinite().all() and items.grad.isfinite().all()


def test_a_user_who_has_all_items_but_one_gets_that_one_as_every_negative(tmp_path):
    rows = pd.DataFrame({"user": ["most"] * 4 + ["all"] * 5, "item": [*"abcd", *"abcde"]})
    graph = graph_of(rows, tmp_path, set={"split.valid_share": 0})
    reach = config_of("example").model.reach(2, negatives=3)

    drawn = next(HopSampler(graph, Group(), Key(1), 1, 1, 0, reach=reach).batches()).negatives

    assert graph.users.ids(drawn.sources[drawn.owners].numpy()).to_pylist() == ["most"] * 12
    assert graph.items.ids(drawn.targets.numpy()).to_pylist() == ["e"] * 12


@each_network
def test_constant_scores_rank_by_chance_and_users_without_history_are_counted(
    name, known, held_out, tmp_path, monkeypatch
):
    inputs = inputs_for(name, "ratings", known[:2500], {"train.epochs": 0.1})
    gaedist.train(out=tmp_path, **inputs)
    monkeypatch.setattr(
        "gaedist.models.network_head.NetworkHead.tile",
        lambda _, codes, rows: torch.zeros(len(codes), len(rows)),
    )
    newcomer = pd.DataFrame({"user": [1000], "item": [known["item"][:2500].mode()[0]], "rating": [3.0]})

    constant, new = (gaedist.evaluate(tmp_path, each, model=inputs["model"]) for each in (held_out, newcomer))

    assert constant["recall@20"] == pytest.approx(20 / 112, abs=0.06)
    assert (new["unknown_users"], new["recall@20"]) == (1, 1)
