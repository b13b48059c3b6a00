import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import gaedist
from gaedist.errors import UserError
from tests.support.data import QUICK, graph_of

ITEMS = pd.DataFrame(
    {
        "id": np.arange(130),  # the last ten have no ratings
        "title": ["=1+1", *(f"Film {at % 7}, part {at}" for at in range(1, 129)), None],
        "weight": np.arange(130) * 2.5,
    }
)
FRIENDS = pd.DataFrame({"source": np.arange(299), "target": np.arange(1, 300), "weight": np.arange(1, 300)})


def as_matrix(features):
    shape = len(features.offsets) - 1, features.width
    return scipy.sparse.csr_array((features.values, features.columns, features.offsets), shape)


def ids_of(nodes):
    return np.array(nodes.ids(np.arange(nodes.count)).to_pylist(), int)


@pytest.mark.parametrize("partitions", [1, 3, 16])
def test_side_data_follows_its_ids_for_any_partition_count(ratings, tmp_path, partitions):
    users = np.arange(1.0, 301)[:, None]
    graph = graph_of(
        ratings,
        tmp_path / "graph",
        partitions=partitions,
        item_features=ITEMS.astype({"id": str}).sample(frac=1, random_state=partitions),
        user_features=users,
        user_graph=FRIENDS,
    )
    item_ids, user_ids = ids_of(graph.items), ids_of(graph.users)

    features = graph.features("items")
    assert [field[:2] for field in features.fields] == [("title", "text"), ("weight", "number")]
    assert as_matrix(features).has_canonical_format
    assert item_ids[np.argsort(as_matrix(features).toarray()[:, -1])].tolist() == list(range(130))
    assert user_ids[np.argsort(graph.features("users").values)].tolist() == list(range(300))
    titles = graph.titles("items", np.argsort(item_ids)).to_pylist()
    assert (
        titles
        == [*ITEMS.title[:-1], None]
        == graph.side.columns("items")["title"].take(np.argsort(item_ids)).to_pylist()
    )
    links = as_matrix(graph.links("users")).tocoo()
    found = sorted(zip(user_ids[links.row], user_ids[links.col], links.data, strict=True))
    assert found == list(FRIENDS.itertuples(index=False, name=None))
    assert graph.links("items") is None


def test_features_of_other_ids_leave_no_graph(ratings, tmp_path):
    with pytest.raises(UserError, match="like 'm0', 'm1'"):
        gaedist.prepare(
            ratings, tmp_path / "graph", item_features=ITEMS.assign(id="m" + ITEMS.id.astype(str))
        )

    assert not (tmp_path / "graph" / "graph.json").exists()


def test_results_have_titles_only_if_the_graph_has(known, run, tmp_path):
    titled, pairs = tmp_path / "run", pd.DataFrame({"user": [1, 2, 3, 4], "item": [5, 0, 999, 129]})
    gaedist.train(known, titled, item_features=ITEMS, set=QUICK)

    predicted, listed = gaedist.predict(titled, pairs), gaedist.recommend(titled, [7, 3]).to_pandas()
    gaedist.predict(titled, pairs, tmp_path / "out.csv")

    assert predicted.column_names == ["user", "item", "title", "prediction"]
    assert predicted["title"].to_pylist() == ["Film 5, part 5", "=1+1", None, None]
    assert '"\'=1+1"' in (tmp_path / "out.csv").read_text()
    assert list(listed.columns) == ["user", "rank", "item", "title", "score"]
    assert listed.title.fillna("").tolist() == ITEMS.title[listed.item].fillna("").tolist()
    assert "title" not in gaedist.predict(run, pairs).column_names + gaedist.recommend(run, 7).column_names


@pytest.mark.parametrize("spellings", [("Zo\u00eb", "Zoe\u0308"), ("Zoe\u0308", "Zo\u00eb")])
def test_an_id_in_another_unicode_form_is_not_taken_for_a_new_item(spellings, tmp_path):
    rated, described = spellings
    ratings = pd.DataFrame({"user": [1, 1, 2], "item": ["a", rated, "b"], "rating": [1, 2, 3]})
    features = pd.DataFrame({"item": ["a", "b", described], "price": [1.5, 2.5, 4.5]})

    with pytest.raises(gaedist.UserError, match="one Unicode form"):
        gaedist.prepare(ratings, tmp_path, item_features=features)
