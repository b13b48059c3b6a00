"""Distributed training of graph autoencoders for recommendation. Each command is also a function here."""

import gc
import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from gaedist.errors import DivergedError, GateError, StorageError, UserError

if TYPE_CHECKING:
    from gaedist import models
    from gaedist.api.blend import blend
    from gaedist.api.compare import compare
    from gaedist.api.demo import demo
    from gaedist.api.evaluate import evaluate
    from gaedist.api.graphs import inspect, prepare
    from gaedist.api.hetero import to_hetero_data
    from gaedist.api.load import load
    from gaedist.api.serving import explain, export, predict, recommend, similar
    from gaedist.api.submit import submit
    from gaedist.api.train import train
    from gaedist.api.tune import tune

# PyTorch reads this at its first tensor. Huge pages save large steps a quarter of their time, on Linux.
os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")

__all__ = [
    "DivergedError",
    "GateError",
    "StorageError",
    "UserError",
    "blend",
    "compare",
    "demo",
    "evaluate",
    "explain",
    "export",
    "inspect",
    "load",
    "models",
    "predict",
    "prepare",
    "recommend",
    "similar",
    "submit",
    "to_hetero_data",
    "train",
    "tune",
]

_MODULES = {
    "inspect": "graphs",
    "prepare": "graphs",
    "explain": "serving",
    "similar": "serving",
    "export": "serving",
    "predict": "serving",
    "recommend": "serving",
    "to_hetero_data": "hetero",
}


def __getattr__(name: str) -> Any:
    """Import a command when it is first used: PyTorch takes seconds to load."""
    if name not in __all__:
        raise AttributeError(f"module 'gaedist' has no attribute '{name}'")
    is_collecting = gc.isenabled()
    gc.disable()  # imports leave hardly any garbage, and looking for it takes a fifth of their time
    try:
        if name == "models":
            return import_module("gaedist.models")
        return getattr(import_module(f"gaedist.api.{_MODULES.get(name, name)}"), name)
    finally:
        if is_collecting:
            gc.enable()


def __dir__() -> list[str]:
    return __all__
