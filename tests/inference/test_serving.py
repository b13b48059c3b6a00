import numpy as np
import pandas as pd
import pytest
import torch

import gaedist
from gaedist.inference.jobs import Subject, recommend_items
from gaedist.inference.metrics import list_values
from gaedist.inference.served import Listing
from gaedist.ops import Edges
from gaedist.ops.backends import Portions
from gaedist.runs import Run
from gaedist.storage import place
from tests.support.data import QUICK, edges_of, predictions


def test_predictions_keep_the_order_and_ids_of_the_pairs(run, held_out, tmp_path, monkeypatch):
    pairs = pd.concat([held_out, held_out[:5]])[["user", "item"]].reset_index(drop=True)
    one_by_one = [predictions(run, pairs[at : at + 1])[0] for at in range(5)]
    monkeypatch.setattr("gaedist.inference.jobs.PAIRS_AT_ONCE", 100)

    result = gaedist.predict(run, [pairs[:300], pairs[300:]], tmp_path / "out.csv")

    written = pd.read_csv(tmp_path / "out.csv")
    assert result["rows"] == len(pairs) and written[["user", "item"]].equals(pairs)
    assert written["prediction"][-5:].tolist() == pytest.approx(one_by_one, abs=1e-5)
    assert written["prediction"].between(1, 5).all()


def test_metrics_equal_those_computed_from_predictions_and_lists(run, held_out):
    pairs = pd.concat(
        [held_out, pd.DataFrame({"user": [999, 999, 0, 0], "item": [1, 2, 998, 999], "rating": 3.0})]
    )
    errors = predictions(run, pairs) - pairs["rating"]
    hits = gaedist.recommend(run, pairs["user"], by="likelihood").to_pandas().merge(pairs)
    wanted = pairs.groupby("user").size()
    gains = (1 / np.log2(hits["rank"] + 1)).groupby(hits["user"]).sum()
    ideal = wanted.map(lambda count: (1 / np.log2(np.arange(min(count, 20)) + 2)).sum())

    report = gaedist.evaluate(run, pairs)

    assert report["rmse"] == pytest.approx(np.sqrt((errors**2).mean()), abs=1e-5)
    assert report["mae"] == pytest.approx(errors.abs().mean(), abs=1e-5)
    assert report["recall@20"] == pytest.approx((hits.groupby("user").size() / wanted).fillna(0).mean())
    assert report["ndcg@20"] == pytest.approx((gains / ideal).fillna(0).mean())
    assert (report["unknown_users"], report["unknown_items"]) == (2, 2)


def test_a_short_list_and_a_repeated_pair_score_as_by_hand():
    relevant = Edges.of(torch.arange(2), torch.tensor([3, 0]), torch.tensor([4, 4, 9]).int(), torch.ones(3))

    values, counts = list_values(torch.tensor([[7, 4, -1], [-1, -1, -1]]), relevant, [3])

    recall, ndcg, users = (each.sum().item() for each in (values["recall@3"], values["ndcg@3"], counts))
    assert (recall, users) == (0.5, 1)
    assert ndcg == pytest.approx((1 / np.log2(3)) / (1 + 1 / np.log2(3)))


def test_evaluate_hides_what_it_scores_and_so_repeats_the_validation_report(run):
    validation = edges_of(Run.open(place(run)).graph()).query("held_out").drop(columns="held_out")

    again, stored = gaedist.evaluate(run, validation), gaedist.evaluate(run)

    assert stored["scored_on"] == "validation"
    for metric in ("rmse", "mae", "recall@20", "ndcg@20"):
        assert again[metric] == pytest.approx(stored[metric], abs=1e-5)


def test_validation_edges_feed_the_users_code(known, held_out, tmp_path):
    for name, change in (("low", -2), ("high", 2)):
        gaedist.train(
            known, tmp_path / name, set=QUICK, valid=held_out.assign(rating=held_out["rating"] + change)
        )

    assert predictions(tmp_path / "high", known).mean() > predictions(tmp_path / "low", known).mean() + 0.1


def test_lists_equal_a_full_sort_whatever_the_tiles(known, tmp_path, monkeypatch):
    gaedist.train(known[["user", "item"]], tmp_path, set=QUICK)
    everything = pd.MultiIndex.from_product([range(300), range(120)], names=["user", "item"]).to_frame(
        index=False
    )
    unseen = everything.merge(known, how="left").query("rating.isna()")[["user", "item"]]
    ranked = unseen.assign(score=predictions(tmp_path, unseen)).sort_values(
        ["user", "score"], ascending=[True, False]
    )
    monkeypatch.setattr("gaedist.inference.lists.portions", lambda device: Portions(10**6, 64, 50, 8))

    lists = gaedist.recommend(tmp_path, all=True, n=7).to_pandas().sort_values(["user", "rank"])

    assert lists["score"].tolist() == pytest.approx(
        ranked.groupby("user").head(7)["score"].tolist(), abs=1e-6
    )


def test_single_users_get_their_lists_from_the_batch_in_the_order_asked(run):
    everyone = gaedist.recommend(run, all=True, n=5).to_pandas().set_index("user")

    some = gaedist.recommend(run, ["17", 3, 17, 250.0], n=5).to_pandas()

    assert some["user"].tolist() == [17] * 5 + [3] * 5 + [250] * 5
    assert some["item"].tolist() == everyone.loc[[17, 3, 250], "item"].tolist()


def test_an_unknown_user_gets_the_most_popular_items(run):
    counts = edges_of(Run.open(place(run)).graph()).query("not held_out")["item"].value_counts()

    lists = gaedist.recommend(run, "007", n=3).to_pandas()

    assert set(lists["user"]) == {"007"}
    assert counts[lists["item"]].tolist() == counts[:3].tolist()


def test_a_list_ends_when_the_unseen_items_do(run, known):
    assert len(gaedist.recommend(run, 5, n=500)) == 120 - (known["user"] == 5).sum()


def test_sharded_workers_give_the_same_lists_and_metrics(known, held_out, gloo_workers, tmp_path):
    gaedist.train(known, tmp_path, set=QUICK | {"tables.placement": "sharded"})

    def results(workers):
        everyone = gaedist.recommend(tmp_path, all=True, workers=workers).sort_by([("user", "ascending")])
        some = gaedist.recommend(tmp_path, [9, "new", 200], workers=workers)
        report = gaedist.evaluate(tmp_path, held_out, workers=workers)
        lists = [each.drop_columns("score").to_pylist() for each in (everyone, some)]
        return lists, round(report["rmse"], 5), round(report["ndcg@20"], 5)

    assert results(3) == results(1)


def test_the_input_is_never_overwritten(run, held_out, tmp_path):
    held_out.to_csv(tmp_path / "pairs.csv", index=False)

    with pytest.raises(gaedist.UserError, match="is an input too"):
        gaedist.predict(run, tmp_path / "pairs.csv", tmp_path / "pairs.csv")


def test_a_sharded_table_gives_the_same_lists_when_it_is_lent_in_small_blocks(known, gloo, tmp_path):
    gaedist.train(known, tmp_path, set=QUICK | {"tables.placement": "sharded"})
    run = Run.open(place(tmp_path))

    def work(group):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("gaedist.parallel.table.BLOCK_BYTES", 512 * 25)
            return recommend_items(Subject(run), True, Listing(5), None, group).table

    lists = gloo.each(2, work)[0].sort_by("user").drop_columns("score")

    assert lists == gaedist.recommend(tmp_path, all=True, n=5).sort_by("user").drop_columns("score")
