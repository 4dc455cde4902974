"""The real daemon, cluster and registry, with nobody typing."""

import json
import os
import signal

import dagster as dg
import pytest
import yaml

from benchmark_assets.assets.run_identity import PROCESS_TAG
from benchmark_assets.bisection.log import current_bisections
from benchmark_assets.isolation.log import current_isolations
from resources.model.records import now
from tests.support.cluster import cluster  # noqa: F401
from tests.support.daemon import daemon
from tests.support.image_project import day
from tests.support.python_images import add_index_pages, host_python_pod, venv_layer
from tests.support.toy_packages import write_releases
from tests.support.workbench import eventually

# ruff: noqa: F811
pytestmark = [pytest.mark.cluster, pytest.mark.slow]
SUITE = r"""
    target: test
    builds:
      stable: {image: $repository:stable}
      nightly: {image: $repository, tags: '\d{4}-\d\d-\d\d'}
    trigger: {new_tag: true}
    run: |
      sleep "${PAUSE:-0}"
      [ -z "$CRASH" ] || { echo "$CRASH"; exit 1; }
      echo "{\"metrics\": {\"step_time\": $STEP}}" > "$PACECAR_OUTPUT/metrics.jsonl"
    read: jsonl
    metrics: {step_time: {better: lower}}
    rounds: ROUNDS
"""


def set_up(bench, cluster, rounds, more="", **target):
    """Returns the function that pushes a nightly."""
    site = {
        "environment": "prod",
        "poll_images_every": "2s",
        "vars": {"repository": f"{cluster.registry}/{cluster.namespace}"},
        "targets": {"test": cluster.target | {"max_runs": 2} | target},
    }
    bench.write("pacecar.yaml", yaml.dump(site))
    bench.suite(SUITE.replace("ROUNDS", str(rounds)) + more)

    def push(tag, labels=None, layer=None, **env):
        labels = {"tag": tag} | (labels or {})
        return cluster.push(
            cluster.namespace, tag, env={"STEP": 1} | env, labels=labels, layer=layer
        )

    push("stable")
    return push


def verdict_on(bench, build):
    rows = eventually(lambda: bench.warehouse.latest_verdicts("bench", build), 240, every_s=0.5)
    return rows[0].verdict


def results_runs(instance):
    return [run for run in instance.get_runs() if "|" in run.tags["dagster/partition"]]


def test_push_an_image_get_a_verdict(bench, cluster):
    push = set_up(bench, cluster, rounds=2)
    with bench.instance() as instance:
        with daemon(bench):
            push(day(2), STEP=1.5)
            eventually(lambda: results_runs(instance))
            push(day(1), CRASH="segfault in the new kernel")
            assert verdict_on(bench, day(2)) == "regressed"
            assert verdict_on(bench, day(1)) == "broken"
        push(day(2), STEP=1.5)
        push(f"sha256-{'0' * 64}.sig")
        with daemon(bench):
            moved = push(day(1), STEP=1)
            assert verdict_on(bench, f"{day(1)}@{moved[7:19]}") == "unchanged"
        assert len(results_runs(instance)) == 3
    trials = bench.trials()
    assert {(trial.origin, trial.hosts != "") for trial in trials} == {("sensor", True)}
    assert [t.log_tail for t in trials if t.outcome == "failed"] == ["segfault in the new kernel"]
    assert sum(trial.gap is not None for trial in trials) == len(trials) / 2
    assert cluster.objects() == []


def test_of_sixteen_images_the_daemon_names_the_first_slow_one(bench, cluster):
    push = set_up(bench, cluster, rounds=2, more="    bisect: true")
    days = [day(ago) for ago in range(16, 0, -1)]
    for number, tag in enumerate(days, 1):
        is_slow = number >= 11
        push(tag, {"compiler": "2.0" if is_slow else "1.9"}, STEP=1.1 if is_slow else 1)

    def ended():
        return [r for r in current_bisections("bench", bench.warehouse) if r.state != "running"]

    with daemon(bench):
        assert verdict_on(bench, days[-1]) == "regressed"
        (row,) = eventually(ended, 600, every_s=0.5)
    assert row.state == "found"
    assert row.last_good == days[9]
    assert row.first_bad == days[10]
    assert "label compiler: 1.9 → 2.0" in row.what_changed.splitlines()
    assert row.trials == sum(trial.origin == "bisect" for trial in bench.trials())
    # Four halvings of one round each, and then the culprit against the build before it.
    assert [step.max_rounds for step in row.steps] == [1, 1, 1, 1, 5]
    assert cluster.objects() == []


