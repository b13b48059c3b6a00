"""Every preset with every kind of data that it takes. A new preset joins the suites over ``CASES``."""

import re
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import gaedist
from gaedist.models import preset
from tests.support.data import QUICK

NAMES = [model["name"] for model in gaedist.models()["models"]] + ["example"]
"""The last is the module in docs/pyg.md."""
PYG_PAGE = (Path(__file__).parents[2] / "docs/pyg.md").read_text()
_folder = TemporaryDirectory()
EXAMPLE = Path(_folder.name, "layer.py")
EXAMPLE.write_text(re.search(r"```python\n(.*?)```", PYG_PAGE, re.DOTALL)[1])


def model_of(name):
    """The option ``model``."""
    return f"{EXAMPLE}:RatedMean" if name == "example" else name


NEED_RATINGS = {
    *("ssmdae", "dcr_smdae", "autosvd", "autosvdpp", "svdpp", "pmf"),
    "biases",
    "gcmc",
    "mccf",
}
IGNORE_RATINGS = {"lightgcn", "multvae", "ease"}
SMALL = {
    "example": {"model.fanout": [6, 3]},
    "ssmdae": {
        "model.hidden": [8, 7],
        "model.pretrain_steps": 2,
        "model.batch_nodes": 50,
        "model.fanout": 16,
    },
    "dcr_smdae": {
        "model.hidden": [],
        "model.pretrain_steps": 2,
        "model.user_codes": True,
        "model.biases": True,
    },
    "lightgcn": {"model.hops": 2, "model.fanout": [50, 8]},
    "multvae": {"model.hidden": 12},
    "resgae": {"model.ranking.k": 12, "model.ranking.rivals": 50, "model.ranking.trends": True},
    "ctr": {"model.topic_passes": 3},
    "autosvd": {"model.pretrain_steps": 5},
    "autosvdpp": {"model.pretrain_steps": 2},
    "gcmc": {"model.hidden": 20, "model.fanout": 8},
    "mccf": {"model.components": 2, "model.fanout": 8, "model.hidden": 8, "model.dropout": 0.1},
}
"""What a preset needs beside ``QUICK``, to be quick and to use all its parts."""
CASES = [
    (name, kind)
    for name in NAMES
    for kind in ("ratings", "clicks", "side data")
    if not (kind == "clicks" and name in NEED_RATINGS)
    and (name, kind) != ("example", "ratings")  # its case with side data has ratings
    and not (kind == "ratings" and name in IGNORE_RATINGS)
    and (kind != "side data" or preset(model_of(name)).uses_side_data)
] + [("resgae", "sparse")]


def inputs_for(name, kind, ratings, settings=()):
    """The arguments of ``train``, but for its folder. Side data adds a user and an item without edges."""
    data = ratings[["user", "item"]] if kind in ("clicks", "sparse") else ratings
    settings = dict(settings) | ({"model.ranking.form": "cosine"} if kind == "sparse" else {})
    inputs = {"data": data, "model": model_of(name), "set": QUICK | SMALL.get(name, {}) | settings}
    return inputs | (side_data(ratings) if kind == "side data" else {})


def side_data(ratings):
    users, items = (np.arange(ratings[column].max() + 2) for column in ("user", "item"))
    return {
        "item_features": pd.DataFrame({"item": items, "genre": [f"genre {item % 4}" for item in items]}),
        "user_features": pd.DataFrame({"user": users, "age": 20.5 + users % 4}),
        "user_graph": pd.DataFrame({"source": users[:-5], "target": users[4:-1]}),
    }
