"""What ``submit`` decides before it calls a cluster."""

import socket

import pytest

import gaedist
from gaedist import cli
from gaedist.api.submit import FLAGS, for_cluster
from gaedist.cli.commands import app


@pytest.mark.parametrize(
    "command",
    [
        "train ratings.csv --out s3://bucket/run",
        "train s3://bucket/graph --out=run",
        "train --gpu ratings.csv --out s3://bucket/run",
        "train s3://bucket/graph --out s3://bucket/run --test test.csv",
        "train s3://bucket/r.csv --out s3://bucket/run --skip-bad-rows --item-features items.csv",
        "evaluate s3://bucket/run --workers 2 test.csv",
    ],
)
def test_a_local_path_is_refused(command, tmp_path):
    with pytest.raises(gaedist.UserError, match="cannot see the local path"):
        for_cluster(command.split(), tmp_path, shared_disk=False)


def test_values_of_other_options_are_not_taken_for_paths(tmp_path):
    command = ["recommend", "s3://bucket/run", "--user", "a", "-7", "b/c", "-n", "5", "--set", "model.k=3"]

    assert for_cluster(command, tmp_path, shared_disk=False) == command


def test_a_file_that_is_switched_off_is_no_path(tmp_path):
    command = ["inspect", "s3://bucket/netflix", "--test", "none", "--split", "time"]

    assert for_cluster(command, tmp_path, shared_disk=False) == command


def test_the_config_travels_and_shared_paths_become_absolute(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.yaml").write_text("seed: 4")
    (tmp_path / "files").mkdir()

    words = for_cluster(["train", "r.csv", "--config=mine.yaml"], tmp_path / "files", shared_disk=True)

    assert words == ["train", str(tmp_path / "r.csv"), "--config", "config.yaml"]
    assert (tmp_path / "files/config.yaml").read_text() == "seed: 4"


def test_submit_knows_every_option_that_takes_no_value():
    commands = [app[name] for name in gaedist.__all__ if name in app and name != "submit"]
    arguments = [each for command in commands for each in command.assemble_argument_collection()]

    assert {each.name for each in arguments if each.hint is bool} | {"--help", "-h"} == FLAGS


def test_a_mistyped_command_or_an_absent_cluster_exits_with_2(capsys, monkeypatch):
    monkeypatch.setenv("RAY_AUTH_MODE", "token")
    monkeypatch.setenv("RAY_AUTH_TOKEN", "made-up")
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        submit = ["submit", "--address", f"127.0.0.1:{unused.getsockname()[1]}", "--"]

        assert cli.run([*submit, "models", "--jsno"]) == 2
        assert "dashboard" not in capsys.readouterr().err
        assert cli.run([*submit, "models"]) == 2
        assert "No Ray dashboard answers" in capsys.readouterr().err


@pytest.mark.parametrize(
    "words", ["--from run", "--history new.csv", "--deny gone.txt", "--beside s3://bucket/run other"]
)
def test_the_files_of_serving_options_must_be_in_reach_too(words, tmp_path):
    with pytest.raises(gaedist.UserError, match="cannot see the local path"):
        for_cluster(["evaluate", "s3://bucket/run", "--at", "5", "10", *words.split()], tmp_path, False)

    assert (
        for_cluster(command := ["similar", "s3://bucket/run", "--item", "a", "b"], tmp_path, False) == command
    )