def test_of_five_packages_in_a_new_image_the_daemon_names_the_slow_one(bench, cluster, tmp_path):
    names, index = [f"toy{letter}" for letter in "abcde"], tmp_path / "index"
    for name in names:
        write_releases(index / name, name, [0, 0.2 * (name == "toyd")])
    add_index_pages(index)
    more = "    isolate: true"
    push = set_up(bench, cluster, 2, more, index_url=index.as_uri(), pod=host_python_pod(index))
    path = bench.project.suite("bench").path
    versions = f"float(__import__(n).VERSION) for n in {json.dumps(names)}"
    add_up = f"STEP=$(python -c 'print(1 + sum({versions}))')"
    path.write_text(path.read_text().replace('sleep "${PAUSE:-0}"', add_up))
    for tag, version in (("stable", "1.0"), (day(0), "2.0")):
        layer = venv_layer(tmp_path / tag, index, [f"{name}=={version}" for name in names])
        push(tag, layer=layer, PATH="/opt/venv/bin:/bin:/usr/bin")

    def ended():
        return [r for r in current_isolations("bench", bench.warehouse) if r.state != "running"]

    with daemon(bench):
        assert verdict_on(bench, day(0)) == "regressed"
        eventually(ended, 600, every_s=0.5)
    (finding,) = bench.cli("status", "--json").json["findings"]
    (cause,) = finding["isolation"]["causes"]
    assert (cause["name"], cause["stable"], cause["nightly"]) == ("toyd", "1.0", "2.0")
    assert finding["isolation"]["without_causes"] == 0
    assert cluster.objects() == []


def test_a_backfill_over_five_tags_keeps_to_the_pool(bench, cluster):
    push = set_up(bench, cluster, rounds=1)
    days = [day(ago) for ago in range(5, 0, -1)]
    for step, tag in enumerate(days, 1):
        push(tag, STEP=step)
    path = bench.project.suite("bench").path
    path.write_text(path.read_text().replace("new_tag: true", ""))
    queued = bench.cli("backfill", "bench", "--from", days[0], "--to", days[-1], "--json")
    assert "no daemon is running" in queued.err
    with daemon(bench), bench.instance() as instance:
        for tag in days:
            verdict_on(bench, tag)
        backfill = dg.RunsFilter(tags={"dagster/backfill": queued.json["backfill"]})
        spans = [(run.start_time, run.end_time) for run in instance.get_run_records(backfill)]
    changes = [bench.warehouse.latest_verdicts("bench", tag)[0].change for tag in days]
    assert changes == pytest.approx([0, 1, 2, 3, 4])
    assert {trial.origin for trial in bench.trials()} == {"backfill"}
    assert len(spans) == 5
    assert max(sum(start <= at < end for start, end in spans) for at, _ in spans) <= 2


def nightly_job(cluster):
    jobs = [
        job["metadata"] for job in cluster.get("jobs") if "-nightly-" in job["metadata"]["name"]
    ]
    return jobs[0]["uid"] if jobs else None


def test_a_killed_run_is_retried_and_adopts_its_trial(bench, cluster):
    push = set_up(bench, cluster, rounds=1)
    push(day(0), PAUSE=25)
    with daemon(bench), bench.instance() as instance:
        job = eventually(lambda: nightly_job(cluster), 120, every_s=0.5)
        (killed,) = results_runs(instance)
        os.kill(int(killed.tags[PROCESS_TAG].split()[2]), signal.SIGKILL)
        jobs = {job}
        eventually(lambda: jobs.add(nightly_job(cluster)) or len(bench.trials()) == 2, 120, 1)
        assert verdict_on(bench, day(0)) == "inconclusive"
    assert jobs - {None} == {job}
    stable, nightly = bench.trials()
    assert stable.run_id == killed.run_id
    assert nightly.attempt == killed.run_id
    assert nightly.launch == 1
    assert nightly.outcome == "succeeded"
    assert nightly.run_id != killed.run_id
    assert cluster.objects() == []


def test_what_a_killed_command_left_is_swept(bench, cluster):
    set_up(bench, cluster, rounds=1)(day(0), PAUSE=600)
    cluster.kubectl("create", "configmap", "somebody-elses")
    command = bench.start("pacecar", "run", "bench")
    eventually(lambda: nightly_job(cluster), 120, every_s=0.5)
    assert bench.cli("sweep", "--json").json == []
    command.kill()
    command.wait()
    assert {row["why"] for row in bench.cli("sweep", "--json").json} == {"orphaned"}
    eventually(lambda: cluster.objects() == ["configmap/somebody-elses"], 60, every_s=0.5)


def test_the_trial_that_finished_after_its_command_was_killed_is_stored(bench, cluster):
    set_up(bench, cluster, rounds=1)(day(0), PAUSE=8)
    command = bench.start("pacecar", "run", "bench")
    eventually(lambda: nightly_job(cluster), 120, every_s=0.5)
    command.kill()
    command.wait()
    cluster.kubectl("wait", "--for=condition=Complete", "--timeout=120s", "jobs", "--all")
    finished_by = now()
    assert bench.cli("sweep").code == 0
    stable, nightly = bench.trials()
    assert nightly.outcome == "succeeded"
    assert nightly.attempt == stable.attempt
    assert nightly.ended_at < finished_by
    assert verdict_on(bench, day(0)) == "inconclusive"
    eventually(lambda: cluster.objects() == [], 60, every_s=0.5)
