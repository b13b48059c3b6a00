"""The CPU kernels against the reference, in values and gradients."""

import numpy as np
import pytest
import torch
from hypothesis import example, given
from hypothesis import strategies as st
from torch.testing import assert_close

from gaedist import ops
from gaedist.ops import ColumnRules, Edges, Key, RowState, cpu, reference
from gaedist.ops.random import SPAN
from tests.support.data import random_edges

pytestmark = pytest.mark.usefixtures("threads")

TARGETS = 70
degrees = st.lists(st.sampled_from([0, 0, 1, 2, 13, TARGETS]), max_size=9)
widths = st.sampled_from([1, 2, 31, 32, 33, 64, 70, 128])
seeds = st.integers(0, 999)

PLAIN = {
    "dots": (ops.dots, reference.dots, ["codes", "rows"]),
    "pool": (ops.pool, reference.pool, ["weights", "rows"]),
    "pool_errors": (
        ops.pool_errors,
        lambda e, codes, rows: reference.hop(e, e.values, codes, rows)[1],
        ["codes", "rows"],
    ),
    "rectified_dots": (ops.rectified_dots, reference.rectified_dots, ["codes", "codes", "rows"]),
    "spread": (
        lambda e, weights, codes: ops.spread(e, weights, codes, TARGETS),
        lambda e, w, codes: torch.zeros(TARGETS, codes.shape[1]).index_add(
            0, e.targets, w[:, None] * codes[e.owners]
        ),
        ["weights", "codes"],
    ),
}


@pytest.mark.parametrize("name", PLAIN)
@given(degrees, widths, seeds, st.booleans())
@example([0, 0], 32, 0, False)
@example([], 3, 0, True)
def test_values_and_gradients_match_pytorch(name, degrees, width, seed, has_grad):
    ours, theirs, needs = PLAIN[name]
    edges = random_edges(degrees, TARGETS, seed)
    shapes = {"codes": (len(degrees), width), "rows": (TARGETS, width), "weights": (len(edges.targets),)}

    def result(function):
        torch.manual_seed(seed)
        inputs = [(torch.randn(shapes[need]) / 3).requires_grad_() for need in needs]
        if has_grad:  # then the kernels add to it in place
            inputs[1].grad = torch.ones_like(inputs[1])
        value = function(edges, *inputs)
        value.backward(torch.randn(value.shape))
        return value, *(each.grad for each in inputs)

    assert_close(result(ours), result(theirs), atol=2e-4, rtol=1e-4)


@given(degrees, widths, seeds)
def test_the_references_rectified_gradients_match(degrees, width, seed):
    edges, _ = random_edges(degrees, TARGETS, seed), torch.manual_seed(seed)
    inputs = (
        torch.randn(len(edges.targets)),
        *torch.randn(2, len(degrees), width),
        torch.randn(TARGETS, width),
    )

    ours, theirs = (each.rectified_dots_gradients(edges, *inputs) for each in (cpu, reference))

    assert_close(ours, theirs, atol=2e-4, rtol=1e-4)


def test_a_hand_computed_hop():
    edges = Edges.of(
        torch.arange(2), torch.tensor([2, 0]), torch.tensor([0, 1]).int(), torch.tensor([1.0, 0.0])
    )
    rows, codes = torch.tensor([[1.0, 2.0], [3.0, 0.0]]), torch.tensor([[1.0, 1.0], [5.0, 5.0]])

    assert ops.dots(edges, codes, rows).tolist() == [3, 3]
    assert ops.pool_errors(edges, codes, rows).tolist() == [[11, 4], [0, 0]]


@given(degrees, seeds)
def test_divide_matches_and_never_repeats_an_edge(degrees, seed):
    torch.manual_seed(seed)
    edges = random_edges(degrees, TARGETS, seed)
    hidden = (torch.rand(len(edges.targets)) < 0.2).to(torch.uint8)
    bounds = torch.randint(SPAN + 1, (len(degrees), 2)).sort(1).values

    first, second = cpu.divide(edges, hidden, bounds, Key(seed))

    assert_close((first, second), reference.divide(edges, hidden, bounds, Key(seed)))
    taken = torch.cat([first.keys(), second.keys(), edges.keys()[hidden.bool()]])
    assert len(taken.unique()) == len(taken)


