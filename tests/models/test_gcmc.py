import numpy as np
import pandas as pd
import pytest

import gaedist
from gaedist.models.networks import Messages
from tests.support.data import QUICK, predictions


@pytest.mark.parametrize("accumulate", ["stack", "sum"])
def test_users_who_gave_no_loss_are_told_apart_only_by_separate_levels(accumulate, tmp_path, monkeypatch):
    """Two groups rate the same items with opposite values."""
    rng = np.random.default_rng(0)
    user, item = np.nonzero(rng.random((120, 40)) < 0.6)
    rows = pd.DataFrame({"user": user, "item": item, "rating": np.where(user % 2 == item % 2, 5, 1)})
    is_new, is_asked = user >= 100, rng.random(len(rows)) < 0.3
    inputs = {"data": rows[~is_new], "valid": rows[is_new & ~is_asked], "test": rows[is_new & is_asked]}
    settings = {"model.accumulate": accumulate, "model.hidden": 16, "model.k": 4, "train.epochs": 40}

    def rmse(name):
        return gaedist.train(out=tmp_path / name, model="gcmc", set=settings, **inputs)["rmse"]

    separate, edges = rmse("separate"), Messages.edges.fget
    monkeypatch.setattr(
        Messages, "edges", property(lambda self: edges(self)._replace(values=0 * self.hop.edges.values))
    )

    assert separate < 0.3 and rmse("merged") > 0.9 * rows["rating"].std()


def test_an_unknown_item_gets_the_mean_of_a_skewed_scale(known, tmp_path):
    skewed = known.assign(rating=np.where(np.arange(len(known)) % 20, 1, 2 * known["rating"]))
    gaedist.train(skewed, tmp_path, model="gcmc", set=QUICK | {"model.hidden": 12})

    predicted = predictions(tmp_path, pd.DataFrame({"user": [0, 1], "item": 999}))

    assert predicted == pytest.approx(skewed["rating"].mean(), abs=0.05)
