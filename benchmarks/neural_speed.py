"""NDCG@20 against seconds for ``ncf``, ``cdae`` or ``vbpr``, and then for Cornac's or RecBole's.

    python benchmarks/neural_speed.py MODEL DIR PEER_PYTHON

DIR and PEER_PYTHON are as ``peer_neural.py`` needs them. Our seconds include validation.
"""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from measure import ROOT, show

import gaedist

# Our numbers of epochs, and the peer's seconds and BATCH,LR.
TRIES = {
    "ncf": ((8, 11), "--seconds 60 --settings 2048,0.005"),
    "cdae": ((5, 15), "--seconds 5 10 20 --settings 64,0.003 256,0.01"),
    "vbpr": ((5, 20), "--seconds 15 --settings 1024,0.005 8192,0.02"),
}


def main(model: str, folder: Path, peer_python: str) -> None:
    epoch_counts, peer_options = TRIES[model]
    options = {"model": model, "test": folder / "test.parquet", "meaning": "clicks"}
    if model == "vbpr":
        options["item_features"] = folder / "features.npy"
    for epochs in epoch_counts:
        with TemporaryDirectory() as run:
            report = gaedist.train(folder / "train.parquet", run, set={"train.epochs": epochs}, **options)
        show(model=model, epochs=epochs, **{key: report[key] for key in ("train_seconds", "ndcg@20")})
    peer = [peer_python, ROOT / "benchmarks/peer_neural.py", model, folder, *peer_options.split()]
    subprocess.run(peer, check=True)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), sys.argv[3])
