"""`wfcv audit`."""

from typing import TYPE_CHECKING

import click

from wfcv_assets.cli.progress import showing_progress
from wfcv_assets.errors import WfcvError

if TYPE_CHECKING:
    from wfcv_assets.project import Project


@click.command()
@click.argument("experiment")
def audit(experiment: str) -> int:
    """Test an EXPERIMENT for look-ahead, and print the pre-backtest checklist.

    A few folds are made again in a temporary project whose future has been replaced. The stored
    results are left as they are.
    """
    from wfcv_assets.project import Project

    project, failed = Project.load(), False
    for position, name in enumerate(project.choose([experiment])):
        click.echo("\n" * bool(position), nl=False)
        try:
            failed |= not _audit(project, name)
        except WfcvError as error:
            if name == experiment:
                raise
            click.echo(f"Error in {name}: {error}", err=True)
            failed = True
    return int(failed)


def _audit(project: "Project", experiment: str) -> bool:
    from wfcv_assets.cli.local.audit import audit_experiment

    with showing_progress() as progress:
        results, unverified = audit_experiment(project, experiment, progress)
    width = max(map(len, results))
    for item, (passed, message) in results.items():
        mark = click.style("PASS", fg="green") if passed else click.style("FAIL", fg="red")
        click.echo(f"{mark}  {item:<{width}}  {message}")
    for message in unverified:
        click.echo(f"{click.style('OPEN', fg='yellow')}  {'features':<{width}}  {message}")
    failed = [item for item, result in results.items() if not result.passed]
    if failed:
        click.echo(f"\nThe audit of {experiment} failed: {', '.join(failed)}. Do not backtest it.")
    elif unverified:
        click.echo(
            f"\nThe audit of {experiment} passed its checks, but some features are not verified, "
            "and may look ahead."
        )
    else:
        click.echo(f"\nThe audit of {experiment} found no look-ahead.")
    return not failed
