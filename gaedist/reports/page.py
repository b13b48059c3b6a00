"""Fills the templates. Everything put into them is escaped."""

from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from gaedist.reports import text


def render(template: str, **content: Any) -> str:
    page = _environment().get_template(template).render(content)
    # A file name that is not UTF-8 arrives with lone surrogates, which could not be written out.
    return page.encode(errors="replace").decode()


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("gaedist.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    filters = (text.score, text.setting, text.duration, text.setting_name, text.metric_name)
    environment.filters.update({each.__name__: each for each in filters})
    return environment
