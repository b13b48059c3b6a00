"""A model's metrics beside its baselines'."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from gaedist import progress
from gaedist.errors import UserError
from gaedist.graph import Graph
from gaedist.inference.links import link_metrics
from gaedist.inference.lists import Lister
from gaedist.inference.metrics import CUTOFF, LINK_METRICS, TASK_OF, Metrics
from gaedist.inference.orders import By, Heads, Order, order_by, orders_of
from gaedist.inference.questions import Pairs, Question, Validation
from gaedist.inference.scorecards import (
    BANDS,
    BREAKDOWNS,
    ListCard,
    RatingCard,
    Report,
    item_degrees_of,
    joined,
)
from gaedist.models import Head, Task, baselines
from gaedist.parallel.group import Group

Questions = Callable[[Task], Iterable[Question]]


def listing_task(tasks: Iterable[Task]) -> Task:
    """Which head tells what users pick: ranking by predicted rating favours obscure items."""
    return "ranking" if "ranking" in tasks else "rating"


@torch.no_grad()
def predict(head: Head, question: Question, graph: Graph) -> Tensor:
    return Order(head, graph.scale).shown(head.scores(*question))


@dataclass(frozen=True)
class Criteria:
    """How lists are made and judged."""

    cutoffs: tuple[int, ...] = (CUTOFF,)
    by: By | None = None
    """By default the order that suits ``relevant``."""
    relevant: float | None = None
    """The lowest rating of a relevant pair. Without it, all are."""
    include_seen: bool = False


@dataclass(frozen=True)
class Evaluator:
    """Without ``criteria`` it gives only the metrics that training reports."""

    graph: Graph
    group: Group
    baselines: Heads
    criteria: Criteria | None = None

    def measure(self, head: Head, task: Task, questions: Iterable[Question]) -> Metrics:
        if task == "rating":
            return self._of_ratings(head, questions)
        return self._of_lists(Order(head, self.graph.scale), questions)

    def check(self, head: Head, metric: str, validation: Validation) -> Metrics:
        """On the validation edges: this metric, and those that come with it."""
        if metric in LINK_METRICS:
            return link_metrics(
                head, validation.questions(False), self.graph, self.group, are_validation=True
            )
        return self.measure(head, TASK_OF[metric], validation.questions(TASK_OF[metric] == "ranking"))

    def on_validation(self, heads: Heads, validation: Validation) -> Report:
        report = self._compare(
            heads, lambda task: validation.questions(task == "ranking"), bool(self.graph.scale)
        )
        return joined(self._of_links(heads, lambda head: self.check(head, "auc", validation)), report)

    def on_pairs(self, heads: Heads, pairs: Pairs) -> Report:
        """Hides the pairs from the encoders and from the filter of seen items, unless lists may repeat."""
        lists_all = heads[listing_task(heads)].lists_quickly and not self.graph.is_one_set
        ranked, ways = pairs if lists_all else pairs.of_some_users(), 1 + self.graph.is_undirected
        total = 2 * len(ranked) + pairs.has_ratings * (1 + ("rating" in heads)) * len(pairs)
        repeats = bool(self.criteria and self.criteria.include_seen)
        with progress.bar("Evaluating", total, "pairs", shown=self.group.leads) as bar:

            def questions(task: Task) -> Iterable[Question]:
                is_ranking = task == "ranking"
                for question in (ranked if is_ranking else pairs).questions(
                    hide=not (repeats and is_ranking)
                ):
                    yield question
                    bar.advance(len(question.asked.targets) * self.group.size)

            report = self._compare(heads, questions, pairs.has_ratings) | pairs.unknown
        report |= {"pairs": len(pairs) // ways} | (
            {"ranked_pairs": len(ranked) // ways} if len(ranked) < len(pairs) else {}
        )
        links = self._of_links(
            heads, lambda head: link_metrics(head, pairs.questions(hide=True), self.graph, self.group, False)
        )
        return joined(links, report)

    def _of_links(self, heads: Heads, measure: Callable[[Head], Metrics]) -> Report:
        if not self.graph.is_one_set:
            return {}
        own, name = measure(heads[listing_task(heads)]), baselines(self.graph)["ranking"].name
        return {**own, "baselines": {name: measure(self.baselines["ranking"])}}

    def _compare(self, heads: Heads, questions: Questions, has_ratings: bool) -> Report:
        by = self._order_of(heads, has_ratings)
        order = order_by(by, heads, self.graph.scale)
        report: Report = {"by": by} if self.criteria else {}
        if has_ratings and "rating" in heads:
            report |= self._of_ratings(heads["rating"], questions("rating"))
        report = joined(report, self._of_lists(order, questions("ranking")))
        for name in report.keys() & BREAKDOWNS:
            report[name] = {band: report[name][band] for band in BANDS if band in report[name]}
        others = {
            model.name: _numbers_in(self.measure(self.baselines[task], task, questions(task)))
            for task, model in baselines(self.graph).items()
            if has_ratings or task == "ranking"
        }
        for number, name in enumerate(self.graph.relation.domains):
            is_its = torch.from_numpy(self.graph.item_domains() == number).to(self.group.device)
            own = self._of_lists(order, _within(questions("ranking"), is_its), is_its)
            if has_ratings and "rating" in heads:
                own = self._of_ratings(heads["rating"], _within(questions("rating"), is_its)) | own
            report.setdefault("by_domain", {})[name] = _numbers_in(own)
        return {**report, "baselines": others}

    def _order_of(self, heads: Heads, has_ratings: bool) -> By:
        criteria, offered = self.criteria or Criteria(), orders_of(heads)
        if criteria.relevant is not None and not has_ratings:
            raise UserError("--relevant needs ratings, in the run's data and in the pairs. Leave it out.")
        return criteria.by or next(by for by in offered if by != "liked" or criteria.relevant is not None)

    def _of_ratings(self, head: Head, questions: Iterable[Question]) -> Report:
        scale = self.graph.scale
        assert scale
        card = RatingCard(self.group, self._item_degrees)
        for question in questions:
            ratings = question.asked.values.double() * scale.deviation + scale.mean
            card.add(question, predict(head, question, self.graph) - ratings)
        return card.report()

    def _of_lists(self, order: Order, questions: Iterable[Question], allowed: Tensor | None = None) -> Report:
        """Over all unseen items, or those that are ``allowed``."""
        criteria, lister = (
            self.criteria or Criteria(),
            Lister(order, self.baselines["ranking"], self.graph, allowed),
        )
        card = ListCard(criteria.cutoffs, self.group, self._item_degrees)
        length = min(max(criteria.cutoffs), self.graph.items.count)
        for seen, asked in questions:
            if criteria.relevant is not None and self.graph.scale:
                asked = asked.without(asked.values < self.graph.scale.standardised(criteria.relevant))
            card.add(Question(seen, asked), lister(seen, length, criteria.include_seen)[1])
        return {name: value for name, value in card.report().items() if self.criteria or name in TASK_OF}

    @cached_property
    def _item_degrees(self) -> Tensor | None:
        return item_degrees_of(self.graph, self.group) if self.criteria else None


def _within(questions: Iterable[Question], is_kept: Tensor) -> Iterator[Question]:
    """Only the pairs of some known items."""
    is_other = torch.cat([~is_kept, is_kept.new_ones(1)])
    for seen, asked in questions:
        yield Question(seen, asked.without(is_other[asked.targets.clamp(max=len(is_kept))]))


def _numbers_in(report: Report) -> Metrics:
    return {name: value for name, value in report.items() if not isinstance(value, dict)}
