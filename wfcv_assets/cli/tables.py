"""`wfcv export` and `wfcv sql`."""

import re
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from wfcv_assets.errors import WfcvError, listing

if TYPE_CHECKING:
    from wfcv_assets.project import Project

_FILE = click.Path(dir_okay=False, path_type=Path)
_MOST_ROWS_SHOWN = 200


@click.command()
@click.argument("experiment")
@click.argument("table")
@click.argument("file", type=_FILE)
def export(experiment: str, table: str, file: Path) -> None:
    """Write a TABLE of an EXPERIMENT to a .parquet or .csv FILE.

    Tables: bars, features, returns, folds, oos, signals, candidates, candidate_scores,
    importance, metrics, issued, trials, trial_results, trial_code, openings. A study has those
    of all its members, and ranking.
    """
    from wfcv_assets.project import Project
    from wfcv_assets.store.old_counts import CORRECTED_TABLES
    from wfcv_assets.store.views import open_table

    project = Project.load()
    with open_table(project, experiment, table) as relation:
        save_table(relation.to_arrow_reader(100_000), file)
    if experiment in project.experiments or experiment in project.studies:
        warn_if_out_of_date(*(names := project.choose([experiment])))
        _warn_of_old_counts(project, names if table in CORRECTED_TABLES else [])


@click.command()
@click.argument("query")
@click.option("--out", type=_FILE, help="Write the result to a .parquet or .csv file.")
def sql(query: str, out: Path | None) -> None:
    """Run a DuckDB QUERY on the stored tables.

    `nq_long.oos` is one experiment's table; plain `oos` is all experiments', with a column that
    names each. `SHOW ALL TABLES` lists them.
    """
    import duckdb

    from wfcv_assets.project import Project
    from wfcv_assets.store.outputs import refuse_to_overwrite
    from wfcv_assets.store.views import connect_project

    con = connect_project(project := Project.load())
    _warn_of_old_counts(project, _judged_in(query, project))
    try:
        for statement in con.extract_statements(query):
            if statement.type != duckdb.StatementType.SELECT:
                for path in _files_written(statement.query):
                    refuse_to_overwrite(path)
        if (result := con.sql(query)) is None:
            return
        if out:
            save_table(result.to_arrow_reader(), out)
        else:
            result.show(max_rows=_MOST_ROWS_SHOWN, max_width=10_000, max_col_width=200)
    except duckdb.CatalogException as error:
        raise WfcvError(f"{error}\nA table exists once `wfcv run` has made it.") from None
    except duckdb.Error as error:
        # An error in reading a held file comes with Python's stack.
        raise WfcvError(str(error).partition("\n\nAt:")[0]) from None


def save_table(table: Any, path: Path, rows: str = "rows") -> None:
    from wfcv_assets.store.export import write_table
    from wfcv_assets.store.outputs import refuse_to_overwrite

    refuse_to_overwrite(path)
    click.echo(f"Wrote {write_table(table, path):,} {rows} to {path}")


def _files_written(statement: str) -> list[Path]:
    """The files of `COPY ... TO`. It may empty a folder, so one that exists is refused."""
    if not re.search(r"\bCOPY\b.*\bTO\b|\bEXPORT\s+DATABASE\b", statement, re.I | re.S):
        return []
    names = re.findall(r"\bTO\s*'((?:[^']|'')+)'(?=\s*(?:[(;\w]|$))", statement, re.I)
    paths = [Path(name.replace("''", "'").removeprefix("file://")).expanduser() for name in names]
    if not paths or any(path.is_dir() or path.suffix == ".py" for path in paths):
        raise WfcvError("This could overwrite the project's own files. Use --out FILE.")
    return paths


def _judged_in(query: str, project: "Project") -> list[str]:
    """The experiments whose corrected verdicts a query seems to read."""
    owners = set(re.findall(r'(?:([\w-]+)"?\.)?"?\b(?:metrics|ranking)\b(?!\s*->)', query.lower()))
    return [
        name
        for name in project.experiments
        if owners & {"", name.lower(), (project.study_of(name) or "").lower()}
    ]


def _warn_of_old_counts(project: "Project", experiments: list[str]) -> None:
    from wfcv_assets.store.old_counts import reader_warnings

    for warning in reader_warnings(project, experiments):
        click.echo(f"Warning: {warning}", err=True)


def warn_if_out_of_date(*experiments: str) -> None:
    from wfcv_assets.project import Project
    from wfcv_assets.store.plan import Plan

    project, stale = Project.load(), list(experiments)
    for name in experiments:
        with suppress(WfcvError):
            plan = Plan(project, name)
            for note in plan.shrinkage:
                click.echo(f"Warning: {note}", err=True)
            if plan.current:
                stale.remove(name)
    if stale:
        click.echo(
            f"Warning: {listing(stale, 3)} {'are' if stale[1:] else 'is'} out of date with the "
            "data or settings. These are the last results that passed their checks; `wfcv run` "
            "renews them.",
            err=True,
        )
