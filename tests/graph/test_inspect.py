import numpy as np
import pandas as pd
import pytest

import gaedist
from gaedist import cli


@pytest.fixture(scope="module")
def stored(ratings, tmp_path_factory):
    folder = tmp_path_factory.mktemp("graph")
    features = pd.DataFrame({"item": range(130), "genre": ["a", "b"] * 65})
    gaedist.prepare(ratings, folder, partitions=3, item_features=features)
    return folder


def test_ratings_degrees_and_partitions_are_counted(ratings, stored):
    facts = gaedist.inspect(stored)

    assert facts["rating_histogram"] == ratings["rating"].astype(int).astype(str).value_counts().to_dict()
    for side in ("user", "item"):
        degrees, found = ratings[side].value_counts(), facts["degrees"][f"{side}s"]
        assert (found["min"], found["max"]) == (degrees.min(), degrees.max())
        assert found["median"] == degrees.quantile(0.5, interpolation="lower")
    assert facts["partition_edges"]["min"] <= len(ratings) / 3 <= facts["partition_edges"]["max"]


def test_many_different_ratings_are_counted_in_ranges():
    rows = pd.DataFrame({"user": np.arange(101), "item": 1, "rating": np.arange(101)})

    histogram = gaedist.inspect(rows, partitions=2)["rating_histogram"]

    assert list(histogram.values()) == [10] * 9 + [11] and "90 to 100" in histogram


def test_memory_follows_the_tables_of_the_model_and_its_workers(stored):
    def needed(k, **options):
        return gaedist.inspect(stored, model="mf", set={"model.k": k}, **options)["memory"][
            "bytes_per_worker"
        ]

    rows = 301 + 131
    assert needed(4000) - needed(3000) == (12 + 16) * 1000 * rows
    assert needed(4000, workers=2) < needed(4000)


def test_people_get_tables(stored, capsys):
    assert cli.run(["inspect", str(stored)]) == 0

    shown = capsys.readouterr().out
    assert all(
        part in shown for part in ("items without edges:", "###", "median", "resgae needs about 0.3 GiB")
    )
