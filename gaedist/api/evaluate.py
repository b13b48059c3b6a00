"""``evaluate``."""

import math
import os
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from typing import Any, Unpack

from gaedist.api.compute import runner_for
from gaedist.api.options import ScoringOptions, reading_of, resources_of
from gaedist.api.requests import LONGEST_LIST, order_named, sources_of
from gaedist.api.serving import subject_of
from gaedist.config import suggest
from gaedist.errors import GateError, UserError
from gaedist.inference.evaluation import Criteria
from gaedist.inference.jobs import Subject, evaluate_runs
from gaedist.inference.metrics import CUTOFF, ERRORS, LINK_METRICS, LIST_METRICS
from gaedist.ingest import Data, ReadOptions
from gaedist.parallel.runner import Compute
from gaedist.runs import Run
from gaedist.storage import PathLike, Place, place

MOST_CUTOFFS = 20

Bounds = Mapping[str, float | str] | None


def evaluate(
    run: PathLike,
    data: Data | None = None,
    *,
    at: int | Iterable[int] | None = None,
    by: str | None = None,
    relevant: float | None = None,
    include_seen: bool = False,
    history: Data | None = None,
    new_items: Any = None,
    beside: PathLike | Iterable[PathLike] = (),
    fail_below: Bounds = None,
    fail_above: Bounds = None,
    model: str | None = None,
    **options: Unpack[ScoringOptions],
) -> dict[str, Any]:
    """Score a run on held-out pairs, beside the baselines.

    Args:
        data: The pairs. Without them the run's own are taken or, if nothing new is asked, its report.
        at: The lists' cut-offs; 20 by default.
        by: The lists' order; by default ``liked`` if there is a ``relevant``, and else ``likelihood``.
        relevant: The lowest rating of a pair that a list should hold. By default every pair counts.
        include_seen: Rank the users' own items too, for repeat purchases.
        beside: Other runs to score on the same pairs.
        fail_below: Lowest values by metric, such as ``{"ndcg@20": 0.3}``.
        fail_above: Highest values by metric.

    Raises:
        GateError: If a metric is past its bound. It holds the report.
    """
    resources, reading = resources_of(options, ScoringOptions), reading_of(options)
    lowest, highest = _bounds(fail_below, "--fail-below"), _bounds(fail_above, "--fail-above")
    if errors := lowest.keys() & ERRORS:
        raise UserError(f"A lower {min(errors)} is better. Bound it with --fail-above.")
    criteria = Criteria(_cutoffs(at, [*lowest, *highest]), order_named(by), relevant, include_seen)
    others = [beside] if isinstance(beside, str | os.PathLike | Place) else list(beside)
    report = Run.open(place(run)).report()
    is_plain = criteria == Criteria() and at is None and history is None and new_items is None and not others
    if data is not None or not is_plain or (lowest | highest).keys() - report.keys():
        codes = [model, *(model if Run.open(place(each)).needs_code else None for each in others)]
        subjects = [
            subject_of(each, code, history, new_items, reading)
            for each, code in zip([run, *others], codes, strict=True)
        ]
        report, *reports = _reports(subjects, data, reading, criteria, resources)
        report |= {"beside": dict(zip(map(str, others), reports, strict=True))} if others else {}
    if failures := list(_failures(report, lowest, highest)):
        raise GateError(f"The run does not pass: {'; '.join(failures)}.", report | {"failed": failures})
    return report


def _reports(
    subjects: list[Subject], data: Data | None, reading: ReadOptions, criteria: Criteria, resources: Compute
) -> list[dict[str, Any]]:
    first = subjects[0]
    scored_on = "test" if "test" in first.run.manifest["report"] else "validation"
    if data is None and (subjects[1:] or scored_on == "validation"):
        if subjects[1:] or first.history is not None or not (validated := first.run.as_validated()):
            raise UserError("This needs pairs that no run has trained on. Give a FILE.")
        subjects = [first._replace(run=validated)]
    with sources_of(data, reading) as sources:
        reads = [*(each.run.data for each in subjects), *(file for each in sources for file in each.files)]
        with runner_for(resources, reads, None) as runner:
            results = runner.gang(partial(evaluate_runs, subjects, sources, criteria))
        return [
            {
                "model": subject.run.model.name,
                "scored_on": sources[0].label if sources else scored_on,
                **result,
            }
            for subject, result in zip(subjects, results, strict=True)
        ]


def _bounds(given: Bounds, option: str) -> dict[str, float]:
    bounds, at_a_cutoff = {}, (*LIST_METRICS, "coverage", "popularity_bias")
    for metric, value in (given or {}).items():
        name, at, cutoff = metric.lower().partition("@")
        if not (name in at_a_cutoff and cutoff.isdecimal() if at else name in ERRORS + LINK_METRICS):
            known = [*ERRORS, *LINK_METRICS, *(f"{each}@{CUTOFF}" for each in at_a_cutoff)]
            raise UserError(f"{option} names no metric with '{metric}'. {suggest(metric.lower(), known)}")
        try:
            bounds[name + at + cutoff.lstrip("0")] = float(value)
        except ValueError:
            raise UserError(
                f"{option} takes a number for {metric}, such as 0.3, but got '{value}'."
            ) from None
    return bounds


def _cutoffs(at: int | Iterable[int] | None, bounded: Iterable[str]) -> tuple[int, ...]:
    asked = [CUTOFF] if at is None else list(at) if isinstance(at, Iterable) else [at]
    cutoffs = sorted({*asked, *(int(name.partition("@")[2] or 0) for name in bounded if "@" in name)})
    if not 1 <= len(cutoffs) <= MOST_CUTOFFS or not 1 <= cutoffs[0] <= cutoffs[-1] <= LONGEST_LIST:
        raise UserError(
            f"--at takes 1 to {MOST_CUTOFFS} cut-offs between 1 and {LONGEST_LIST:,}, but got {cutoffs}."
        )
    return tuple(cutoffs)


def _failures(
    report: Mapping[str, Any], lowest: Mapping[str, float], highest: Mapping[str, float]
) -> Iterator[str]:
    for bounds, sign, side in ((lowest, 1, "below"), (highest, -1, "above")):
        for metric, bound in bounds.items():
            if not sign * report.get(metric, math.nan) >= sign * bound:
                value = report.get(metric)
                yield (
                    f"these pairs give no {metric}"
                    if value is None
                    else f"{metric} is {value:.4f}, {side} {bound:g}"
                )
