"""The real web server and daemon, and a real browser."""

import os
import re
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager, suppress

import dagster as dg
import psutil
import pytest
import requests
from playwright.sync_api import expect, sync_playwright

from wfcv_assets_tests.sandbox import until, wait_for

BROWSER = (
    os.environ.get("WFCV_BROWSER") or shutil.which("chromium") or shutil.which("google-chrome")
)
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
SENSOR = (
    '{repositoryLocationName: "wfcv", repositoryName: "__repository__", sensorName: "keep_current"}'
)


class Server:
    def __init__(self, port):
        self.url = f"http://127.0.0.1:{port}"

    def ask(self, query):
        with suppress(requests.ConnectionError), requests.Session() as http:
            http.trust_env = False
            return http.post(f"{self.url}/graphql", json={"query": query}, timeout=60).json()[
                "data"
            ]

    def stop_sensor(self):
        found = self.ask(
            f"{{sensorOrError(sensorSelector: {SENSOR}) {{... on Sensor {{sensorState {{id}}}}}}}}"
        )
        state = found["sensorOrError"]["sensorState"]["id"]
        self.ask(f'mutation {{stopSensor(id: "{state}") {{__typename}}}}')


@contextmanager
def serving(project, *command):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    environment = {name: value for name, value in os.environ.items() if name != "DAGSTER_HOME"}
    process = subprocess.Popen(
        [sys.executable, "-m", *command, "--port", str(port)], cwd=project.root, env=environment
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


def is_current(project, name="long"):
    plan = project.plan(name)
    return plan.current and not plan.report_due


def idle(project):
    with project.instance() as instance:
        return all(run.is_finished for run in instance.get_runs())


@pytest.mark.slow
def test_the_sensor_builds_a_new_project_and_shares_it_with_the_command_line(new_project):
    project = new_project()
    with serving(project, "wfcv_assets", "ui"):
        wait_for(lambda: project.plan().current)
        project.write_bars(until("2023-04-18"), "more.parquet")
        with project.instance() as instance:
            runs = instance.get_runs_count(dg.RunsFilter(job_name="ingest"))
            wait_for(lambda: instance.get_runs_count(dg.RunsFilter(job_name="ingest")) > runs)
            project.run()
            wait_for(lambda: idle(project))
            assert all(run.is_success for run in instance.get_runs())
    assert len(project.fits()) == 6
    project.assert_equals_a_fresh_run()


@pytest.mark.skipif(not BROWSER, reason="needs Chromium on PATH, or WFCV_BROWSER")
def test_materializing_in_the_browser(project):
    project.run()
    with serving(project, "wfcv_assets", "ui") as server, browsing(server) as page:
        server.stop_sensor()
        page.goto("/assets/long/folds")
        page.get_by_text("[Show Markdown]").first.click()
        assert (
            page.get_by_role("dialog")
            .locator("img")
            .evaluate("image => image.decode().then(() => image.width)")
            > 300
        )

        project.set(signal_percentile=90)
        page.goto("/assets/long/signals?view=partitions&partition=2023-03-05")
        expect(page.get_by_text("signal threshold").first).to_be_visible()
        page.get_by_role("button", name="Materialize").first.click()
        launch(page, "Launch")
        wait_for(lambda: project.status()["folds"]["done"] == 1)

        page.goto("/assets/long/oos")
        launch(page, "Materialize")
        [error] = wait_for(lambda: project.status()["errors"])
        assert "stale: 2023-02-19, 2023-03-19, 2023-04-02" in error

        page.goto("/locations/wfcv/jobs/long_folds")
        page.get_by_role("button", name="Materialize all").click()
        page.get_by_role("dialog").get_by_role("button", name="All", exact=True).click()
        launch(page, "Launch")
        wait_for(lambda: project.plan().current)
    project.assert_equals_a_fresh_run()


@pytest.mark.slow
@pytest.mark.skipif(not BROWSER, reason="needs Chromium on PATH, or WFCV_BROWSER")
def test_materializing_everything_and_adding_an_experiment(project):
    with serving(project, "wfcv_assets", "ui") as server, browsing(server) as page:
        project.config["experiments"]["short"] = project.config["experiments"]["long"] | {
            "side": "short"
        }
        project.save()
        wait_for(lambda: is_current(project, "short") and idle(project))
        server.stop_sensor()
        project.set(horizon="3 bars")
        page.goto("/asset-groups")
        page.get_by_role("button", name="Materialize all").click()
        launch(page, "Launch")
        wait_for(lambda: project.plan().current and project.plan("short").current, 400)
    project.assert_equals_a_fresh_run()


@pytest.mark.slow
def test_dagsters_own_dev_command(new_project):
    project = new_project()
    project.invoke("init", "--sample")
    (project.raw / "synthetic_sample.parquet").unlink()
    with serving(project, "dagster", "dev", "-w", "workspace.yaml"):
        wait_for(lambda: is_current(project))
    assert len(project.table("folds")) == 4
