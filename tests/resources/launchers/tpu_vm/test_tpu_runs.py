"""Whole runs, through the command line."""

import json
import sys
import threading

import pytest

from resources.model.records import Measurement, Outcome
from tests.support.workbench import eventually

BUILDS = "builds: {stable: {env: {V: '1'}}, nightly: {env: {V: '2'}}}"


@pytest.fixture
def write_suite(bench, cloud):
    def write_suite(*lines, accelerator="v5p-8"):
        target = cloud.target | {"poll_interval": "50ms"}
        bench.write("pacecar.yaml", json.dumps({"targets": {"v5p": target}}))
        bench.suite("\n".join(["target: v5p", f"accelerator: {accelerator}", *lines]))

    return write_suite


def test_one_tpu_serves_all_rounds_and_each_channel_measures_its_own(bench, cloud, write_suite):
    write_suite(
        BUILDS,
        "setup: echo $V >> ~/setups",
        "before_trial: echo $V > ~/runtime",
        "run: echo $(cat ~/runtime) after $(cat ~/setups)",
        "rounds: 2",
    )
    assert bench.cli("run", "bench").code == 0
    assert [(trial.channel, trial.log_tail) for trial in bench.trials()] == [
        ("stable", "1 after 1"),
        ("nightly", "2 after 1 2"),
        ("nightly", "2 after 1 2"),
        ("stable", "1 after 1 2"),
    ]
    assert len(cloud.created) == 1
    first = bench.trials()[0]
    [machine] = first.machines
    assert (machine["host"], machine["accelerator_type"]) == (f"{first.lease}/0", "v5p-8")
    assert machine["cpu"]


def test_a_preempted_round_is_run_again_on_one_new_tpu(bench, cloud, write_suite, tmp_path):
    mark = tmp_path / "reached"
    write_suite(BUILDS, f"run: if [ $V = 2 ] && mkdir {mark}; then sleep 600; fi", "rounds: 1")
    preemption = threading.Thread(target=lambda: eventually(mark.exists) and cloud.preempt())
    preemption.start()
    result = bench.cli("run", "bench", "--json")
    preemption.join()
    old, new = (resource.name.rpartition("/")[2] for resource in cloud.created)
    assert [(trial.channel, trial.outcome, trial.lease) for trial in bench.trials()] == [
        ("stable", Outcome.SUCCEEDED, old),
        ("nightly", Outcome.PREEMPTED, old),
        ("nightly", Outcome.SUCCEEDED, new),
        ("stable", Outcome.SUCCEEDED, new),
    ]
    assert result.verdicts == ["unchanged"]
    assert cloud.most_at_once == 1


def test_no_capacity_is_unmeasured(bench, cloud, write_suite):
    cloud.course = ["WAITING_FOR_RESOURCES"]
    write_suite(BUILDS, "run: 'true'", "queue_timeout: 0.5s")
    result = bench.cli("run", "bench", "--json")
    assert result.code == 3
    assert result.verdicts == ["unmeasured"]
    assert [trial.outcome for trial in bench.trials()] == [Outcome.NO_CAPACITY]


def test_a_killed_run_is_swept(bench, cloud, write_suite, tmp_path):
    write_suite(f"run: touch {tmp_path}/reached; sleep 600")
    process = bench.start(sys.executable, "-m", "pacecar", "run", "bench")
    eventually((tmp_path / "reached").exists)
    assert bench.cli("sweep", "--json").json == []
    process.kill()
    process.wait()
    assert len(cloud.left()) == 2
    swept = bench.cli("sweep", "--json").json
    assert [(row["kind"], row["why"]) for row in swept] == [("queued resource", "orphaned")]


@pytest.mark.slow
def test_the_bundled_workload_trains_on_two_hosts(bench, cloud, write_suite):
    write_suite(
        "params: {layers: 1, width: 8, heads: 1, vocab: 16, sequence: 4, batch: 1, steps: 3}",
        "env: {JAX_PLATFORMS: cpu}",
        "files: $workloads/transformer.py",
        "run: python transformer.py",
        "read: {format: jsonl, path: metrics.jsonl}",
        "metrics: {step_time: {unit: s, better: lower}}",
        "rounds: 1",
        accelerator="v5p-16",
    )
    bench.cli("run", "bench")
    (trial,) = bench.trials()
    assert trial.outcome == Outcome.SUCCEEDED, trial
    assert "on 2 x cpu" in trial.log_tail, trial
    rows = bench.warehouse.rows(Measurement, "bench")
    assert [len(row.steps) for row in rows if row.metric == "step_time"] == [3]
