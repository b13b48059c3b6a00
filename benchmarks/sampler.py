#!/usr/bin/env python3
"""Our two-hop sampler beside pyg-lib's, in one process. It needs the pyg extra.

Both get the same training edges, seeds and fan-outs, and return each hop's edges with their ends numbered
from 0, for the last hop too. Ours also fetches each edge's rating, which pyg-lib leaves to its caller.
pyg-lib expands a node once, while ours samples all nodes reached so far at each hop, so ours draws more
edges. pyg-lib's sampler is serial, so the default is one thread for both.

    sampler.py DIR        DIR holds train.parquet, from make_graph.py --users 48000
"""

import argparse
import statistics
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from measure import show
from pyg_lib.sampler import hetero_neighbor_sample

import gaedist
from gaedist.api.training_data import stored_graph
from gaedist.graph import Graph
from gaedist.ops import Key, cpu, use_threads
from gaedist.parallel.group import Group
from gaedist.sampling import OTHER, SIDES, HopSampler, Reach

CASES = [(1024, (10, 10)), (1024, (25, 10)), (16_384, (10, 10)), (16_384, (25, 10)), (16_384, (64, 32))]
"""How many ratings give their two ends as seeds, and the fan-outs."""


def ours(sampler: HopSampler):
    def sample(seeds, number: int) -> int:
        hops = sampler.hops(seeds, Key.of(number))
        for side in SIDES:  # in training, the table that lends the rows does this
            cpu.distinct(torch.cat([hops[-1][side].own.int(), hops[-1][OTHER[side]].others]))
        return sum(len(hop[side].others) for hop in hops for side in SIDES)

    return sample


def theirs(sampler: HopSampler):
    edges = {(side, "to", OTHER[side]): sampler.bipartite[side].own for side in SIDES}
    offsets = {relation: each.offsets for relation, each in edges.items()}
    targets = {relation: each.targets.long() for relation, each in edges.items()}
    fanouts = {relation: list(sampler.reach.fanouts) for relation in edges}

    def sample(seeds, number: int) -> int:
        return sum(map(len, hetero_neighbor_sample(offsets, targets, seeds, fanouts)[0].values()))

    return sample


def compare(graph: Graph, ratings: int, fanouts: tuple[int, ...], rounds: int) -> None:
    sampler = HopSampler(graph, Group(), Key(0), 1, 0, 0, reach=Reach(fanouts))
    known, engines = sampler.bipartite["users"].own, {"ours": ours(sampler), "pyg_lib": theirs(sampler)}
    seconds, edges = {name: [] for name in engines}, {}
    for number in range(rounds + 1):
        drawn = torch.randint(len(known.targets), (ratings,))
        users = torch.searchsorted(known.offsets, drawn, right=True) - 1
        seeds = {"users": users.unique(), "items": known.targets[drawn].long().unique()}
        for name, sample in engines.items():
            began = time.perf_counter()
            edges[name] = sample(seeds, number)
            seconds[name].append(time.perf_counter() - began)
    medians = {name: statistics.median(each[1:]) for name, each in seconds.items()}  # the first one compiles
    show(
        seed_ratings=ratings,
        fanouts=fanouts,
        **{f"{name}_edges": count for name, count in edges.items()},
        **{f"{name}_ms": 1000 * each for name, each in medians.items()},
        times_as_fast=medians["pyg_lib"] / medians["ours"],
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=30)
    args = parser.parse_args()
    with TemporaryDirectory() as folder:
        gaedist.prepare(args.data / "train.parquet", folder)
        use_threads(args.threads)
        torch.manual_seed(0)
        for case in CASES:
            compare(Graph(stored_graph(folder).folder), *case, args.rounds)
