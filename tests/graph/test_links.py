"""Graphs with one kind of node, from the file to the metrics and the lists."""

import json

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score, roc_auc_score

import gaedist
from gaedist.cli import run as command
from gaedist.inference.links import areas
from gaedist.ops import Key
from gaedist.parallel.group import Group
from gaedist.sampling import HopSampler, Reach, Walk
from gaedist.sampling.walks import walks_from
from tests.support.data import CPU, edges_of, graph_of, predictions
from tests.support.planted import blocks

LINKS, WHOLE = blocks(), {"split.valid_share": 0}


def pairs_of(table):
    return set(zip(*(table[name].astype(str) for name in table.columns[:2]), strict=True))


def both_ways(pairs):
    return pairs | {pair[::-1] for pair in pairs}


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("source,target\na,b\nb,a\nc,a\nc,c\n", {}),
        ("My links\n\nTo;FROM\nb;a\n\na;c\n", {}),
        ("Source_ID\tTarget ID\na\tb\na\tc\n", {}),
        ("x,y\na,b\na,c\n", {"columns": {"source": "x", "target": "y"}}),
        ("user,item\na,b\na,c\n", {"links": "undirected"}),
    ],
)
def test_every_spelling_gives_the_same_undirected_links(text, options, tmp_path):
    (tmp_path / "links.csv").write_text(text)

    graph = graph_of(tmp_path / "links.csv", tmp_path / "graph", set=WHOLE, **options)

    assert pairs_of(edges_of(graph)) == both_ways({("a", "b"), ("a", "c")})
    assert (graph.summary()["nodes"], graph.summary()["edges"], list(graph.info.node_sets)) == (
        3,
        2,
        ["items"],
    )


def test_a_target_beside_users_and_items_is_no_end_of_a_link(tmp_path):
    with pytest.raises(gaedist.UserError, match="holds numbers"):
        gaedist.inspect(pd.DataFrame({"user": [1, 2], "item": [3, 4], "source": "web", "target": [5, 2]}))
    assert "links" not in gaedist.inspect(LINKS, links="none")


def test_directed_links_keep_their_direction_and_all_their_types(tmp_path):
    rows = pd.DataFrame(
        {"source": list("aaab"), "target": list("bbca"), "Type": ["Likes", "knows", "likes", "knows"]}
    )

    graph = graph_of(rows, tmp_path, links="directed", set=WHOLE, partitions=2)

    edges = graph.rows(np.arange(3), CPU).edges
    ends = (
        graph.items.ids(each.numpy()).to_pylist() for each in (edges.each_edge(edges.sources), edges.targets)
    )
    assert graph.relation.types == ["knows", "likes"]
    assert dict(
        zip(map("".join, zip(*ends, strict=True)), graph.looked_up(edges, "type", 0), strict=True)
    ) == {"ab": 3, "ac": 2, "ba": 1}


@pytest.mark.parametrize("split", ["random", "time"])
def test_a_link_is_held_out_at_both_ends(split, tmp_path):
    links = pd.concat([LINKS, LINKS[::3].set_axis(["target", "source"], axis=1)], ignore_index=True)
    settings = {"split.test_share": 0.2, "split.valid_share": 0.1, "split.valid_edges": 100}

    graph = graph_of(
        links.assign(time=10**9 + links.index * 7919 % 1000), tmp_path, split=split, set=settings
    )

    edges, tested = edges_of(graph), graph.test_rows().to_pandas()
    parts = [
        pairs_of(edges[edges["held_out"]]),
        pairs_of(edges[~edges["held_out"]]),
        both_ways(pairs_of(tested)),
    ]
    assert all(each and each == both_ways(each) for each in parts)
    assert sum(map(len, parts)) == len(set.union(*parts)) == 2 * len(LINKS) and len(parts[2]) == 2 * len(
        tested
    )


def test_a_test_file_takes_its_links_away_whichever_way_it_lists_them(tmp_path):
    test = LINKS[::10].set_axis(["target", "source"], axis=1)

    report = gaedist.train(
        LINKS, tmp_path / "run", model="common_neighbours", test=pd.concat([test, LINKS[::20]])
    )

    assert report["pairs"] == len(test) and gaedist.inspect(tmp_path / "run")["edges"] == len(LINKS) - len(
        test
    )


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"split": "per_user"}, "only one of its ends"),
        ({"user_features": pd.DataFrame({"user": [1], "age": [3]})}, "Use --node-features"),
        ({"links": "none", "node_features": pd.DataFrame({"id": [1], "age": [3]})}, "one kind of node"),
        ({"links": "directed", "set": {"split.core": 2}}, "only undirected ones"),
        ({"data": LINKS.assign(type=np.arange(len(LINKS)) % 64)}, "more than 63 types"),
    ],
)
def test_contradictions_are_refused(options, cause):
    with pytest.raises(gaedist.UserError, match=cause):
        gaedist.inspect(**{"data": LINKS} | options)


