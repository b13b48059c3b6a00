import logging
import pickle
import tempfile
from typing import get_args

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gaedist
from gaedist.graph.split import Method
from gaedist.parallel.runner import LocalRunner
from tests.support.data import edges_of, graph_of

PAIR = ["user", "item"]
SHARES = {"split.valid_share": 0.1, "split.test_share": 0.2}


@pytest.fixture(scope="module")
def timed(ratings):
    return ratings.assign(time=1_600_000_000 + 60 * np.random.default_rng(1).permutation(len(ratings)))


def parts_of(rows, folder, partitions=2, **options):
    """The rows, each with the part that its pair fell to."""
    graph = graph_of(rows, folder, partitions=partitions, **options)
    edges, test = edges_of(graph), graph.test_rows()
    found = [edges[PAIR].assign(part=np.where(edges["held_out"], "valid", "train"))]
    found += [test.to_pandas()[PAIR].assign(part="test")] if test else []
    return rows.merge(pd.concat(found), on=PAIR, validate="m:1").sort_values(PAIR, ignore_index=True)


@pytest.mark.parametrize("method", get_args(Method))
def test_a_split_loses_no_pair_and_ignores_partitions_order_and_ids_without_edges(method, timed, tmp_path):
    rows = timed.assign(time=timed["time"] // 20_000 * 20_000)  # with ties
    features = pd.DataFrame({"id": range(-50, 400), "size": np.arange(450.0)})

    first = parts_of(rows, tmp_path / "a", split=method, set=SHARES)
    second = parts_of(
        rows[::-1],
        tmp_path / "b",
        3,
        split=method,
        set=SHARES,
        item_features=features,
        user_features=features,
    )

    assert len(first) == len(rows) and first.equals(second)
    shares = first["part"].value_counts(normalize=True)
    wanted = [300 / len(rows)] * 2 if method == "last_n" else [0.1, 0.2]
    assert shares[["valid", "test"]].tolist() == pytest.approx(wanted, rel=0.4)


def test_jobs_can_travel_to_other_processes_and_run_twice(timed, tmp_path, monkeypatch):
    def sent(value):
        return pickle.loads(pickle.dumps(value))

    def twice(_, work, jobs):
        return [[sent(sent(work)(sent(job))) for _ in range(2)][1] for job in reversed([*jobs])][::-1]

    options = {"split": "time", "set": SHARES | {"split.core": 20}}
    here = parts_of(timed, tmp_path / "a", **options)
    monkeypatch.setattr(LocalRunner, "map", twice)

    assert 0 < len(here) < len(timed) and here.equals(parts_of(timed, tmp_path / "b", **options))


def test_per_user_takes_the_share_of_each_user_and_leaves_one(ratings, tmp_path):
    rows = pd.concat([ratings, pd.DataFrame({"user": range(1000, 1020), "item": 1, "rating": 3.0})])

    parts = parts_of(rows, tmp_path, split="per_user", set={"split.test_share": 0.5})

    counts = pd.crosstab(parts["user"], parts["part"])
    assert (abs(counts["test"] - counts.sum(axis=1) / 2) <= 0.5).all() and counts["train"].min() == 1


def test_time_cuts_all_users_at_the_same_moments_and_keeps_ties_together(timed, tmp_path):
    parts = parts_of(timed.assign(time=timed["time"] // 9000 * 9000), tmp_path, split="time", set=SHARES)

    spans = parts.groupby("part")["time"].agg(["min", "max"]).loc[["train", "valid", "test"]]
    assert (np.diff(spans.to_numpy().ravel()) > 0).all()


def test_last_n_takes_the_latest_for_the_test_and_those_before_for_validation(timed, tmp_path):
    parts = parts_of(timed, tmp_path, split="last_n", set=SHARES | {"split.last_n": 2})

    from_end = parts.groupby("user")["time"].rank(ascending=False)
    assert (parts["part"] == np.select([from_end <= 2, from_end <= 4], ["test", "valid"], "train")).all()


@pytest.mark.parametrize("side", PAIR)
def test_a_cold_id_has_all_its_edges_in_one_part(side, ratings, tmp_path, caplog):
    with caplog.at_level(logging.INFO, "gaedist"):
        parts = parts_of(ratings, tmp_path, split=f"cold_{side}s", set=SHARES)

    assert parts.groupby(side)["part"].nunique().max() == 1 and parts["part"].nunique() == 3
    assert "no features or links" in caplog.text


def test_a_held_out_test_keeps_its_ratings_and_changes_no_mean(ratings, tmp_path):
    graph = graph_of(ratings, tmp_path, set=SHARES, partitions=2)

    test = graph.test_rows().to_pandas()
    assert len(test.merge(ratings)) == len(test) == graph.summary()["test_edges"]
    assert graph.scale.mean == pytest.approx(edges_of(graph).query("not held_out")["rating"].mean())


def test_a_validation_file_gives_nothing_to_a_held_out_test(known, held_out, tmp_path):
    graph = graph_of(known, tmp_path, valid=held_out, set=SHARES, split="per_user", partitions=2)

    assert graph.relation.valid_edges == len(held_out)
    assert len(graph.test_rows().to_pandas().merge(known)) == graph.relation.test_edges > 0


def test_only_events_are_split_by_time_by_default(timed, tmp_path):
    assert gaedist.prepare(timed, tmp_path / "ratings", partitions=1)["valid_split"] == "random"
    assert (
        gaedist.prepare(timed.drop(columns="rating"), tmp_path / "e", partitions=1)["valid_split"] == "time"
    )


@pytest.mark.parametrize(
    ("times", "reason", "can_be_forced"),
    [
        (lambda rows: 0, "differ in time", False),
        (lambda rows: rows["item"] // 4 % 2, "share their time", False),
        (lambda rows: rows["user"], "new users or items", False),
        (lambda rows: (rows["user"] + rows["item"]) % 2, "share their time", True),
    ],
)
def test_times_that_give_no_useful_validation_fall_back_unless_asked_for(
    times, reason, can_be_forced, ratings, tmp_path, caplog
):
    events = ratings[PAIR].assign(time=1_600_000_000 + times(ratings))

    with caplog.at_level(logging.INFO, "gaedist"):
        assert gaedist.prepare(events, tmp_path / "a", partitions=1)["valid_split"] == "random"

    assert reason in caplog.text
    if can_be_forced:
        assert gaedist.prepare(events, tmp_path / "b", split="time", partitions=1)["valid_split"] == "time"
    else:
        with pytest.raises(gaedist.UserError, match="cannot be split by time"):
            gaedist.prepare(events, tmp_path / "b", split="time", partitions=1)


def test_users_who_are_new_after_the_cut_are_not_checked(timed, tmp_path):
    newcomers = pd.DataFrame({"user": range(1000, 1100), "item": 1, "time": 1_700_000_000})
    graph = graph_of(pd.concat([timed.drop(columns="rating"), newcomers]), tmp_path, partitions=1)

    checked = graph.users.ids(graph.valid_users_in(0)).to_numpy()

    assert edges_of(graph).query("user >= 1000")["held_out"].all()
    assert checked.max() < 1000 and len(checked) == graph.relation.valid_sources


@settings(max_examples=12)
@given(
    st.lists(st.tuples(st.integers(0, 7), st.integers(0, 7)), max_size=40),
    st.integers(1, 3),
    st.integers(2, 3),
)
def test_the_core_is_the_fixed_point_of_dropping(pairs, per_user, per_item):
    block = [(user, item) for user in (6, 7, 8) for item in (6, 7, 8)]
    rows = pd.DataFrame(pairs + block, columns=PAIR)
    core = rows.drop_duplicates()
    for _ in range(len(core)):
        core = core[
            (core["user"].map(core["user"].value_counts()) >= per_user)
            & (core["item"].map(core["item"].value_counts()) >= per_item)
        ]
    options = {"split.core": per_item, "split.user_core": per_user, "split.valid_share": 0}

    with tempfile.TemporaryDirectory() as folder:
        graph = graph_of(rows, folder, set=options, partitions=2)

        assert edges_of(graph)[PAIR].equals(core.sort_values(PAIR, ignore_index=True))
        assert [graph.users.count, graph.items.count] == core.nunique().tolist()
        assert graph.info.skipped.get("rows_outside_the_core", 0) == len(rows) - len(rows.merge(core))


def test_the_core_is_split_as_if_it_were_the_data(ratings, tmp_path):
    chain = pd.DataFrame(
        {"user": 1000 + np.arange(1, 13) // 2, "item": 1000 + np.arange(12) // 2, "rating": 3.0}
    )

    filtered = parts_of(pd.concat([chain, ratings]), tmp_path / "a", set=SHARES | {"split.core": 2})

    assert filtered.equals(parts_of(ratings, tmp_path / "b", set=SHARES))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"split": "time"}, "needs times"),
        ({"split": "last_n"}, "needs times"),
        ({"split": "newest"}, "cold_items"),
        ({"set": {"split.core": 500}}, "Lower split.core"),
        ({"set": {"split.valid_share": 0.5, "split.test_share": 0.5}}, "nothing to learn from"),
        ({"test": pd.DataFrame({"user": [1], "item": [1]}), "set": SHARES}, "only one of them"),
        ({"valid": pd.DataFrame({"user": [1], "item": [1], "rating": 1}), "split": "per_user"}, "nothing to"),
        ({"splitt": "time"}, "Did you mean 'split'"),
    ],
)
def test_a_split_that_cannot_be_made_is_refused(options, cause, ratings, tmp_path):
    with pytest.raises(gaedist.UserError, match=cause):
        gaedist.prepare(ratings, tmp_path, partitions=1, **options)
