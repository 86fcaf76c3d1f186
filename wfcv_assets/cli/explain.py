"""`wfcv explain`."""

import json

import click


@click.command()
@click.argument("experiment")
@click.option("--at", metavar="TIME", help="A bar's `ts`, or a time in it. UTC, unless it says.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def explain(experiment: str, at: str | None, as_json: bool) -> None:
    """Show what drove an EXPERIMENT's signal: by default, the latest."""
    from wfcv_assets.cli.tables import warn_if_out_of_date
    from wfcv_assets.functions.loading import diverted_output
    from wfcv_assets.project import Project
    from wfcv_assets.store.explanations import explain_signal

    project = Project.load()
    with diverted_output():
        found = {name: explain_signal(project, name, at) for name in project.choose([experiment])}
    each = {name: one.to_dict() for name, one in found.items()}
    answer = each.get(experiment, {"experiments": each})
    click.echo(json.dumps(answer) if as_json else "\n\n".join(map(str, found.values())))
    warn_if_out_of_date(*found)
