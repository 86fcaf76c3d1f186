"""The `wfcv` command group, and how its errors reach the user."""

import codecs
import gc
import io
import os
import sys

import click

from wfcv_assets import errors
from wfcv_assets.cli.audit import audit
from wfcv_assets.cli.explain import explain
from wfcv_assets.cli.init import init
from wfcv_assets.cli.inspect import inspect
from wfcv_assets.cli.prune import prune
from wfcv_assets.cli.report import report
from wfcv_assets.cli.run import run
from wfcv_assets.cli.status import status
from wfcv_assets.cli.tables import export, sql
from wfcv_assets.cli.ui import ui

_PLAIN = str.maketrans("─│┌┬┐├┼┤└┴┘·…", "-|+++++++++..")


@click.group(
    commands=[init, inspect, run, ui, status, explain, report, audit, export, sql, prune],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="wfcv")
def wfcv() -> None:
    """Walk-forward predictions and signals from futures bars, without look-ahead.

    Start with `wfcv init --sample`, then `wfcv run`.
    """
    codecs.register_error("wfcv", _spell_plainly)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="wfcv")


def _spell_plainly(error: UnicodeError) -> tuple[str, int]:
    """Stand in for what the terminal's encoding lacks, such as the lines of a table."""
    assert isinstance(error, UnicodeEncodeError)
    text = error.object[error.start : error.end].translate(_PLAIN)
    return text.encode("ascii", "backslashreplace").decode(), error.end


def main() -> None:
    # Imports make millions of lasting objects, which the collector would keep scanning.
    gc.set_threshold(200_000)
    try:
        status = wfcv.main(standalone_mode=False) or 0
    except click.ClickException as error:
        error.show()
        status = error.exit_code
    except click.Abort:
        click.echo("Interrupted. Finished work is kept.", err=True)
        status = 130
    except Exception as error:
        if os.environ.get("WFCV_TRACEBACK"):
            raise
        click.echo(f"Error: {errors.explain(error)}", err=True)
        status = 1
    sys.stdout.flush()
    sys.stderr.flush()
    # All files are closed by now. A normal exit would wait for fits that were interrupted.
    os._exit(status)
