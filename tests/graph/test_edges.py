"""What repeated rows, probes, texts and side files make of the edges."""

import json

import numpy as np
import pandas as pd
import pytest

import gaedist
from tests.support.data import CPU, edges_of, graph_of

NO_SPLIT = {"set": {"split.valid_share": 0}, "partitions": 2}
DAY = 86_400


def values_of(graph):
    edges = graph.rows(np.arange(graph.users.count), CPU).edges
    users = graph.users.ids(edges.sources[edges.owners].numpy()).to_pylist()
    items = graph.items.ids(edges.targets.numpy()).to_pylist()
    return {user + item: value for user, item, value in zip(users, items, edges.values.tolist(), strict=True)}


def clicks(*pairs):
    return pd.DataFrame(map(tuple, pairs), columns=["user", "item"])


def test_repeated_clicks_add_up_and_single_ones_stay_exactly_one(tmp_path):
    graph = graph_of(clicks("ax", "bx", "ax", "ay", "ax", "cz"), tmp_path, **NO_SPLIT)

    assert values_of(graph) == {"ax": 2, "ay": 1, "bx": 1, "cz": 1}
    assert (graph.summary()["total_weight"], graph.info.skipped["repeated_pairs"]) == (6, 2)


def test_counts_are_measured_against_the_median_of_the_training_edges(tmp_path):
    plays = clicks("ax", "ax", "ay", "bx").assign(plays=[100, 200, 100, 10])
    valid = clicks("by", "cx", "cy", "ay").assign(plays=1e6)

    values = values_of(graph_of(plays, tmp_path, valid=valid, partitions=2))

    assert (values["bx"], values["ax"]) == (1, pytest.approx(np.log2(31)))
    assert values["ay"] == values["by"]  # the training file's plays of a held-out pair count nowhere


def test_events_take_the_weight_of_their_type_and_other_weights_are_another_graph(tmp_path):
    events = clicks("ax", "ax", "ax", "ay", "bx").assign(event=["view", "buy", "view", "view", "view"])

    graph = graph_of(events, tmp_path, event_weights={"view": 0.1, "buy": 0.5}, **NO_SPLIT)

    assert values_of(graph) == {"ax": pytest.approx(3), "ay": 1, "bx": 1}
    with pytest.raises(gaedist.UserError, match="--event-weights was"):
        gaedist.prepare(events, tmp_path, event_weights={"view": 1, "buy": 1}, **NO_SPLIT)


@pytest.mark.parametrize("method", ["time", "last_n"])
def test_a_repeat_after_the_cut_neither_moves_its_pair_nor_adds_to_it(method, tmp_path):
    days = {"ax": [1, 2, 2, 8, 9], "ay": [3], "bx": [1], "bz": [2], "az": [7], "by": [7]}
    events = pd.DataFrame(
        [(*pair, 1_600_000_000 + day * DAY) for pair in days for day in days[pair]],
        columns=["user", "item", "time"],
    )

    graph = graph_of(events[::-1], tmp_path, split=method, set={"split.valid_share": 0.33}, partitions=2)

    assert edges_of(graph).query("held_out")[["user", "item"]].sum(axis=1).tolist() == ["az", "by"]
    assert values_of(graph)["ax"] == 2  # three events
    assert graph.info.skipped["repeats_after_the_cut"] == 2


def test_the_probe_leaves_training_and_takes_its_ratings_along(tmp_path):
    (tmp_path / "mv_0000001.txt").write_text("1:\n10,3,2005-09-06\n20,5,2005-05-13\n30,4,2005-10-19\n")
    (tmp_path / "mv_0000002.txt").write_text("2:\n10,1,2005-09-06\n20,2,2005-05-13\n")
    (tmp_path / "probe.txt").write_text("1:\n20\n20\n99\n2:\n10\n30\n7:\n10\n")
    out = tmp_path.with_name(tmp_path.name + "-graph")

    graph = graph_of(tmp_path, out / "probed", **NO_SPLIT)

    assert sorted(graph.test_rows().to_pandas().to_numpy().tolist()) == [["10", "2", 1], ["20", "1", 5]]
    assert edges_of(graph)["rating"].tolist() == [3, 2, 4]
    assert graph.info.skipped["pairs_also_held_out"] == 2
    assert graph.info.skipped["test_pairs_not_in_training"] == 3
    whole = graph_of(tmp_path, out / "whole", test="none", **NO_SPLIT)
    assert whole.edges == 5 and whole.test_rows() is None


