"""Does by hand, on a real instance, what the daemon does on its own clock."""

import uuid

import dagster as dg

import pacecar


class Driver:
    def __init__(self, bench, suite="bench"):
        self.suite = suite
        self.definitions = pacecar.load_definitions(bench.folder)
        self.instance = bench.instance()
        self.cursors = {}
        self._run_keys = set()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.instance.dispose()

    def tick(self, name):
        repository = self.definitions.get_repository_def()
        context = dg.build_sensor_context(
            instance=self.instance,
            instance_ref=self.instance.get_ref(),
            cursor=self.cursors.get(name),
            repository_def=repository,
            resources=self.definitions.resources,
        )
        with context:
            self.last_tick = repository.get_sensor_def(name).evaluate_tick(context)
        assert self.last_tick.run_requests or self.last_tick.skip_message, f"{name} said nothing."
        self.cursors[name] = self.last_tick.cursor
        for addition in self.last_tick.dynamic_partitions_requests:
            self.instance.add_dynamic_partitions(
                addition.partitions_def_name, addition.partition_keys
            )
        return self._unspent(name, self.last_tick.run_requests)

    def fire(self, due):
        """Tick the one schedule."""
        repository = self.definitions.get_repository_def()
        (schedule,) = repository.schedule_defs
        context = dg.build_schedule_context(
            instance=self.instance,
            instance_ref=self.instance.get_ref(),
            scheduled_execution_time=due,
            repository_def=repository,
            resources=self.definitions.resources,
        )
        with context:
            self.last_tick = schedule.evaluate_tick(context)
        return self._unspent(due, self.last_tick.run_requests)

    def preview(self, name, due=None):
        """Evaluate a sensor, or with `due` a schedule, in the context that a preview has."""
        repository, ref = self.definitions.get_repository_def(), self.instance.get_ref()
        common = {"repository_name": repository.name, "repository_def": repository}
        common["resources"] = self.definitions.resources
        if due:
            definition = repository.get_schedule_def(name)
            context = dg.ScheduleEvaluationContext(ref, due, schedule_name=name, **common)
        else:
            definition, cursor = repository.get_sensor_def(name), self.cursors.get(name)
            context = dg.SensorEvaluationContext(ref, cursor=cursor, sensor_name=name, **common)
        with context:
            return definition.evaluate_tick(context)

    def _unspent(self, scope, requests):
        fresh = [request for request in requests if (scope, request.run_key) not in self._run_keys]
        self._run_keys |= {(scope, request.run_key) for request in requests}
        return fresh

    def materialize(self, asset, key, **options):
        return self.definitions.resolve_implicit_global_asset_job_def().execute_in_process(
            instance=self.instance,
            partition_key=key,
            asset_selection=[dg.AssetKey([self.suite, asset])],
            raise_on_error=False,
            **options,
        )

    def create_run(
        self, key, status=dg.DagsterRunStatus.NOT_STARTED, tags=None, asset="results", **fields
    ):
        """A run that nothing executes."""
        run = dg.DagsterRun(
            job_name="__ASSET_JOB",
            run_id=str(uuid.uuid4()),
            status=status,
            tags={"dagster/partition": key, **(tags or {})},
            asset_selection=frozenset([dg.AssetKey([self.suite, asset])]),
            **fields,
        )
        return self.instance.add_run(run)
