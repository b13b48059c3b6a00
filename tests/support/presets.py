"""Every preset with every kind of data that it takes. A new preset joins the suites over ``CASES``."""

import re
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import gaedist
from gaedist.models import preset
from gaedist.models.presets.composed import Composed
from gaedist.models.presets.needs import RATINGS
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
_TEXT = {"model.words": 64, "model.word_width": 4, "model.filters": 3}
SMALL |= {
    "gae": {
        "model.attention": True,
        "model.fanout": [4, 3],
        "model.dropout": 0.2,
        "model.masking": 0.2,
        "model.skips": True,
    },
    "arvga": {"model.decoder": "perceptron", "model.length": 2},
    "longae": {"model.hidden": 8},
    "sdne": {"model.hidden": 8, "model.negatives": 2},
    "mlp_gae": {"model.hidden": 8, "model.pretrain_epochs": 3},
    "relearn": {"model.hidden": 8},
    "deepwalk": {"model.steps": 3, "model.p": 2, "model.q": 0.5},
    "netra": {"model.steps": 2},
    "spectral": {"model.rounds": 3},
    "gate": {"model.hidden": 8, "model.heads": 2},
    "aacf": {"model.length": 4},
    "din": {"model.length": 4},
    "irgan": {"model.pretrain_epochs": 1},
    "audio_cnn": {"model.pretrain_epochs": 2, "model.filters": 3},
    "text_cnn": _TEXT | {"model.pretrain_epochs": 2},
    **dict.fromkeys(["convmf", "deepconn", "att_cnn"], _TEXT),
    **{name: {"model.hidden": [7], "model.pretrain_steps": 2} for name in ("cdl", "cdr", "dcf", "hrcd")},
}
_LINKED = {
    **dict.fromkeys(["gravity_gae", "rvgae", "relearn"], "directed links"),
    **dict.fromkeys(["gae", "vgae", "linear_gae", "arga", "arvga", "dyn_vgae", "longae", "sdne"], "links"),
    **dict.fromkeys(["netra", "deepwalk", "common_neighbours", "spectral"], "links"),
}
_FIRST = [name for name in NAMES if name == "example" or not issubclass(preset(name), Composed)]
_FIRST = [name for name in _FIRST if name not in (*_LINKED, "cdl", "dcf", "gru4rec")]
MAIN_KIND = {name: "ratings" if name in _FIRST else _LINKED.get(name, "everything") for name in NAMES}
CASES = [
    (name, kind)
    for name in _FIRST
    for kind in ("ratings", "clicks", "side data")
    if not (kind == "clicks" and name != "example" and RATINGS in preset(name).needs)
    and (name, kind) != ("example", "ratings")  # its case with side data has ratings
    and not (kind == "ratings" and name in IGNORE_RATINGS)
    and (kind != "side data" or name == "example" or preset(name).uses_side_data)
]
CASES += [(name, MAIN_KIND[name]) for name in NAMES if name not in _FIRST]
ALIKE = {name for name in NAMES if name not in _FIRST} - {"arga", "cdl", "gru4rec", "ncf"}
"""Presets of shared parts treat a small, replicated table alike, so those four stand for the rest."""
CASES += [("resgae", "sparse"), ("resgae", "links"), ("deepwalk", "clicks"), ("rvgae", "everything")]


def inputs_for(name, kind, ratings, settings=()):
    """The arguments of ``train``, but for its folder."""
    settings = dict(settings) | ({"model.ranking.form": "cosine"} if kind == "sparse" else {})
    return data_for(kind, ratings) | {"model": model_of(name), "set": QUICK | SMALL.get(name, {}) | settings}


def data_for(kind, ratings):
    """Side data adds a user and an item without edges."""
    data = ratings if kind in ("ratings", "side data", "everything") else ratings[["user", "item"]]
    if kind not in ("everything", "links", "directed links"):
        return {"data": data} | (side_data(ratings) if kind == "side data" else {})
    users, items, side = data["user"], data["item"], side_data(ratings)
    reviews = [f"a fine {user % 5} or {item % 7} thing" for user, item in zip(users, items, strict=True)]
    data = data.assign(time=10**9 + (users * 7919 + items * 104_729) % 5000, review_text=reviews)
    side["item_features"]["plot"] = [
        f"the story of {each % 4} and {each % 9} in {each}" for each in side["item_features"]["item"]
    ]
    if kind == "everything":
        return {"data": data, **side, "item_graph": pd.DataFrame({"source": [0, 1, 1], "target": [1, 0, 2]})}
    links = "undirected" if kind == "links" else "directed"
    return {"data": data.assign(type=users % 2), "links": links, "node_features": side["item_features"]}


def side_data(ratings):
    users, items = (np.arange(ratings[column].max() + 2) for column in ("user", "item"))
    return {
        "item_features": pd.DataFrame({"item": items, "genre": [f"genre {item % 4}" for item in items]}),
        "user_features": pd.DataFrame({"user": users, "age": 20.5 + users % 4}),
        "user_graph": pd.DataFrame(
            {"source": users, "target": (users + min(4, len(users) - 1)) % len(users)}
        ),
    }


class Graphs(dict):
    """Each kind's graph, prepared once."""

    def __init__(self, folder, ratings, valid=None):
        self.folder, self.ratings, self.valid = folder, ratings, valid

    def __missing__(self, kind):
        inputs = data_for(kind, self.ratings)
        valid = (
            {"split": "random"}
            if self.valid is None
            else {"valid": self.valid[self.valid.columns.intersection(inputs["data"].columns)]}
        )
        self[kind] = gaedist.prepare(out=self.folder / kind, partitions=3, **inputs, **valid)["graph"]
        return self[kind]

    def inputs(self, name, kind, settings=()):
        inputs = inputs_for(name, kind, self.ratings[:1], settings)
        return {"data": self[kind], "model": inputs["model"], "set": inputs["set"]}
