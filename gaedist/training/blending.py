"""What each worker does for ``blend``: take finished runs' heads, and weigh them on the validation edges."""

import time
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from gaedist.graph import Graph
from gaedist.inference.lists import Lister
from gaedist.inference.orders import Order
from gaedist.inference.questions import Question
from gaedist.models import SolvedHead
from gaedist.models.blends import Blended
from gaedist.ops import Edges, search
from gaedist.parallel.group import Group
from gaedist.runs import Run
from gaedist.storage import Place
from gaedist.training.checkpoints import Stage
from gaedist.training.plan import Plan
from gaedist.training.settings import RunConfig

CANDIDATES, NEWTON_STEPS, RIDGE = 50, 12, 1e-3


def fit_blend(data: Place, config: RunConfig, runs: Sequence[Run], group: Group) -> dict[str, Any]:
    return _BlendPlan(data, config, runs, group).run()


class _BlendPlan(Plan):
    def __init__(self, data: Place, config: RunConfig, runs: Sequence[Run], group: Group) -> None:
        super().__init__(data, Graph(data / "graph"), config, group)
        self._runs = runs

    @torch.no_grad()
    def _solve(self, name: str, head: SolvedHead, stage: Stage, all_edges: bool) -> None:
        if not isinstance(head, Blended):
            return super()._solve(name, head, stage, all_edges)
        began = time.monotonic()
        for run, member in zip(self._runs, head.members, strict=True):
            (run.as_validated() or run).fill(member, head.task)
        head.weights.copy_(self._for_ratings(head) if head.task == "rating" else self._for_lists(head))
        for run, member in zip(self._runs, head.members, strict=True) if all_edges else ():
            run.fill(member, head.task)
        stage.seconds = time.monotonic() - began
        return None

    def _for_ratings(self, head: Blended) -> Tensor:
        """Least squares."""
        sums = head.weights.new_zeros(len(head.weights), len(head.weights) + 1).double()
        for question in self.validation.questions(to_rank=False):
            terms = head.terms(*question).double()
            sums += terms.T @ torch.cat([terms, question.asked.values[:, None]], 1)
        gram, aims = self.group.sum(sums).split(len(sums), 1)
        return _solved(gram, aims[:, 0])

    def _for_lists(self, head: Blended) -> Tensor:
        """The likeliest weights of a softmax over the items that any member lists, by Newton's method."""
        listers = [Lister(Order(member, None), None, self.graph) for member in head.members]
        parts = [self._candidates(head, listers, each) for each in self.validation.questions(to_rank=True)]
        weights = torch.zeros_like(head.weights).double()
        for _ in range(NEWTON_STEPS):
            sums = weights.new_zeros(len(weights), len(weights) + 1)
            for edges, terms in parts:
                chances, hits = edges.softmax(terms @ weights), edges.values.double()
                centred = terms - edges.each_source(terms * chances[:, None])[edges.owners]
                expected = chances * edges.each_edge(edges.each_source(hits))
                sums += centred.T @ torch.cat([centred * expected[:, None], hits[:, None]], 1)
            curvature, slope = self.group.sum(sums).split(len(sums), 1)
            weights += _solved(curvature, slope[:, 0]) / 2  # whole steps can overshoot
        return weights

    def _candidates(
        self, head: Blended, listers: Sequence[Lister], question: Question
    ) -> tuple[Edges, Tensor]:
        """With the value 1 where they are asked, and their terms."""
        seen, asked = question
        items = torch.cat([lister(seen, min(CANDIDATES, self.graph.items.count))[1] for lister in listers], 1)
        firsts = torch.arange(len(items) + 1, device=items.device) << 32
        keys = (firsts[:-1, None] | items)[items >= 0].unique()
        edges = Edges(
            seen.sources, torch.searchsorted(keys, firsts), keys.int(), search(asked.keys(), keys)[0].float()
        )
        return edges, head.terms(seen, edges).double()


def _solved(matrix: Tensor, vector: Tensor) -> Tensor:
    """With a little ridge, since members may be alike."""
    return torch.linalg.solve(matrix + (RIDGE * matrix.diagonal() + 1e-9).diag(), vector)
