"""Models as presets over shared parts. None of them knows how many workers there are.

``gaedist.models()`` lists the presets, like the command of that name.
"""

import sys
from types import ModuleType
from typing import Any

from gaedist.models.embedding import Embedding, Layout
from gaedist.models.heads import Head, SolvedHead, Task, TrainedHead
from gaedist.models.presets import PRESETS, Model, baselines, preset
from gaedist.models.presets.base import REVISION

__all__ = [
    "REVISION",
    "Embedding",
    "Head",
    "Layout",
    "Model",
    "SolvedHead",
    "Task",
    "TrainedHead",
    "baselines",
    "preset",
]


class _PackageAndCommand(ModuleType):
    def __call__(self) -> dict[str, Any]:
        return {"models": [model.describe() for model in PRESETS.values()]}


sys.modules[__name__].__class__ = _PackageAndCommand
