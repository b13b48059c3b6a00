"""Data with a planted structure, and shortcuts for seeing whether a model has found it."""

import numpy as np
import pandas as pd
import pyarrow as pa
import torch
from sklearn.metrics import roc_auc_score

import gaedist
from gaedist.inference.evaluation import Evaluator
from gaedist.inference.metrics import main_metric
from gaedist.inference.questions import Validation
from gaedist.ops import Key
from gaedist.parallel.group import Group
from gaedist.runs import Run
from gaedist.sampling import HopSampler
from tests.support.data import predictions


def pairs_where(chances, seed=0):
    user, item = np.nonzero(np.random.default_rng(seed).random(chances.shape) < chances)
    return pd.DataFrame({"user": user, "item": item})


def alike(rows, columns, groups=4):
    return np.arange(rows)[:, None] % groups == np.arange(columns) % groups


def blocks(nodes=160, within=0.25, across=0.004, seed=0):
    """Undirected links, mostly within four blocks."""
    links = pairs_where(np.triu(np.where(alike(nodes, nodes), within, across), 1), seed)
    return links.set_axis(["source", "target"], axis=1)


def genres(users=120, items=80, within=0.45, across=0.01):
    """Clicks, mostly within a user's genre."""
    return pairs_where(np.where(alike(users, items), within, across))


def everyone(users, items):
    return pd.MultiIndex.from_product([users, items], names=["user", "item"]).to_frame(index=False)


class Fitted:
    """A run on one partition, with two steps an epoch. ``model`` has the settings of that section."""

    def __init__(self, folder, data, name, epochs, lr=0.02, options=None, **model):
        edges = sum(map(len, data.values())) if isinstance(data, dict) else len(data)
        train = {
            "epochs": epochs,
            "lr": lr,
            "batch_edges": edges // (1 if "source" in data else 2),
            "refit": False,
        }
        settings = {"model": model, "train": train, "split.valid_share": 0.1}
        self.folder, options = folder, {"partitions": 1} | (options or {})
        self.report = gaedist.train(data, folder, model=name, config=settings, **options)
        self.run = Run.open(gaedist.storage.place(folder))
        self.graph = self.run.graph()
        self.task = self.run.model.tasks(self.graph)[0]

    def head(self):
        return self.run.head(self.task, self.graph, Group())

    def sampler(self, head):
        return HopSampler(self.graph, Group(), Key(0), 1, head.asked_share, 0, reach=head.reach)

    def score(self, head):
        """The main metric on the validation edges, for a head that a test has changed."""
        baselines, metric = (
            {"ranking": self.run.baseline("ranking", self.graph, Group())},
            main_metric(self.task, self.graph),
        )
        return Evaluator(self.graph, Group(), baselines).check(head, metric, Validation(self.graph, Group()))[
            metric
        ]

    def rows(self, ids, side="items"):
        return torch.from_numpy(getattr(self.graph, side).rows(pa.chunked_array([np.asarray(ids)])))

    def exported(self, name):
        gaedist.export(self.folder, self.folder.parent / "export")
        return pd.read_parquet(self.folder.parent / f"export/{name}.parquet")

    def vectors(self):
        """Of the nodes, by id."""
        nodes = self.exported("nodes")
        return np.stack(nodes.loc[nodes["node"].astype(int).argsort(), "vector"])

    def separation(self, pairs, truth):
        return roc_auc_score(truth, predictions(self.folder, pairs))
