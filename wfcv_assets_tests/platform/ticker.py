"""The sensors, one tick at a time, with their runs executed in this process."""

from contextlib import chdir

import dagster as dg

from wfcv_assets.defs.definitions import defs


class Ticker:
    def __init__(self, project, instance, definitions=None):
        with chdir(project.root):
            self.instance, self.definitions = instance, definitions or defs()

    def tick(self, name="keep_current"):
        [sensor] = [one for one in self.definitions.sensors if one.name.endswith(name)]
        context = dg.build_sensor_context(self.instance, definitions=self.definitions)
        return self.definitions.resolve_sensor_def(sensor.name).evaluate_tick(context)

    def execute(self, request):
        return self.definitions.resolve_job_def(request.job_name).execute_in_process(
            instance=self.instance,
            raise_on_error=False,
            asset_selection=request.asset_selection,
            tags=request.tags,
        )

    def settle(self):
        """Execute what the sensor asks for until it skips. Return the jobs, and its reason."""
        jobs = []
        while (result := self.tick()).run_requests:
            for request in result.run_requests:
                self.execute(request)
                jobs.append(request.job_name)
            assert len(jobs) < 10
        self.tick("show_status")
        return jobs, result.skip_message
