"""From predictions and lists to a report: overall, and by the degrees of users and items."""

from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor

from gaedist.graph import Graph
from gaedist.inference.metrics import ERRORS, LIST_METRICS, Tally, Values, error_values, list_values
from gaedist.inference.questions import Question
from gaedist.ops import Edges
from gaedist.parallel.group import Group

LOWEST_DEGREES = 0, 1, 5, 20, 100, 1000
BANDS = ["0", *(f"{low}-{high - 1}" for low, high in pairwise(LOWEST_DEGREES[1:])), f"{LOWEST_DEGREES[-1]}+"]
BREAKDOWNS = "by_user_degree", "by_item_degree"

Report = dict[str, Any]


class Scorecard:
    """Without ``item_degrees`` it has only the metrics themselves."""

    counted: str  # what its counts are of

    def __init__(self, names: Iterable[str], group: Group, item_degrees: Tensor | None) -> None:
        names, self.group, self.item_degrees = list(names), group, item_degrees
        self._overall, bands = Tally(names, group), BANDS * (item_degrees is not None)
        self._by_user, self._by_item = ([Tally(names, group) for _ in bands] for _ in BREAKDOWNS)

    def report(self) -> Report:
        metrics, intervals, _ = self._overall.finish()
        if self.item_degrees is None:
            return metrics
        report: Report = {**metrics, "intervals": intervals}
        for name, tallies in zip(BREAKDOWNS, (self._by_user, self._by_item), strict=True):
            results = zip(BANDS, (tally.finish() for tally in tallies), strict=True)
            report[name] = {band: {self.counted: count, **its} for band, (its, _, count) in results if count}
        return report

    def _add(self, question: Question, values_of: Callable[[Tensor | None], Values]) -> None:
        """``values_of`` takes a mask of the asked edges that count."""
        self._overall.add(values := values_of(None))
        if self.item_degrees is None:
            return
        users, items = _bands(question.seen.degrees), _bands(self._degrees_of(question.asked))
        for band, (by_user, by_item) in enumerate(zip(self._by_user, self._by_item, strict=True)):
            by_user.add(values, users == band)
            by_item.add(values_of(items == band))

    def _degrees_of(self, edges: Edges) -> Tensor:
        assert self.item_degrees is not None
        count = len(self.item_degrees)
        return self.item_degrees[edges.targets.clamp(max=count - 1)] * (edges.targets < count)


class RatingCard(Scorecard):
    counted = "pairs"

    def __init__(self, group: Group, item_degrees: Tensor | None) -> None:
        super().__init__(ERRORS, group, item_degrees)

    def add(self, question: Question, errors: Tensor) -> None:
        owners, users = question.asked.owners, len(question.asked.sources)

        def values_of(counts: Tensor | None) -> Values:
            chosen = slice(None) if counts is None else counts
            return error_values(errors[chosen], owners[chosen], users)

        self._add(question, values_of)


class ListCard(Scorecard):
    counted = "users"

    def __init__(self, cutoffs: Sequence[int], group: Group, item_degrees: Tensor | None) -> None:
        super().__init__((f"{name}@{at}" for at in cutoffs for name in LIST_METRICS), group, item_degrees)
        self._cutoffs = cutoffs
        shape = len(cutoffs), len(BANDS), 0 if item_degrees is None else len(item_degrees)
        self._listed = torch.zeros(shape, dtype=torch.int32, device=group.device)  # by the users' band
        self._wanted = torch.zeros(len(BANDS), 2, dtype=torch.int64, device=group.device)  # degrees; items

    def add(self, question: Question, lists: Tensor) -> None:
        """The question's asked edges are the relevant ones."""
        asked = question.asked
        self._add(
            question,
            lambda counts: list_values(
                lists, asked if counts is None else asked.without(~counts), self._cutoffs
            ),
        )
        if self.item_degrees is None:
            return
        bands, degrees = _bands(question.seen.degrees), self._degrees_of(asked)
        self._wanted.index_add_(0, bands[asked.owners], torch.stack([degrees, torch.ones_like(degrees)], 1))
        for listed, cutoff in zip(self._listed, self._cutoffs, strict=True):
            top = lists[:, :cutoff]
            places = (bands[:, None] * listed.shape[1] + top)[(top >= 0) & (asked.degrees > 0)[:, None]]
            listed.view(-1).index_add_(0, places, torch.ones_like(places, dtype=torch.int32))

    def report(self) -> Report:
        report, degrees = super().report(), self.item_degrees
        if degrees is None or not report["by_user_degree"]:
            return report
        wanted, item_bands = self.group.sum(self._wanted).double(), _bands(degrees)
        for listed, cutoff in zip(self.group.sum(self._listed), self._cutoffs, strict=True):
            report |= _spread(everyone := listed.sum(0), degrees, wanted.sum(0), cutoff)
            for band, name in enumerate(BANDS):
                if name in report["by_user_degree"]:
                    report["by_user_degree"][name] |= _spread(listed[band], degrees, wanted[band], cutoff)
                if len(its := everyone[item_bands == band]):
                    report["by_item_degree"].setdefault(name, {}).update(
                        {
                            f"coverage@{cutoff}": float((its > 0).double().mean()),
                            f"share_of_lists@{cutoff}": float(its.sum() / everyone.sum().clamp(min=1)),
                        }
                    )
        return report


def _spread(listed: Tensor, degrees: Tensor, wanted: Tensor, cutoff: int) -> Report:
    """The share of items that are listed at all; and their mean degree over that of the relevant ones."""
    report = {f"coverage@{cutoff}": float((listed > 0).double().mean())}
    if wanted[0] and listed.any():
        mean = listed.double() @ degrees.double() / listed.sum()
        report[f"popularity_bias@{cutoff}"] = float(mean * wanted[1] / wanted[0])
    return report


def _bands(degrees: Tensor) -> Tensor:
    return torch.bucketize(degrees, degrees.new_tensor(LOWEST_DEGREES[1:]), right=True)


def item_degrees_of(graph: Graph, group: Group) -> Tensor:
    return torch.from_numpy(graph.item_degrees()).to(group.device)


def joined(first: Report, second: Report) -> Report:
    """Both reports' keys, at every depth."""
    shared = {key: joined(first[key], second[key]) for key in first if isinstance(second.get(key), dict)}
    return first | second | shared
