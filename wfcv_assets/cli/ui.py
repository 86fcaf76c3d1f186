"""`wfcv ui`."""

import os
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from importlib.resources import files
from typing import TYPE_CHECKING, Any

import click

from wfcv_assets.errors import WfcvError

if TYPE_CHECKING:
    from wfcv_assets.project import Project

_HOST = "127.0.0.1"
_SECONDS_TO_STOP = 15
_WITHOUT = {
    "keep_current": "new bars and settings will not be followed",
    "show_status": "the check up_to_date will not follow `wfcv status`",
    "tidy_history": "Dagster's history will grow with every update",
}


@click.command()
@click.option("--port", type=click.IntRange(1, 65535), default=3000, show_default=True)
def ui(port: int) -> int:
    """Serve the Dagster UI on 127.0.0.1, with the sensor running."""
    from wfcv_assets.cli.local.instance import open_instance
    from wfcv_assets.project import Project

    project = Project.load()
    project.choose([])
    try:
        socket.create_server((_HOST, port)).close()
    except OSError as error:
        raise WfcvError(
            f"Port {port} cannot be used ({error}). Choose another with --port."
        ) from None
    # The server and the daemon would race to create the instance's databases.
    with open_instance(project) as instance:
        for sensor in instance.all_instigator_state():
            if sensor.status.value == "STOPPED":
                name = sensor.instigator_name
                click.echo(
                    f"The sensor {name} was stopped, and still is: {_WITHOUT.get(name, '')}. "
                    "Start it under Automation."
                )
    # Either signal ends in KeyboardInterrupt, even if a shell started this in the background.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    workspace = files(__package__) / "templates" / "workspace.yaml"
    options = ["-w", str(workspace), "--host", _HOST, "--port", str(port), "--log-level", "error"]
    server = subprocess.Popen(
        [sys.executable, "-m", "dagster", "dev", *options, "--code-server-log-level", "warning"],
        cwd=project.root,
        env=os.environ | {"DAGSTER_HOME": str(project.dagster_folder), "PYTHONWARNINGS": "ignore"},
    )
    click.echo(f"Starting the Dagster UI at http://{_HOST}:{port}. Ctrl-C stops it.")
    try:
        return _watch(server, project, port)
    except KeyboardInterrupt:
        return 0
    finally:
        _stop(server)


def _watch(server: subprocess.Popen[Any], project: "Project", port: int) -> int:
    """Wait for the server, and reload it when the assets or their settings change."""
    import requests

    from wfcv_assets.defs.outline import Outline

    loaded, seen = Outline.load(project.root), project
    while True:
        with suppress(subprocess.TimeoutExpired):
            return server.wait(timeout=1)
        with suppress(WfcvError, OSError), requests.Session() as http:
            current = project.load(project.root)
            if current != seen and (outline := Outline.of(current)) != loaded:
                http.trust_env = False  # no proxy has any business with this request
                reload = {"query": "mutation { reloadWorkspace { __typename } }"}
                http.post(f"http://{_HOST}:{port}/graphql", json=reload, timeout=60)
                loaded = outline
            seen = current


def _stop(server: subprocess.Popen[Any]) -> None:
    """Dagster leaves a run at work when it shuts down, so its descendants are ended as well."""
    import psutil

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    descendants = psutil.Process().children(recursive=True)
    server.terminate()
    with suppress(subprocess.TimeoutExpired):
        server.wait(_SECONDS_TO_STOP)
    for process in descendants:
        with suppress(psutil.Error):
            process.kill()
