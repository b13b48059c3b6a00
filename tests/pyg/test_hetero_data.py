"""Stored graphs to and from ``HeteroData``."""

import numpy as np
import pandas as pd
import pytest
import torch
from torch_geometric.data import HeteroData
from torch_geometric.transforms import ToUndirected

import gaedist
from tests.support.data import QUICK, edges_of, graph_of, same_weights
from tests.support.presets import side_data

RATES = "user", "rates", "item"


def stored(graph):
    """All that a graph holds, in a form that can be compared."""
    matrices = [part(side) for side in ("users", "items") for part in (graph.features, graph.links)]
    partitions = range(len(graph.relation.edges))
    titles = graph.titles("items", np.arange(graph.items.count))
    return {
        "ids": [ids.ids(np.arange(ids.count)).to_pylist() for ids in (graph.users, graph.items)],
        "edges": edges_of(graph).to_dict(),
        "times": [graph.columns_in(each).get("time", np.zeros(0)).tolist() for each in partitions],
        "values": graph.rows(np.arange(graph.users.count), torch.device("cpu")).edges.values.tolist(),
        "test": graph.test_rows().to_pylist(),
        "side": [each and [part.tolist() for part in each[:3]] for each in matrices],
        "titles": titles and titles.to_pylist(),
    }


@pytest.mark.parametrize(("value", "sparse"), [("rating", False), ("count", True)])
def test_a_graph_comes_back_whole_and_trains_the_same_run(value, sparse, ratings, tmp_path):
    def named(table):
        return table.assign(item=[f"0{item}" for item in table["item"]])

    rows = named(ratings[:2000]).rename(columns={"rating": value}).assign(time=np.arange(2000) * 7)
    test = pd.concat([rows[:50], rows[:1].assign(user=5000, item="only in the test")])
    side = side_data(ratings)
    side["item_features"] = named(side["item_features"]).assign(title=lambda each: "Film " + each["item"])
    first = graph_of(rows[50:], tmp_path / "first", test=test, split="random", **side)

    data = gaedist.to_hetero_data(tmp_path / "first", sparse=sparse)
    second = graph_of(data, tmp_path / "second")

    assert data.validate() and data["item"].x.is_sparse == sparse
    assert stored(second) == stored(first)
    gaedist.train(tmp_path / "first", tmp_path / "from files", set=QUICK)
    gaedist.train(data, tmp_path / "from pyg", set=QUICK)
    assert same_weights(tmp_path / "from files", tmp_path / "from pyg")


def test_ids_ratings_and_splits_stand_where_the_docs_say(tmp_path):
    rows = pd.DataFrame({"user": [7, 7, 9, 9], "item": ["a", "b", "a", "c"], "rating": [1.0, 2, 3, 4]})
    gaedist.prepare(rows[:2], tmp_path, valid=rows[2:3], test=rows[3:])

    data = gaedist.to_hetero_data(tmp_path)

    def listed(ends, ratings):
        users, items = data["user"].node_id[ends[0]].tolist(), [data["item"].node_id[at] for at in ends[1]]
        return sorted(zip(users, items, ratings.tolist(), strict=True))

    edges = data[RATES]
    train, valid = (
        listed(edges.edge_index[:, mask], edges.rating[mask]) for mask in (edges.train_mask, edges.val_mask)
    )
    assert (train, valid) == ([(7, "a", 1), (7, "b", 2)], [(9, "a", 3)])
    assert listed(edges.edge_label_index, edges.edge_label) == [(9, "c", 4)]


def movies(**attributes):
    data = HeteroData()
    data["movie"].x, data["user"].num_nodes = torch.tensor([[1.0, 5], [2, 3], [4, 1]]), 2
    data["movie", "rated_by", "user"].update(
        {"edge_index": torch.tensor([[0, 1, 2, 0], [0, 0, 1, 1]]), **attributes}
    )
    return data


def test_a_graph_as_pyg_users_build_it_is_read(tmp_path):
    masks = {"train_mask": torch.tensor([1, 1, 0, 0]).bool(), "test_mask": torch.tensor([0, 0, 0, 1]).bool()}
    data = ToUndirected()(movies(edge_label=torch.tensor([5, 3, 4, 1]), **masks))

    graph = graph_of(data, tmp_path, set={"split.valid_share": 0})

    assert edges_of(graph)[["user", "item", "rating"]].to_numpy().tolist() == [[0, 0, 5], [0, 1, 3]]
    assert graph.test_rows().to_pylist() == [{"user": 1, "item": 0, "rating": 1}]
    assert (graph.items.count, graph.features("items").width) == (3, 2)


def test_negatives_among_the_test_pairs_of_clicks_are_left_out(tmp_path):
    data = movies(edge_label_index=torch.tensor([[2, 1], [0, 1]]), edge_label=torch.tensor([1.0, 0]))

    assert graph_of(data, tmp_path).test_rows().to_pylist() == [{"user": 0, "item": 2}]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda data: data["user", "buys", "movie"].update(data["rated_by"]), "one edge type between"),
        (lambda data: data["rated_by"].update({"rating": torch.ones(3)}), "one value for each of its 4"),
        (lambda data: data["user"].update({"node_id": ["a"]}), "nodes that it does not have"),
        (lambda data: data["user"].update({"node_id": ["a", "a"]}), "must be distinct"),
    ],
)
def test_an_unclear_graph_is_refused(change, cause, tmp_path):
    change(data := movies())

    with pytest.raises(gaedist.UserError, match=cause):
        gaedist.prepare(data, tmp_path)
