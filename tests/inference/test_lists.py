"""Orders, filters, similar items, explanations and exported vectors."""

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

import gaedist
from tests.support.data import QUICK

ORDERS = "liked", "likelihood", "rating"


def items_of(lists):
    return lists["item"].to_pylist()


def test_the_default_list_holds_the_most_items_that_are_picked_and_liked(run, held_out):
    scores = {by: gaedist.evaluate(run, held_out, relevant=4, by=by)["ndcg@20"] for by in ORDERS}

    assert scores["liked"] > max(scores["likelihood"], scores["rating"])
    assert (
        gaedist.recommend(run, 3)
        == gaedist.recommend(run, 3, by="Liked")
        != gaedist.recommend(run, 3, by="rating")
    )


def test_one_star_ratings_do_not_pull_in_more_of_the_same(run):
    hated, loved = range(0, 64, 4), range(1, 24, 4)
    history = pd.DataFrame(
        {"user": "new", "item": [*hated, *loved], "rating": [1] * len(hated) + [5] * len(loved)}
    )

    def share_of_the_hated_genre(by):
        return np.mean(np.array(items_of(gaedist.recommend(run, history=history, n=10, by=by))) % 4 == 0)

    assert share_of_the_hated_genre("likelihood") >= 0.7 and share_of_the_hated_genre(None) <= 0.1


def test_a_user_with_only_dislikes_gets_the_popular_items_that_are_left(run):
    popular = items_of(gaedist.recommend(run, "unknown", n=6))
    history = pd.DataFrame({"user": ["new"], "item": popular[:1], "rating": 1})

    assert items_of(gaedist.recommend(run, history=history, n=5)) == popular[1:]


@pytest.mark.parametrize("user", [5, "unknown"])
def test_filters_keep_the_order_and_never_give_filler_or_more_than_n(run, user, tmp_path):
    everything = items_of(gaedist.recommend(run, user, n=500))
    pd.DataFrame({"Item ID": [*everything[1::2], 9999]}).to_csv(tmp_path / "allow.csv", index=False)
    (tmp_path / "deny.txt").write_text(f"{everything[1]}\n{everything[5]}\n")

    def filtered(**options):
        return items_of(gaedist.recommend(run, user, **{"n": 3} | options))

    assert filtered(allow=tmp_path / "allow.csv", deny=tmp_path / "deny.txt") == [
        everything[at] for at in (3, 7, 9)
    ]
    assert filtered(allow=everything[10:12]) == everything[10:12]
    assert filtered(deny=everything) == filtered(allow=[]) == []
    (tmp_path / "row.txt").write_text(", ".join(map(str, everything[:3])))
    assert filtered(deny=tmp_path / "row.txt") == everything[3:6]
    with pytest.raises(gaedist.UserError, match="knows no item in --allow"):
        filtered(allow=["nothing"])
    with pytest.raises(gaedist.UserError, match="is for all users"):
        filtered(deny=pd.DataFrame({"user": [1], "item": [2]}))


def test_a_deny_list_of_words_without_a_header_loses_none(known, tmp_path):
    words = np.array(["apple", "item", "title", "id", "péar", "plum"])
    gaedist.train(known.assign(item=words[known["item"] % 6]), tmp_path / "run", model="popularity")

    for first, end in zip(words, ["", ",", "", ";"], strict=False):
        (tmp_path / "deny.txt").write_text(f"{first}{end}\npe\u0301ar{end}\n", encoding="utf-8")
        lists = gaedist.recommend(tmp_path / "run", "new", deny=tmp_path / "deny.txt")
        assert set(items_of(lists)) == set(words) - {first, "péar"}


def test_an_id_with_a_separator_in_it_names_no_other_item(known, tmp_path):
    ids = np.array(["sku", "sku|red", "a", "b", "c", "d"])
    gaedist.train(known.assign(item=ids[known["item"] % 6]), tmp_path / "run", model="popularity")
    (tmp_path / "allow.txt").write_text("a\nb\nsku|red\nc\nd; on sale\n")

    lists = gaedist.recommend(tmp_path / "run", "new", allow=tmp_path / "allow.txt")

    assert set(items_of(lists)) == set(ids[1:])


def test_seen_items_can_be_listed_again(run, known):
    own = set(known.loc[known["user"] == 5, "item"])

    with_own = items_of(gaedist.recommend(run, 5, n=500, include_seen=True))

    assert len(with_own) == 120
    assert [item for item in with_own if item not in own] == items_of(gaedist.recommend(run, 5, n=500))


def test_a_sorted_catalogue_gives_the_lists_of_a_plain_search(run, monkeypatch):
    plain = gaedist.recommend(run, all=True, deny=[1, 2]).to_pandas()
    monkeypatch.setattr("gaedist.inference.lists.FEWEST_ITEMS", 1)
    monkeypatch.setattr("gaedist.inference.lists.SAMPLE_USERS", 50)
    monkeypatch.setattr("gaedist.inference.lists.Lister._by_tiles", None)

    pd.testing.assert_frame_equal(gaedist.recommend(run, all=True, deny=[1, 2]).to_pandas(), plain, atol=1e-5)


