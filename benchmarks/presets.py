"""Each preset on public data that suits it, with default settings, beside the simple baseline.

    python benchmarks/presets.py DATA WORK [NAME...]

DATA has a folder for each published set. NAME is a preset or a graph. Runs are kept in WORK.
"""

import sys
from pathlib import Path

from measure import ROOT, show

import gaedist

HELD_OUT = {"split.test_share": 0.1, "split.valid_share": 0.05}
SEEDED = {"gae", "vgae", "arga", "masked"}  # on Cora, five splits with a seed each
MOST_EPOCHS = {"netra": 100, "cdl": 40, "cdr": 40, "gate": 30, "dssm": 12}  # to save time

# A graph's source and options, and its presets or configs.
GRAPHS = {
    "cora": (
        "cora",
        {"set": HELD_OUT},
        "gae vgae arga masked arvga linear_gae longae sdne mlp_gae "
        "netra relearn deepwalk node2vec line common_neighbours spectral",
    ),
    "citeseer": ("citeseer", {"set": HELD_OUT}, "gae vgae arga masked common_neighbours"),
    "cora-directed": ("cora", {"set": HELD_OUT, "links": "directed"}, "gravity_gae gae"),
    "ml-100k": (
        "ml-100k",
        {"set": HELD_OUT},
        "resgae mf multvae knn rvgae autorec cfn acf cf_nade rbm dcf "
        "cdae mdae aacf ncf wide_deep deepfm youtube irgan",
    ),
    "ml-100k-time": ("ml-100k", {"set": HELD_OUT, "split": "time"}, "dyn_vgae"),
    "ml-100k-last": (
        "ml-100k",
        {"set": HELD_OUT | {"split.last_n": 5}, "split": "last_n"},
        "gru4rec din mf timesvdpp hrcd rrn",
    ),
    "citeulike-t": ("citeulike-t", {"set": HELD_OUT}, "cdl cdr gate"),
    "amazon-instruments": ("amazon-instruments", {"set": HELD_OUT}, "convmf deepconn att_cnn text_cnn"),
    "tiktok": ("tiktok", {}, "mm_gae vbpr tag_cnn vpoi audio_cnn attentive_cf"),
    "ciao": ("ciao", {"set": HELD_OUT | {"split.core": 5}}, "esrf nscr"),
    "amazon-cross": (
        {"phones": "amazon-cross/phone_sport", "sports": "amazon-cross/sport_phone"},
        {},
        "cccfnet dssm resgae",
    ),
}


def main(data: Path, work: Path, names: list[str]) -> None:
    for graph, (source, options, presets) in GRAPHS.items():
        files = (
            {name: data / each for name, each in source.items()}
            if isinstance(source, dict)
            else data / source
        )
        for name in (each for each in presets.split() if not names or {each, graph} & {*names}):
            config = ROOT / f"configs/links/{name}.yaml"
            model = {"config": config} if config.exists() else {"model": name}
            for seed in range(5 if name in SEEDED and graph == "cora" else 1):
                seeded = options | {
                    "set": options.get("set", {})
                    | {"seed": seed, "split.seed": seed, "train.max_epochs": MOST_EPOCHS.get(name)}
                }
                report = gaedist.train(files, work / f"{graph}-{name}-{seed}", **model, **seeded)
                metric = next(each for each in ("auc", "rmse", "ndcg@20") if each in report)
                baseline = next(each[metric] for each in report["baselines"].values() if metric in each)
                more = {key: report[key] for key in ("ap", "ndcg@20", "train_seconds") if key in report}
                more |= {domain: each[metric] for domain, each in report.get("by_domain", {}).items()}
                show(graph=graph, model=name, seed=seed, **{metric: report[metric]} | more, baseline=baseline)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:])
