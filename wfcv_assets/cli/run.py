"""`wfcv run`."""

import json
import textwrap
from collections.abc import Iterable
from time import perf_counter
from typing import TYPE_CHECKING, Any

import click

from wfcv_assets.cli.progress import showing_progress
from wfcv_assets.errors import explain, listing

if TYPE_CHECKING:
    from wfcv_assets.project import Project
    from wfcv_assets.steps.progress import Progress
    from wfcv_assets.store.plan import Plan
    from wfcv_assets.store.studies import StudyPlan

_MOST_NOTES = 5
_TRAILS = "The verdict leaves out this session's latest bars. `wfcv report` judges them too."


@click.command()
@click.argument("experiments", nargs=-1)
@click.option(
    "--json", "as_json", is_flag=True, help="Print one JSON object in place of the summary."
)
def run(experiments: tuple[str, ...], as_json: bool) -> int:
    """Bring all EXPERIMENTS, or those named, up to date."""
    from wfcv_assets.functions.loading import diverted_output
    from wfcv_assets.notify.tell import seeing_calls_through

    with seeing_calls_through():  # the summary does not wait for `notify`
        try:
            with diverted_output():  # a user's model may print
                summary = _run(experiments)
        except Exception as error:
            if as_json:
                click.echo(json.dumps({"ok": False, "error": explain(error)}))
            raise
        click.echo(json.dumps(summary) if as_json else _describe(summary))
    results = summary["experiments"] | summary["studies"]
    failed = {name: one["error"] for name, one in results.items() if not one["ok"]}
    for cause in dict.fromkeys(failed.values()):
        stopped = listing(name for name in failed if failed[name] == cause)
        click.echo(f"Error in {stopped}: {cause}", err=True)
    return 1 if failed else 0


def _run(experiments: tuple[str, ...]) -> dict[str, Any]:
    started = perf_counter()
    from wfcv_assets.project import Project, is_locked
    from wfcv_assets.store.plan import Plan
    from wfcv_assets.store.studies import StudyPlan

    project = Project.load()
    names = project.choose(experiments)
    if is_locked(project.root):
        click.echo("Waiting for another run of this project to finish.", err=True)
    with project.lock(), showing_progress() as progress:
        project = Project.load(project.root)
        failed, trained = _bring_up_to_date(project, names, progress)
        results: dict[str, Any] = {
            name: {"ok": False, "error": failed[name]}
            if name in failed
            else _result(Plan(project, name), trained)
            for name in names
        }
        studies = {
            name: _ranking(StudyPlan(project, name), failed.get(name))
            for name in project.studies_among(names)
        }
    reused = {key for result in results.values() for key in result.pop("fits", [])}
    return {
        "ok": not failed,
        "fits_trained": len(trained),
        "fits_reused": len(reused - trained),
        "seconds": round(perf_counter() - started, 2),
        "experiments": results,
        "studies": studies,
    }


def _bring_up_to_date(
    project: "Project", names: list[str], progress: "Progress"
) -> tuple[dict[str, str], set[str]]:
    """Return why any experiment or study failed, and the keys of the fits that were trained."""
    from wfcv_assets.notify.tell import listen, tell
    from wfcv_assets.steps.shortcut import take_the_shortcut
    from wfcv_assets.store.fits import FitCache
    from wfcv_assets.store.settled import mark_settled
    from wfcv_assets.store.status import misnamed_notify

    listen(project, names)
    fits, failed = FitCache(project.fits_folder, project.compute), {}
    if not take_the_shortcut(project, names, fits):
        from wfcv_assets.cli.local.runner import run_experiments
        from wfcv_assets.defs.resources import Workspace

        failed = run_experiments(Workspace(project, progress, fits=fits), names)
        if not failed:
            mark_settled(project, names)
    tell(project, names, failed)
    misnamed = {name: error for name in names if (error := misnamed_notify(project, name))}
    return misnamed | failed, fits.trained


def _result(plan: "Plan", trained: set[str]) -> dict[str, Any]:
    published, report = plan.published.manifest, plan.report.manifest
    fits, changes = set(published.fits), plan.dataset.features.manifest.changes
    return {
        "ok": True,
        "folds": len(published.folds),
        "rows": published.rows,
        "signals": published.signals,
        "fits_trained": len(fits & trained),
        "fits_reused": len(fits - trained),
        "fits": fits,
        "null_return_share": plan.returns.manifest.null_share,
        "verdict": report.text,
        "headline": report.headline,
        "notes": plan.notes + published.changes + changes + [_TRAILS] * plan.report_trails,
        "report": str(plan.report.folder / "report.html"),
    }


def _ranking(plan: "StudyPlan", error: str | None) -> dict[str, Any]:
    members, stored = {"members": list(plan.study.members)}, plan.stored
    if error:
        return members | {"ok": False, "error": error}
    return members | {
        "ok": True,
        "headline": stored.manifest.headline,
        "ranking": stored.manifest.text,
        "report": str(stored.folder / "report.html"),
    }


def _describe(summary: dict[str, Any]) -> str:
    results, studies, said = summary["experiments"], summary["studies"], set[str]()

    def notes(names: Iterable[str]) -> list[str]:
        new = {note: None for name in names for note in results[name].get("notes", ())}
        lines = [_filled(f"Note: {note}") for note in new if note not in said]
        said.update(new)
        return lines

    members = {name for study in studies.values() for name in study["members"]}
    lines = []
    for name, result in (results | studies).items():
        if name in members:
            continue
        if not result["ok"]:
            lines += ["", f"{click.style(name, bold=True)}: failed"]
            continue
        if name in studies:
            own = notes(result["members"])
            more = f"  {len(own) - _MOST_NOTES} more notes: see `wfcv status {name}`."
            size = f"a study of {len(result['members'])} members"
            body = [*own[:_MOST_NOTES], *[more] * (len(own) > _MOST_NOTES)]
            body += [_filled(result["headline"]), textwrap.indent(result["ranking"], "  ")]
        else:
            size = (
                f"{result['folds']} folds, {result['rows']:,} bars out of sample, "
                f"{result['signals']:,} signals ({result['signals'] / result['rows']:.1%}), "
                "all checks passed"
            )
            body = [_filled(result["headline"]), _filled(result["verdict"]), *notes([name])]
        lines += ["", f"{click.style(name, bold=True)}: {size}", *body]
        lines.append(f"  Report: {result['report']}")
    fits = f"{summary['fits_trained']} fits trained, {summary['fits_reused']} reused"
    return "\n".join([*lines, "", f"{fits}, {summary['seconds']:.1f} s"])


def _filled(text: str) -> str:
    paragraphs = (textwrap.fill(one, 98) for one in text.splitlines())
    return textwrap.indent("\n".join(paragraphs), "  ")
