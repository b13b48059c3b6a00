"""What a GPU needs of the code, checked without one."""

import numpy as np
import pytest
import torch
from torch.testing import assert_close

import gaedist
from gaedist.ops import reference
from gaedist.parallel.group import Group
from gaedist.sampling import residence
from tests.support.data import CPU, graph_of
from tests.support.presets import ALIKE, CASES, Graphs


@pytest.fixture(scope="module")
def graphs(known, tmp_path_factory):
    return Graphs(tmp_path_factory.mktemp("graphs"), known[:2500])


@pytest.mark.parametrize(
    ("name", "kind", "small_rows"),
    [(*each, 1) for each in CASES] + [(*each, 65_536) for each in CASES if each[0] not in ALIKE],
)
def test_no_tensor_is_made_on_the_default_device(name, kind, small_rows, graphs, tmp_path, monkeypatch):
    monkeypatch.setattr("gaedist.ops.backends.cpu", reference)
    monkeypatch.setattr(residence, "room_for_edges", lambda device: 40_000)
    inputs = graphs.inputs(name, kind, {"train.epochs": 0.1, "tables.small_rows": small_rows})

    with torch.device("meta"):
        gaedist.train(out=tmp_path, **inputs)
        lists = gaedist.recommend(tmp_path, [0, "new"], n=3, model=inputs["model"])

    assert len(lists) == 6 and np.isfinite(lists["score"]).all()


@pytest.mark.parametrize(("room", "resident"), [(1, 0), (40_000, 1), (10**9, 3)])
def test_rows_are_the_same_whether_they_are_resident_or_streamed(
    room, resident, ratings, tmp_path, monkeypatch
):
    graph, users = graph_of(ratings, tmp_path, partitions=3), np.random.default_rng(0).permutation(302)[:200]
    monkeypatch.setattr(residence, "room_for_edges", lambda device: room)

    rows = residence.rows_on_device(graph, Group(), users)

    assert_close(rows, graph.rows(users, CPU))
    assert residence._residents[graph][Group()][0].stop == graph.relation.bounds[resident]


def test_bfloat16_rows_change_the_result_a_little(known, held_out, tmp_path):
    exact, rounded = (
        gaedist.train(
            known, tmp_path / each, test=held_out, set={"train.epochs": 3, "tables.precision": each}
        )["rmse"]
        for each in ("float32", "bfloat16")
    )

    assert 0 < abs(exact - rounded) < 0.002


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_asking_for_a_missing_gpu_fails_before_the_data_is_read(known, tmp_path, monkeypatch):
    monkeypatch.setattr("gaedist.api.inputs.build", lambda *_: pytest.fail("The data was read."))

    with pytest.raises(gaedist.UserError, match="finds no GPU"):
        gaedist.train(known, tmp_path, gpu=True)
