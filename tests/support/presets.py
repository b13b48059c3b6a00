"""Every preset with every kind of data that it takes. A new preset joins the suites over ``CASES``."""

import gaedist
from tests.support.data import QUICK

NAMES = [model["name"] for model in gaedist.models()["models"]]
CASES = [
    (name, kind) for name in NAMES for kind in ("ratings", "clicks") if (name, kind) != ("biases", "clicks")
]


def inputs_for(name, kind, ratings, settings=()):
    """The arguments of ``train``, but for its folder."""
    data = ratings[["user", "item"]] if kind == "clicks" else ratings
    return {"data": data, "model": name, "set": QUICK | dict(settings)}
