"""``compare`` and ``blend``, and a preset of the user's own."""

import json
import re
import runpy
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import gaedist
from gaedist.cli import run as command
from tests.support.data import predictions
from tests.support.planted import blocks

DOCS, SETTINGS = Path(__file__).parents[2] / "docs", {"model.k": 6, "train.epochs": 8}


@pytest.fixture(scope="module")
def compared(known, held_out, tmp_path_factory):
    folder, models = tmp_path_factory.mktemp("comparison"), "mf, KNN,vbpr,popularity,mlp_gae"
    return folder, gaedist.compare(
        known, folder, models=models, test=held_out, set=SETTINGS, blend=True, partitions=2
    )


def test_presets_share_one_split_and_one_without_its_data_is_skipped(compared, known, held_out, tmp_path):
    folder, summary = compared
    rows = {row["model"]: row for row in summary["models"]}

    alone = gaedist.train(known, tmp_path, model="mf", test=held_out, set=SETTINGS, partitions=2)

    assert (
        rows["mf"]["rmse"] == alone["rmse"]
        and rows["popularity"]["ndcg@20"] == alone["baselines"]["popularity"]["ndcg@20"]
    )
    assert rows["vbpr"]["status"] == "skipped" and "needs item features" in rows["vbpr"]["reason"]
    assert pd.read_csv(summary["table"])["model"].tolist() == list(rows)
    page = (folder / "report.html").read_text()
    assert page.count("<svg") == 2 and "needs item features" in page


def test_the_same_command_trains_nothing_again(compared, capsys, monkeypatch, tmp_path):
    shutil.copytree(compared[0], copy := tmp_path / "copy")
    words = [
        "compare",
        str(copy / "graph"),
        "--models",
        "biases,popularity",
        "--out",
        str(tmp_path / "new"),
        "--json",
    ]
    assert command(words) == 0
    first = capsys.readouterr().out

    monkeypatch.setattr("gaedist.api.train.fit", None)

    assert command(words) == 0 and json.loads(capsys.readouterr().out) == json.loads(first)
    assert command(words[:-1]) == 0 and "popularity" in capsys.readouterr().out


def test_a_configs_model_does_not_replace_those_that_are_compared(known, tmp_path):
    summary = gaedist.compare(
        known, tmp_path, models=["biases"], config={"model": {"name": "popularity"}}, partitions=1
    )

    assert gaedist.evaluate(summary["models"][0]["run"])["model"] == "biases"


def test_a_folder_with_other_files_and_a_mistyped_preset_are_refused(known, tmp_path):
    (tmp_path / "report.html").write_text("mine")

    with pytest.raises(gaedist.UserError, match="not from compare"):
        gaedist.compare(known, tmp_path, models="mf")
    with pytest.raises(gaedist.UserError, match="Did you mean 'vgae'"):
        gaedist.compare(known, tmp_path / "new", models="mf,vgea")


def test_a_blend_is_the_weighted_sum_that_fits_the_validation_edges_best(
    compared, held_out, gloo_workers, tmp_path
):
    runs = [shutil.copytree(compared[0] / name, tmp_path / name) for name in ("mf", "knn", "mlp_gae")]
    best = min(gaedist.evaluate(each)["validation"]["rmse"] for each in runs)
    terms = np.stack([*(predictions(each, held_out) for each in runs), np.ones(len(held_out))], 1)

    report = gaedist.blend(runs, tmp_path / "blend", workers=2)
    for each in runs:
        shutil.rmtree(each)

    scores, is_inside = predictions(tmp_path / "blend", held_out), ((terms > 1) & (terms < 5))[:, :3].all(1)
    is_inside &= (scores > 1) & (scores < 5)
    assert (
        np.linalg.lstsq(terms[is_inside], scores[is_inside])[1] < 1e-4 and report["validation"]["rmse"] < best
    )
    assert scores == pytest.approx(predictions(compared[0] / "blend", held_out), abs=1e-3)
    listed = gaedist.recommend(tmp_path / "blend", 3, n=5)
    assert listed["score"].to_numpy() == pytest.approx(
        predictions(tmp_path / "blend", listed.select(["user", "item"])), abs=1e-4
    )


def test_a_blend_of_lists_follows_its_better_member(compared, tmp_path):
    runs = [compared[0] / name for name in ("popularity", "knn")]
    worse, better = (gaedist.evaluate(each)["ndcg@20"] for each in runs)

    assert worse < 0.95 * better < gaedist.blend(runs, tmp_path)["ndcg@20"]


def test_runs_that_cannot_be_blended_are_refused(compared, run, tmp_path):
    folder = compared[0]
    for runs, cause in [
        ([folder / "mf"], "at least two"),
        ([folder / "mf", run], "other data"),
        ([folder / "mf", folder / "popularity"], "one kind of head"),
    ]:
        with pytest.raises(gaedist.UserError, match=cause):
            gaedist.blend(runs, tmp_path)


def test_the_preset_in_the_docs_is_short_and_learns(gloo_workers, tmp_path):
    text = re.search(r"```python\n(.*?)```", (DOCS / "extending.md").read_text(), re.DOTALL)[1]
    (file := tmp_path / "mine.py").write_text(text)
    model, run = f"{file}:Skipping", tmp_path / "run"

    report = gaedist.train(
        blocks(),
        run,
        model=model,
        set={"train.epochs": 20, "train.lr": 0.05, "model.k": 4, "model.tie": 0.01, "split.valid_share": 0.2},
        workers=2,
    )

    assert len(text.splitlines()) < 30
    assert report["auc"] > 0.75  # degrees alone give 0.5, and the blocks themselves 0.85
    assert "tie: 0.01" in (run / "config.yaml").read_text()
    assert len(gaedist.recommend(run, 0, model=model)) == 20
    with pytest.raises(gaedist.UserError, match="only if you name it"):
        gaedist.recommend(run, 0)


def test_the_table_of_presets_in_the_docs_is_current():
    assert runpy.run_path(str(DOCS / "presets.py"))["table"]() in (DOCS / "models.md").read_text()


def test_the_loop_names_no_model():
    source = "".join(
        (DOCS.parent / f"gaedist/training/{name}.py").read_text() for name in ("loop", "optimizer", "plan")
    )

    assert not {each["name"] for each in gaedist.models()["models"]} & {*re.findall(r"\w+", source.lower())}
