import numpy as np
import pandas as pd
import pytest
import scipy.sparse

from gaedist.errors import UserError

LINKS = [[0, 2, 0], [0, 0, 0.5], [1, 0, 0]]


@pytest.mark.parametrize(
    "content",
    [
        "0 1 2\n1 2 0.5\n2 0 1\n",
        "source,target,weight\n0,1,2\n1,2,0.5\n2,0,\n",
        "Weight;To;From\r\n2;1;0\r\n0,5;2;1\r\n1;0;2\r\n",
        ",itemID,otherID,similarity\n0,0,1,2\n1,1,2,0.5\n2,2,0,1\n",
    ],
)
def test_links_are_read_with_a_header_or_none(align, tmp_path, content):
    (tmp_path / "links.csv").write_text(content)

    assert align(item_graph=tmp_path / "links.csv", rated="012").links.toarray().tolist() == LINKS


def test_a_square_matrix_is_a_side_graph(align):
    assert (
        align(item_graph=scipy.sparse.csr_array(np.array(LINKS)), rated="012").links.toarray().tolist()
        == LINKS
    )


def test_a_time_is_not_a_weight(align, tmp_path):
    (tmp_path / "links.txt").write_text("0 1 1700000000\n1 0 1700000500\n")

    assert align(item_graph=tmp_path / "links.txt", rated="01").links.data.tolist() == [1, 1]


def test_a_row_may_list_its_targets(align):
    frame = pd.DataFrame({"source": [0, 1], "target": [[1, 2], []]})

    assert align(item_graph=frame, rated="012").links.indices.tolist() == [1, 2]


def test_links_that_are_left_out_are_counted(align):
    frame = pd.DataFrame({"source": [0, 0, 1, 1, 1], "target": [1, 1, 1, 7, 0], "weight": [3, 1, 1, 1, 0]})

    aligned = align(item_graph=frame, rated="01", options={"new_nodes": "features"})

    assert aligned.links.toarray().tolist() == [[0, 3], [0, 0]]
    assert aligned.counts == dict.fromkeys(
        ["links", "repeated_links", "self_links", "links_with_unknown_ids", "links_of_weight_zero"], 1
    )
    assert align(item_graph=frame, rated="01").links[1, 2] == 1


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"source": ["a"], "target": ["b"]}, "Its ids are like 'a', and the data's like '0', '1'"),
        ({"source": [0], "target": [1], "weight": ["high"]}, "'high', which is not a number"),
        ({"source": [0]}, "not plainly a side graph"),
    ],
)
def test_bad_links_get_a_message(align, columns, message):
    with pytest.raises(UserError, match=message):
        align(item_graph=pd.DataFrame(columns), rated="01")
