"""Dagster still has what `undocumented.py` relies on, and no other module relies on such things."""

import ast
import inspect
import os
import re
import subprocess
import sys
import time
from pathlib import Path
from pkgutil import resolve_name

import dagster as dg
import pytest
from dagster._annotations import is_public
from dagster._core.execution.backfill import BulkActionStatus, PartitionBackfill
from dagster._core.storage import tags
from dagster._daemon.types import DaemonHeartbeat

from benchmark_assets.assets import undocumented
from tests.support.workbench import ROOT

KEY = dg.AssetKey(["suite", "asset"])
CHECK = dg.AssetCheckKey(KEY, "check")
RECEIVERS = {
    r"_?instance": [dg.DagsterInstance],
    r"context": [
        dg.AssetExecutionContext,
        dg.SensorEvaluationContext,
        dg.ScheduleEvaluationContext,
    ],
    r"(first_)?run|current": [dg.DagsterRun],
    r"definitions": [dg.Definitions],
    r"result|compared": [dg.ExecuteInProcessResult, dg.AssetCheckResult],
    r"record": [dg.RunRecord, dg.EventLogRecord],
    r"key": [dg.AssetKey],
}
"""These are the names that the source gives to Dagster's objects."""
IN_THE_GUIDES = {
    *("run", "retry_number", "op_execution_context", "log", "success", "is_node_success"),
    *("dagster/priority", "dagster/max_retries", "dagster/row_count", "dagster/column_schema"),
}
"""Dagster's guides or its deprecation notices tell users to use these, which have no mark."""


def is_undocumented(name, owner):
    if name in IN_THE_GUIDES or not hasattr(owner, name):
        return False
    fields = (vars(base).get("__annotations__", {}) for base in owner.__mro__)
    marked = any("public" in str(own.get(name)).lower() for own in fields)
    return not (marked or is_public(inspect.getattr_static(owner, name)))


def uses_in(source):
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.ImportFrom(module=str(module)) | ast.alias(name=module):
                if re.match(r"dagster\w*\.", module):
                    yield module
            case ast.Constant(str(text)) if text not in IN_THE_GUIDES:
                if re.search(r"^\.?dagster/|__ASSET_JOB|dagster\._?core|dagster_graphql", text):
                    yield text
            case ast.Attribute(
                value=ast.Name(id=receiver) | ast.Attribute(attr=receiver), attr=name
            ):
                owners = [
                    o for p, own in RECEIVERS.items() if re.fullmatch(p, receiver) for o in own
                ]
                known = [owner for owner in owners if hasattr(owner, name)]
                if known and all(is_undocumented(name, owner) for owner in known):
                    yield name


def test_no_other_module_uses_what_is_undocumented():
    found = {}
    for package in ("pacecar", "sensors", "benchmark_assets", "resources"):
        for path in (ROOT / package).rglob("*.py"):
            source = path.read_text()
            if path.name != "undocumented.py" and re.search("dagster|instance\\.", source):
                found[str(path.relative_to(ROOT))] = sorted(set(uses_in(source)))
    assert {path: uses for path, uses in found.items() if uses} == {}


@pytest.mark.parametrize(
    "source",
    [
        "from dagster._core.storage import tags",
        "import dagster_k8s.client",
        "context.instance.get_runs()",
        "context.log_key",
        "run.parent_run_id",
        "result._replace(passed=True)",
        "run.tags['dagster/backfill']",
    ],
)
def test_such_use_is_found(source):
    assert list(uses_in(source))


@pytest.fixture
def instance(tmp_path):
    overrides = {
        "compute_logs": undocumented.NO_COMPUTE_LOGS,
        "run_retries": {"enabled": True, "max_retries": 2},
    }
    with dg.DagsterInstance.local_temp(str(tmp_path), overrides=overrides) as opened:
        yield opened


def execute(instance, compute):
    check = dg.AssetCheckSpec(CHECK.name, asset=KEY)
    asset = undocumented.with_code(dg.AssetSpec(KEY), compute, set(), check=check)
    job = undocumented.asset_job(dg.Definitions([asset]))
    return job.execute_in_process(instance=instance, asset_selection=[KEY], raise_on_error=False)


def test_tags_keep_their_names():
    assert undocumented.PARTITION_TAG == tags.PARTITION_NAME_TAG
    assert undocumented.BACKFILL_TAG == tags.BACKFILL_ID_TAG
    assert undocumented.SCHEDULE_TAG == tags.SCHEDULE_NAME_TAG
    assert undocumented.LOCATION_TAG == tags.CODE_LOCATION_TAG
    assert undocumented.FAILURE_REASON_TAG == tags.RUN_FAILURE_REASON_TAG
    assert undocumented.RETRY_NUMBER_TAG == tags.RETRY_NUMBER_TAG
    assert undocumented.RETRY_RUN_TAG == tags.AUTO_RETRY_RUN_ID_TAG
    assert undocumented.WILL_RETRY_TAG == tags.WILL_RETRY_TAG
    assert undocumented.OWN_TAG_PREFIXES == (tags.SYSTEM_TAG_PREFIX, tags.HIDDEN_TAG_PREFIX)


