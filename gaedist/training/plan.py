"""What each worker does for ``train``: the baselines, the model's heads one by one, and the report."""

import time
from collections.abc import Iterator
from typing import Any

import torch

from gaedist import progress
from gaedist.errors import UserError
from gaedist.graph import Graph
from gaedist.inference.evaluation import Evaluator
from gaedist.inference.metrics import Metrics, main_metric
from gaedist.inference.questions import Pairs, Validation
from gaedist.models import Head, Layout, Model, SolvedHead, Task, TrainedHead, baselines
from gaedist.models.side import Described
from gaedist.ops import Edges, Key
from gaedist.parallel.group import Group
from gaedist.runs import Run, baseline_stage, validated_stage
from gaedist.sampling import BlockSampler, HopSampler, KeySampler, own_users, sweep
from gaedist.storage import Place
from gaedist.training.checkpoints import Checkpoints, Stage
from gaedist.training.continuation import Earlier
from gaedist.training.loop import Loop
from gaedist.training.schedule import Schedule
from gaedist.training.settings import RunConfig, TrainSettings

Blocks = tuple[Graph, Group, Key, int, float, int, bool, float]
"""The arguments that all samplers take."""


def fit(
    data: Place, config: RunConfig, has_new_test: bool, earlier: Run | None, group: Group
) -> dict[str, Any]:
    """Train on the graph in a run's ``data`` folder, or go on from its checkpoint.

    Args:
        has_new_test: Whether the test pairs were added after the graph was built, and so may be in it.
        earlier: A run whose weights to start from.

    Returns:
        The content of the run's manifest.
    """
    if has_new_test:
        refuse_known_test_pairs(data / "graph", group)
    return Plan(data, Graph(data / "graph"), config, group, earlier).run()


def refuse_known_test_pairs(graph_folder: Place, group: Group) -> None:
    graph = Graph(graph_folder)
    if leaked := Pairs.held_out(graph.test_rows(), graph, group).count_in_graph():
        raise UserError(
            f"{leaked:,} test pairs are also edges of the stored graph, so the test would flatter the model. "
            "Give the test file to 'gaedist prepare --test', which keeps them out."
        )


