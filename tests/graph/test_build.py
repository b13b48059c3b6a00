import gc
import tempfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gaedist
from gaedist.graph.format import degrees_file
from gaedist.graph.pairs import Arrivals
from gaedist.ops.cpu.shuffle import pick_winners
from tests.support.data import edges_of, graph_of

NO_SPLIT = {"split.valid_share": 0}


def frame(*rows, columns=("user", "item", "rating")):
    return pd.DataFrame(list(rows), columns=list(columns))


@settings(max_examples=15)
@given(
    st.lists(
        st.tuples(st.sampled_from("abcdé"), st.integers(0, 5), st.integers(1, 5), st.integers(0, 3)),
        min_size=1,
    ),
    st.sampled_from([1, 3, 24]),
)
def test_each_pair_keeps_its_latest_rating_for_any_partition_count(rows, partitions):
    rows = frame(*rows, ("y", 0, 1, 0), ("z", 0, 2, 0), columns=["user", "item", "rating", "time"])
    wanted = rows.sort_values("time", kind="stable").groupby(["user", "item"], as_index=False).last()

    with tempfile.TemporaryDirectory() as folder:
        graph = graph_of(rows, folder, partitions=partitions, set=NO_SPLIT)

        columns = ["user", "item", "rating"]
        assert edges_of(graph)[columns].to_numpy().tolist() == wanted[columns].to_numpy().tolist()
        assert graph.info.skipped["repeated_pairs"] == len(rows) - len(wanted)


def test_the_graph_does_not_depend_on_row_order_chunks_or_format(ratings, tmp_path, monkeypatch):
    def files(graph):
        return {
            name: (graph.folder / name).read_bytes()
            for name in graph.folder.children()
            if name != "info.json"
        }

    whole = graph_of(ratings, tmp_path / "whole")
    monkeypatch.setattr("gaedist.graph.numbering.CHUNK_ROWS", 50)
    ratings[:3000].to_csv(tmp_path / "first.csv", index=False)
    pieces = graph_of([ratings[6000:], tmp_path / "first.csv", ratings[3000:6000]], tmp_path / "pieces")

    assert files(pieces) == files(whole)


@given(
    st.lists(
        st.tuples(st.integers(0, 2), st.integers(0, 40), st.integers(0, 1), st.integers(0, 2)), max_size=300
    ),
    st.sampled_from([1, 2**25]),
)
def test_winners_are_those_of_a_plain_sort(rows, stretch):
    users, items, ranks, times = np.array(rows * 3, np.int64).reshape(-1, 4).T
    items = items * stretch
    best = {(users[row], items[row]): row for row in np.lexsort([times, ranks, items, users])}

    found = pick_winners(
        users.astype(np.int32), 3, items.astype(np.int32), ranks.astype(np.uint8), times.copy()
    )

    assert list(zip(np.arange(3).repeat(found.degrees), found.items, found.rows, strict=True)) == [
        (*pair, row) for pair, row in best.items()
    ]
    assert sorted([*found.rows, *found.losers]) == list(range(len(users)))
    assert [best[users[row], items[row]] for row in found.losers] == found.lost_to.tolist()


def test_numbers_and_their_texts_are_the_same_ids_however_far_apart(tmp_path):
    ids = [-(2**63), -1, 0, 2**63 - 1]
    numbers = pd.DataFrame({"user": ids, "item": [-5, 3, 3, 4], "rating": [1, 2, 3, 4]})
    texts = numbers.astype({"user": str, "item": str}).assign(rating=5)[:2]

    edges = edges_of(graph_of([numbers, texts], tmp_path, set=NO_SPLIT))

    assert dict(zip(edges["user"], edges["rating"], strict=True)) == dict(
        zip(map(str, ids), [5, 5, 3, 4], strict=True)
    )


def test_item_degrees_count_training_edges_with_or_without_their_file(ratings, tmp_path):
    graph = graph_of(ratings, tmp_path, set={"split.valid_share": 0.3, "split.test_share": 0.2}, partitions=3)
    wanted = edges_of(graph).query("not held_out")["item"].value_counts()
    wanted = wanted[graph.items.ids(np.arange(graph.items.count)).to_pylist()].tolist()

    assert graph.item_degrees().tolist() == wanted
    degrees_file(graph.folder, "items").delete()
    assert graph.item_degrees().tolist() == wanted


