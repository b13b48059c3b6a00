#!/usr/bin/env python3
"""Ratings a second of gcmc, beside the same model and sizes on PyG's LinkNeighborLoader. Needs the pyg extra.

Only ratings that enter the loss count. Our time is that of the whole training stage, with building the
adjacency and the items' codes; PyG's leaves out building its loader and its first step. Both hide a step's
targets from its messages. PyG is tried at several batch sizes, among them ours.

    gcmc_speed.py DIR        DIR holds train.parquet and test.parquet, from make_graph.py --users 48000
"""

import argparse
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from measure import show
from peer_gnn import pyg_batches, read
from torch import nn
from torch_geometric.utils import scatter

import gaedist
from gaedist.runs import Run
from gaedist.storage import place


class Gcmc(nn.Module):
    """With stacked levels and the left norm. As in ours, an input row holds a message for each level."""

    def __init__(self, nodes: int, sizes):
        super().__init__()
        self.levels, self.dropout = len(sizes.levels), sizes.dropout
        hidden = sizes.hidden // self.levels * self.levels
        self.messages = nn.Embedding(nodes * self.levels, hidden // self.levels)
        nn.init.normal_(self.messages.weight, std=0.03)
        self.dense, self.mix = nn.Linear(hidden, sizes.k, False), nn.Linear(sizes.bases, self.levels, False)
        self.bases = nn.Parameter(torch.stack([torch.eye(sizes.k)] * sizes.bases))

    def forward(self, node_ids, seeds, source, target, level, pairs):
        kept = (torch.rand(len(node_ids)) >= self.dropout)[source].nonzero()[:, 0]
        degrees = torch.bincount(target, minlength=seeds).clamp(min=1) * (1 - self.dropout)
        source, target, level = source[kept], target[kept], level[kept]
        messages = self.messages.weight.index_select(0, node_ids[source] * self.levels + level)
        sums = scatter(messages, target * self.levels + level, dim_size=seeds * self.levels).view(seeds, -1)
        codes = self.dense(nn.functional.dropout((sums / degrees[:, None]).relu(), self.dropout))
        items = codes.index_select(0, pairs[1])
        products = [(each.index_select(0, pairs[0]) * items).sum(1) for each in codes @ self.bases]
        return self.mix(torch.stack(products, 1))


def ours(data: Path, epochs: float):
    """Ratings a second, ratings a step, and the model's settings."""
    with TemporaryDirectory() as folder:
        graph, run = Path(folder, "graph"), Path(folder, "run")
        gaedist.prepare(data / "train.parquet", graph, set={"split.valid_share": 0})
        for length in (0.1, epochs):  # the first one compiles
            report = gaedist.train(graph, run, model="gcmc", set={"train.epochs": length}, overwrite=True)
        opened = Run.open(place(run))
    model, batch_edges = opened.model, opened.manifest["config"]["train"]["batch_edges"]
    assert (model.accumulate, model.norm) == ("stack", "left"), "The peer is another model."
    return report["edges_per_second"] * model.asked_share, round(batch_edges * model.asked_share), model


def theirs(data: Path, sizes, batch: int, seconds: float) -> float:
    (user, item, rating), _, nodes = read(data)
    level = torch.searchsorted(torch.tensor(sizes.levels), rating)
    model = Gcmc(nodes, sizes)
    optimizer = torch.optim.Adam(model.parameters(), 0.01, fused=True)
    batches = pyg_batches(user, item, level, nodes, argparse.Namespace(fanout=sizes.fanout, batch=batch))
    next(batches)

    def step() -> int:
        messages, pairs, truth = next(batches)
        nn.functional.cross_entropy(model(*messages, pairs), truth).backward()
        optimizer.step()
        optimizer.zero_grad()
        return len(truth)

    step()
    began, ratings = time.perf_counter(), 0
    while time.perf_counter() - began < seconds:
        ratings += step()
    return ratings / (time.perf_counter() - began)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--epochs", type=float, default=10, help="of ours")
    parser.add_argument("--seconds", type=float, default=8, help="of PyG, for each batch size")
    parser.add_argument("--batches", type=int, nargs="*", default=[2**12, 2**16, 2**20])
    args = parser.parse_args()
    speed, own_batch, sizes = ours(args.data, args.epochs)
    show(peer="gaedist", batch=own_batch, ratings_per_second=round(speed), threads=torch.get_num_threads())
    speeds = {}
    for batch in sorted({*args.batches, own_batch}):
        speeds[batch] = theirs(args.data, sizes, batch, args.seconds)
        show(peer="pyg", batch=batch, ratings_per_second=round(speeds[batch]))
    show(times_pyg_at_its_best=speed / max(speeds.values()), times_pyg_at_our_batch=speed / speeds[own_batch])
