"""The general sampler. Every engine must pass the tests that take ``engine``."""

from collections import Counter
from itertools import islice

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from gaedist.graph import Graph
from gaedist.ops import Edges, Key, cpu, reference
from gaedist.parallel.group import Group
from gaedist.sampling import OTHER, SIDES, HopSampler, Reach
from tests.support.data import CPU, graph_of, random_edges

pytestmark = pytest.mark.usefixtures("threads")

degrees = st.lists(st.sampled_from([0, 1, 2, 5, 13, 70]), max_size=9)
seeds = st.integers(0, 999)


@pytest.fixture(params=["own", pytest.param("pyg", marks=pytest.mark.pyg)])
def engine(request):
    return request.param


@pytest.fixture(scope="module")
def graph(ratings, tmp_path_factory):
    return graph_of(ratings, tmp_path_factory.mktemp("graph"), partitions=3)


def batches(graph, reach, group=None, count=2):
    return list(islice(HopSampler(graph, group or Group(), Key(1), 5, 0.3, 0, reach=reach).batches(4), count))


def rated(edges, side="users"):
    """{(user, item): value}"""
    ends = edges.sources[edges.owners].tolist(), edges.targets.tolist()
    return dict(
        zip(zip(*ends[:: 1 if side == "users" else -1], strict=True), edges.values.tolist(), strict=True)
    )


def training_edges(graph):
    edges, held_out = graph.rows(np.arange(graph.users.count), CPU)
    return rated(edges.without(held_out))


def sampled(batch):
    return [rated(hop[side].edges, side) for hop in batch.hops for side in SIDES]


def test_hops_hold_training_edges_up_to_the_fanout_and_are_linked_by_positions(graph, engine):
    known = training_edges(graph)

    first, second = (batch := batches(graph, Reach((3, 40), hides_targets=False, engine=engine))[0]).hops

    assert all(each.items() <= known.items() for each in sampled(batch))
    assert set(first["items"].edges.sources.tolist()) == set(batch.asked.targets.tolist())
    for position, side in enumerate(SIDES):
        degrees = Counter(pair[position] for pair in known)
        for hop, fanout in ((first[side], 3), (second[side], 40)):
            assert hop.degrees.tolist() == [degrees[node] for node in hop.edges.sources.tolist()]
            assert torch.equal(hop.edges.degrees, hop.degrees.clamp(max=fanout))
            assert (hop.edges.keys().diff() > 0).all()
        assert torch.equal(second[side].edges.sources[first[side].own], first[side].edges.sources)
        assert torch.equal(
            second[OTHER[side]].edges.sources[first[side].others].int(), first[side].edges.targets
        )


@pytest.mark.parametrize("weighting", ["uniform", "rating"])
def test_targets_and_nothing_else_are_hidden_in_both_directions_at_every_hop(graph, engine, weighting):
    for hidden, shown in zip(
        *(batches(graph, Reach((500, 500), weighting, hides, engine=engine)) for hides in (True, False)),
        strict=True,
    ):
        targets = rated(hidden.asked).keys()

        assert targets and all(targets <= each.keys() for each in sampled(shown))
        assert not any(targets & each.keys() for each in sampled(hidden))
        assert [each.keys() for each in sampled(hidden)[:2]] == [
            each.keys() - targets for each in sampled(shown)[:2]
        ]


@pytest.mark.parametrize("size", [2, 4])
@pytest.mark.parametrize("weighting", ["uniform", "rating"])
def test_any_number_of_workers_draws_the_same_sample(graph, gloo, size, weighting):
    """Most neighbours lie on another worker, and of four workers one has no users."""
    reach, folder = Reach((4, 3), weighting, negatives=2), graph.folder

    def work(group):
        sampler = HopSampler(Graph(folder), group, Key(1), 5, 0.3, 0, reach=reach)
        return list(islice(sampler.batches(4), 2))

    for whole, *parts in zip(batches(graph, reach), *gloo.each(size, work), strict=True):
        for expected, *shares in zip(sampled(whole), *map(sampled, parts), strict=True):
            assert {pair: value for share in shares for pair, value in share.items()} == expected
        assert {pair for part in parts for pair in rated(part.negatives)} == set(rated(whole.negatives))


@pytest.mark.parametrize(("weighting", "shares"), [("uniform", [1, 1, 1, 1]), ("rating", [1, 2, 4, 5])])
def test_one_neighbour_is_drawn_uniformly_or_in_proportion_to_its_rating(weighting, shares, engine, tmp_path):
    rows = pd.DataFrame(
        {"user": np.repeat(range(3000), 4), "item": [0, 1, 2, 3] * 3000, "rating": [1, 2, 4, 5] * 3000}
    )
    graph = graph_of(rows, tmp_path, set={"split.valid_share": 0})
    sampler = HopSampler(
        graph, Group(), Key(1), 1, 0.3, 0, reach=Reach((1,), weighting, False, engine=engine)
    )

    counts = next(sampler.batches()).hops[0]["users"].edges.values.unique(return_counts=True)[1]

    assert (counts / 3000).tolist() == pytest.approx(np.divide(shares, sum(shares)), abs=0.03)


def test_every_edge_of_a_source_is_as_likely_as_any_other():
    edges = Edges.of(
        torch.arange(4000), torch.full((4000,), 7), torch.arange(7).int().repeat(4000), torch.ones(28000)
    )

    counts = cpu.sample(edges, edges.sources, 5, Key(3)).targets.bincount()

    assert (counts / 4000).tolist() == pytest.approx([5 / 7] * 7, abs=0.025)


@given(degrees, seeds)
def test_negatives_are_never_edges(degrees, seed):
    known = random_edges(degrees, 70, seed)

    drawn = cpu.negatives(known, torch.full((len(degrees),), 9), 70, Key(seed))

    assert drawn.degrees.tolist() == [0 if degree == 70 else 9 for degree in degrees]
    assert not torch.isin(drawn.keys(), known.keys()).any() and (drawn.keys().diff() >= 0).all()
    assert ((drawn.targets >= 0) & (drawn.targets < 70)).all()


def test_negatives_are_the_items_left_over_evenly():
    known = Edges.of(
        torch.arange(2), torch.tensor([4, 2]), torch.tensor([0, 1, 3, 4, 0, 3]).int(), torch.ones(6)
    )

    drawn = cpu.negatives(known, torch.tensor([5, 3000]), 5, Key(0))

    assert drawn.targets[:5].tolist() == [2] * 5
    assert drawn.targets[5:].bincount().tolist() == pytest.approx([0, 1000, 1000, 0, 1000], rel=0.1)


@given(degrees, st.sampled_from([None, 1, 4, 12, 69]), seeds)
def test_the_cpu_kernels_match_the_reference(degrees, fanout, seed):
    edges = random_edges(degrees, 70, seed)
    positions = torch.arange(len(degrees)).flip(0)[::2]

    def results(backend):
        return (
            backend.sample(edges, positions, fanout, Key(seed)),
            backend.unasked(edges, torch.arange(70) % 4 > 0, 2**31, Key(seed), from_users=seed % 2 == 0),
            backend.transpose(edges, 70),
            backend.negatives(edges, edges.degrees * 2 + seed % 3, 70, Key(seed)),
            types := backend.buckets(edges.values.round(), torch.tensor([-0.5, 0, 1])),
            backend.by_type(edges._replace(values=edges.targets % 3 * 0.5), types, 4),
            backend.beyond_first(edges.offsets, edges.values.round(), fanout or 2),
            backend.uniform(edges.targets, 3, Key(seed)),
        )

    assert_close(results(cpu), results(reference), atol=0, rtol=0)
