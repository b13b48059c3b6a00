"""``demo``."""

from tempfile import TemporaryDirectory
from typing import Any, Unpack

import numpy as np
import pyarrow as pa

from gaedist.api.compute import ComputeOptions
from gaedist.api.serving import recommend
from gaedist.api.train import train
from gaedist.errors import UserError
from gaedist.ingest import write_table
from gaedist.storage import PathLike, place

GENRES = ["comedy", "crime", "drama", "horror", "musical", "romance", "sci-fi", "western"]
USERS, ITEMS, RANK = 2000, 800, 6


def demo(out: PathLike | None = None, **compute: Unpack[ComputeOptions]) -> dict[str, Any]:
    """Make up ratings, train on them, and return the report with a few recommendations.

    With ``out``, ``ratings.csv`` and the folder ``run`` are kept there.
    """
    with TemporaryDirectory(ignore_cleanup_errors=True) as temporary:
        folder, ratings = place(out or temporary), made_up_ratings()
        file, fresh = folder / "ratings.csv", place(temporary) / "fresh.csv"
        write_table(ratings.to_batches(), fresh)
        if file.is_file() and file.read_bytes() != fresh.read_bytes():
            raise UserError(f"{file} holds other data than the demo's. Choose another --out.")
        file.write_bytes(fresh.read_bytes())
        report = train(file, folder / "run", **compute)
        lists = recommend(folder / "run", ratings["user"].unique()[:3].to_pylist(), n=5)
        kept = {} if out else {"run": None, "report": None}
        return {**report, **kept, "recommendations": lists.to_pylist()}


def made_up_ratings() -> pa.Table:
    """Users pick popular films and those of their own genre, and rate by a low-rank taste plus noise."""
    rng = np.random.default_rng(0)
    liked, genre = rng.integers(len(GENRES), size=USERS), rng.integers(len(GENRES), size=ITEMS)
    appeal = rng.lognormal(0, 0.8, ITEMS) * np.where(liked[:, None] == genre, 10, 1)
    chance = appeal / appeal.sum(1, keepdims=True) * rng.lognormal(4, 0.6, (USERS, 1))
    users, items = np.nonzero(rng.random(chance.shape) < chance)
    taste = rng.normal(0, 0.55, (USERS, RANK)) @ rng.normal(0, 0.55, (RANK, ITEMS))
    stars = 3.5 + taste + rng.normal(0, 0.4, (USERS, 1)) + rng.normal(0, 0.4, ITEMS)
    ratings = np.clip(np.round(stars[users, items] + rng.normal(0, 0.5, len(users))), 1, 5)
    user_ids = pa.array([f"{GENRES[g]}-fan-{number}" for number, g in enumerate(liked)])
    item_ids = pa.array([f"{GENRES[g]}-{number}" for number, g in enumerate(genre)])
    return pa.table({"user": user_ids.take(users), "item": item_ids.take(items), "rating": ratings})
