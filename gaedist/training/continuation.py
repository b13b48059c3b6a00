"""``train --from``: an earlier run's weights as the start of a new run's, on other ids and edges."""

from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor

from gaedist.errors import UserError
from gaedist.graph import Graph
from gaedist.models import Embedding, Head, Layout, SolvedHead, Task, TrainedHead
from gaedist.ops import Edges, search
from gaedist.parallel.group import Group
from gaedist.runs import Run
from gaedist.training.settings import TrainSettings

LEAST_SHARE, SHARE_PER_NOVELTY = 0.06, 0.6
"""Of a first training's epochs: always, and for the share of the edges that is new."""
RATE = 0.5  # as a share of ``train.lr``; new rows take longer strides
FEWEST_STEPS = 60  # in which a new row can get to its place


class Earlier:
    def __init__(self, run: Run, graph: Graph, group: Group) -> None:
        self._run, self._old, self._new, self._group = run, run.graph(), graph, group
        self.generation = run.generation + 1
        if bool(self._old.scale) != bool(graph.scale):
            raise UserError("Only one of --from's run and this data has ratings. Train without --from.")
        if self._old.relation.links != graph.relation.links:
            raise UserError("--from's run and this data differ in --links. Train without --from.")

    def lineage(self) -> dict[str, Any]:
        return {"generation": self.generation, "first_epochs": self._first_epochs}

    def settings(self, given: TrainSettings, task: Task) -> TrainSettings:
        """Short and fixed: the few new validation edges could not tell when to stop."""
        degrees, is_new = self._new.item_degrees(), self._rows["items"] < 0
        novelty = max(1 - self._old.edges / self._new.edges, degrees[is_new].sum() / degrees.sum())
        first = self._first_epochs[task]
        share = max(LEAST_SHARE, SHARE_PER_NOVELTY * novelty, novelty**2)
        epochs = min(max(share * first, FEWEST_STEPS / given.steps_per_epoch(self._new)), first)
        return given.filled(epochs=float(epochs)).model_copy(update={"lr": RATE * given.lr})

    def refuse_other(self, head: Head, layout: Layout) -> None:
        """Unless the earlier run's weights fit this head."""
        model = self._run.model
        if head.task not in model.tasks(self._old):
            raise UserError(f"--from's run has no {head.task} head. Train without --from.")
        if any(each.learns and each.stands_for is None for each in head.embeddings().values()):
            raise UserError(
                f"A {model.name} model cannot be continued: its codes are fitted to all nodes at once."
            )
        if isinstance(head, TrainedHead) and _shapes(head) != _shapes(
            model.build(head.task, layout._replace(graph=self._old))
        ):
            raise UserError(
                f"These settings give other weights than --from's {model.name} run has. Leave them out."
            )

    @torch.no_grad()
    def start(self, head: Head) -> None:
        """Copy the dense weights, and the rows of the ids and features that both runs have."""
        earlier = self._run.head(head.task, self._old, self._group)
        weights, tables = earlier.state_dict(), earlier.embeddings()
        head.load_state_dict({key: weights.get(key, value) for key, value in head.state_dict().items()})
        # A solved part goes on from its earlier rows, so that its columns keep their meaning.
        solved = [part.items for part in head.modules() if isinstance(part, SolvedHead)]
        for key, table in head.embeddings().items():
            if (
                (table.learns or table in solved)
                and key in tables
                and tables[key].stands_for == table.stands_for
            ):
                self._copy_rows(tables[key], table)

    def has(self, edges: Edges) -> Tensor:
        """A mask of the edges that the earlier graph has too. Some run before may have trained on them."""
        users, items = self._rows["users"][edges.sources.cpu().numpy()], self._rows["items"]
        old = self._old.rows(np.where(users < 0, self._old.users.count, users), edges.targets.device).edges
        targets = torch.from_numpy(items[edges.targets.cpu().numpy()]).to(edges.targets.device)
        return search(old.keys(), edges.owners << 32 | targets.clamp(min=0))[0] & (targets >= 0)

    def _copy_rows(self, old: Embedding, new: Embedding) -> None:
        table, places = new.table, self._rows.get(str(new.stands_for), np.arange(new.nodes))[: new.nodes]
        new.is_behind = torch.ones_like(table.values[:, 0], dtype=torch.bool)
        for block in table.group.in_step(table.owned_blocks(), slice(0, 0)):
            wanted = torch.from_numpy(places[table.owned.start :][block]).to(table.values.device)
            kept = ((wanted >= 0) & (wanted < old.nodes)).nonzero()[:, 0]
            rows, (positions,) = old.table.lookup(wanted[kept].int())
            table.values[block.start + kept] = rows.index_select(0, positions)
            new.is_behind[block.start + kept] = False
        table.changed()

    @cached_property
    def _first_epochs(self) -> dict[str, float]:
        """By head, how long the first run of this line trained."""
        manifest = self._run.manifest
        own = {task: manifest["stages"][task]["epochs"] for task in self._run.model.tasks(self._old)}
        return dict(manifest.get("lineage", {}).get("first_epochs", own))

    @cached_property
    def _rows(self) -> dict[str, np.ndarray]:
        """By what a table's rows stand for, each one's row in the earlier run, or -1."""
        rows = {}
        for side in ("users", "items"):
            old, new = getattr(self._old, side), getattr(self._new, side)
            found = old.rows(pa.chunked_array([new.ids(np.arange(new.count))]))
            columns = {
                name: at for at, name in enumerate(self._old.side.column_names(self._old.set_of(side)))
            }
            rows[side] = np.where(found < old.count, found, -1)
            rows[f"{side} features"] = np.array(
                [columns.get(name, -1) for name in self._new.side.column_names(self._new.set_of(side))],
                np.int64,
            )
        if (rows["items"] < 0).all():
            raise UserError(
                "--from's run knows none of these items. Check the data, or train without --from."
            )
        return rows


def _shapes(head: Head) -> dict[str, Any]:
    """What must agree. The tables of side data may come and go."""
    shapes = {name: tuple(weight.shape) for name, weight in head.named_parameters()}
    shapes |= {name: (part.items.k,) for name, part in head.named_modules() if isinstance(part, SolvedHead)}
    return shapes | {"items": (head.items.table.width, head.items.unit)}
