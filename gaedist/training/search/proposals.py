"""Which values to try next, by Optuna. Its study is rebuilt from our records, so nothing is pickled."""

import warnings
from collections.abc import Sequence
from itertools import product
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from gaedist.training.search.space import Dimension, Params, Range, Space

OPENING_FACTOR = 1.6

Scored = Sequence[tuple[Params, float]]
"""Values that were tried, each with its cost."""


def grid(space: Space) -> list[Params]:
    """The defaults, then every other combination."""
    points = [dict(zip(space.dimensions, each, strict=True)) for each in product(*space.dimensions.values())]
    return [space.defaults(), *(point for point in points if point != space.defaults())]


def opening(space: Space) -> list[Params]:
    """The defaults, then a step up and a step down for each setting."""
    defaults = space.defaults()
    steps = [
        (key, near) for key, each in space.dimensions.items() for near in _neighbours(each, defaults[key])
    ]
    return [defaults, *(defaults | {key: value} for key, value in steps)]


def suggest(space: Space, scored: Scored, tried: Sequence[Params], seed: int) -> Params | None:
    """Values that have not been tried; ``None`` if none can be found, as in a small space."""
    with warnings.catch_warnings(action="ignore"):
        samplers = (
            optuna.samplers.TPESampler(n_startup_trials=3, multivariate=True, seed=seed),
            optuna.samplers.RandomSampler(seed),
        )
        for sampler, attempts in zip(samplers, (5, 200), strict=True):
            study = _study(space, scored, sampler)
            for _ in range(attempts):
                drawn = study.ask(_distributions(space)).params
                params = {key: _value(space.dimensions[key], drawn[key]) for key in space.dimensions}
                if params not in tried:
                    return params
    return None


def importances(space: Space, scored: Scored) -> dict[str, float]:
    """Shares that add up to 1, by PED-ANOVA; none if there are too few trials to tell."""
    study = _study(space, scored, optuna.samplers.RandomSampler())
    if len(study.trials) < 3 * len(space.dimensions):
        return {}
    with warnings.catch_warnings(action="ignore"):
        evaluator = optuna.importance.PedAnovaImportanceEvaluator(target_quantile=0.3)
        return {
            key: float(share)
            for key, share in optuna.importance.get_param_importances(study, evaluator=evaluator).items()
        }


def _study(space: Space, scored: Scored, sampler: optuna.samplers.BaseSampler) -> optuna.Study:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study, distributions = optuna.create_study(sampler=sampler), _distributions(space)
    for params, cost in scored:
        if all(
            _holds(dimension, params[key]) for key, dimension in space.dimensions.items()
        ):  # defaults may not
            drawn = {
                key: each.index(params[key]) if isinstance(each, list) else params[key]
                for key, each in space.dimensions.items()
            }
            study.add_trial(optuna.trial.create_trial(params=drawn, distributions=distributions, value=cost))
    return study


def _distributions(space: Space) -> dict[str, BaseDistribution]:
    """Lists are drawn by position, which keeps the order of numbers."""
    distributions: dict[str, BaseDistribution] = {}
    for key, each in space.dimensions.items():
        if isinstance(each, list):
            positions = range(len(each))
            distributions[key] = (
                IntDistribution(0, positions[-1])
                if _is_number(each[0])
                else CategoricalDistribution(positions)
            )
        elif type(space.default_of(key)) is int and each.low % 1 == each.high % 1 == 0:
            distributions[key] = IntDistribution(int(each.low), int(each.high), each.log)
        else:
            distributions[key] = FloatDistribution(each.low, each.high, each.log)
    return distributions


def _value(dimension: Dimension, drawn: Any) -> Any:
    if isinstance(dimension, list):
        return dimension[drawn]
    return drawn if type(drawn) is int else min(max(float(f"{drawn:.3g}"), dimension.low), dimension.high)


def _neighbours(dimension: Dimension, default: Any) -> list[Any]:
    if not _is_number(default):
        return []
    if isinstance(dimension, Range):
        steps = [
            _value(dimension, type(default)(default * each)) for each in (OPENING_FACTOR, 1 / OPENING_FACTOR)
        ]
        return [step for step in steps if step != default and _holds(dimension, step)]
    return [each for each in dimension if each > default][:1] + [
        each for each in dimension if each < default
    ][-1:]


def _holds(dimension: Dimension, value: Any) -> bool:
    if isinstance(dimension, list):
        return value in dimension
    return _is_number(value) and dimension.low <= value <= dimension.high


def _is_number(value: Any) -> bool:
    return type(value) in (int, float)
