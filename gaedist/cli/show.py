"""Results on stdout, for people or as JSON. Users' text is never read as markup or as terminal codes."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

from gaedist.config import flatten
from gaedist.progress import per_second

Result = Mapping[str, Any]
_PLAIN_METRICS = "rmse", "mae", "auc", "ap"
BAR_WIDTH = 30


def result(content: Result, as_json: bool, for_people: Callable[[Result], None]) -> None:
    if as_json:
        print(json.dumps(content))
    else:
        for_people(content)


def facts(content: Result) -> None:
    named = [(_spell(key.replace("_", " ").replace(".", " ")), value) for key, value in flatten(content)]
    width = max(len(name) for name, _ in named) + 1
    for name, value in named:
        if value is not None:
            print(f"{name + ':':<{width}} {_spell(value)}")


def graph(content: Result) -> None:
    drawn = ("rating_histogram", "degrees", "partition_edges", "memory")
    facts({key: value for key, value in content.items() if key not in drawn})
    histogram, degrees, edges, memory = map(content.__getitem__, drawn)
    if histogram:
        most = max(histogram.values())
        bars = [
            [name, count, f"{count / content['edges']:.1%}", "#" * round(BAR_WIDTH * count / most)]
            for name, count in histogram.items()
        ]
        _table(["rating", "edges", "share", ""], bars)
    _table(["edges of", *degrees["users"]], [[name, *each.values()] for name, each in degrees.items()])
    print(f"A partition has {edges['min']:,} to {edges['max']:,} edges, and {edges['mean']:,} on average.")
    workers = "one worker" if memory["workers"] == 1 else f"each of {memory['workers']} workers"
    print(
        f"Training {memory['model']} needs about {memory['bytes_per_worker'] / 2**30:,.1f} GiB on {workers}, "
        f"and maps {memory['mapped_bytes_per_worker'] / 2**20:,.1f} MiB of edges from disk."
    )


def report(content: Result) -> None:
    scored = [name for name in ("validation", "test") if name in content]
    for title, metrics in {name: content[name] for name in scored}.items() or [
        (content["scored_on"], content)
    ]:
        _scores(title, content["model"], metrics)
        if unknown := [
            f"{metrics[key]:,} {key[8:]}" for key in ("unknown_users", "unknown_items") if metrics.get(key)
        ]:
            print(f"Of {metrics['pairs']:,} pairs, those with ids unknown to the run: {', '.join(unknown)}.")
    if "train_seconds" in content:
        speed = f", at {per_second(rate, 'edges')}" if (rate := content["edges_per_second"]) else ""
        print(f"Trained in {content['train_seconds']:.1f} s{speed}.")
    if "runs" in content:
        print(
            f"These are means over {len(content['runs'])} seeds, whose runs are in {_spell(content['out'])}."
        )
    if content.get("run"):
        print(f"The run is in {_spell(content['run'])}, with its report.html.")


def _scores(title: str, model: str, metrics: Result) -> None:
    """A row for each model; or, where the metrics are many, a column."""
    models = {
        model: metrics,
        **({"deviation": metrics["deviation"]} if "deviation" in metrics else {}),
        **{f"in {name}": its for name, its in metrics.get("by_domain", {}).items()},
        **metrics.get("beside", {}),
        **{name: its for name, its in metrics["baselines"].items() if name != model},
    }
    if not (names := _metrics_in(models.values())):
        print("No edges were held out for validation, so there are no metrics.")
        return
    if "by" not in metrics:
        _table([f"on {title}", *names], [[name, *map(its.get, names)] for name, its in models.items()])
        return
    cells = [[name, *(_with_interval(its, name) for its in models.values())] for name in names]
    _table([f"on {title}, by {metrics['by']}", *models], cells)
    for side in ("user", "item"):
        if bands := metrics.get(f"by_{side}_degree"):
            names = [name for name in ("pairs", "users") if any(name in band for band in bands.values())]
            names += _metrics_in(bands.values())
            _table(
                [f"{side}'s edges", *bands],
                [[name, *(band.get(name) for band in bands.values())] for name in names],
            )


def _metrics_in(reports: Iterable[Result]) -> list[str]:
    names = dict.fromkeys(
        name for report in reports for name in report if "@" in name or name in _PLAIN_METRICS
    )
    return sorted(names, key=lambda name: int(name.partition("@")[2] or 0))


def _with_interval(metrics: Result, name: str) -> str:
    low, high = metrics.get("intervals", {}).get(name, (None, None))
    return _spell(metrics.get(name)) + ("" if low is None else f" ±{(high - low) / 2:.4f}")


def search(content: Result) -> None:
    metric, values = (
        content["metric"],
        ", ".join(f"{key}={value}" for key, value in content["params"].items()),
    )
    won, default = content["trials"][content["best"]][metric], content["defaults"].get(metric)
    print(f"Trial {content['best']} of {len(content['trials'])} won, with {_spell(values)}.")
    print(
        f"Its validation {metric} is {_spell(won)}; that of the defaults is {_spell(default) or 'unknown'}."
    )
    report(content["winner"])
    print(f"The search's report is {_spell(content['report'])}, and its table {_spell(content['table'])}")


def comparison(content: Result) -> None:
    finished = [row for row in content["models"] if row["status"] == "finished"]
    names = _metrics_in(finished)
    cells = [[row["model"], *map(row.get, names), f"{row['train_seconds']:.1f}"] for row in finished]
    _table([f"on {content['scored_on']}", *names, "seconds"], cells)
    for row in content["models"]:
        if row not in finished:
            print(_spell(f"{row['model']}: {row['status']}. {row['reason']}"))
    print(f"The report is {_spell(content['report'])}, and the table {_spell(content['table'])}")


def rows(answer: Any, name: str, as_json: bool) -> None:
    """A table, or else the facts about the file that it was written to."""
    if isinstance(answer, dict):
        result(answer, as_json, facts)
    else:
        result({name: answer.to_pylist()}, as_json, lambda content: _records(content[name]))


def _records(records: Sequence[Result]) -> None:
    if records:
        _table(list(records[0]), [list(record.values()) for record in records], str)
    else:
        print("No item is left to list.")


def exported(content: Result) -> None:
    _table(["file", "rows"], [[table["file"], table["rows"]] for table in content["tables"].values()])


def demo(content: Result) -> None:
    report(content)
    _records(content["recommendations"])
    print("Now try your own data: gaedist train ratings.csv --out run")


def models(content: Result) -> None:
    names = ["name", "summary", "needs", "simplified"]
    _table(names, [[model[name] for name in names] for model in content["models"]])


def _table(
    header: Sequence[str], rows: Iterable[Sequence[Any]], whole: Callable[[int], str] = "{:,}".format
) -> None:
    table = Table(box=box.SIMPLE_HEAD)
    for name in header:
        table.add_column(_spell(name), overflow="fold")
    for row in rows:
        table.add_row(*(_spell(cell, whole) for cell in row))
    Console(markup=False, emoji=False, highlight=False).print(table)


def _spell(value: Any, whole: Callable[[int], str] = "{:,}".format) -> str:
    if isinstance(value, float):
        return f"{value:.4f}"
    if isinstance(value, int):
        return whole(value)
    text = "" if value is None else ", ".join(map(str, value)) if isinstance(value, list) else str(value)
    return text if text.isprintable() else repr(text)
