"""The commands that prepare data and train on it, and ``submit``."""

from typing import Annotated, Any

from cyclopts import Parameter

import gaedist
from gaedist.cli import show
from gaedist.cli.app import app
from gaedist.cli.options import (
    ONE_WORKER,
    USUAL_BUILDING,
    Building,
    Config,
    Json,
    Overwrite,
    Set,
    Workers,
    one_or_all,
)


@app.command(sort_key=1)
def demo(*, out: str | None = None, json: Json = False, workers: Workers = ONE_WORKER) -> None:
    """Make up ratings, train on them, and show metrics and recommendations.

    Args:
        out: Keep the ratings and the run in this folder.
    """
    show.result(gaedist.demo(out, **workers.options()), json, show.demo)


@app.command(sort_key=2)
def train(
    data: list[str],
    /,
    *,
    out: str,
    model: str | None = None,
    config: Config = None,
    set: Set = (),
    from_: Annotated[str | None, Parameter(name="--from")] = None,
    refit: bool = False,
    seeds: int | None = None,
    building: Building = USUAL_BUILDING,
    overwrite: Overwrite = False,
    json: Json = False,
    workers: Workers = ONE_WORKER,
) -> None:
    """Train a model. The same command again resumes.

    Args:
        data: Ratings files or folders, each perhaps as DOMAIN=PATH; or a stored graph.
        out: The run's folder.
        model: A preset (see 'gaedist models'), or your own as file.py:Class; resgae by default.
        from_: A finished run to continue on this data, in a fraction of the time.
        refit: Train once more, on the validation edges too.
        seeds: Train this many runs, each in a subfolder, and report each metric's mean and deviation.
    """
    report = gaedist.train(
        one_or_all(data),
        out,
        model=model,
        config=config,
        set=set,
        from_=from_,
        refit=refit,
        seeds=seeds,
        overwrite=overwrite,
        **building.options(),
        **workers.options(),
    )
    show.result(report, json, show.report)


@app.command(sort_key=6)
def tune(
    data: list[str],
    /,
    *,
    out: str,
    metric: str | None = None,
    trials: int | None = None,
    minutes: float | None = None,
    model: str | None = None,
    config: Config = None,
    set: Set = (),
    refit: bool = False,
    building: Building = USUAL_BUILDING,
    overwrite: Overwrite = False,
    json: Json = False,
    workers: Workers = ONE_WORKER,
    gpu_share: Annotated[float, Parameter(group="Workers")] = 1,
) -> None:
    """Search λ and K with Ray Tune. The same command again resumes.

    Args:
        data: Ratings files or folders, each perhaps as DOMAIN=PATH; or a stored graph.
        out: A folder for the trials, the report, and the winning run 'best'.
        metric: rmse, mae, ndcg@20, recall@20, auc or ap; by default what the model stops on.
        trials: How many in all; 10 by default.
        minutes: How long to go on starting trials.
        model: A preset, or your own as file.py:Class; resgae by default.
        refit: Train the winner once more, on the validation edges too.
        gpu_share: With --gpu, the share of a GPU that a one-worker trial takes.
    """
    summary = gaedist.tune(
        one_or_all(data),
        out,
        metric=metric,
        trials=trials,
        minutes=minutes,
        model=model,
        config=config,
        set=set,
        refit=refit,
        overwrite=overwrite,
        **building.options(),
        **workers.options(),
        gpu_share=gpu_share,
    )
    show.result(summary, json, show.search)


@app.command(sort_key=6)
def compare(
    data: list[str],
    /,
    *,
    models: str,
    out: str = "comparison",
    trials: int | None = None,
    blend: bool = False,
    config: Config = None,
    set: Set = (),
    building: Building = USUAL_BUILDING,
    overwrite: Overwrite = False,
    json: Json = False,
    workers: Workers = ONE_WORKER,
) -> None:
    """Train presets on one split, --workers at a time, and set their quality against their time.

    Args:
        data: Ratings files or folders, each perhaps as DOMAIN=PATH; or a stored graph.
        models: Names with commas between them, or all. One that the data cannot feed is skipped.
        out: A folder for the runs, the table and the report.
        trials: Tune each preset with so many trials.
        blend: Also blend the runs.
    """
    options: dict[str, Any] = (
        {"config": config, "set": set, "overwrite": overwrite} | building.options() | workers.options()
    )
    summary = gaedist.compare(one_or_all(data), out, models=models, trials=trials, blend=blend, **options)
    show.result(summary, json, show.comparison)


@app.command(sort_key=6)
def blend(
    runs: list[str],
    /,
    *,
    out: str,
    head: str | None = None,
    overwrite: Overwrite = False,
    json: Json = False,
    workers: Workers = ONE_WORKER,
) -> None:
    """Make one run of several, with weights fitted on their validation edges.

    Args:
        runs: Finished runs on one graph.
        out: The new run's folder.
        head: rating or ranking; by default the first that all runs have.
    """
    show.result(
        gaedist.blend(runs, out, head=head, overwrite=overwrite, **workers.options()), json, show.report
    )


@app.command(sort_key=7)
def prepare(
    files: list[str],
    /,
    *,
    out: str,
    building: Building = USUAL_BUILDING,
    config: Config = None,
    set: Set = (),
    overwrite: Overwrite = False,
    json: Json = False,
    workers: Workers = ONE_WORKER,
) -> None:
    """Store ratings as a partitioned graph, for several runs to share.

    Args:
        files: Ratings files or folders.
        out: The graph's folder.
    """
    summary = gaedist.prepare(
        one_or_all(files),
        out,
        config=config,
        set=set,
        overwrite=overwrite,
        **building.options(),
        **workers.options(),
    )
    show.result(summary, json, show.facts)


@app.command(sort_key=8)
def inspect(
    data: list[str],
    /,
    *,
    model: str | None = None,
    config: Config = None,
    set: Set = (),
    building: Building = USUAL_BUILDING,
    json: Json = False,
    workers: Workers = ONE_WORKER,
) -> None:
    """Show counts, ratings, degrees, what was skipped, and the memory that training will need.

    Args:
        data: Ratings files or folders, a stored graph, or a run.
        model: The preset whose memory to estimate; resgae by default.
    """
    facts = gaedist.inspect(
        one_or_all(data), model=model, config=config, set=set, **building.options(), **workers.options()
    )
    show.result(facts, json, show.graph)


@app.command(sort_key=10)
def submit(
    *command: Annotated[str, Parameter(allow_leading_hyphen=True)],
    address: str,
    detach: bool = False,
    shared_disk: bool = False,
    json: Json = False,
) -> int:
    """Run a command as a job on a Ray cluster, and exit with its status.

    Args:
        command: After '--', any other gaedist command. Its --config and --model files are sent along.
        address: The cluster's dashboard, such as http://127.0.0.1:8265.
        detach: Return as soon as the job is submitted.
        shared_disk: Allow local paths, because all nodes see this machine's files.
    """
    words = list(command[command[:1] == ("gaedist",) :])
    app.parse_args(words, exit_on_error=False)  # a typing mistake should not cost a job
    job = gaedist.submit(words, address, detach=detach, shared_disk=shared_disk)
    show.result(job, json or "--json" in words, show.facts)
    return int(job["exit_code"])


@app.command(sort_key=9)
def models(*, json: Json = False) -> None:
    """List the presets."""
    show.result(gaedist.models(), json, show.models)  # type: ignore[operator]