class Plan:
    def __init__(
        self, data: Place, graph: Graph, config: RunConfig, group: Group, earlier: Run | None = None
    ) -> None:
        self.graph, self.group = graph, group
        self.checkpoints = Checkpoints(data, group, config.checkpoints.seconds)
        model = config.model.as_of(self.checkpoints.revision)
        self.config = config.model_copy(update={"model": model}).resolved(graph)
        self.earlier = earlier and Earlier(earlier, graph, group)
        self.validation = Validation(graph, group, self.earlier.has if self.earlier else None)
        self.baselines: dict[Task, Head] = {}
        self.evaluator = Evaluator(graph, group, self.baselines)

    def run(self) -> dict[str, Any]:
        model, stages, test = self.config.model, self.checkpoints.stages, self.graph.test_rows()
        if self.group.leads and baseline_stage("ranking") in stages:
            name, stage = list(stages.items())[-1]
            progress.say(f"Resuming from the checkpoint at step {stage.step} of the {name} stage.")
        if self.earlier:
            layout = Layout(self.graph, self.group, self.config.tables)
            for task in model.tasks(self.graph):
                self.earlier.refuse_other(model.build(task, layout), layout)
        for task in baselines(self.graph):
            self.fit_baseline(task)
        heads = {task: self.fit_head(task, model, task) for task in model.tasks(self.graph)}
        reports = {"validation": self.evaluator.on_validation(heads, self.validation)}
        if self.config.train.refit and self.graph.relation.valid_edges:
            for task in heads:
                heads[task] = self.fit_head(f"{task}-refit", model, task, repeats=stages[task])
        if test:
            reports["test"] = self.evaluator.on_pairs(heads, Pairs.held_out(test, self.graph, self.group))

        final = {name.removesuffix("-refit"): stage.weights for name, stage in stages.items()}
        final |= {validated_stage(task): stages[task].weights for task in heads if f"{task}-refit" in stages}
        own = {name: stage for name, stage in stages.items() if not name.endswith("-baseline")}
        seconds = sum(stage.seconds for stage in own.values())
        edges = self.graph.train_edges * sum(each.epochs for each in own.values() if not each.is_pretraining)
        return {
            "config": self.config.model_dump(mode="json"),
            "revision": self.checkpoints.revision,
            **({"lineage": self.earlier.lineage()} if self.earlier else {}),
            "weights": {name: weights.model_dump() for name, weights in final.items() if weights},
            "stages": {
                name: stage.model_dump(include={"epochs", "seconds", "checks"}) for name, stage in own.items()
            },
            "report": {**reports, "train_seconds": seconds, "edges_per_second": edges / seconds},
        }

    def fit_baseline(self, task: Task) -> None:
        self.baselines[task] = self.fit_head(baseline_stage(task), baselines(self.graph)[task], task)

    def fit_head(
        self,
        name: str,
        model: Model,
        task: Task,
        repeats: Stage | None = None,
        pause_epoch: float | None = None,
    ) -> Head:
        """Fit a head as the stage ``name``.

        Args:
            repeats: An earlier stage to train as long as, on the validation edges too.
            pause_epoch: Where to leave the stage unfinished, as ``Loop.run`` does.
        """
        stages, key = self.checkpoints.stages, Key.of(self.config.seed, task)
        if self.earlier:  # or each run of a line would ask for the same edges
            key = key.then(self.earlier.generation)
        layout = Layout(self.graph, self.group, self.config.tables, repeats is not None)
        head = model.build(task, layout, key.bits)
        if name in stages and self._restore(stages[name], head):
            return head
        for table, embedding in head.embeddings().items():
            embedding.initialise(key.then(table))
        if isinstance(head, TrainedHead) and self.earlier:
            self.earlier.start(head)
        if isinstance(head, TrainedHead) and name not in stages:
            self._pretrain(name, head, key, all_edges=repeats is not None)
        stage = stages.setdefault(name, Stage())
        if isinstance(head, TrainedHead):
            if not stage.resume_from:
                self._solve_parts(model.name, head, stage, all_edges=repeats is not None)
            if not self._loop(name, head, stage, key, repeats).run(stage, pause_epoch):
                return head
        elif isinstance(head, SolvedHead):
            self._solve(model.name, head, stage, all_edges=repeats is not None)
        self._finish(name, stage, head)
        return head

    def _restore(self, stage: Stage, head: Head) -> bool:
        """Returns whether the stage is done. If so, the head gets any weights that it has kept."""
        if stage.done and stage.weights:
            self.checkpoints.snapshots.load(stage.weights, head)
        return stage.done

    def _finish(self, name: str, stage: Stage, head: Head) -> None:
        for earlier in self.checkpoints.stages.values():
            if earlier.is_pretraining:  # this stage's weights replace them
                earlier.weights = None
        stage.weights = stage.weights or self.checkpoints.snapshots.save(name, head)
        stage.done, stage.resume_from = True, None
        self.checkpoints.commit()

    def _pretrain(self, head_name: str, head: TrainedHead, key: Key, all_edges: bool) -> None:
        settings = self._settings(head)
        for label, length in head.pretraining().items():
            name, blocks = f"{head_name}-{label}", self._blocks(head, key.then(label), all_edges)
            sampler = _sampler(head, blocks) if head.pretrains_on_edges else KeySampler(*blocks)
            schedule = Schedule.fixed(length * (sampler.steps_per_epoch if head.pretrains_on_edges else 1))
            stage = self.checkpoints.stages.setdefault(name, Stage(is_pretraining=True, schedule=schedule))
            if not self._restore(stage, head):
                head.begin(sampler, label, stage.step)
                Loop(name, head, sampler, settings.lr, dict, self.checkpoints).run(stage)
                self._finish(name, stage, head)

    def _settings(self, head: TrainedHead) -> TrainSettings:
        return self.config.train.for_ranking() if head.task == "ranking" else self.config.train

    def _blocks(self, head: TrainedHead, key: Key, all_edges: bool) -> Blocks:
        steps = self._settings(head).steps_per_epoch(self.graph)
        return self.graph, self.group, key, steps, head.asked_share, head.fanout, all_edges, head.cold_share

    def _loop(self, name: str, head: TrainedHead, stage: Stage, key: Key, repeats: Stage | None) -> Loop:
        settings, blocks = self._settings(head), self._blocks(head, key, all_edges=repeats is not None)
        sampler = _sampler(head, blocks)
        steps, relation = sampler.steps_per_epoch, self.graph.relation
        head.begin(sampler, None, stage.step)
        if self.earlier:
            settings = self.earlier.settings(settings, head.task)
        if repeats:
            settings = settings.model_copy(update={"epochs": repeats.best_epoch or repeats.epochs})
        stage.schedule = stage.schedule or Schedule.of(settings, steps, can_validate=relation.valid_edges > 0)

        def validate() -> Metrics:
            return (
                {}
                if repeats
                else self.evaluator.check(head, main_metric(head.task, self.graph), self.validation)
            )

        return Loop(name, head, sampler, settings.lr, validate, self.checkpoints)

    def _solve_parts(self, name: str, head: TrainedHead, stage: Stage, all_edges: bool) -> None:
        """Some terms of a prior mean follow from the edges alone."""
        for table in (each for each in head.embeddings().values() if isinstance(each, Described)):
            for part in (each for each in table.mean if isinstance(each, SolvedHead)):
                with table.keeping_trained_rows():
                    self._solve(name, part, solving := Stage(), all_edges)
                stage.seconds += solving.seconds

    def _solve(self, name: str, head: SolvedHead, stage: Stage, all_edges: bool) -> None:
        began, users = time.monotonic(), own_users(self.graph, self.group)

        def passes() -> Iterator[Edges]:
            stage.epochs += 1
            with progress.bar(f"Fitting {name}", len(users), "users", shown=self.group.leads) as bar:
                for _, rows in sweep(self.graph, self.group, users):
                    yield rows.edges if all_edges else rows.edges.without(rows.held_out)
                    bar.advance(len(rows.edges.sources))

        with torch.no_grad():
            head.solve(passes)
        stage.seconds = time.monotonic() - began


def _sampler(head: TrainedHead, blocks: Blocks) -> BlockSampler:
    return HopSampler(*blocks, reach=head.reach) if head.reach else BlockSampler(*blocks)
