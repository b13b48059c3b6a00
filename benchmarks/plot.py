"""Draw docs/error-against-time.png from the trials of time_to_rmse.py.

python benchmarks/plot.py WORK
"""

import sys
from pathlib import Path

from matplotlib import pyplot
from measure import ROOT
from time_to_rmse import read

SIDES = {"gaedist": ("gaedist", "o"), "cornac": ("Cornac MF", "s"), "pyg": ("PyG", "^"), "dgl": ("DGL", "v")}

figure, panels = pyplot.subplots(1, 2, figsize=(10, 4), layout="constrained")
for panel, size in zip(panels, ("10m", "100m"), strict=True):
    trials = [each for part in ("ours", "peers") for each in read(Path(sys.argv[1], f"{size}-{part}.jsonl"))]
    for side, (name, marker) in SIDES.items():
        points = [(each["seconds"], each["rmse"]) for each in trials if each["side"] == side]
        panel.scatter(*zip(*points, strict=True), marker=marker, label=name)
    panel.set(title=f"{size[:-1]} M ratings", xscale="log", xlabel="Seconds of training", ylabel="Test RMSE")
    panel.xaxis.set_major_formatter("{x:g}")
    panel.grid(alpha=0.3)
panels[0].legend(loc="upper left")
figure.savefig(ROOT / "docs/error-against-time.png", dpi=100)
