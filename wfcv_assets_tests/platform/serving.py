"""Start the real web server and daemon, and a real browser."""

import os
import re
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager, suppress

import psutil
import pytest
import requests
from playwright.sync_api import expect, sync_playwright

from wfcv_assets_tests.sandbox import wait_for

BROWSER = (
    os.environ.get("WFCV_BROWSER") or shutil.which("chromium") or shutil.which("google-chrome")
)
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
SENSOR = (
    '{repositoryLocationName: "wfcv", repositoryName: "__repository__", sensorName: "keep_current"}'
)
needs_browser = pytest.mark.skipif(not BROWSER, reason="needs Chromium on PATH, or WFCV_BROWSER")


class Server:
    def __init__(self, port):
        self.url = f"http://127.0.0.1:{port}"

    def ask(self, query):
        with suppress(requests.ConnectionError), requests.Session() as http:
            http.trust_env = False
            answer = http.post(f"{self.url}/graphql", json={"query": query}, timeout=120).json()
            assert "errors" not in answer, answer
            return answer["data"]

    def reload(self):
        self.ask("mutation {reloadWorkspace {__typename}}")

    def stop_sensor(self):
        found = self.ask(
            f"{{sensorOrError(sensorSelector: {SENSOR}) {{... on Sensor {{sensorState {{id}}}}}}}}"
        )
        state = found["sensorOrError"]["sensorState"]["id"]
        self.ask(f'mutation {{stopSensor(id: "{state}") {{__typename}}}}')

    def start_sensor(self):
        self.ask(f"mutation {{startSensor(sensorSelector: {SENSOR}) {{__typename}}}}")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def serving(folder, *command, home=None):
    port = free_port()
    environment = {name: value for name, value in os.environ.items() if name != "DAGSTER_HOME"}
    environment |= {"DAGSTER_HOME": str(home)} if home else {}
    process = subprocess.Popen(
        [sys.executable, "-m", *command, "--port", str(port)], cwd=folder, env=environment
    )
    try:
        server = Server(port)
        wait_for(lambda: server.ask("{version}"))
        yield server
    finally:
        family = psutil.Process(process.pid).children(recursive=True)
        process.terminate() if "dagster" in command else process.send_signal(signal.SIGINT)
        process.wait(60)
    wait_for(lambda: not any(p.is_running() and p.status() != "zombie" for p in family), 30)


@contextmanager
def browsing(server):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=BROWSER, args=QUIET)
        page = browser.new_page(base_url=server.url, viewport={"width": 1500, "height": 1000})
        page.route(lambda url: not url.startswith(server.url), lambda route: route.abort())
        page.set_default_timeout(60_000)
        expect.set_options(timeout=60_000)
        yield page
        browser.close()


def launch(page, button):
    page.get_by_role("button", name=button).first.click()
    expect(page.get_by_text(re.compile("Launched run|Created backfill")).first).to_be_visible()
