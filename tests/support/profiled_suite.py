"""A suite around `profiled_workload.py`."""

import json

from tests.support.workbench import ROOT


def profiled_suite(bench, more="", nightly=None, **env):
    builds = {"stable": {"env": {"SLOW": 0}}, "nightly": {"env": nightly or {"SLOW": 11}}}
    lines = [
        f"builds: {json.dumps(builds)}",
        f"env: {json.dumps(env)}",
        f"run: python -S {ROOT}/tests/support/profiled_workload.py",
        "read: {format: jsonl, path: metrics.jsonl}",
        "metrics: {step_time: {unit: s, better: lower}, loss: {better: same, threshold: 1%}}",
        "rounds: 3",
        "profile: true",
        more,
    ]
    return bench.suite("\n".join(lines))
