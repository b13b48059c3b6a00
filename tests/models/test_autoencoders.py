"""The autoencoders' losses, against their definitions."""

from types import SimpleNamespace

import pytest
import torch

from gaedist.models import Layout
from gaedist.models.autoencoders import MIDDLE, Autoencoder, Penalties
from gaedist.ops import Key, RowState
from gaedist.parallel.group import Group
from gaedist.parallel.table import TableSettings
from tests.support.data import random_edges

INPUTS, WIDTH, NOISE = 12, 4, 0.3


class Linear(Autoencoder):
    def activate(self, sums):
        return sums, torch.ones_like(sums)


def layer_of(kind, penalties):
    """With orthogonal decoder columns of different lengths."""
    torch.manual_seed(0)
    layer = kind(Layout(SimpleNamespace(), Group(), TableSettings()), INPUTS, WIDTH, penalties, is_first=True)
    layer.encoder.table.values[:-1] = torch.randn(INPUTS, WIDTH)
    columns = torch.linalg.qr(torch.randn(INPUTS, WIDTH))[0] * torch.linspace(0.5, 2, WIDTH)
    layer.decoder.table.values[:-1] = torch.cat([columns, torch.randn(INPUTS, 1) / 3], 1)
    layer.bias.data.normal_()
    for weights in (layer.encoder, layer.decoder):
        weights.state = RowState.fresh(weights.table.values)
        weights.prepare(0.01, 1, torch.ones(()))
    return layer


def sparse_and_dense():
    rows = random_edges([3, 0, 7, 12], INPUTS, seed=1)
    return rows, torch.zeros(4, INPUTS).index_put_((rows.owners, rows.targets.long()), rows.values)


@pytest.mark.parametrize("is_sparse", [True, False])
def test_the_marginalised_error_is_the_monte_carlo_mean(is_sparse):
    layer, (rows, dense) = layer_of(Linear, Penalties(0, NOISE)), sparse_and_dense()
    encoder, decoder = (each.table.values[:-1] for each in (layer.encoder, layer.decoder))
    shift = 0 if is_sparse else MIDDLE

    def error_of(corrupted):
        hidden = (corrupted - shift) @ encoder + layer.bias.detach()
        rebuilt = (hidden - MIDDLE) @ decoder[:, :-1].T + decoder[:, -1] + shift
        return float((rebuilt - dense).square().sum((-1, -2)).mean())

    sampled = error_of(dense * (torch.rand(50_000, *dense.shape) >= NOISE) / (1 - NOISE))

    assert layer.fit(rows if is_sparse else dense, Key(0)).error.item() == pytest.approx(sampled, rel=0.01)
    assert error_of(dense) < 0.9 * sampled


def test_the_penalties_of_a_sigmoid_layer_follow_from_its_jacobian():
    rows, dense = sparse_and_dense()
    plain, noisy, contractive = (
        layer_of(Autoencoder, each)
        for each in (Penalties(0), Penalties(0, NOISE), Penalties(0, contraction=2))
    )
    encoder, decoder = (each.table.values[:-1] for each in (plain.encoder, plain.decoder))
    jacobians = torch.vmap(torch.func.jacrev(lambda row: (row @ encoder + plain.bias.detach()).sigmoid()))(
        dense
    )
    variances = dense.square() * NOISE / (1 - NOISE)

    base, with_noise, contracted = (
        each.fit(rows, Key(0)).objective.item() for each in (plain, noisy, contractive)
    )

    spread = ((decoder[:, :-1] @ jacobians).square() * variances[:, None]).sum()
    assert with_noise - base == pytest.approx(float(spread), rel=1e-3)
    assert contracted - base == pytest.approx(2 * float(jacobians.square().sum()), rel=1e-3)
