"""Measures and judges a build from this process, as ordinary runs of the Dagster instance."""

import uuid
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import dagster as dg

from benchmark_assets.assets import partitions
from benchmark_assets.assets.failures import EXIT_CODE
from benchmark_assets.assets.run_identity import CLI_TAG, PROCESS_TAG, process_tag
from benchmark_assets.assets.undocumented import asset_job, folder_of, step_failures, step_name
from benchmark_assets.builds.keys import BISECT_SUFFIX
from benchmark_assets.catalog.project import Catalog, Project
from benchmark_assets.catalog.suite import Case, Suite
from benchmark_assets.comparison.build_verdicts import Comparison, stored_comparison
from benchmark_assets.execution.progress import Progress
from benchmark_assets.history.storing import store, survey
from pacecar.assembly import accepted_by_dagster, assemble
from pacecar.instance import open_instance
from pacecar.services import Services
from resources.disk_space import full_disk_explained
from resources.errors import PacecarError, Unavailable

_QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


def measure_and_compare(
    project: Project, suite: Suite, build: str, cases: Sequence[Case], progress: Progress
) -> Comparison:
    """Measure these cases of a build, and return the verdicts from these runs alone."""
    warehouse = Services(project).warehouse
    pinned = warehouse.pinned(suite.name, build)
    with full_disk_explained(project.home), open_instance(project) as instance:
        materialize = Materializer(project, suite, instance, progress)
        instance.add_dynamic_partitions(partitions.builds_name(suite.name), [build])
        attempts: list[str] = []
        fault = None
        try:
            for case in cases:
                result = materialize([partitions.RESULTS], partitions.result_key(build, case.name))
                attempts.append(result.run_id)
                fault = fault_in(result)
                if fault or was_interrupted(result):
                    break
        except KeyboardInterrupt:
            progress.warn("Cancelled.")
        step = step_name(partitions.asset_key(suite.name, partitions.COMPARISON))
        config = {"ops": {step: {"config": {"attempts": attempts}}}}
        history = [] if pinned and pinned.is_test else [partitions.HISTORY]
        compared = materialize([partitions.COMPARISON, *history], build, config)
        late_fault = fault_in(compared)
        if late_fault and compared.is_node_success(step):
            progress.warn(f"The history could not be brought up to date: {late_fault}")
        else:
            fault = fault or late_fault
        if fault:
            raise fault

    warehouse.tidy(suite.name)
    chosen = replace(suite, cases={case.name: case for case in cases})
    return stored_comparison(chosen, build, attempts, warehouse)


def compare(
    project: Project, suite: Suite, instance: dg.DagsterInstance, build: str
) -> PacecarError | None:
    """Judge a build again, and return the fault if that failed. A bisection judges its own."""
    if build.endswith(BISECT_SUFFIX):
        return None
    return fault_in(Materializer(project, suite, instance)([partitions.COMPARISON], build))


def compare_again(project: Project, suite: Suite, builds: Sequence[str]) -> None:
    """Judge stored builds again, oldest first, in one run. Raise unless all were judged."""
    own, *also = builds
    with full_disk_explained(project.home), open_instance(project) as instance:
        instance.add_dynamic_partitions(partitions.builds_name(suite.name), [own])
        tags = {partitions.ALSO_TAG: " ".join(also)} if also else {}
        result = Materializer(project, suite, instance)([partitions.COMPARISON], own, tags=tags)
    if not result.success:
        fault = fault_in(result) or PacecarError("The comparison did not finish.")
        raise type(fault)(f"{fault}\nRepeat the command to finish the correction.")


def update_history(project: Project, suites: Iterable[str], loaded: Suite | None = None) -> None:
    """Update the history after rows arrived without a run, even of suites that Dagster lacks.

    `loaded` is one of the suites, which may come from a file outside the project.
    """
    known = project.catalog.ready().suites | ({loaded.name: loaded} if loaded else {})
    with open_instance(project) as instance:
        for name in suites:
            if name not in known:
                warehouse, suite = Services(project).warehouse, project.catalog.suites.get(name)
                store(survey(warehouse, name, suite), warehouse)
            elif fault := fault_in(
                Materializer(project, known[name], instance)([partitions.HISTORY])
            ):
                raise fault


class Materializer:
    """Materializes a suite's assets in this process, with the job that the UI and sensors use."""

    def __init__(
        self,
        project: Project,
        suite: Suite,
        instance: dg.DagsterInstance,
        progress: Progress | None = None,
    ) -> None:
        catalog, _ = accepted_by_dagster(Catalog({suite.name: suite}, {}), project.site)
        if catalog.faults:
            raise catalog.faults[suite.path]
        definitions = assemble(project, catalog, progress)
        self._job = asset_job(definitions)
        self._suite, self._instance = suite, instance

    def __call__(
        self,
        assets: Sequence[str],
        key: str | None = None,
        config: dict[str, Any] | None = None,
        tags: dict[str, str] | None = None,
    ) -> dg.ExecuteInProcessResult:
        run_id = str(uuid.uuid4())
        process = process_tag(run_id)
        own_tags = {CLI_TAG: process, PROCESS_TAG: process, "dagster/max_retries": "0"}
        with full_disk_explained(folder_of(self._instance)):
            return self._job.execute_in_process(
                _QUIET | (config or {}),
                instance=self._instance,
                partition_key=key,
                asset_selection=[partitions.asset_key(self._suite.name, asset) for asset in assets],
                run_id=run_id,
                tags=own_tags | (tags or {}),
                raise_on_error=False,
            )


def was_interrupted(result: dg.ExecuteInProcessResult) -> bool:
    if result.success:
        return False
    kinds = [failure.kind for failure in step_failures(result) if failure.kind]
    return not kinds or any("Interrupt" in kind for kind in kinds)


def fault_in(result: dg.ExecuteInProcessResult) -> PacecarError | None:
    """Return why Pacecar itself could not do the run. A failed trial is a result, not a fault."""
    if result.success or was_interrupted(result):
        return None
    failure = next(step_failures(result))
    if explained := failure.raised:
        if EXIT_CODE not in explained.metadata:
            return None
        is_outage = explained.metadata[EXIT_CODE].value == Unavailable.exit_code
        return (Unavailable if is_outage else PacecarError)(explained.description)
    message = failure.message.strip()
    return PacecarError(f"{message}\nThe Dagster run {result.run_id} has the details.")
