import numpy as np
import pytest
import torch

import gaedist
from gaedist.ops import Key, reference
from gaedist.parallel.group import Group
from gaedist.runs import Run
from gaedist.sampling import BlockSampler
from gaedist.storage import place
from tests.support.data import QUICK, predictions, same_weights


def test_resgae_beats_both_baselines(run, held_out):
    report = gaedist.evaluate(run, held_out)

    assert report["rmse"] < 0.7 * report["baselines"]["biases"]["rmse"]
    assert report["ndcg@20"] > 1.8 * report["baselines"]["popularity"]["ndcg@20"]


@pytest.mark.parametrize("model", ["resgae", "mf"])
def test_large_tables_learn_too_though_only_some_rows_move_in_a_step(
    model, known, held_out, tmp_path, monkeypatch
):
    monkeypatch.setattr("gaedist.models.embedding.GRAM_SAMPLE_ROWS", 40)
    settings = {"model.k": 6, "train.epochs": 40, "tables.small_rows": 1}

    rated = gaedist.train(known, tmp_path / "rated", model=model, set=settings, test=held_out)
    clicked = gaedist.train(
        known, tmp_path / "clicked", model=model, set=settings, test=held_out, columns={"rating": ""}
    )

    assert rated["rmse"] < 0.85 * rated["baselines"]["biases"]["rmse"]
    assert clicked["ndcg@20"] > 1.5 * clicked["baselines"]["popularity"]["ndcg@20"]


def test_any_rating_scale_gives_the_same_model(known, held_out, tmp_path):
    gaedist.train(known, tmp_path / "stars", set=QUICK)
    gaedist.train(known.assign(rating=known["rating"] * 250 - 1000), tmp_path / "points", set=QUICK)

    points = predictions(tmp_path / "points", held_out)

    assert (points + 1000) / 250 == pytest.approx(predictions(tmp_path / "stars", held_out), abs=1e-3)


def test_biases_solves_the_ridge_problem(known, tmp_path):
    gaedist.train(known, tmp_path, model="biases", set={"model.l2": 5, "split.valid_share": 0})
    design = np.hstack([np.eye(300)[known["user"]], np.eye(120)[known["item"]]])
    mean = known["rating"].mean()

    exact = np.linalg.solve(design.T @ design + 5 * np.eye(420), design.T @ (known["rating"] - mean))

    assert predictions(tmp_path, known) == pytest.approx(np.clip(mean + design @ exact, 1, 5), abs=0.03)


def opened(folder, task):
    run = Run.open(place(folder))
    graph = run.graph()
    return run.head(task, graph, Group()), graph


def first_batch(graph):
    return next(BlockSampler(graph, Group(), Key(0), 4, 0.3, 1000).batches())


def test_the_squared_ranking_loss_equals_the_sum_over_all_unseen_items(known, tmp_path):
    gaedist.train(known, tmp_path, set=QUICK | {"model.heads": "ranking", "model.ranking.form": "squared"})
    head, graph = opened(tmp_path, "ranking")
    batch = first_batch(graph)
    for embedding in head.embeddings().values():
        embedding.state = embedding.state.fresh(embedding.table.values)
        embedding.prepare(0, 1, torch.tensor(1.0))
    errors = head.codes(batch.seen) @ head.items.table.values.T
    errors[batch.asked.owners, batch.asked.targets] -= 1
    errors[batch.seen.owners, batch.seen.targets] = 0

    assert head.loss(batch)[0].item() == pytest.approx(errors.square().sum().item(), rel=1e-4)


def test_a_targets_rating_cannot_reach_its_own_prediction(run, monkeypatch):
    head, graph = opened(run, "rating")
    before, read_rows = first_batch(graph), graph.rows

    def scores_after_changing(chosen):
        def changed_rows(users, device):
            rows = read_rows(users, device)
            pairs = [edges.sources[edges.owners] << 32 | edges.targets for edges in (rows.edges, chosen)]
            rows.edges.values[torch.isin(*pairs)] += 3
            return rows

        monkeypatch.setattr(graph, "rows", changed_rows)
        after = first_batch(graph)
        return head.scores(after.seen, after.asked)

    assert torch.equal(scores_after_changing(before.asked), head.scores(before.seen, before.asked))
    assert not torch.equal(scores_after_changing(before.seen), head.scores(before.seen, before.asked))


@pytest.mark.parametrize("model", ["resgae", "mf", "biases"])
def test_held_out_ratings_change_no_weight(model, known, held_out, tmp_path):
    def train(name, training, change):
        valid, test = (each.assign(rating=change(each["rating"])) for each in (held_out[::2], held_out[1::2]))
        gaedist.train(training, tmp_path / name, model=model, set=QUICK, valid=valid, test=test)
        return tmp_path / name

    first = train("first", known, lambda ratings: ratings)

    assert same_weights(first, train("changed", known, lambda ratings: 60 - 9 * ratings))
    assert not same_weights(
        first, train("control", known.assign(rating=6 - known["rating"]), lambda ratings: ratings)
    )


def test_another_seed_gives_another_run(known, tmp_path):
    for seed in (0, 1):
        gaedist.train(known, tmp_path / str(seed), set=QUICK | {"seed": seed})

    assert not same_weights(tmp_path / "0", tmp_path / "1")


def test_ratings_that_are_all_the_same_count_as_clicks(known, tmp_path):
    ones = known.assign(rating=1)

    assert list(gaedist.train(ones, tmp_path / "run", set=QUICK)["epochs"]) == ["ranking"]
    with pytest.raises(gaedist.UserError, match="all are the same"):
        gaedist.train(ones, tmp_path / "biases", model="biases")


def test_the_reference_kernels_train_the_same_model(known, held_out, tmp_path, monkeypatch):
    settings = QUICK | {"tables.small_rows": 1}
    fast = gaedist.train(known, tmp_path / "numba", set=settings, test=held_out)
    monkeypatch.setattr("gaedist.ops.backends.cpu", reference)

    plain = gaedist.train(known, tmp_path / "reference", set=settings, test=held_out)

    assert (plain["rmse"], plain["ndcg@20"]) == pytest.approx((fast["rmse"], fast["ndcg@20"]), abs=1e-3)