def test_the_core_of_undirected_links_is_the_usual_one(tmp_path):
    links = pd.DataFrame({"source": list("abccd"), "target": list("bcade")})

    assert set(edges_of(graph_of(links, tmp_path, set=WHOLE | {"split.core": 2}))["item"]) == set("abc")


def test_no_hop_shows_an_asked_link_from_either_end(tmp_path):
    reach = Reach((3, None), negatives=2, sides=("users",))

    batch = next(HopSampler(graph_of(LINKS, tmp_path), Group(), Key(0), 2, 0.5, 0, reach=reach).batches())

    asked, drawn = batch.asked.global_keys(), batch.negatives.global_keys()
    hidden = torch.cat([asked, (asked & 0xFFFFFFFF) << 32 | asked >> 32])
    assert len(asked) and not any(
        torch.isin(hop["users"].edges.global_keys(), hidden).any() for hop in batch.hops
    )
    assert (drawn >> 32 != drawn & 0xFFFFFFFF).all()


@pytest.mark.parametrize(("p", "q"), [(1, 1), (0.5, 2), (4, 0.5)])
def test_walks_follow_links_with_node2vecs_chances(p, q, tmp_path):
    """From a to b, a walk can go back, on to a's neighbour c, or away to d."""
    graph = graph_of(
        pd.DataFrame({"source": list("aabb"), "target": list("bccd")}), tmp_path, set=WHOLE, partitions=1
    )
    sampler = HopSampler(graph, Group(), Key(0), 1, 1, 0, reach=Reach((), walk=Walk(2, p, q, asks=False)))
    asked = next(sampler.batches()).asked

    walks = torch.cat(
        [walks_from(asked, sampler.bipartite, sampler.reach.walk, Key(seed)).nodes for seed in range(400)]
    )

    names = np.array(graph.items.ids(walks.flatten().numpy()).to_pylist()).reshape(-1, 3)
    ends, weights = names[(names[:, :2] == ["a", "b"]).all(1), 2], np.array([1 / p, 1, 1 / q])
    assert [(ends == each).mean() for each in "acd"] == pytest.approx(weights / weights.sum(), abs=0.07)


@given(*[st.lists(st.integers(0, 6), min_size=1, max_size=30)] * 2)
def test_auc_and_ap_equal_scikit_learns_with_ties(linked, unlinked):
    truth = np.repeat([1, 0], [len(linked), len(unlinked)])
    weights = np.where(truth, 1 / len(linked), 1 / len(unlinked))

    assert areas(torch.tensor(linked).float(), torch.tensor(unlinked).float()) == pytest.approx(
        {
            "auc": roc_auc_score(truth, linked + unlinked),
            "ap": average_precision_score(truth, linked + unlinked, sample_weight=weights),
        }
    )


def test_the_commands_predict_links_and_export_embeddings(tmp_path, capsys):
    LINKS.drop(LINKS.index[::10]).to_csv(tmp_path / "links.csv", index=False)
    LINKS[::10].to_csv(test := tmp_path / "test.csv", index=False)

    def json_of(*words):
        assert command([*map(str, words), "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    json_of(
        "train",
        tmp_path / "links.csv",
        "--out",
        run := tmp_path / "run",
        "--model",
        "gae",
        "--set",
        "train.epochs=15",
    )
    report = json_of("evaluate", run, test, "--fail-below", "auc=0.7")
    lists = pd.DataFrame(json_of("recommend", run, "--user", 0, 1, "-n", 500)["recommendations"])
    json_of("export", run, "--out", tmp_path / "export")

    everything = np.stack(
        pd.read_parquet(tmp_path / "export/nodes.parquet").astype({"node": int}).sort_values("node")["vector"]
    )
    scores, is_link = everything @ everything.T, np.zeros((160, 160), bool)
    is_link[LINKS["source"], LINKS["target"]] = True
    linked, unlinked = predictions(run, test), scores[np.triu(~is_link, 1)]
    assert linked == pytest.approx(scores[LINKS["source"][::10], LINKS["target"][::10]], abs=1e-4)
    assert report["auc"] == pytest.approx((linked[:, None] > unlinked).mean(), abs=0.01)
    assert len(lists) > 250 and not (lists["user"] == lists["item"]).any()
