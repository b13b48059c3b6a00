"""What defines each denoising, content and neural recommender, against the same model without it."""

from itertools import permutations

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import torch
from sklearn.metrics import roc_auc_score

import gaedist
from gaedist.models.decoders import Factorised
from gaedist.models.losses import Pairs, squared
from gaedist.models.readers import vectors_of
from gaedist.models.texts import numbered
from tests.support.data import CPU, predictions
from tests.support.planted import alike, everyone, genres, pairs_where

CLICKS, NEW = genres(), everyone(range(40), range(80, 120))
IS_SUITED = NEW["user"] % 4 == NEW["item"] % 4
TEXT = {"word_width": 8, "filters": 8, "windows": [3], "words": 512}


def content(kind, genre, key="item"):
    """Features that tell each node's genre. Some words do so only by their order, and sounds at any time."""
    rng, ids = np.random.default_rng(0), np.arange(len(genre))
    if kind == "sound":
        sounds = rng.normal(0, 0.2, (len(ids), 4, 8))
        sounds[ids, genre, rng.integers(8, size=len(ids))] += 3
        return sounds
    if kind == "vector":
        return pd.DataFrame({key: ids, "looks": list(np.eye(4)[genre] + rng.normal(0, 0.1, (len(ids), 4)))})
    phrases = (
        [" ".join(each) for each in permutations(["red", "old", "cat"])]
        if kind == "order"
        else ["war", "love", "space", "crime"]
    )
    filler = [[f"filler{each}" for each in rng.integers(12, size=5)] for _ in ids]
    return pd.DataFrame(
        {
            key: ids,
            "plot": [
                " ".join([*words[: at % 5], phrases[own], *words[at % 5 :]])
                for at, own, words in zip(rng.permutation(ids), genre, filler, strict=True)
            ],
        }
    )


def true_and_shuffled(kind, nodes=120, key="item"):
    genre = np.arange(nodes) % 4
    return [
        {f"{key}_features": content(kind, each, key)}
        for each in (genre, np.random.default_rng(1).permutation(genre))
    ]


def opposed(users=120, items=80, share=0.4):
    """Two groups love and hate opposite halves of the items."""
    pairs = pairs_where(np.full((users, items), share))
    return pairs.assign(rating=np.where(pairs["user"] % 2 == pairs["item"] % 2, 5, 1))


