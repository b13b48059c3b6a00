"""Small made-up data, and shortcuts for looking into graphs and runs."""

import numpy as np
import pandas as pd
import torch

import gaedist
from gaedist.api.training_data import stored_graph
from gaedist.graph import Graph
from gaedist.ops import Edges
from gaedist.parallel.group import Group
from gaedist.runs import Run

QUICK = {"model.k": 6, "train.epochs": 2}
CPU = torch.device("cpu")


def made_up_ratings(users=300, items=120, seed=0):
    """Rank-3 tastes. Users pick mostly within one of four genres."""
    rng = np.random.default_rng(seed)
    same_genre = np.arange(users)[:, None] % 4 == np.arange(items) % 4
    user, item = np.nonzero(
        rng.random((users, items)) < np.where(same_genre, 0.7, 0.12) * rng.uniform(0.3, 1.3, items)
    )
    taste = rng.normal(size=(users, 3)) @ rng.normal(size=(3, items)) * 0.55 + rng.normal(0, 0.4, items)
    rating = np.clip(np.round(3.2 + taste[user, item] + rng.normal(0, 0.3, len(user))), 1, 5)
    return pd.DataFrame({"user": user, "item": item, "rating": rating}).sample(frac=1, random_state=seed)


def graph_of(data, folder, **options):
    gaedist.prepare(data, folder, **options)
    return Graph(stored_graph(folder)[0])


def edges_of(graph):
    """All edges with their raw ids and ratings, sorted."""
    edges, held_out = graph.rows(np.arange(graph.users.count), CPU)
    scale = graph.scale
    table = pd.DataFrame(
        {
            "user": graph.users.ids(edges.sources[edges.owners].numpy()).to_pylist(),
            "item": graph.items.ids(edges.targets.numpy()).to_pylist(),
            "rating": (edges.values * scale.deviation + scale.mean).numpy().round(3) if scale else 1.0,
            "held_out": held_out.bool(),
        }
    )
    return table.sort_values(["user", "item"], ignore_index=True)


def weights_of(folder, model=None):
    run = Run.open(gaedist.storage.place(folder)).to_serve(model)
    graph, weights = run.graph(), {}
    for task in run.model.tasks(graph):
        head = run.head(task, graph, Group())
        tensors = head.state_dict() | {name: each.table.values for name, each in head.embeddings().items()}
        weights |= {f"{task}.{name}": tensor for name, tensor in tensors.items()}
    return weights


def same_weights(first, second, model=None):
    first, second = weights_of(first, model), weights_of(second, model)
    return first.keys() == second.keys() and all(torch.equal(first[name], second[name]) for name in first)


def predictions(run, pairs, **options):
    return gaedist.predict(run, pairs, **options)["prediction"].to_numpy()


def random_edges(degrees, targets, seed):
    generator = torch.Generator().manual_seed(seed)
    chosen = [torch.randperm(targets, generator=generator)[:degree].sort().values for degree in degrees]
    flat = torch.cat([torch.zeros(0, dtype=torch.int64), *chosen]).int()
    counts = torch.tensor([len(each) for each in chosen], dtype=torch.int64)
    return Edges.of(torch.arange(len(degrees)) * 3, counts, flat, torch.randn(len(flat), generator=generator))
