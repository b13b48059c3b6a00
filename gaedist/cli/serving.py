"""The commands that use a finished run."""

from typing import Annotated, Any

import gaedist
from gaedist.cli import show
from gaedist.cli.app import app
from gaedist.cli.options import (
    ONE_WORKER,
    USUAL_READING,
    Allow,
    By,
    Code,
    Deny,
    History,
    IncludeSeen,
    Json,
    Length,
    Many,
    NewItems,
    Out,
    Reading,
    Workers,
    assignments,
)
from gaedist.errors import GateError, UserError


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
    domain: str | None = None,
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
        domain: The only one to list items of.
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
        domain=domain,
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
