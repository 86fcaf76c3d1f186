"""`wfcv report`."""

from pathlib import Path

import click

from wfcv_assets.cli.tables import warn_if_out_of_date
from wfcv_assets.errors import WfcvError


@click.command()
@click.argument("experiments", nargs=-1)
@click.option(
    "--out", type=click.Path(dir_okay=False, path_type=Path), help="The HTML file to write."
)
@click.option("--open", "show", is_flag=True, help="Open the page in a browser.")
def report(experiments: tuple[str, ...], out: Path | None, show: bool) -> None:
    """Write the HTML report of one experiment, or compare several. The default is all."""
    from wfcv_assets.evaluation.assess import assess
    from wfcv_assets.project import Project
    from wfcv_assets.report.comparison import render_comparison
    from wfcv_assets.report.page import render_report
    from wfcv_assets.steps.report import load_evidence
    from wfcv_assets.store.files import write_text
    from wfcv_assets.store.outputs import refuse_to_overwrite
    from wfcv_assets.store.plan import Plan

    project = Project.load()
    names = project.choose(experiments)
    if out:
        refuse_to_overwrite(out)
        if out.suffix.lower() not in (".html", ".htm"):
            raise WfcvError(f"Cannot write {out}: the name must end in .html.")
    evidences = [load_evidence(Plan(project, name)) for name in names]
    if len(names) == 1:
        assessment = assess(evidences[0])
        html = render_report(evidences[0], assessment)
        text = f"{assessment.verdict.headline}\n{assessment.verdict.text}"
    else:
        comparison = render_comparison(evidences)
        html, text = comparison.html, comparison.text
    path = out or project.home / "reports" / f"{names[0] if len(names) == 1 else 'comparison'}.html"
    write_text(path, html)
    click.echo(f"{text}\nWrote {path}")
    for name in names:
        warn_if_out_of_date(name)
    if show:
        click.launch(str(path))
