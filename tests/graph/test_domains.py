"""Several domains of items over shared users."""

import json

import pandas as pd
import pytest

import gaedist
from gaedist.cli import run as command
from tests.support.data import QUICK, made_up_ratings

BOOKS, FILMS = made_up_ratings(80, 40), made_up_ratings(60, 30, seed=1)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("domains")
    for name, ratings in (("books", BOOKS), ("films", FILMS)):
        (folder / name).mkdir()
        ratings[100:].to_csv(folder / name / "train.csv", index=False)
        ratings[:100].to_csv(folder / name / "test.csv", index=False)
    gaedist.train([f"{name}={folder / name}" for name in ("books", "films")], folder / "run", set=QUICK)
    return folder


def test_users_are_shared_and_equal_item_ids_are_not(folder):
    facts = gaedist.inspect(folder / "run")

    assert (facts["users"], facts["items"], facts["domains"]) == (80, 70, ["books", "films"])


def test_each_domain_has_the_metrics_of_its_own_pairs_and_items(folder):
    films, run = gaedist.evaluate(folder / "run")["by_domain"]["films"], folder / "run"
    lists = (
        gaedist.recommend(run, all=True, domain="films", by="likelihood")
        .to_pandas()
        .astype({"user": int, "item": int})
    )

    hits = FILMS[:100].merge(lists, how="left")["rank"].notna().groupby(FILMS["user"][:100].to_numpy()).mean()

    assert set(lists["domain"]) == {"films"} and films["recall@20"] == pytest.approx(hits.mean())
    assert films["rmse"] == pytest.approx(gaedist.evaluate(run, {"films": FILMS[:100]})["rmse"])


def test_ids_come_out_as_they_were_written(folder, capsys):
    pairs, run = f"films={folder / 'films/test.csv'}", str(folder / "run")

    assert command(["predict", run, pairs, "--out", str(folder / "out.csv")]) == 0
    capsys.readouterr()
    assert command(["similar", run, "--item", "books:3", "-n", "60", "--json"]) == 0

    written = pd.read_csv(folder / "out.csv")
    assert (
        list(written) == ["user", "domain", "item", "prediction"]
        and written["item"].tolist() == FILMS["item"][:100].tolist()
    )
    assert {each["domain"] for each in json.loads(capsys.readouterr().out)["similar"]} == {"books", "films"}


def test_data_without_its_domain_is_refused(folder):
    for call, cause in [
        (lambda: gaedist.predict(folder / "run", FILMS), "DOMAIN=PATH"),
        (lambda: gaedist.recommend(folder / "run", 1, domain="film"), "Did you mean 'films'"),
        (lambda: gaedist.inspect({"books": BOOKS}, test=BOOKS[:5]), "with one of books"),
        (lambda: gaedist.inspect([f"books={folder / 'books'}", folder / "films"]), "Only some of the data"),
        (lambda: gaedist.inspect({"a:b": BOOKS}), "only letters"),
    ]:
        with pytest.raises(gaedist.UserError, match=cause):
            call()
