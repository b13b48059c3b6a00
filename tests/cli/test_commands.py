import json
import shlex
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from gaedist import cli
from gaedist.api.options import GraphOptions
from gaedist.cli.options import Building, Reading, Workers
from gaedist.ingest import ReadOptions
from gaedist.models.presets import PRESETS

ROOT = Path(__file__).parents[2]
QUICK = "--set model.k=6 --set train.epochs=2"


@pytest.fixture
def command(capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)

    def run(line):
        status = cli.run(shlex.split(line))
        return status, *capsys.readouterr()

    return run


def test_every_command_prints_one_json_object(command, known, held_out):
    known.to_csv("ratings.csv", index=False)
    held_out.to_parquet("test.parquet", index=False)

    def result(line):
        status, out, _ = command(f"{line} --json")
        assert status == 0
        return json.loads(out)

    assert (
        result("prepare ratings.csv --out graph")["edges"] == result("inspect graph")["edges"] == len(known)
    )
    report = result(f"train graph --out run {QUICK}")
    assert report["train_seconds"] > 0 and report["edges_per_second"] > 0
    assert result("evaluate run")["rmse"] == report["rmse"]
    assert result("evaluate run test.parquet").keys() >= {"rmse", "mae", "recall@20", "ndcg@20"}
    assert result("predict run test.parquet --out p.tsv")["rows"] == len(held_out)
    assert [row["user"] for row in result("recommend run --user 3 4 --user 5 -n 1")["recommendations"]] == [
        "3",
        "4",
        "5",
    ]
    assert result("recommend run --all -n 2 --out r.parquet")["rows"] == 600
    assert list(pd.read_parquet("r.parquet")) == ["user", "rank", "item", "score"]
    assert [model["name"] for model in result("models")["models"]] == list(PRESETS)


def test_training_ends_with_the_baselines_beside_the_model(command, known):
    known.to_csv("ratings.csv", index=False)

    status, out, _ = command(f"train ratings.csv --out run {QUICK}")

    assert status == 0
    assert [line.split()[0] for line in out.splitlines() if " 0." in line][:3] == [
        "resgae",
        "biases",
        "popularity",
    ]


@pytest.mark.parametrize("config", sorted(each.name for each in (ROOT / "configs").glob("*.yaml")))
def test_ready_configs_train(config, command, known):
    known.to_csv("ratings.csv", index=False)

    status, out, _ = command(f"train ratings.csv --out run --config {ROOT}/configs/{config} {QUICK} --json")

    assert status == 0 and json.loads(out)["model"]


def test_data_options_reach_the_graph_and_titles_the_terminal(command, known):
    known.assign(event="view").drop(columns="rating").to_csv("events.csv", index=False)
    pd.DataFrame({"item": range(120), "title": "[b]A film"}).to_csv("titles.csv", index=False)
    data = "events.csv --event-weights view=2,buy=5 --item-titles titles.csv --split per_user --partitions 2"

    assert command(f"train {data} --set split.test_share=0.2 --out run --model popularity")[0] == 0

    facts = json.loads(command("inspect run --json")[1])
    assert (facts["test_split"], facts["typical_weight"]) == ("per_user", 2)
    assert "[b]A film" in command("recommend run --user 3 -n 1")[1]


def test_the_command_line_has_every_option_of_the_functions():
    assert {*Building().options(), *Workers().options(), "gpu_share"} == GraphOptions.__annotations__.keys()
    assert {*Reading().options(), "links"} == ReadOptions.model_fields.keys()


def test_ids_are_shown_as_text(command, run):
    _, out, _ = command(f"recommend {run} -n 1 --user '[bold]:smile:' 'a\x1b[31m'")

    assert "[bold]:smile:" in out and "\x1b" not in out


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        ("", "", "is empty"),
        ("user,rating\n1,4\n", "", "item"),
        ("user,item,rating\n1,2,4\n1,3,NaN\n", "", "line 3"),
        (None, "--set train.lr=1e6", "diverged"),
        (None, "--set train.lr=1e30 --model mf", "diverged"),
        (None, "--set train.epoch=1", "Did you mean"),
        (None, "--workers 0", "workers"),
        (None, "--config absent.yaml", "does not exist"),
    ],
)
def test_a_failed_run_names_the_cause_and_leaves_nothing_in_the_way(content, options, cause, command, known):
    Path("bad.csv").write_text(known.to_csv(index=False) if content is None else content)

    status, out, error = command(f"train bad.csv --out run --json {options}")

    assert (status, out) == (2, "") and cause in error and "Traceback" not in error
    assert not list(Path().glob("run/[a-z]*"))
    assert "There is no run" in command("evaluate run")[2]


@pytest.mark.parametrize(
    "line", ["train", "recommend {run}", "recommend {run} --all", "recommend {run} --user 1 -n 0"]
)
def test_a_wrong_command_line_exits_with_2(line, command, run):
    assert command(line.format(run=run))[0] == 2


def python(code, *arguments):
    return subprocess.run([sys.executable, "-c", code, *arguments], cwd=ROOT, capture_output=True, text=True)


def test_help_imports_neither_torch_nor_ray():
    code = "import sys; sys.modules.update(torch=None, ray=None); from gaedist.cli import main; main()"

    for arguments in (["--help"], ["train", "--help"]):
        done = python(code, *arguments)
        assert done.returncode == 0 and "Usage: gaedist" in done.stdout


def test_a_reader_that_leaves_early_gets_no_error_message():
    command = [sys.executable, "-m", "gaedist", "models", "--json"]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.stderr.read() == b""


def test_the_demo_needs_no_ray_triton_fork_or_fcntl(tmp_path):
    code = """
import os, sys
import filelock  # takes msvcrt on Windows
sys.modules.update(ray=None, triton=None, fcntl=None, boto3=None)
del os.fork
from gaedist.cli import main
main()
"""
    done = python(code, "demo", "--json", "--out", str(tmp_path))

    assert done.returncode == 0, done.stderr
    report = json.loads(done.stdout)
    assert report["rmse"] < 0.8 * report["baselines"]["biases"]["rmse"]
    assert len(report["recommendations"]) == 15 and (tmp_path / "ratings.csv").is_file()
