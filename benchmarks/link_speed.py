"""``gae`` on 1 M generated nodes and 20 M links, beside the same model on PyG's LinkNeighborLoader.

It needs the pyg extra:  python benchmarks/link_speed.py WORK

Both sides learn a row of 32 for each node, under two convolutions that end in 16 columns. PyG trains until it
has our AUC on the validation links. Its clock leaves out loading and evaluation; ours includes validation.
"""

import argparse
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import torch
from measure import GAEDIST, ROOT, measure, show

from gaedist.inference.links import areas  # so PyG gets huge pages too

NODES, LINKS, COMMUNITIES, HELD_OUT = 1_000_000, 20_000_000, 200, 100_000
PEER_SETTINGS = ["500000,3,3,0.2", "500000,4,4,0.2", "250000,4,4,0.2"]


def generate(folder: Path) -> None:
    """Log-normal degrees. Four links in five stay within a community."""
    rng, size, count = np.random.default_rng(0), NODES // COMMUNITIES, round(1.04 * LINKS)
    weights = rng.lognormal(0, 0.8, size)
    communities = rng.integers(COMMUNITIES, size=(2, count))
    communities[1] = np.where(rng.random(count) < 0.8, *communities)
    ends = rng.permutation(NODES)[
        communities * size + rng.choice(size, (2, count), p=weights / weights.sum())
    ]
    keys = rng.permutation(np.unique((ends.min(0) * NODES + ends.max(0))[ends[0] != ends[1]]))
    folder.mkdir(parents=True, exist_ok=True)
    for name, part in zip(("valid", "train"), np.split(keys[: HELD_OUT + LINKS], [HELD_OUT]), strict=True):
        pq.write_table(
            pa.table({"source": part // NODES, "target": part % NODES}), folder / f"{name}.parquet"
        )


def peer(folder: Path, settings: str, target: float, most_seconds: float, check_seconds: float) -> None:
    from torch_geometric.data import Data
    from torch_geometric.loader import LinkNeighborLoader
    from torch_geometric.nn import GCNConv, SimpleConv
    from torch_geometric.utils import to_torch_csr_tensor, trim_to_layer

    train, valid = (
        torch.from_numpy(np.stack(pq.read_table(folder / f"{name}.parquet").columns))
        for name in ("train", "valid")
    )
    both = torch.cat([train, train.flip(0)], 1)
    batch, *fanouts, lr = map(float, settings.split(","))
    degrees = torch.bincount(both[0], minlength=NODES)
    loader = LinkNeighborLoader(
        Data(edge_index=both, num_nodes=NODES),
        list(map(int, fanouts)),
        edge_label_index=train,
        neg_sampling_ratio=1,
        batch_size=int(batch),
        shuffle=True,
    )
    rows, first, second = (
        torch.nn.Embedding(NODES, 32, sparse=True),
        SimpleConv(),
        GCNConv(32, 16, normalize=False, bias=False),
    )
    torch.nn.init.normal_(rows.weight, std=0.1)
    optimisers = torch.optim.SparseAdam(rows.parameters(), lr), torch.optim.Adam(second.parameters(), 0.01)

    def matrix(nodes, edges):
        """With self-loops, and the whole graph's degrees: a sampled sum stands for all neighbours."""
        own, (senders, receivers) = degrees[nodes] + 1.0, edges
        drawn = torch.bincount(receivers, minlength=len(nodes)).clamp(min=1)
        weights = own.rsqrt()[senders] * ((own - 1) / drawn * own.rsqrt())[receivers]
        return weights, 1 / own[:, None]

    def encode(x, edges, weights, loops, trim=lambda *given: given):
        hidden = (first(x, edges, weights) + loops * x).relu()
        hidden, edges, weights = trim(hidden, edges, weights)
        return second(hidden, edges, weights) + loops[: len(hidden)] * second.lin(hidden)

    whole_weights, whole_loops = matrix(torch.arange(NODES), both)
    whole, strangers = (
        to_torch_csr_tensor(both.flip(0), whole_weights, NODES),
        torch.randint(NODES, (2, 2 * HELD_OUT)),
    )
    seconds, began, checked = 0.0, time.perf_counter(), 0.0
    while True:
        for block in loader:

            def trim(x, edges, weights, block=block):
                return trim_to_layer(1, block.num_sampled_nodes, block.num_sampled_edges, x, edges, weights)

            codes = encode(rows(block.n_id), block.edge_index, *matrix(block.n_id, block.edge_index), trim)
            logits = torch.mul(*(codes.index_select(0, each) for each in block.edge_label_index)).sum(1)
            torch.nn.functional.binary_cross_entropy_with_logits(
                logits, block.edge_label, reduction="sum"
            ).backward()
            for optimiser in optimisers:
                optimiser.step()
                optimiser.zero_grad()
            if (seconds := seconds - began + (began := time.perf_counter())) < checked + check_seconds:
                continue
            with torch.no_grad():
                codes = encode(rows.weight, whole, None, whole_loops)
            auc = areas(*((codes[a] * codes[b]).sum(1) for a, b in (valid, strangers)))["auc"]
            show(side="pyg", settings=settings, seconds=seconds, auc=auc)
            if auc >= target or seconds > most_seconds:
                return
            checked, began = seconds, time.perf_counter()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("work", type=Path)
    parser.add_argument(
        "--set", action="append", default=[], help="our settings, on top of configs/links/large.yaml"
    )
    parser.add_argument("--peer", nargs="*", default=PEER_SETTINGS, help="each is BATCH,FANOUT,FANOUT,LR")
    parser.add_argument("--times", type=float, default=4, help="PyG gets up to so many times our seconds")
    arguments = parser.parse_args()
    data, graph = arguments.work / "links", arguments.work / "links-graph"
    if not (data / "train.parquet").exists():
        generate(data)
    prepared = measure(
        *GAEDIST,
        "prepare",
        data / "train.parquet",
        "--valid",
        data / "valid.parquet",
        "--out",
        graph,
        "--json",
    )
    show(side="prepare", **{key: prepared[key] for key in ("nodes", "edges", "wall_seconds", "peak_gib")})
    settings = [word for each in arguments.set for word in ("--set", each)]
    with TemporaryDirectory(dir=arguments.work) as run:
        ours = measure(
            *GAEDIST,
            "train",
            graph,
            "--out",
            run,
            "--config",
            ROOT / "configs/links/large.yaml",
            *settings,
            "--json",
        )
    show(side="gaedist", **{key: ours[key] for key in ("auc", "train_seconds", "wall_seconds", "peak_gib")})
    for each in arguments.peer:
        peer(data, each, ours["auc"], arguments.times * ours["train_seconds"], ours["train_seconds"] / 3)


if __name__ == "__main__":
    main()
