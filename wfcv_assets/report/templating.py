"""The Jinja templates, which escape all that they are given."""

from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined

from wfcv_assets.evaluation import wording
from wfcv_assets.evaluation.blocks import LEVEL


def render(template: str, **values: object) -> str:
    return _environment().get_template(template).render(values)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("wfcv_assets.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        amount=wording.amount,
        counted=wording.counted,
        interval=wording.interval,
        number=wording.number,
        percent=wording.percent,
        significant=wording.significant,
    )
    environment.globals["level"] = LEVEL
    return environment
