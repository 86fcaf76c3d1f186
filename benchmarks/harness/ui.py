"""`wfcv ui` on a free loopback port, driven through GraphQL as the browser drives it."""

import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import psutil
import requests

from benchmarks.harness.project import EXPERIMENT, WFCV, ScratchProject
from wfcv_assets.store.folds import FOLD_ASSETS

_HOST = "127.0.0.1"
_LOG = "ui.log"
_SEE_LOG = f"With --keep, the project's {_LOG} says why."
_SECONDS_TO_START = 180
_SENSOR = """{ sensorOrError(sensorSelector: {
    repositoryLocationName: "wfcv", repositoryName: "__repository__", sensorName: "keep_current"
}) { ... on Sensor { sensorState {
    id ticks(limit: 1, statuses: [SKIPPED, SUCCESS, FAILURE]) { skipReason }
} } } }"""
_STOP_SENSOR = "mutation($id: String) { stopSensor(id: $id) { __typename } }"
_LAUNCH_BACKFILL = """mutation($params: LaunchBackfillParams!) {
    launchPartitionBackfill(backfillParams: $params) { __typename ... on Error { message } } }"""


class Server:
    def __init__(self, process: subprocess.Popen[bytes], port: int) -> None:
        self.process, self._url = process, f"http://{_HOST}:{port}/graphql"

    def wait_for(
        self, what: str, happened: Callable[[], object], seconds: float, pause: float = 0.5
    ) -> None:
        deadline = time.monotonic() + seconds
        while not happened():
            if self.process.poll() is not None:
                sys.exit(f"`wfcv ui` ended before {what}. {_SEE_LOG}")
            if time.monotonic() > deadline:
                sys.exit(f"Waited {seconds:.0f} s for {what}. {_SEE_LOG}")
            time.sleep(pause)

    def wait_until_idle(self) -> None:
        def idle() -> bool:
            with suppress(requests.ConnectionError, LookupError):
                return "up to date" in (self._sensor()["ticks"][0]["skipReason"] or "")
            return False

        self.wait_for("the sensor to find nothing to do", idle, _SECONDS_TO_START, pause=1)

    def kill(self) -> None:
        """As a power cut would: nothing of the server or its runs gets to clean up."""
        server = psutil.Process(self.process.pid)
        for process in [server, *server.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        self.process.wait()

    def stop_sensor(self) -> None:
        self._ask(_STOP_SENSOR, id=self._sensor()["id"])

    def launch_backfill(self, folds: list[str]) -> None:
        assets = [{"path": [EXPERIMENT, asset]} for asset in (*FOLD_ASSETS, "oos")]
        params = {"assetSelection": assets, "partitionNames": folds}
        result = self._ask(_LAUNCH_BACKFILL, params=params)["launchPartitionBackfill"]
        if result["__typename"] != "LaunchBackfillSuccess":
            sys.exit(f"The backfill was refused: {result}")

    def _sensor(self) -> dict[str, Any]:
        return self._ask(_SENSOR)["sensorOrError"]["sensorState"]

    def _ask(self, query: str, **variables: Any) -> dict[str, Any]:
        with requests.Session() as http:
            http.trust_env = False  # a proxy must not get a loopback request
            body = {"query": query, "variables": variables}
            answer = http.post(self._url, json=body, timeout=60).json()
        if "errors" in answer:
            sys.exit(f"GraphQL failed: {answer['errors']}")
        return answer["data"]


@contextmanager
def serving(project: ScratchProject) -> Iterator[Server]:
    """A server whose sensor has found the project up to date."""
    with starting(project) as server:
        server.wait_until_idle()
        yield server


@contextmanager
def starting(project: ScratchProject) -> Iterator[Server]:
    with socket.create_server((_HOST, 0)) as probe:
        port = probe.getsockname()[1]
    with (project.root / _LOG).open("a") as log:
        command = [*WFCV, "ui", "--port", str(port)]
        process = subprocess.Popen(command, cwd=project.root, stdout=log, stderr=log)
    try:
        yield Server(process, port)
    finally:
        process.terminate()  # `wfcv ui` then ends all that it started
        process.wait()
