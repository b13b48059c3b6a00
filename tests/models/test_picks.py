import json

import numpy as np
import pandas as pd
import pytest

import gaedist
from tests.support.data import QUICK


def code_lengths(run, out):
    gaedist.export(run, out)
    users = pd.read_parquet(out / "users.parquet").set_index("user")["vector"]
    return users.map(np.linalg.norm)


def test_a_cosine_code_grows_with_its_edges_unless_the_run_was_stored_without_trends(known, tmp_path):
    run, settings = tmp_path / "run", QUICK | {"model.ranking.form": "cosine"}
    gaedist.train(known[["user", "item"]], run, set=settings)

    lengths, degrees = code_lengths(run, tmp_path), known.groupby("user").size()
    assert lengths.corr(degrees, method="spearman") > 0.99
    assert lengths.max() > 1.1 * lengths.min()

    manifest = json.loads((run / "run.json").read_text())
    manifest["config"]["model"]["ranking"]["trends"] = None
    (run / "run.json").write_text(json.dumps(manifest))
    assert code_lengths(run, tmp_path).to_numpy() == pytest.approx(1.43, abs=1e-4)
