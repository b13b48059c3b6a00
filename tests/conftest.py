import gc
import os
from collections import Counter
from importlib.util import find_spec
from pathlib import Path

import pytest
import torch
from hypothesis import settings

import gaedist
from gaedist.ops import use_threads
from tests.support import offline
from tests.support.data import QUICK, made_up_ratings
from tests.support.gloo import GlooPool

pytest_plugins = ["tests.support.s3", "tests.support.cluster"]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

os.environ |= {"RAY_USAGE_STATS_ENABLED": "0", "AWS_EC2_METADATA_DISABLED": "true"}
os.environ.pop("RAY_ADDRESS", None)
os.environ["PYTHONPATH"] = os.pathsep.join(
    filter(None, [str(Path(__file__).parent / "support/startup"), os.environ.get("PYTHONPATH")])
)
use_threads(1)  # on such small data, threads only wait for each other
if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"  # Triton then runs its kernels on the CPU


def pytest_report_header():
    return "network: loopback only" if offline.is_offline() else "network: open"


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("there is no GPU")
    if item.get_closest_marker("pyg") and not find_spec("pyg_lib"):
        pytest.skip("run it with 'make test-pyg'")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Ray asks cloud metadata addresses at every start, so it starts only where they are out of reach."""
    can_reach_them = not offline.is_offline() and offline.namespace_command()
    for item in items:
        starts_servers = any(item.get_closest_marker(name) for name in ("ray", "s3", "cluster"))
        # Servers take turns, and a file's other tests share their fixtures.
        item.add_marker(pytest.mark.xdist_group("servers" if starts_servers else item.path.stem))
        if starts_servers and can_reach_them:
            item.add_marker(pytest.mark.skip("run it with 'python -m tests.support.offline pytest'"))
    # The longest groups begin first, so that neither process is left to finish alone.
    groups = {item: item.get_closest_marker("xdist_group").args[0] for item in items}
    sizes = Counter(groups.values())
    items.sort(key=lambda item: (groups[item] != "servers", -sizes[groups[item]]))
    gc.freeze()  # all that was imported stays, and need not be searched for garbage again and again


@pytest.fixture(scope="module")
def threads():
    """For tests of the kernels, which share out their work."""
    use_threads(2)
    yield
    use_threads(1)


@pytest.fixture(scope="session")
def ratings():
    return made_up_ratings()


@pytest.fixture(scope="session")
def held_out(ratings):
    return ratings.iloc[::10]


@pytest.fixture(scope="session")
def known(ratings, held_out):
    return ratings.drop(held_out.index)


@pytest.fixture(scope="session")
def run(known, tmp_path_factory):
    """A finished default model. Tests must not change it."""
    folder = tmp_path_factory.mktemp("run") / "run"
    gaedist.train(known, folder, set=QUICK | {"train.epochs": 25})
    return folder


@pytest.fixture(scope="session")
def gloo():
    pool = GlooPool(4)
    yield pool
    pool.close()


@pytest.fixture
def gloo_workers(gloo, monkeypatch):
    """Makes ``workers=N`` use the shared Gloo processes instead of Ray."""
    for module in ("blend", "evaluate", "graphs", "serving", "train"):
        monkeypatch.setattr(f"gaedist.api.{module}.runner_for", gloo.runner_for)
