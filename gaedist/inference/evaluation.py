"""A model's metrics beside its baselines'."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from gaedist import progress
from gaedist.graph import Graph
from gaedist.inference.metrics import Metrics, ranking_metrics, rating_metrics
from gaedist.inference.questions import Pairs, Question, Validation
from gaedist.models import Head, Task, baselines
from gaedist.parallel.group import Group

Heads = Mapping[Task, Head]
Questions = Callable[[Task], Iterable[Question]]


def listing_task(tasks: Iterable[Task]) -> Task:
    """Which head makes lists: ranking by predicted rating favours obscure items, so it comes second."""
    return "ranking" if "ranking" in tasks else "rating"


@dataclass(frozen=True)
class Evaluator:
    graph: Graph
    group: Group
    baselines: Heads

    def measure(self, head: Head, task: Task, questions: Iterable[Question]) -> Metrics:
        if task == "rating":
            return rating_metrics(head, questions, self.graph, self.group)
        return ranking_metrics(head, self.baselines["ranking"], questions, self.group)

    def on_validation(self, heads: Heads, validation: Validation) -> dict[str, Any]:
        return self._compare(
            heads, lambda task: validation.questions(to_rank=task == "ranking"), has_ratings=True
        )

    def on_pairs(self, heads: Heads, pairs: Pairs) -> dict[str, Any]:
        """Hides the pairs from the encoders and from the filter of seen items."""
        ranked = pairs if heads[listing_task(heads)].lists_by_product else pairs.of_some_users()
        total = 2 * len(ranked) + pairs.has_ratings * (1 + ("rating" in heads)) * len(pairs)
        with progress.bar("Evaluating", total, "pairs", shown=self.group.leads) as bar:

            def questions(task: Task) -> Iterable[Question]:
                for question in (ranked if task == "ranking" else pairs).questions(hide=True):
                    yield question
                    bar.advance(len(question.asked.targets) * self.group.size)

            counts = {"pairs": len(pairs)} | (
                {"ranked_pairs": len(ranked)} if len(ranked) < len(pairs) else {}
            )
            return {**self._compare(heads, questions, pairs.has_ratings), **counts, **pairs.unknown}

    def _compare(self, heads: Heads, questions: Questions, has_ratings: bool) -> dict[str, Any]:
        metrics: Metrics = {}
        if has_ratings and "rating" in heads:
            metrics |= self.measure(heads["rating"], "rating", questions("rating"))
        metrics |= self.measure(heads[listing_task(heads)], "ranking", questions("ranking"))
        others = {
            model.name: self.measure(self.baselines[task], task, questions(task))
            for task, model in baselines(self.graph).items()
            if has_ratings or task == "ranking"
        }
        return {**metrics, "baselines": others}