def test_a_run_can_be_tagged_and_read_back(instance, tmp_path):
    def compute(context):
        undocumented.add_tag(context, "seen", "yes")
        result = dg.AssetCheckResult(passed=True, check_name=CHECK.name, description="fine")
        undocumented.report_check(context, result, "b1", "It is ")
        return dg.MaterializeResult(check_results=[result])

    result = execute(instance, compute)
    (run,) = undocumented.find_runs(instance, tags={"seen": "yes"})
    (timed,) = undocumented.timed_runs(instance, run_ids=[run.run_id])
    checks = instance.all_logs(run.run_id, dg.DagsterEventType.ASSET_CHECK_EVALUATION)
    assert result.is_node_success(undocumented.step_name(KEY))
    assert run.job_name == undocumented.ASSET_JOB
    assert set(undocumented.assets_of(run)) == {KEY}
    assert undocumented.parent_of(run) is None
    assert timed.created_at.timestamp() == pytest.approx(timed.start_s, abs=600)
    assert 0 < timed.start_s <= timed.end_s
    assert checks[0].dagster_event.event_specific_data.description == "It is fine"
    assert undocumented.last_check_run(instance, CHECK) == run.run_id
    assert undocumented.LastMaterialized([KEY]).times_s(instance)[KEY] >= timed.start_s
    assert undocumented.launched_process(instance, run)[0] == os.getpid()
    assert undocumented.max_retries(instance, run) == 2
    assert undocumented.folder_of(instance) == tmp_path


def test_a_failed_step_says_why(instance):
    def explained(_):
        raise dg.Failure("no disk", {"exit code": 3})

    result = execute(instance, explained)
    (failure,) = undocumented.step_failures(result)
    (crash,) = undocumented.step_failures(execute(instance, lambda _: 1 / 0))
    stored = instance.get_run_by_id(result.run_id)
    assert failure.raised.description == "no disk"
    assert failure.raised.metadata["exit code"].value == 3
    assert stored.tags[undocumented.FAILURE_REASON_TAG] == "STEP_FAILURE"
    assert crash.raised is None
    assert "ZeroDivisionError" in crash.message


def test_runs_and_backfills_can_be_ended(instance):
    backfill = PartitionBackfill(
        "b", BulkActionStatus.REQUESTED, False, {}, time.time(), asset_selection=[KEY]
    )
    instance.add_backfill(backfill)
    lost = instance.add_run(dg.DagsterRun("job", tags={undocumented.BACKFILL_TAG: "b"}))
    stopped = instance.add_run(dg.DagsterRun("job"))
    assert undocumented.assets_being_backfilled(instance) == {KEY}
    assert not undocumented.was_cancelled(instance, lost, lost)

    instance.update_backfill(backfill.with_status(BulkActionStatus.CANCELING))
    instance.report_run_canceling(stopped)
    for run in undocumented.find_runs(instance):
        undocumented.end_run(instance, run, "It is gone.")
        assert undocumented.was_cancelled(instance, run, run)
    assert instance.get_run_by_id(lost.run_id).status is dg.DagsterRunStatus.FAILURE
    assert instance.get_run_by_id(stopped.run_id).status is dg.DagsterRunStatus.CANCELED


def test_pools_and_heartbeats_are_stored(instance):
    undocumented.apply_limits(instance, {"pool": 3})
    assert instance.event_log_storage.get_concurrency_info("pool").slot_count == 3
    assert not undocumented.daemon_is_running(instance)
    instance.add_daemon_heartbeat(DaemonHeartbeat(time.time(), "SENSOR", "id"))
    assert undocumented.daemon_is_running(instance)


def test_a_preview_differs_from_a_tick_by_its_log_key():
    names = {"repository_name": "repository", "sensor_name": "sensor"}
    preview = dg.SensorEvaluationContext(None, **names)
    tick = dg.SensorEvaluationContext(None, log_key=["repository", "sensor", "12"], **names)
    assert undocumented.is_preview(preview)
    assert not undocumented.is_preview(tick)
    assert undocumented.location_of(tick) is None


def test_the_charts_name_for_the_queue_resolves():
    named = {"module": "dagster.core.run_coordinator", "class": "QueuedRunCoordinator"}
    assert resolve_name(undocumented.class_path(named)) is dg.QueuedRunCoordinator


def test_the_kubernetes_launcher_still_words_a_missing_job_so():
    from importlib.util import find_spec

    source = Path(find_spec("dagster_k8s").origin).with_name("launcher.py").read_text()
    assert "def check_run_worker_health" in source
    assert f'{undocumented.NO_SUCH_JOB}"' in source


@pytest.mark.slow
def test_the_graphql_tool_takes_our_arguments():
    command = [sys.executable, "-c", undocumented.GRAPHQL_TOOL]
    usage = subprocess.check_output(command, input='["--help"]', text=True)
    for flag in ("-w,", "-t,", "-v,", "--output"):
        assert flag in usage