def test_ids_that_look_alike_stay_apart(tmp_path):
    (tmp_path / "r.csv").write_text("user,item,rating\n" + "1,123,4\n" * 5000 + "1,0123,2\n1,012X,5\n")

    edges = edges_of(graph_of(tmp_path / "r.csv", tmp_path / "g", set=NO_SPLIT))

    assert dict(zip(edges["item"], edges["rating"], strict=True)) == {"0123": 2, "012X": 5, "123": 4}


def test_pairs_stay_apart_when_users_times_items_passes_int32(tmp_path):
    ids = np.arange(70_000)
    rows = pd.DataFrame({"user": ids, "item": ids[::-1] + 2**40, "rating": ids % 5 + 1.0})

    edges = edges_of(graph_of(rows, tmp_path, partitions=1))

    assert edges[["user", "item", "rating"]].astype(float).equals(rows.astype(float))


def test_held_out_files_take_their_pairs_out_of_training(tmp_path):
    train = frame(("a", "x", 1), ("a", "y", 2), ("b", "x", 3), ("b", "y", 4))

    graph = graph_of(train, tmp_path, valid=frame(("a", "y", 5)), test=frame(("b", "x", 5), ("c", "z", 1)))

    assert edges_of(graph).to_numpy().tolist() == [
        ["a", "x", 1, False],
        ["a", "y", 5, True],
        ["b", "y", 4, False],
    ]
    assert graph.info.skipped["pairs_also_held_out"] == 2
    assert (graph.users.count, graph.items.count, graph.scale.mean, graph.scale.highest) == (2, 2, 2.5, 4)


def test_partitions_are_balanced_by_edges_not_users(tmp_path):
    degrees = np.random.default_rng(0).lognormal(2.5, 1.2, 3000).astype(int) + 1
    rows = pd.DataFrame(
        {"user": np.repeat(np.arange(3000), degrees), "item": np.concatenate([*map(np.arange, degrees)])}
    )

    edges = graph_of(rows, tmp_path, partitions=8).relation.edges

    assert max(edges) <= sum(edges) / 8 + degrees.max()


def test_the_split_follows_its_own_seed_and_its_cap(ratings, tmp_path):
    def held_out(name, **settings):
        options = {f"split.{key}": value for key, value in {"valid_share": 0.2, **settings}.items()}
        return edges_of(graph_of(ratings, tmp_path / name, set=options)).query("held_out")

    first, reseeded, capped = held_out("a"), held_out("b", seed=1), held_out("c", valid_edges=400)

    assert len(first) == pytest.approx(0.2 * len(ratings), rel=0.1)
    assert len(first.merge(reseeded)) < len(first) / 3
    assert 250 < len(capped) < 550
    assert capped["user"].nunique() < 0.4 * first["user"].nunique()


def test_unknown_ids_get_rows_of_their_own_past_the_known_ones(tmp_path):
    users = graph_of(frame((7, 1, 1), (8, 1, 2)), tmp_path, set=NO_SPLIT).users

    rows = users.rows(pa.chunked_array([["8", "007", "x", "7", "007"]]))

    assert users.ids(rows[[0, 3]]).to_pylist() == [8, 7]
    assert rows[1] == rows[4] and sorted(rows[1:3]) == [2, 3]


def test_inspect_agrees_on_files_graphs_and_runs(known, run, tmp_path):
    gaedist.prepare(known, tmp_path)

    summary = gaedist.inspect(known)

    assert (summary["users"], summary["items"], summary["edges"]) == (300, 120, len(known))
    assert summary["mean_rating"] == pytest.approx(known["rating"].mean())
    assert summary == gaedist.inspect(tmp_path) == gaedist.inspect(run)


def test_a_finished_partition_leaves_memory_at_once(ratings, tmp_path):
    gc.collect()
    gc.disable()
    try:
        gaedist.prepare(ratings, tmp_path, partitions=2, test=ratings[:9])
        assert not any(type(each) is Arrivals for each in gc.get_objects())
    finally:
        gc.enable()


def test_nothing_left_to_train_on_is_refused(ratings, tmp_path):
    with pytest.raises(gaedist.UserError, match="none is left"):
        gaedist.prepare(ratings, tmp_path, test=ratings)
