"""What defines each graph autoencoder, against the same model without it."""

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.metrics import roc_auc_score

import gaedist
from gaedist.ops import Key
from tests.support.data import predictions
from tests.support.planted import alike, blocks, everyone, genres, pairs_where

LINKS = blocks()


@pytest.mark.parametrize("name", ["gae", "linear_gae", "deepwalk", "longae", "spectral"])
def test_planted_blocks_are_found_and_a_shuffle_with_the_same_degrees_gives_nothing(name, fit):
    shuffled = LINKS.assign(target=np.random.default_rng(0).permutation(LINKS["target"]))
    small = {"hidden": 16} if name == "longae" else {}

    real, noise = (fit(links, name, 25, k=4, **small).report["auc"] for links in (LINKS, shuffled))

    assert real > 0.8 and noise < 0.65


@pytest.mark.parametrize(("name", "is_linear"), [("linear_gae", True), ("gae", False)])
def test_only_linear_gae_is_linear_in_its_weights(name, is_linear, fit):
    head = (fitted := fit(LINKS, name, 1)).head()
    before = head.items.table.values.clone()

    head.encoder.users.table.values *= -2
    head.refresh(fitted.sampler(head))

    assert torch.allclose(head.items.table.values, -2 * before, atol=1e-5) == is_linear


def test_a_large_kl_weight_gives_vgae_its_prior(fit):
    usual, large = (fit(LINKS, "vgae", 40, k=4, kl=kl) for kl in (1, 10_000))

    assert usual.report["auc"] > 0.8 and np.abs(usual.vectors()).mean() > 0.3
    assert np.abs(large.vectors()).mean() < 0.05


def test_gravity_tells_a_link_from_its_reverse_where_a_product_cannot(fit):
    links = pairs_where(alike(160, 160) * np.where(np.arange(160) < 24, 0.7, 0.05))
    asked = links[(links["user"] >= 24) & (links["item"] < 24)][::6]
    known = links.drop(asked.index)

    def share_right(name):
        run = fit(known, name, 80, lr=0.1, options={"links": "directed"}, k=5).folder
        return (
            predictions(run, asked) > predictions(run, asked.set_axis(["item", "user"], axis=1)) + 1e-3
        ).mean()

    assert share_right("gravity_gae") > 0.9 and share_right("gae") == 0


def test_rvgae_learns_types_with_opposite_patterns(fit):
    links = blocks(100, 0.25, 0.25)
    is_within = links["source"] % 2 == links["target"] % 2

    def separation(types):
        fitted = fit(
            links.assign(type=np.where(types, "within", "across")), "rvgae", 80, lr=0.05, k=4, hidden=8
        )
        edges = fitted.exported("edges")
        return roc_auc_score(
            edges["user"].astype(int) % 2 == edges["item"].astype(int) % 2,
            edges["logit_within"] - edges["logit_across"],
        )

    assert separation(is_within) > 0.95 and separation(np.random.default_rng(0).permutation(is_within)) < 0.65


def test_the_tie_between_snapshots_holds_nodes_that_stay_and_lets_others_move(fit):
    later = blocks(seed=1).replace(dict(zip(range(16), np.roll(range(16), 1), strict=True)))
    links = pd.concat([LINKS.assign(time=10**9), later.assign(time=2 * 10**9)])

    def moves(drift):
        vectors = fit(
            links, "dyn_vgae", 80, options={"split": "random"}, k=4, snapshots=2, drift=drift
        ).vectors()
        return np.linalg.norm(vectors[:, 4:] - vectors[:, :4], axis=1)

    free, tied = moves(0), moves(1)

    assert tied[16:].mean() < free[16:].mean() / 2 and tied[:16].mean() > 3 * tied[16:].mean()


@pytest.mark.parametrize("name", ["arga", "arvga"])
def test_a_critic_brings_codes_closer_to_a_standard_normal_distribution(name, fit):
    def discrepancy(weight):
        codes = torch.tensor(
            fit(blocks(within=0.06), name, 150, k=4, adversarial=weight, critic_hidden=32).vectors()
        )
        draws = torch.randn(1000, 4, generator=torch.Generator().manual_seed(0))
        near = [
            (-torch.cdist(*pair).square() / 4).exp().mean()
            for pair in ((codes, codes), (draws, draws), (codes, draws))
        ]
        return near[0] + near[1] - 2 * near[2]

    assert discrepancy(3) < 0.6 * discrepancy(0)