@pytest.mark.parametrize(
    ("name", "kind", "settings"),
    [
        ("mm_gae", "vector", {"hidden": 8}),
        ("vbpr", "vector", {"visual_k": 4}),
        ("tag_cnn", "vector", {}),
        ("vpoi", "vector", {"l2": 0.3}),
        ("cdl", "words", {"hidden": [], "pretrain_steps": 10}),
        ("cdr", "words", {"hidden": [], "pretrain_steps": 10}),
        ("gate", "words", {"hidden": 8}),
        ("att_cnn", "words", TEXT),
        ("convmf", "order", TEXT | {"l2": 1, "epochs": 60}),
        ("text_cnn", "order", TEXT | {"pretrain_epochs": 25}),
        ("audio_cnn", "sound", {"bands": 4, "filters": 8, "pretrain_epochs": 25}),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_new_items_are_ranked_only_by_their_true_content(name, kind, settings, fit):
    true, shuffled = (
        fit(CLICKS, name, options=each, **{"epochs": 30, "k": 8} | settings).separation(NEW, IS_SUITED)
        for each in true_and_shuffled(kind)
    )

    assert true > 0.8 and shuffled < 0.65


@pytest.mark.parametrize(
    ("name", "side", "settings"),
    [
        ("cfn", "item", {"l2": 0.3, "masking": 0.9}),
        ("hrcd", "item", {"hidden": [], "pretrain_steps": 30, "l2": 3}),
        (
            "dcf",
            "user",
            {
                "pretrain_steps": 20,
                "lambda_w": 0.01,
                "lambda_n": 0.01,
                "lambda_u": 20,
                "lambda_v": 1,
                "epochs": 120,
                "lr": 0.04,
            },
        ),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_new_nodes_ratings_follow_only_their_true_content(name, side, settings, fit):
    ratings = opposed(120, 120).assign(time=lambda rows: 10**9 + rows.index % 97)
    is_new, others = ratings[side] >= 90, {"item_features": content("vector", np.arange(120) % 4)}

    def error(options):
        run = fit(
            ratings[~is_new], name, options=others | options, **{"epochs": 40, "k": 6} | settings
        ).folder
        return np.sqrt(np.square(predictions(run, ratings[is_new]) - ratings["rating"][is_new]).mean())

    true, shuffled = map(error, true_and_shuffled("vector", key=side))

    assert true < 1.2 and shuffled > 1.8


def test_att_cnn_keeps_trigger_words(fit):
    features = true_and_shuffled("words")[0]
    part = (
        (fitted := fit(CLICKS, "att_cnn", 40, options=features, k=8, **TEXT | {"filters": 1}))
        .head()
        .items.part
    )
    numbers = part.documents.rows[:-1]

    gates = part.channels[1].gates(vectors_of(part.words, None, numbers))[:, :, 0]

    is_trigger = torch.isin(numbers, torch.tensor(numbered(pa.array(["war love space crime"]), 4, 512)))
    assert fitted.report["ndcg@20"] > 0.3 and gates[is_trigger].mean() > 2 * gates[~is_trigger].mean()


@pytest.mark.parametrize("rows", ["items", "users"])
def test_autorec_needs_its_rows_and_learns_only_from_observed_entries(rows, fit):
    head = (fitted := fit(opposed(), "autorec", 20, k=8, l2=1, rows=rows)).head()
    other = head.encoder.users if rows == "items" else head.encoder.items

    other.table.values[:, :8] = 0
    head.refresh(fitted.sampler(head))

    assert fitted.report["rmse"] < 0.5 and fitted.score(head) > 1.8  # zeros as targets would give about 1.2


@pytest.mark.parametrize("name", ["acf", "cf_nade", "rbm"])
def test_level_models_fit_a_distribution_of_love_or_hate(name, fit):
    ratings = opposed()
    ratings.loc[ratings["item"] < 8, "rating"] = np.random.default_rng(0).choice(
        [1, 5], (ratings["item"] < 8).sum()
    )
    ratings.loc[ratings["item"] >= 72, "rating"] = 3
    head = (fitted := fit(ratings, name, 50, lr=0.04, k=7, l2=0.5)).head()
    edges = fitted.graph.rows(np.arange(120), CPU).edges

    codes, _, (_, rows) = head.encode(edges, edges)
    chances = head.decoder.logits(Pairs(edges, edges.targets, codes, rows, None), codes.sigmoid()).softmax(0)

    divisive, plain = (torch.isin(edges.targets, fitted.rows(each)) for each in (range(8), range(72, 80)))
    assert chances[1, divisive].mean() < 0.1 and chances[1, plain].mean() > 0.8  # both have the mean 3
    assert fitted.report["rmse"] < 1.2


@pytest.mark.parametrize(("name", "reads_targets"), [("cf_nade", False), ("acf", True)])
def test_a_target_never_reaches_cf_nades_own_prediction(name, reads_targets, fit):
    head = (fitted := fit(opposed(), name, 1, k=4)).head()

    batch = next(fitted.sampler(head).batches())

    assert (
        torch.isin(batch.asked.global_keys(), batch.hops[0]["users"].edges.global_keys()).any()
        == reads_targets
    )


def test_equal_histories_differ_in_cdae_only_by_the_users_own_rows(fit):
    head = (fitted := fit(CLICKS, "cdae", 15, k=8)).head()
    twins = fitted.graph.rows(np.array([3, 3]), CPU).edges._replace(sources=torch.tensor([3, 4]))

    with_rows = head.codes(twins)
    head.encoder.users.blank()

    assert not torch.equal(*with_rows) and torch.equal(*head.codes(twins))
    assert fitted.score(head) > 2 * fitted.report["baselines"]["popularity"]["ndcg@20"]


def test_mdaes_noise_beats_an_ensemble_without_any(fit):
    clicks = genres(within=0.25, across=0.02)

    noisy, clean = (
        fit(clicks, "mdae", 40, k=24, l2=0.01, masking=each).report["recall@20"]
        for each in ([0.5, 0.7, 0.8], [0, 0, 0])
    )

    assert noisy > clean + 0.03


def paired(users=400):
    """A user has both items of three pairs, and distractors that say nothing."""
    rng = np.random.default_rng(0)
    pairs = [rng.choice(30, 3, replace=False) for _ in range(users)]
    items = [[*2 * each, *2 * each + 1, *60 + rng.choice(40, 6, replace=False)] for each in pairs]
    return pd.DataFrame({"user": np.arange(users).repeat(12), "item": np.ravel(items)})


def test_aacfs_attention_finds_pairs_that_its_autoencoder_misses(fit):
    on_pairs, without_attention = (
        fit(paired(), "aacf", 50, lr=0.05, k=6, length=12, balance=each) for each in (0.5, 1)
    )
    on_genres = fit(CLICKS, "aacf", 20, k=6, balance=1).report

    assert on_pairs.report["ndcg@20"] > without_attention.report["ndcg@20"] + 0.03
    assert on_genres["ndcg@20"] > 2 * on_genres["baselines"]["popularity"]["ndcg@20"]


def test_dins_attention_beats_a_mean_over_histories_with_distractors(fit):
    attending, pooling = (
        fit(paired(), "din", 50, lr=0.04, k=8, attention=each).report["ndcg@20"] for each in (True, False)
    )

    assert attending > pooling + 0.01


def test_attentive_cfs_attention_beats_a_mean_over_histories_with_distractors(fit):
    distractors = pairs_where(np.full((500, 60), 0.4), 1).eval("item = item + 160")
    clicks = pd.concat([pairs_where(0.1 * alike(500, 160)), distractors])

    attending, pooling = (
        fit(clicks, "attentive_cf", 80, lr=0.05, k=6, lambda_u=1000, l2=2, attention=each).report["ndcg@20"]
        for each in (True, False)
    )

    assert attending > pooling + 0.003  # a mean can learn short rows for distractors, so it is close


def test_deepconn_learns_tastes_from_words_and_nothing_from_the_targets_review(fit):
    ratings, noise = (
        opposed(share=0.1),
        opposed(share=0.1).assign(rating=lambda rows: np.random.default_rng(0).choice([1, 5], len(rows))),
    )
    tastes = [
        f"fan{user % 2} of kind{item % 2}"
        for user, item in zip(ratings["user"], ratings["item"], strict=True)
    ]
    settings = TEXT | {"k": 4, "length": 4, "reviews": 1}

    def training_loss(hide):
        verdicts = noise.assign(review_text=np.where(noise["rating"] > 3, "great", "awful"), user=noise.index)
        return fit(verdicts, "deepconn", 20, hide_targets=hide, **settings).run.manifest["stages"]["rating"][
            "checks"
        ][-1]["loss"]

    assert fit(ratings.assign(review_text=tastes), "deepconn", 60, l2=0.1, **settings).report["rmse"] < 1
    assert training_loss(True) > 0.7 and training_loss(False) < 0.3


def test_ncfs_perceptron_learns_an_exclusive_or_that_a_sum_cannot(fit):
    pairs = everyone(range(60), range(60))
    fitted = fit(pairs_where(0.5 * alike(60, 60, 2)), "ncf", 40, l2=0.3, k=4, product_k=0)

    scores = predictions(fitted.folder, pairs).reshape(60, 60)

    additive, truth = scores.mean(0) + scores.mean(1, keepdims=True), alike(60, 60, 2).ravel()
    assert roc_auc_score(truth, scores.ravel()) > 0.95 and roc_auc_score(truth, additive.ravel()) < 0.6


@pytest.mark.parametrize("name", ["cccfnet", "dssm", "resgae"])
def test_users_of_one_domain_get_suitable_items_of_the_other(name, fit):
    films, pairs = CLICKS[CLICKS["user"] >= 40], everyone(range(40), range(80))
    truth, settings = pairs["user"] % 4 == pairs["item"] % 4, {"hidden": 16} if name == "dssm" else {}

    shared, apart = (
        fit({"books": books, "films": films}, name, 40, lr=0.04, k=4, **settings).separation(
            {"films": pairs}, truth
        )
        for books in (CLICKS, CLICKS.eval("user = user + 1000"))
    )

    assert shared > 0.85 and apart < 0.6


def test_nscr_ranks_for_users_who_have_only_friends(fit):
    friends, pairs = (
        pairs_where(0.15 * alike(160, 160)).set_axis(["source", "target"], axis=1),
        everyone(range(120, 160), range(80)),
    )

    tied, loose = (
        fit(CLICKS, "nscr", 30, options={"user_graph": friends}, k=8, tie=tie).separation(
            pairs, pairs["user"] % 4 == pairs["item"] % 4
        )
        for tie in (3, 0)
    )

    assert tied > 0.85 and loose < 0.65


def test_wide_memorises_crosses_and_deep_carries_over_to_unseen_pairs(fit):
    """Each of 40 towns has an item of its own, which no small vector could tell apart."""
    towns = pd.DataFrame({"user": range(400), "town": [f"town {each // 4 % 40}" for each in range(400)]})
    own = pd.DataFrame({"user": range(360), "item": 80 + np.arange(360) // 4 % 40})
    fitted = fit(
        pd.concat([genres(360), own]),
        "wide_deep",
        50,
        options={"user_features": towns},
        k=8,
        hidden=[32],
        l2=3,
    )
    head, (users, items) = (
        fitted.head(),
        (fitted.rows(range(*each), side) for each, side in (((360, 400), "users"), ((80, 120), "items"))),
    )

    def hits(decoder):
        states = head.encoder.users.rows_of(None, users), head.items.rows_of(None, items)
        return (
            (
                decoder.tile(decoder.user_vectors(states[0]), decoder.item_vectors(states[1])).argmax(1)
                == torch.arange(360, 400) // 4 % 40
            )
            .float()
            .mean()
        )

    wide, deep = head.decoder.members
    assert hits(head.decoder) > 0.7 and hits(deep) < 0.4
    head.decoder, head.lists_by_product = wide, True
    assert fitted.report["ndcg@20"] > fitted.score(head) + 0.03


def test_a_factorisation_machine_is_the_sum_over_all_pairs_of_fields():
    user, item, machine = torch.randn(1, 2 * 3 + 1), torch.randn(1, 4 * 3 + 1), Factorised(squared, 3)
    fields = torch.cat([user[0, :-1], item[0, :-1]]).view(6, 3)

    score = machine.tile(machine.user_vectors(user), machine.item_vectors(item))

    assert score.item() == pytest.approx(
        ((fields @ fields.T).triu(1).sum() + user[0, -1] + item[0, -1]).item(), abs=1e-4
    )


def test_deepfm_learns_an_interaction_of_two_fields(fit):
    pairs, users = (
        everyone(range(120, 160), range(80, 120)),
        {"user_features": content("vector", np.arange(160) % 4, "user")},
    )

    true, shuffled = (
        fit(CLICKS, "deepfm", 25, options=users | each, k=4).separation(
            pairs, pairs["user"] % 4 == pairs["item"] % 4
        )
        for each in true_and_shuffled("vector")
    )

    assert true > 0.85 and shuffled < 0.65


@pytest.mark.parametrize("name", ["youtube", "dssm"])
def test_towers_rank_for_a_user_who_was_never_trained_on(name, fit):
    model = gaedist.load(fit(CLICKS, name, 40, k=8, hidden=16).folder)

    for genre in range(4):
        assert {
            item % 4
            for item in model.recommend(history=[genre, genre + 4, genre + 8], n=5)["item"].to_pylist()
        } == {genre}


def test_gru4rec_learns_a_chain_and_fails_when_its_order_is_shuffled(fit):
    rng = np.random.default_rng(0)
    steps = pd.DataFrame({"user": np.arange(200).repeat(12), "step": np.tile(np.arange(12), 200)})
    events = steps.assign(item=(rng.integers(100, size=200).repeat(12) + steps["step"]) % 100)
    known, last = events[events["step"] < 11], events.loc[events["step"] == 11, "item"].to_numpy()

    def share_right(order):
        run = fit(
            known[["user", "item"]].assign(time=10**9 + order),
            "gru4rec",
            25,
            lr=0.05,
            options={"split": "random"},
            k=15,
            length=5,
            l2=0.1,
        ).folder
        return (gaedist.recommend(run, range(200), n=1)["item"].to_numpy() == last).mean()

    assert share_right(known["step"]) > 0.85 and share_right(rng.permutation(known["step"])) < 0.65


@pytest.mark.parametrize("name", ["timesvdpp", "rrn"])
def test_drift_is_followed_where_mf_cannot(name, fit):
    rng, pairs = np.random.default_rng(0), pairs_where(np.full((100, 80), 0.6))
    times = rng.random(len(pairs))
    drift = (times - 0.5) * (rng.normal(size=100)[pairs["user"]] + rng.normal(size=80)[pairs["item"]]) * 2
    ratings = pairs.assign(
        rating=np.round(5 + drift + rng.normal(0, 0.1, len(pairs)), 1),
        time=(10**9 + times * 10**6).astype(int),
    )

    own, plain = (
        fit(ratings, each, 50, lr=0.04, options={"split": "time", "meaning": "ratings"}, k=4, l2=2).report[
            "rmse"
        ]
        for each in (name, "mf")
    )

    assert own < 0.6 * plain


def test_irgans_generator_learns_which_negatives_fool_the_discriminator(fit):
    head = fit(CLICKS, "irgan", 40, lr=0.05, k=7, pretrain_epochs=0).head()
    users, items = head.encoder.users.table.values, head.items.table.values

    scores = [
        each.user_vectors(users) @ each.item_vectors(items).T
        for each in (head.decoder.judge, head.decoder.generator)
    ]

    assert torch.stack([(each - each.mean(1, True)).flatten() for each in scores]).corrcoef()[0, 1] > 0.4
