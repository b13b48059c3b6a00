"""jobs/nightly.sh, whose commands run in this process to save their start-up."""

import os
import subprocess
from pathlib import Path

import pytest

from gaedist import cli

SCRIPT = Path(__file__).parents[2] / "jobs/nightly.sh"


@pytest.fixture
def night(tmp_path):
    """The script's exit status and commands. A stand-in passes each one on, and gets back its status."""
    (tmp_path / "gaedist").write_text('#!/bin/bash\nIFS="|"; echo "$*"; read -r status; exit "$status"\n')
    (tmp_path / "gaedist").chmod(0o755)

    def run(folder, gate, answer=cli.run, **variables):
        env, commands = {"PATH": f"{tmp_path}:{os.environ['PATH']}"} | variables, []
        with subprocess.Popen(
            [SCRIPT, folder, gate], env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        ) as job:
            for line in job.stdout:
                commands.append(line.rstrip("\n").split("|"))
                quick = ["--set", "train.epochs=1"] * (commands[-1][0] == "train")
                print(answer(commands[-1] + quick), file=job.stdin, flush=True)
        return job.returncode, commands

    return run


def test_lists_are_replaced_only_by_a_run_that_passes_the_gate(night, known, held_out, tmp_path):
    for name, rows in (("ratings", known[500:]), ("test", held_out)):
        (folder := tmp_path / "my shop" / name).mkdir(parents=True)
        rows.to_csv(folder / "first.csv", index=False)
    folder = folder.parent
    assert night(folder, "ndcg@20=0.01", DAY="2024-02-28", FROM="none")[0] == 0
    first = (folder / "recommendations.parquet").read_bytes()
    known[:500].to_csv(folder / "ratings/second.csv", index=False)

    status, commands = night(folder, "ndcg@20=0.99", DAY="2024-02-29")

    assert (status, commands[-1][0]) == (1, "evaluate") and str(folder / "2024-02-28/run") in commands[1]
    assert (folder / "recommendations.parquet").read_bytes() == first
    assert night(folder, "ndcg@20=0.01", DAY="2024-02-29")[0] == 0
    assert (folder / "recommendations.parquet").read_bytes() != first


def test_with_a_dashboard_each_step_is_a_job(night):
    variables = {"RAY_API_SERVER_ADDRESS": "http://127.0.0.1:8265", "WORKERS": "--workers 8"}

    _, commands = night("s3://bucket", "ndcg@20=0.3", answer=lambda words: 0, **variables)

    assert [words[4] for words in commands] == ["prepare", "train", "evaluate", "recommend"]
    assert all(words[:2] + words[-2:] == ["submit", "--address", "--workers", "8"] for words in commands)