def test_a_review_stays_with_its_edge_outside_the_partitions(tmp_path):
    rows = [(f"u{n % 7}", f"i{n % 5}", n) for n in range(50)]
    reviews = [
        {
            "reviewerID": user,
            "asin": item,
            "overall": 5 - n % 2,
            "unixReviewTime": 10**9 + n,
            "reviewText": f"{user} on {item}, é{n // 35}",
        }
        for user, item, n in rows
    ]
    (tmp_path / "r.json").write_text("\n".join(map(json.dumps, reviews)))
    graph = graph_of(tmp_path / "r.json", tmp_path / "g", partitions=3)
    users = np.array([5, graph.users.count, 0, 3])

    edges = graph.rows(users, CPU).edges
    pairs = zip(
        graph.users.ids(users[edges.owners]).to_pylist(),
        graph.items.ids(edges.targets.numpy()).to_pylist(),
        strict=True,
    )

    latest = {(each["reviewerID"], each["asin"]): each["reviewText"] for each in reviews}
    assert graph.texts(users).to_pylist() == [latest[pair] for pair in pairs]
    assert not any(b" on " in (graph.folder / f"ratings-0000{n}.arrow").read_bytes() for n in range(3))


def test_features_and_links_give_rows_to_ids_without_edges_but_titles_do_not(tmp_path):
    ratings = pd.DataFrame({"user": [1, 1, 2], "item": [10, 20, 10], "rating": [3, 4, 5]})
    features = pd.DataFrame({"item": ["20", "new", "10"], "price": [1.0, 2.0, 4.0]})
    titles = pd.DataFrame({"item": [10, 77], "title": ["Ten", "Unseen"]})
    friends = pd.DataFrame({"source": [1, 1], "target": [2, 9]})

    graph = graph_of(
        ratings, tmp_path, item_features=features, item_titles=titles, user_graph=friends, **NO_SPLIT
    )

    summary, rows = graph.summary(), np.arange(graph.items.count)
    assert (summary["users"], summary["items"], summary["items_without_edges"]) == (2, 2, 1)
    ids = graph.items.ids(rows).to_pylist()
    assert dict(zip(ids, graph.item_degrees(), strict=True)) == {"10": 2, "20": 1, "new": 0}
    assert dict(zip(ids, graph.titles("items", rows).to_pylist(), strict=True))["10"] == "Ten"
    assert len(graph.features("items").offsets) == 4 and graph.links("users").width == 3
    with pytest.raises(gaedist.UserError, match="item features differs"):
        gaedist.prepare(
            ratings, tmp_path, item_features=features[:2], item_titles=titles, user_graph=friends, **NO_SPLIT
        )


@pytest.mark.parametrize(
    "options",
    [
        {"item_features": "f.csv"},
        {"split": "per_user"},
        {"since": "2020-01-01"},
        {"set": {"side.vocabulary": 5}},
    ],
)
def test_a_stored_graph_refuses_what_would_change_it(options, tmp_path):
    gaedist.prepare(clicks("ax", "by"), tmp_path / "graph", partitions=1)

    with pytest.raises(gaedist.UserError, match="to 'gaedist prepare'"):
        gaedist.train(tmp_path / "graph", tmp_path / "run", **options)


def test_settings_at_their_defaults_stay_out_of_the_identity(tmp_path):
    gaedist.prepare(clicks("ax", "by"), tmp_path, set={"split.test_share": 0}, skip_bad_rows=False)

    identity = json.loads((tmp_path / "graph.json").read_text())["identity"]

    assert identity.keys() == {
        "training data",
        "partitions",
        "split.seed",
        "split.valid_share",
        "split.valid_edges",
    }
