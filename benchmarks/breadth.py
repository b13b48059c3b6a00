"""Every command that needs no Ray, and its Python twin, on small, large and awkward data.

    python benchmarks/breadth.py WORK [SHAPE...] [--only COMMAND...]

A command's time includes its start. The function is called in a process that has been through it before.
Training is one epoch of both default heads.
"""

import argparse
import shutil
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from measure import GAEDIST, generated, measure, show

import gaedist

SHAPES = {
    "100k": ("--users", 950, "--items", 1700, "--mean-degree", 105),
    "10m": ("--users", 48_000),
    "100m": (),
    "million-items": ("--users", 10_000, "--items", 1_000_000),
    "one-heavy-user": ("--users", 2_500, "--items", 500_000),
    "three-ratings": ("--users", 700_000, "--mean-degree", 3),
    "long-ids": ("--users", 48_000),
}


def reshaped(shape: str, table: pa.Table, is_training: bool) -> pa.Table:
    if shape == "long-ids":
        for place, name in enumerate(("user", "item")):
            ids = pc.binary_join_element_wise(
                f"https://example.org/{name * 15}/", table[name].cast("str"), ""
            )
            table = table.set_column(place, name, ids)
    if shape == "one-heavy-user" and is_training:
        items = np.arange(500_000)
        table = pa.concat_tables([table, pa.table([items * 0 + 2_500, items, items % 5 + 1], table.schema)])
    return table


def data_of(shape: str, work: Path) -> Path:
    is_new, folder = not (work / shape).exists(), generated(work / shape, *SHAPES[shape])
    for file in folder.glob("*.parquet") if is_new else ():
        pq.write_table(reshaped(shape, pq.read_table(file), file.stem == "train"), file)
    return folder


def calls(data: Path, out: Path) -> Iterator[tuple[str, list[Path], dict[str, Any]]]:
    """Each with a label that begins with the command, its arguments, and its options."""
    train, test, graph, run = data / "train.parquet", data / "test.parquet", out / "graph", out / "run"
    pairs = pq.read_table(test).slice(0, 30)
    user, item = (pairs[name][0].as_py() for name in ("user", "item"))
    pq.write_table(pairs, history := out / "history.parquet")
    yield "inspect", [train], {}
    yield "prepare", [train], {"out": graph}
    yield "train", [graph], {"out": run, "set": "train.epochs=1"}
    yield "evaluate", [run, test], {}
    yield "predict", [run, test], {"out": out / "predictions.parquet"}
    yield "recommend --user", [run], {"user": user}
    yield "recommend --history", [run], {"history": history}
    yield "recommend --all", [run], {"all": True, "out": out / "lists.parquet"}
    yield "similar", [run], {"item": item}
    yield "explain", [run], {"user": user, "item": item}
    yield "export", [run], {"out": out / "vectors"}
    yield "compare", [graph], {"models": "biases,popularity", "out": out / "comparison"}


def time_both(shape: str, work: Path, only: list[str] | None, is_shown: bool = True) -> None:
    data, out = data_of(shape, work), work / f"{shape}-breadth"
    out.mkdir(exist_ok=True)
    for label, arguments, options in calls(data, out):
        command, figures = label.split()[0], {}
        if only and command not in only:
            continue
        words = [f"--{key}" if value is True else f"--{key}={value}" for key, value in options.items()]
        for side in ("python", "command")[: 1 + is_shown]:
            if (earlier := options.get("out")) and earlier.is_dir():
                shutil.rmtree(earlier)
            began = time.perf_counter()
            if side == "python":
                getattr(gaedist, command)(*arguments, **options)
            else:
                figures["gib"] = measure(*GAEDIST, command, *arguments, *words, "--json")["peak_gib"]
            figures[side] = time.perf_counter() - began
        if is_shown:
            show(shape=shape, call=label, **figures)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("work", type=Path)
    parser.add_argument("shapes", nargs="*", default=list(SHAPES))
    parser.add_argument("--only", nargs="+")
    given = parser.parse_args()
    time_both("100k", given.work, None, is_shown=False)
    for each in given.shapes:
        time_both(each, given.work, given.only)
