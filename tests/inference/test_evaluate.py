import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics

import gaedist
from gaedist import cli
from tests.support.data import QUICK, predictions


def as_matrix(pairs, values=1):
    matrix = np.zeros((300, 120))
    matrix[pairs["user"], pairs["item"]] = values
    return matrix


@pytest.mark.parametrize(("cutoff", "relevant"), [(3, None), (20, 4)])
def test_metrics_equal_scikit_learns_on_the_same_lists(run, held_out, cutoff, relevant):
    report = gaedist.evaluate(run, held_out, at=[1, cutoff], relevant=relevant)
    lists = gaedist.recommend(run, all=True, n=cutoff, by=report["by"]).to_pandas()
    truth, scores = (
        as_matrix(held_out[held_out["rating"] >= (relevant or 0)]),
        as_matrix(lists, 1 / lists["rank"]),
    )
    truth, scores = truth[truth.any(1)], scores[truth.any(1)]
    predicted, hits = predictions(run, held_out), truth * (scores > 0)
    # Its average precision is over the relevant items in the list, and ours over all of them.
    precisions = [
        metrics.average_precision_score(*each) if each[0].any() else 0
        for each in zip(hits, scores, strict=True)
    ]

    assert report["by"] == ("liked" if relevant else "likelihood")
    expected = {
        "rmse": metrics.root_mean_squared_error(held_out["rating"], predicted),
        "mae": metrics.mean_absolute_error(held_out["rating"], predicted),
        f"ndcg@{cutoff}": metrics.ndcg_score(truth, scores, k=cutoff),
        f"recall@{cutoff}": metrics.recall_score(truth, scores > 0, average="samples"),
        f"precision@{cutoff}": metrics.precision_score(truth, scores > 0, average="samples"),
        f"map@{cutoff}": np.mean(precisions * hits.sum(1) / truth.sum(1)),
        f"hit_rate@{cutoff}": hits.any(1).mean(),
        f"coverage@{cutoff}": scores.any(0).mean(),
    }
    assert {name: report[name] for name in expected} == pytest.approx(expected, abs=1e-5)
    recalls = hits.sum(1) / truth.sum(1)
    interval = stats.norm.interval(0.95, recalls.mean(), stats.sem(recalls))
    assert report["intervals"][f"recall@{cutoff}"] == pytest.approx(interval, abs=1e-4)


def test_each_band_of_degrees_scores_like_its_pairs_alone(known, held_out, gloo_workers, tmp_path):
    gaedist.train(known, tmp_path, model="knn", set={"split.valid_share": 0})
    pairs = pd.concat([held_out, pd.DataFrame({"user": [999, 0], "item": [1, 999], "rating": 3.0})])

    report = gaedist.evaluate(tmp_path, pairs, workers=2)

    for side, band, low, high in (("user", "5-19", 5, 19), ("user", "0", 0, 0), ("item", "20-99", 20, 99)):
        chosen = pairs[pairs[side].map(known[side].value_counts()).fillna(0).between(low, high)]
        alone, its = gaedist.evaluate(tmp_path, chosen), report[f"by_{side}_degree"][band]
        assert (its["pairs"], its["users"]) == (len(chosen), chosen["user"].nunique()) and len(chosen) < len(
            pairs
        )
        assert (its["rmse"], its["map@20"]) == pytest.approx((alone["rmse"], alone["map@20"]), abs=1e-5)
    degrees = known["item"].value_counts()
    listed = gaedist.recommend(tmp_path, pairs["user"]).to_pandas()["item"].map(degrees).mean()
    assert report["popularity_bias@20"] == pytest.approx(listed / pairs["item"].map(degrees).fillna(0).mean())


def test_the_interval_of_an_error_matches_a_bootstrap_over_users(run, held_out):
    squares = (
        ((predictions(run, held_out) - held_out["rating"]) ** 2)
        .groupby(held_out["user"])
        .agg(["sum", "count"])
    )
    drawn = squares.to_numpy()[
        np.random.default_rng(0).integers(len(squares), size=(2000, len(squares)))
    ].sum(1)

    interval = gaedist.evaluate(run, held_out)["intervals"]["rmse"]

    assert interval == pytest.approx(
        np.quantile(np.sqrt(drawn[:, 0] / drawn[:, 1]), [0.025, 0.975]), abs=0.005
    )


def test_repeats_count_only_if_seen_items_are_ranked(run, known):
    assert gaedist.evaluate(run, known[::50], at=120, include_seen=True)["recall@120"] == 1
    with_seen, without = (gaedist.evaluate(run, known[::50], include_seen=each) for each in (True, False))
    assert with_seen["rmse"] == without["rmse"] and with_seen["ndcg@20"] != without["ndcg@20"]


def test_runs_stand_side_by_side_and_a_gate_sets_the_exit_status(run, known, held_out, tmp_path, capsys):
    gaedist.train(known, other := tmp_path / "ease", model="ease")
    held_out.to_csv(file := tmp_path / "pairs.csv", index=False)

    def command(*words):
        status = cli.run([str(word) for word in ("evaluate", run, file, *words)])
        return status, *capsys.readouterr()

    status, shown, _ = command(
        "--beside", other, "--fail-below", "NDCG@5=0.01", "--fail-above", "rmse=2", "--json"
    )
    assert status == 0
    assert json.loads(shown)["beside"][str(other)]["ndcg@5"] == gaedist.evaluate(other, file, at=5)["ndcg@5"]
    status, shown, message = command("--fail-below", "recall@20=0.99", "--fail-above", "mae=0.01")
    assert status == 1 and "hit_rate@20" in shown and "below 0.99" in message and "above 0.01" in message
    for words, message in [
        (("--fail-below", "rmse=1"), "--fail-above"),
        (("--fail-below", "ndgc@20=1"), "Did you mean 'ndcg@20'"),
        (("--fail-below", "0.3"), "METRIC=NUMBER"),
        (("--at", 0), "--at takes"),
    ]:
        status, _, said = command(*words)
        assert status == 2 and message in said
    with pytest.raises(gaedist.GateError, match="give no rmse"):
        gaedist.evaluate(other, file, fail_above={"rmse": 9})


def test_a_refitted_run_is_validated_with_the_weights_from_before(known, tmp_path):
    report = gaedist.train(known, tmp_path, set=QUICK, refit=True)

    assert gaedist.evaluate(tmp_path, at=5)["rmse"] == pytest.approx(report["rmse"])