def test_longaes_decoder_adds_only_biases(fit):
    head = fit(LINKS, "longae", 1, k=4, hidden=16).head()

    assert [each.table.width for each in head.embeddings().values() if each.learns] == [16 + 1]
    assert [each.shape for each in head.parameters() if each.dim() > 1] == [(16, 4)]


def test_sdnes_alpha_draws_neighbours_together_and_its_beta_raises_their_scores(fit):
    def measure(**weights):
        fitted = fit(LINKS.drop(LINKS.index[::5]), "sdne", 20, k=4, hidden=16, negatives=5, **weights)
        ends, vectors = LINKS[::5].to_numpy().T, fitted.vectors()
        return np.square(vectors[ends[0]] - vectors[ends[1]]).mean() / vectors.var(0).mean(), predictions(
            fitted.folder, LINKS[::5]
        ).mean()

    plain, tied, weighted = measure(alpha=0, beta=1), measure(alpha=3, beta=1), measure(alpha=0, beta=5)

    assert tied[0] < 0.7 * plain[0] and weighted[1] > plain[1] + 0.2


def test_mlp_gaes_codes_are_frozen_and_beat_random_ones(fit, known):
    short, long, random = (
        fit(known, "mlp_gae", epochs, k=6, hidden=16, pretrain_epochs=before)
        for epochs, before in ((1, 40), (40, 40), (40, 0))
    )

    assert torch.equal(short.head().items.table.values, long.head().items.table.values)
    assert long.report["rmse"] < 0.9 * random.report["rmse"]


def test_netras_critic_brings_its_codes_and_its_generator_together(fit):
    def gap(weight):
        head = (fitted := fit(LINKS, "netra", 80, k=6, steps=2, critic=weight, dense_rate=0.25)).head()
        walks = next(fitted.sampler(head).batches()).walks
        codes, draws = head.regularisers[0].codes_and_draws(
            head.items.served.values[walks.nodes], walks.ids, Key(0)
        )
        assert fitted.report["auc"] > 0.8
        return (codes.mean(0) - draws.mean(0)).norm() + (codes.T.cov() - draws.T.cov()).norm()

    assert gap(1) < 0.8 * gap(0)


def test_esrf_picks_users_of_the_same_taste_although_half_the_friends_are_random(fit):
    friends = pairs_where(np.where(alike(120, 120), 0.1, 0.033), seed=1).set_axis(
        ["source", "target"], axis=1
    )
    fitted = fit(genres(within=0.2), "esrf", 80, lr=0.05, options={"user_graph": friends}, k=8)
    rows, tastes = fitted.rows(range(120), "users"), torch.full((121,), -1)
    tastes[rows] = torch.arange(120) % 4

    candidates, picked = fitted.head().encoder.users.part.picked(None, rows)

    is_alike = (tastes[candidates] == tastes[rows, None]).float()
    assert (picked.mean(1) * is_alike).sum(1).mean() > is_alike.mean() + 0.15


def test_relearn_finds_two_relations_from_the_links_texts(fit):
    links = blocks(120, 0.25, 0)
    words = np.where(links["source"] % 2, "we met at school in class", "our office job and boss")

    def separation(weight):
        edges = fit(
            links.assign(review_text=words), "relearn", 60, k=8, hidden=16, side_weight=weight
        ).exported("edges")
        return abs(2 * roc_auc_score(edges["user"].astype(int) % 2, edges["relation_1"]) - 1)

    assert separation(1) > max(0.85, separation(0) + 0.1)


def test_common_neighbours_are_counted(tmp_path):
    links = pd.DataFrame({"source": list("aabbc"), "target": list("xyxyx")})

    gaedist.train(links, tmp_path, model="common_neighbours", set={"split.valid_share": 0})

    assert predictions(tmp_path, pd.DataFrame({"source": list("aaxa"), "target": list("bcyx")})).tolist() == [
        2,
        1,
        2,
        0,
    ]


def test_the_spectral_embedding_is_a_truncated_decomposition(tmp_path):
    gaedist.train(
        LINKS, tmp_path, model="spectral", set={"split.valid_share": 0, "model.k": 4, "model.l2": 2}
    )
    matrix = np.zeros((160, 160))
    matrix[LINKS["source"], LINKS["target"]] = matrix[LINKS["target"], LINKS["source"]] = 1
    left, sizes, right = np.linalg.svd(matrix / np.outer(*[(matrix.sum(0) + 2) ** 0.5] * 2))

    scores = predictions(tmp_path, everyone(range(160), range(160)))

    assert scores == pytest.approx((left[:, :4] * sizes[:4] @ right[:4]).ravel(), abs=1e-4)