@given(degrees, st.sampled_from([1, 5, 80]), st.sampled_from([7, 32, TARGETS]), seeds)
def test_keep_best_matches_with_ties_and_short_lists(degrees, length, block, seed):
    torch.manual_seed(seed)
    seen, scores = random_edges(degrees, TARGETS, seed), torch.randint(9, (len(degrees), TARGETS)).float()

    def result(backend):
        best, items = torch.full((len(degrees), length), -torch.inf), torch.full((len(degrees), length), -1)
        for first in range(0, TARGETS, block):
            backend.keep_best(scores[:, first : first + block].clone(), first, seen, best, items)
        return best, items

    assert_close(result(cpu), result(reference))


@given(degrees, st.sampled_from([1, 5, 80]), widths, st.booleans(), seeds)
def test_a_catalogue_finds_what_a_full_sort_finds(degrees, length, width, filters, seed):
    """Small whole numbers make many ties and no rounding; falling columns let it skip most products."""
    torch.manual_seed(seed)
    seen, allowed = random_edges(degrees, TARGETS, seed), torch.rand(TARGETS) < (0.6 if filters else 2)
    codes, rows = (
        (torch.randn(count, width) * 6 / torch.arange(1, width + 1).sqrt()).round()
        for count in (len(degrees), TARGETS)
    )
    rows[::7] = rows[0]
    expected, found = (
        [torch.full((len(degrees), length), fill) for fill in (-torch.inf, -1)] for _ in range(2)
    )
    reference.keep_best((codes @ rows.T).masked_fill(~allowed, -torch.inf), 0, seen, *expected)

    for first, last in ((0, 9), (9, TARGETS)):
        catalogue = cpu.Catalogue(rows[first:last], first, allowed[first:last], torch.cat([codes, rows[:1]]))
        catalogue.keep_best(codes, seen, *found)

    assert_close(found, expected, atol=0, rtol=0)


@pytest.mark.parametrize("backend", [cpu, reference], ids=["cpu", "reference"])
@pytest.mark.parametrize("floor", [0.3, 3.5], ids=["many above", "few above"])
@given(degrees, st.sampled_from([1, 1.5, 2]), st.sampled_from([1, 3]), st.sampled_from([1, 4]), seeds)
def test_excess_gives_the_gradient_of_its_formula(backend, floor, degrees, power, stride, groups, seed):
    torch.manual_seed(seed)
    known, items = (
        [random_edges(degrees, TARGETS, seed + each) for each in (0, 1)],
        torch.arange(seed % stride, TARGETS, stride),
    )
    rivals, weights = (
        ops.Rivals(torch.randint(groups, (len(degrees),)), groups, seed % stride, stride),
        torch.rand(len(degrees)),
    )
    codes, rows = (torch.randn(count, 5, requires_grad=True) for count in (len(degrees), len(items)))
    counts = torch.zeros(len(degrees), TARGETS)
    for user, group in enumerate(rivals.group_of):
        counts[user, items[len(items) * group // groups : len(items) * (group + 1) // groups]] = weights[user]
    for edges in known:
        counts[edges.owners, edges.targets] = 0
    value = (counts[:, items] * (codes @ rows.T - floor).relu() ** (power + 1)).sum() / (power + 1)

    found = backend.excess(known, rivals, weights, codes.detach(), rows.detach(), floor, power)

    assert_close(found, (value, *torch.autograd.grad(value, [codes, rows])), atol=1e-3, rtol=1e-3)


@given(widths, seeds)
def test_draw_and_update_match_over_irregular_steps(width, seed):
    def result(backend):
        torch.manual_seed(seed)
        state, rules, outputs = (
            RowState.fresh(torch.randn(9, width)),
            ColumnRules(*torch.rand(4, width) + 0.01),
            [],
        )
        for step in (1, 2, 5, 30):
            rows = torch.randperm(9)[: step % 7].sort().values
            outputs.append(backend.draw(state, rows, 2**30, rules, Key(seed)))
            outputs.append(backend.update(state, rows, torch.randn(len(rows), width), rules, step))
        return *outputs, *state

    assert_close(result(cpu), result(reference), atol=1e-3, rtol=1e-3)


@given(st.lists(st.sampled_from([0, 1, 7, 2047, 2048, 2**31 - 1])))
def test_distinct_matches(ids):
    ids = torch.tensor(ids, dtype=torch.int32)
    assert_close(cpu.distinct(ids), reference.distinct(ids))


@given(st.lists(st.integers(0, 5) | st.integers(0, 2**62)))
def test_stable_order_matches_numpy(keys):
    keys = np.array(keys, np.int64)
    assert ops.stable_order(keys).tolist() == np.argsort(keys, kind="stable").tolist()