def test_constant_scores_do_not_look_perfect(tmp_path):
    user, item = np.nonzero((np.arange(200)[:, None] - np.arange(200)) % 200 < 2)
    edges = pd.DataFrame({"user": user, "item": item})
    gaedist.train(edges, tmp_path, model="popularity", set={"split.valid_share": 0})

    assert gaedist.evaluate(tmp_path, edges.assign(item=(item + 77) % 200))["recall@20"] == pytest.approx(
        0.1, abs=0.03
    )


def test_similar_items_share_the_genre(run):
    similar = gaedist.similar(run, [8, "9"], n=10).to_pandas()

    assert similar["to"].tolist() == [8] * 10 + [9] * 10 and (similar["item"] != similar["to"]).all()
    assert (similar["item"] % 4 == similar["to"] % 4).mean() > 0.9
    with pytest.raises(gaedist.UserError, match="has no item 'new'"):
        gaedist.similar(run, "new")


@pytest.mark.parametrize("by", ORDERS[:2])
def test_a_contribution_is_what_the_score_loses_without_that_rating(run, known, by):
    history = known[known["user"] == 7].assign(user="new")
    (listed,) = gaedist.recommend(run, 7, n=1, by=by).to_pylist()

    reasons = gaedist.explain(run, 7, listed["item"], n=100, by=by).to_pandas()

    assert len(reasons.merge(history)) == len(history) and reasons["contribution"].is_monotonic_decreasing
    assert reasons["score"][0] == pytest.approx(listed["score"], abs=1e-5)
    for reason in reasons.iloc[[0, -1]].itertuples():
        rest = history[history["item"] != reason.item]
        (again,) = gaedist.recommend(run, history=rest, allow=[listed["item"]], by=by)["score"].to_pylist()
        assert listed["score"] - again == pytest.approx(reason.contribution, abs=1e-5) != 0


def test_a_long_history_is_explained_by_its_strongest_runs(run, monkeypatch):
    history = pd.DataFrame({"user": "new", "item": range(1, 120), "rating": [5] + [1] * 117 + [5]})
    whole = gaedist.explain(run, "new", 0, history=history, n=1)
    monkeypatch.setattr("gaedist.inference.explanations.MOST_TRIALS", 40)

    assert items_of(gaedist.explain(run, "new", 0, history=history, n=1)) == items_of(whole)


@pytest.mark.parametrize("by", ORDERS)
def test_the_inner_product_of_exported_vectors_is_the_score(run, by, tmp_path):
    gaedist.export(run, tmp_path, by=by)
    users, items = (
        pq.read_table(tmp_path / f"{name}s.parquet").to_pandas().set_index(name)["vector"]
        for name in ("user", "item")
    )
    lists = gaedist.recommend(run, all=True, n=30, by=by).to_pandas()

    products = (np.stack(users[lists["user"]]) * np.stack(items[lists["item"]])).sum(1)

    assert (products.clip(1, 5) if by == "rating" else products) == pytest.approx(lists["score"], abs=1e-4)


def test_exported_vectors_hold_the_fallback_and_come_as_columns_in_csv(known, gloo_workers, tmp_path):
    sour = known.assign(rating=known["rating"].where(known["user"] != 0, 1))
    gaedist.train(sour, tmp_path / "run", set=QUICK | {"tables.placement": "sharded"})
    gaedist.export(tmp_path / "run", tmp_path, format="csv", workers=2)
    users, items = (pd.read_csv(tmp_path / f"{name}.csv", index_col=0) for name in ("users", "items"))

    lists = gaedist.recommend(tmp_path / "run", [0, 299]).to_pandas()

    products = (users.loc[lists["user"]].to_numpy() * items.loc[lists["item"]].to_numpy()).sum(1)
    assert products == pytest.approx(lists["score"], abs=1e-4)


def test_what_a_model_cannot_give_is_refused_with_the_reason(known, tmp_path):
    for name in ("mf", "ease", "biases"):
        gaedist.train(known, tmp_path / name, model=name, set=QUICK)

    for call, message in [
        (lambda: gaedist.recommend(tmp_path / "mf", 1, by="liked"), "only by rating"),
        (lambda: gaedist.recommend(tmp_path / "mf", 1, by="best"), "--by is one of"),
        (lambda: gaedist.recommend(tmp_path / "mf", history=known), "cannot code a user"),
        (lambda: gaedist.explain(tmp_path / "mf", 1, 2), "cannot code a user"),
        (lambda: gaedist.explain(tmp_path / "ease", "new", 2), "has no user 'new'"),
        (lambda: gaedist.export(tmp_path / "ease", tmp_path / "vectors"), "nothing to export"),
        (lambda: gaedist.similar(tmp_path / "biases", 1), "does not relate items"),
    ]:
        with pytest.raises(gaedist.UserError, match=message):
            call()
