"""`wfcv report`."""

from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click

from wfcv_assets.cli.tables import warn_if_out_of_date
from wfcv_assets.errors import WfcvError

if TYPE_CHECKING:
    from wfcv_assets.evaluation.chosen import ChosenPeriod
    from wfcv_assets.project import Project

_DATE = click.DateTime(["%Y-%m-%d"])


@click.command()
@click.argument("experiments", nargs=-1)
@click.option(
    "--out", type=click.Path(dir_okay=False, path_type=Path), help="The HTML file to write."
)
@click.option("--from", "first", type=_DATE, metavar="DATE", help="The first session to judge.")
@click.option("--to", "last", type=_DATE, metavar="DATE", help="The last session to judge.")
@click.option("--open", "show", is_flag=True, help="Open the page in a browser.")
def report(
    experiments: tuple[str, ...],
    out: Path | None,
    first: datetime | None,
    last: datetime | None,
    show: bool,
) -> None:
    """Write the HTML report of an experiment or a study, or compare several. The default is all."""
    from wfcv_assets.evaluation.chosen import ChosenPeriod
    from wfcv_assets.project import Project
    from wfcv_assets.store.files import write_text
    from wfcv_assets.store.outputs import refuse_to_overwrite

    project = Project.load()
    names = project.choose(experiments)
    if out:
        refuse_to_overwrite(out)
        if out.suffix.lower() not in (".html", ".htm"):
            raise WfcvError(f"Cannot write {out}: the name must end in .html.")
    days = [time.date() if time else None for time in (first, last)]
    chosen = ChosenPeriod(*days) if any(days) else None
    title, html, text = _page(project, names, experiments, chosen)
    path = out or project.home / "reports" / f"{title}.html"
    write_text(path, html)
    click.echo("\n".join([text, *([chosen.caution] if chosen else []), f"Wrote {path}"]))
    warn_if_out_of_date(
        *(n for n in names if (project.experiment_folder(n) / "published").exists())
    )
    if show:
        click.launch(str(path))


def _page(
    project: "Project", names: list[str], asked: tuple[str, ...], chosen: "ChosenPeriod | None"
) -> tuple[str, str, str]:
    """Its file's name, its HTML, and its gist."""
    from wfcv_assets.report.page import render_report
    from wfcv_assets.steps.origin import origin_of
    from wfcv_assets.steps.report import assess_among_trials, load_evidence
    from wfcv_assets.steps.study import comparison_page, read_study
    from wfcv_assets.store.plan import Plan
    from wfcv_assets.store.studies import StudyPlan

    study = project.study_of(names[0])
    if study and names[0] not in asked and set(names) == set(project.choose([study])):
        return study, *read_study(StudyPlan(project, study), chosen)
    if len(names) > 1:
        page = comparison_page(project, names, chosen)
        if not page.findings.entries:
            raise WfcvError("None of these experiments has results yet. Use `wfcv run`.")
        return "comparison", page.html, f"{page.headline}\n{page.text}"
    evidence = load_evidence(plan := Plan(project, names[0]), chosen)
    assessment = assess_among_trials(plan, evidence)
    html = render_report(evidence, assessment, origin_of([plan], chosen))
    return names[0], html, "\n".join(assessment.gist)
