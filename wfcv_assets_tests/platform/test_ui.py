"""The real web server and daemon, and a real browser."""

import dagster as dg
import pytest
from playwright.sync_api import expect

from wfcv_assets_tests.platform.screens import marks
from wfcv_assets_tests.platform.serving import browsing, launch, needs_browser, serving
from wfcv_assets_tests.sandbox import HISTORY, until, wait_for


def is_current(project, name="long"):
    plan = project.plan(name)
    return plan.current and not plan.report_due


def idle(project):
    with project.instance() as instance:
        return all(run.is_finished for run in instance.get_runs())


@pytest.mark.slow
def test_the_sensor_builds_a_new_project_and_shares_it_with_the_command_line(new_project):
    project = new_project()
    with serving(project.root, "wfcv_assets", "ui"):
        wait_for(lambda: project.plan().current)
        with project.instance() as instance:
            runs = instance.get_runs_count(updates := dg.RunsFilter(job_name="long_update"))
            project.write_bars(until("2023-04-18"), "more.parquet")
            wait_for(lambda: instance.get_runs_count(updates) > runs)
            project.run()
            wait_for(lambda: idle(project))
            assert all(run.is_success for run in instance.get_runs())
    assert len(project.fits()) == 6
    project.assert_equals_a_fresh_run()


@needs_browser
@pytest.mark.thorough
def test_materializing_in_the_browser(project):
    project.run()
    with serving(project.root, "wfcv_assets", "ui") as server, browsing(server) as page:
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

        backfill(page, "All")
        wait_for(lambda: project.plan().current)
    project.assert_equals_a_fresh_run()


@pytest.mark.slow
@needs_browser
def test_materializing_everything_and_adding_an_experiment(project):
    with serving(project.root, "wfcv_assets", "ui") as server, browsing(server) as page:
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


def backfill(page, folds):
    page.goto("/locations/wfcv/jobs/long_folds")
    page.get_by_role("button", name="Materialize all").click()
    page.get_by_role("dialog").get_by_role("button", name=folds, exact=True).click()
    launch(page, "Launch")


@pytest.mark.slow
@needs_browser
def test_re_executing_and_backfilling_older_folds(new_project, capfd):
    project = new_project(HISTORY["2023-02-05":"2023-05-10"])
    project.run()
    with (
        serving(project.root, "wfcv_assets", "ui") as server,
        browsing(server) as page,
        project.instance() as instance,
    ):
        [parent] = instance.get_runs(dg.RunsFilter(job_name="long_folds"))
        page.goto(f"/runs/{parent.run_id}")
        for runs in (4, 5):
            page.get_by_role("button", name="Re-execute all").click()
            page.wait_for_timeout(2000)
            wait_for(lambda runs=runs: instance.get_runs_count() == runs and idle(project))
        assert all(run.is_success for run in instance.get_runs())

        server.stop_sensor()
        project.write_bars(until("2023-02-05"), "older.parquet")
        page.goto("/locations/wfcv/jobs/ingest")
        launch(page, "Materialize all")
        wait_for(lambda: project.status()["folds"]["missing"] and idle(project))
        assert project.status()["folds"]["stale"]
        backfill(page, "Failed and missing")
        wait_for(lambda: marks(server.ask).keys() <= {"long/report"}, every=2)
    project.assert_equals_a_fresh_run()

    with serving(project.root, "wfcv_assets", "ui"):
        assert "keep_current was stopped, and still is" in capfd.readouterr().out


@pytest.mark.slow
@needs_browser
def test_a_cancelled_backfill_resumes(project):
    project.run()
    with (
        serving(project.root, "wfcv_assets", "ui") as server,
        browsing(server) as page,
        project.instance() as instance,
    ):
        server.stop_sensor()
        project.set(signal_percentile=90)
        with project.plan().project.lock():  # so that the run cannot finish first
            backfill(page, "All")
            [first] = instance.get_backfills()
            wait_for(lambda: not idle(project))
            cancel = f'cancelPartitionBackfill(backfillId: "{first.backfill_id}")'
            server.ask(f"mutation {{{cancel} {{__typename}}}}")
            wait_for(lambda: instance.get_runs(limit=1)[0].status.value.startswith("CANCEL"))
        wait_for(lambda: instance.get_backfill(first.backfill_id).status.value == "CANCELED")
        assert not project.plan().current
        page.goto(f"/runs/b/{first.backfill_id}")
        page.get_by_role("button", name="expand_more").first.click()
        page.get_by_role("menuitem", name="Re-execute from failure").click()
        wait_for(lambda: instance.get_backfills()[0].status.value == "COMPLETED_SUCCESS", 300)
        assert project.plan().current


@pytest.mark.slow
def test_dagsters_own_dev_command(new_project):
    project = new_project()
    project.invoke("init", "--sample")
    (project.raw / "synthetic_sample.parquet").unlink()
    with serving(project.root, "dagster", "dev", "-w", "workspace.yaml"):
        wait_for(lambda: is_current(project))
    assert len(project.table("folds")) == 4
