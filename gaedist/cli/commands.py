"""The commands. They reach the API through ``gaedist``, which imports it late, so that help is instant."""

from typing import Annotated, Any

from cyclopts import App, Parameter

import gaedist
from gaedist.cli import show
from gaedist.cli.options import (
    ONE_WORKER,
    USUAL_BUILDING,
    USUAL_READING,
    Allow,
    Building,
    By,
    Code,
    Config,
    Deny,
    History,
    IncludeSeen,
    Json,
    Length,
    Many,
    NewItems,
    Out,
    Overwrite,
    Reading,
    Set,
    Workers,
    assignments,
    one_or_all,
)
from gaedist.errors import GateError, UserError

app = App(
    name="gaedist",
    help="Train graph autoencoders for recommendation, on a laptop or a Ray cluster. Any path may be s3://.",
    default_parameter=Parameter(negative=()),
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
        data: Ratings files or folders, or a stored graph.
        out: The run's folder.
        model: A preset (see 'gaedist models'), or a PyG module as file.py:Class; resgae by default.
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


@app.command(sort_key=3)
def recommend(
    run: str,
    /,
    *,
    user: Annotated[list[str] | None, Many] = None,
    all: bool = False,
    history: History = None,
    n: Length = 20,
    by: By = None,
    allow: Allow = None,
    deny: Deny = None,
    include_seen: IncludeSeen = False,
    new_items: NewItems = None,
    out: Out = None,
    model: Code = None,
    reading: Reading = USUAL_READING,
    json: Json = False,
    workers: Workers = ONE_WORKER,
) -> None:
    """List the best items that users have not rated.

    Args:
        run: A finished run.
        user: One or more user ids. An unknown one gets the most popular items.
        all: Every user; needs --out. Without this and --user, the users in --history.
    """
    if all and out is None:
        raise UserError(
            "--all makes a list for every user. Name a file for them, such as --out lists.parquet."
        )
    lists = gaedist.recommend(
        run,
        user,
        all=all,
        history=history,
        n=n,
        by=by,
        allow=allow,
        deny=deny,
        include_seen=include_seen,
        new_items=new_items,
        out=out,
        model=model,
        **reading.options(),
        **workers.options(),
    )
    show.rows(lists, "recommendations", json)


@app.command(sort_key=4)
def predict(
    run: str,
    pairs: str,
    /,
    *,
    out: str,
    history: History = None,
    new_items: NewItems = None,
    model: Code = None,
    reading: Reading = USUAL_READING,
    json: Json = False,
    workers: Workers = ONE_WORKER,
) -> None:
    """Predict a rating for each pair of user and item.

    Args:
        run: A finished run.
        pairs: A file or folder with user and item columns.
        out: A .parquet, .csv or .tsv file.
    """
    options = reading.options() | workers.options()
    written = gaedist.predict(run, pairs, out, history=history, new_items=new_items, model=model, **options)
    show.result(written, json, show.facts)


@app.command(sort_key=4)
def similar(
    run: str,
    /,
    *,
    item: Annotated[list[str], Many],
    n: Length = 20,
    allow: Allow = None,
    deny: Deny = None,
    new_items: NewItems = None,
    out: Out = None,
    model: Code = None,
    json: Json = False,
    workers: Workers = ONE_WORKER,
) -> None:
    """List the items that are most like an item.

    Args:
        run: A finished run.
        item: One or more item ids.
    """
    options: dict[str, Any] = {
        "n": n,
        "allow": allow,
        "deny": deny,
        "new_items": new_items,
    } | workers.options()
    show.rows(gaedist.similar(run, item, out=out, model=model, **options), "similar", json)


@app.command(sort_key=4)
def explain(
    run: str,
    /,
    *,
    user: str,
    item: str,
    n: Length = 10,
    by: By = None,
    history: History = None,
    new_items: NewItems = None,
    out: Out = None,
    model: Code = None,
    reading: Reading = USUAL_READING,
    json: Json = False,
    workers: Workers = ONE_WORKER,
) -> None:
    """Show which of a user's ratings raise or lower an item's score the most.

    Args:
        run: A finished run.
        user: The user's id.
        item: The recommended item's id.
    """
    options: dict[str, Any] = (
        {"n": n, "by": by, "history": history, "new_items": new_items} | reading.options() | workers.options()
    )
    show.rows(gaedist.explain(run, user, item, out=out, model=model, **options), "reasons", json)


@app.command(sort_key=5)
def evaluate(
    run: str,
    file: str | None = None,
    /,
    *,
    at: Annotated[list[int] | None, Many] = None,
    by: str | None = None,
    relevant: float | None = None,
    include_seen: IncludeSeen = False,
    history: History = None,
    new_items: NewItems = None,
    beside: Annotated[tuple[str, ...], Many] = (),
    fail_below: tuple[str, ...] = (),
    fail_above: tuple[str, ...] = (),
    model: Code = None,
    reading: Reading = USUAL_READING,
    json: Json = False,
    workers: Workers = ONE_WORKER,
) -> None:
    """Score a run on held-out pairs, beside the baselines.

    Args:
        run: A finished run.
        file: The pairs. By default the run's own test or validation pairs.
        at: One or more cut-offs for the lists; 20 by default.
        by: The order: liked, likelihood or rating. By default liked with --relevant, and else likelihood.
        relevant: The lowest rating of a pair that a list should hold. By default every pair counts.
        beside: Other runs, to score on the same pairs.
        fail_below: Exit with 1 if a metric is lower, as in ndcg@20=0.3. Repeatable.
        fail_above: The same for errors, as in rmse=0.9.
    """
    usage = "--fail-below and --fail-above take METRIC=NUMBER, such as ndcg@20=0.3"
    lowest, highest = (assignments(",".join(each) or None, usage) for each in (fail_below, fail_above))
    try:
        report = gaedist.evaluate(
            run,
            file,
            at=at,
            by=by,
            relevant=relevant,
            include_seen=include_seen,
            history=history,
            new_items=new_items,
            beside=beside,
            fail_below=lowest,
            fail_above=highest,
            model=model,
            **reading.options(),
            **workers.options(),
        )
    except GateError as error:
        show.result(error.report, json, show.report)
        raise
    show.result(report, json, show.report)


@app.command(sort_key=5)
def export(
    run: str,
    /,
    *,
    out: str,
    by: By = None,
    format: str = "parquet",
    new_items: NewItems = None,
    model: Code = None,
    json: Json = False,
    workers: Workers = ONE_WORKER,
) -> None:
    """Write users' and items' vectors, whose inner product is the score, and any other tables of the model.

    Args:
        run: A finished run.
        out: A folder for the tables.
        format: parquet, csv or tsv.
    """
    tables = gaedist.export(
        run, out, by=by, format=format, new_items=new_items, model=model, **workers.options()
    )
    show.result(tables, json, show.exported)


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
        data: Ratings files or folders, or a stored graph.
        out: A folder for the trials, the report, and the winning run 'best'.
        metric: rmse, mae, ndcg@20 or recall@20; by default rmse if there are ratings.
        trials: How many in all; 10 by default.
        minutes: How long to go on starting trials.
        model: A preset, or a PyG module as file.py:Class; resgae by default.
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
