from itertools import islice

import pytest
import torch

from gaedist.ops import Key, portions
from gaedist.parallel.group import Group
from gaedist.sampling import BlockSampler
from tests.support.data import graph_of

STEPS = 7


@pytest.fixture(scope="module")
def graph(ratings, tmp_path_factory):
    return graph_of(ratings, tmp_path_factory.mktemp("graph"), partitions=3)


def batches(graph, group=None, start=0, fanout=10**6, count=STEPS):
    return list(
        islice(BlockSampler(graph, group or Group(), Key(1), STEPS, 0.3, fanout).batches(start), count)
    )


def pairs(*edge_sets):
    return sorted(
        pair
        for each in edge_sets
        for pair in zip(each.sources[each.owners].tolist(), each.targets.tolist(), strict=True)
    )


def test_an_epoch_uses_each_training_edge_once_and_no_validation_edge(graph):
    rows = graph.rows(torch.arange(graph.users.count).numpy(), torch.device("cpu"))

    epoch = batches(graph)

    assert pairs(*(edges for batch in epoch for edges in batch[:2])) == pairs(
        rows.edges.without(rows.held_out)
    )
    assert len(pairs(*(batch.asked for batch in epoch))) == pytest.approx(0.3 * graph.train_edges, rel=0.1)


@pytest.mark.parametrize("size", [2, 4])
def test_workers_batches_add_up_to_one_workers_even_if_some_are_empty(graph, size):
    shares = [batches(graph, Group(rank, size), count=2 * STEPS) for rank in range(size)]

    for whole, *parts in zip(batches(graph, count=2 * STEPS), *shares, strict=True):
        assert pairs(*(part.asked for part in parts)) == pairs(whole.asked)
        assert pairs(*(part.seen for part in parts)) == pairs(whole.seen)


def test_sampling_goes_on_from_any_step(graph, monkeypatch):
    unbroken = batches(graph, count=3 * STEPS)
    monkeypatch.setattr(
        "gaedist.sampling.blocks.portions", lambda device: portions(device)._replace(window_edges=2000)
    )

    resumed = batches(graph, start=STEPS + 3)

    assert [pairs(batch.asked) for batch in resumed] == [
        pairs(each.asked) for each in unbroken[STEPS + 3 :][:STEPS]
    ]
    assert pairs(unbroken[0].asked) != pairs(unbroken[STEPS].asked)


def test_the_fanout_thins_seen_edges_only(graph):
    thin, full = batches(graph, fanout=4), batches(graph)

    assert torch.cat([batch.seen.degrees for batch in thin]).float().mean() == pytest.approx(4, rel=0.15)
    assert pairs(thin[0].asked) == pairs(full[0].asked)
