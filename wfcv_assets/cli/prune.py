"""`wfcv prune`."""

import click


@click.command()
@click.option("--dry-run", is_flag=True, help="Only say what would be deleted.")
def prune(dry_run: bool) -> None:
    """Delete rebuildable results that no experiment needs, and old runs. Inputs and logs stay."""
    from wfcv_assets.cli.local.history import prune_history
    from wfcv_assets.project import Project
    from wfcv_assets.store.prune import lost_logs
    from wfcv_assets.store.prune import prune as prune_project

    project = Project.load()
    sizes = prune_project(project, dry_run)
    others = [path for path in sizes if path.parent != project.fits_folder]
    verb = "Would delete" if dry_run else "Deleted"
    for path in others:
        click.echo(f"{verb} {path.relative_to(project.root)}")
    history = prune_history(project, dry_run)
    click.echo(f"{verb} {history.runs:,} runs of Dagster's history; {history.size / 1e6:,.1f} MB")
    total = sum(sizes.values()) + history.size
    click.echo(f"{verb} {len(sizes) - len(others)} fits; {total / 1e6:,.1f} MB in all")
    for path in lost_logs(project):
        click.echo(f"Every fit is kept: any may have issued the signals in the damaged {path}")
