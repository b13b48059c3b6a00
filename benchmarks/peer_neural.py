"""Cornac's NeuMF and VBPR and RecBole's CDAE, each given some seconds to train.

It needs cornac, recbole, pandas and pyarrow, and not gaedist:

    python benchmarks/peer_neural.py {ncf,vbpr,cdae} DIR --seconds S... --settings BATCH,LR...

DIR holds train.parquet and test.parquet, and for vbpr features.npy. Loading is not timed.
"""

import argparse
import json
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import torch


def ndcg(score, train: pd.DataFrame, test: pd.DataFrame, items: pd.Index) -> float:
    """At 20, over all unseen items. ``score`` gives a user's, in the order of ``items``."""
    seen, discounts, values = train.groupby("user")["item"].agg(list), 1 / np.log2(np.arange(2, 22)), []
    wanted = test[test["user"].isin(seen.index)].groupby("user")["item"].agg(list)
    for user, theirs in wanted.items():
        scores = np.asarray(score(user)).astype(np.float64).ravel()
        scores[items.get_indexer(seen[user])] = -np.inf
        values.append(
            items[np.argsort(-scores)[:20]].isin(theirs) @ discounts / discounts[: len(theirs)].sum()
        )
    return float(np.mean(values))


def with_cornac(name, folder, train, test, batch, lr, budgets):
    import cornac

    data = cornac.data.Dataset.from_uir([(*pair, 1.0) for pair in train.itertuples(index=False)], seed=0)
    if name == "vbpr":
        features = np.load(folder / "features.npy").astype(np.float32)
        pictures = cornac.data.ImageModality(
            features=features, ids=list(range(len(features))), normalized=True
        )
        data.add_modalities(item_image=pictures.build(id_map=data.iid_map))

    def fitted(epochs):
        if name == "ncf":
            model = cornac.models.NeuMF(
                num_factors=32,
                layers=[64, 32],
                num_epochs=epochs,
                batch_size=batch,
                lr=lr,
                backend="pytorch",
                verbose=False,
            )
        else:
            model = cornac.models.VBPR(
                k=32, k2=30, n_epochs=epochs, batch_size=batch, learning_rate=lr, verbose=False
            )
        began = time.perf_counter()
        return model.fit(data), time.perf_counter() - began

    fitted(0)  # imports
    first, items = fitted(1), pd.Index(list(data.iid_map))
    for budget in budgets:
        epochs = max(round(budget / first[1]), 1)
        model, seconds = fitted(epochs) if epochs > 1 else first
        yield (
            epochs,
            seconds,
            ndcg(lambda user, model=model: model.score(data.uid_map[user]), train, test, items),
        )


def with_recbole(name, folder, train, test, batch, lr, budgets):
    np.float_, np.complex_, np.unicode_ = np.float64, np.complex128, np.str_  # it predates NumPy 2
    from recbole.config import Config
    from recbole.data import create_dataset
    from recbole.model.general_recommender import CDAE

    with TemporaryDirectory() as scratch:
        (file := Path(scratch, "data/data.inter")).parent.mkdir()
        train.set_axis(["user_id:token", "item_id:token"], axis=1).to_csv(file, sep="\t", index=False)
        config = Config(
            "CDAE", "data", config_dict={"data_path": scratch, "use_gpu": False, "reg_weight_2": 0.001}
        )
        (data := create_dataset(config))._change_feat_format()
    model, users = CDAE(config, data), data.field2token_id["user_id"]
    items = pd.Index([-1, *map(int, data.field2id_token["item_id"][1:])])
    optimiser, epochs, seconds = torch.optim.Adam(model.parameters(), lr), 0, 0.0

    def score(user):
        with torch.no_grad():
            return model.eval().full_sort_predict({"user_id": torch.tensor([users[str(user)]])})

    for budget in budgets:
        while seconds < budget:
            began, epochs = time.perf_counter(), epochs + 1
            for some in torch.randperm(data.user_num).split(batch):
                optimiser.zero_grad()
                model.train().calculate_loss({"user_id": some}).backward()
                optimiser.step()
            seconds += time.perf_counter() - began
        yield epochs, seconds, ndcg(score, train, test, items)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model", choices=["ncf", "vbpr", "cdae"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seconds", type=float, nargs="+", required=True)
    parser.add_argument("--settings", nargs="+", required=True)
    arguments = parser.parse_args()
    train, test = (
        pd.read_parquet(arguments.folder / f"{name}.parquet")[["user", "item"]] for name in ("train", "test")
    )
    peer = with_recbole if arguments.model == "cdae" else with_cornac
    for settings in arguments.settings:
        batch, lr = settings.split(",")
        for epochs, seconds, value in peer(
            arguments.model, arguments.folder, train, test, int(batch), float(lr), arguments.seconds
        ):
            figures = {"epochs": epochs, "seconds": round(seconds, 1), "ndcg@20": round(value, 4)}
            print(json.dumps({"peer": arguments.model, "settings": settings, **figures}), flush=True)


if __name__ == "__main__":
    main()
