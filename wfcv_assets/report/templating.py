"""The Jinja templates, which escape all that they are given."""

from functools import cache
from math import isfinite

from jinja2 import Environment, PackageLoader, StrictUndefined

from wfcv_assets.evaluation import wording
from wfcv_assets.evaluation.blocks import LEVEL
from wfcv_assets.report.scripts import scripts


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
        cell=lambda text: "\N{EN DASH}" if text == wording.UNKNOWN else text,
        counted=wording.counted,
        interval=wording.interval,
        number=wording.number,
        percent=wording.percent,
        significant=wording.significant,
    )
    environment.tests["known"] = isfinite
    environment.globals.update(level=LEVEL, scripts=scripts)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment
