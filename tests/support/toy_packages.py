"""A suite whose made-up time depends on its packages, flags and commits."""

import json

from tests.support.wheels import write_wheel

# Each package's `VERSION` holds what it adds to the time.
WORKLOAD = """
import importlib, json, os, random
flags = os.environ.get("TOY_FLAGS", "").split()
time = 1 + 0.2 * ({"--fuse=off", "--small"} <= {*flags}) + float(os.environ.get("DELAY", 0))
for name in os.environ.get("PACKAGES", "").split():
    time += float(importlib.import_module(name).VERSION)
if git := os.environ.get("PACECAR_GIT"):
    time += 0.2 * ("slow" in open(git + "/toy/toy.py").read())
if "--crash" in flags:
    raise SystemExit("The kernel at 0x%x is missing." % random.getrandbits(32))
if "--needs-both" in flags and "--both" not in flags:
    raise SystemExit("Unknown option.")
time *= random.Random(os.environ["PACECAR_TRIAL"]).gauss(1, 0.001)
print(json.dumps({"metrics": {"step_time": time}}))
"""


def toy_suite(bench, stable, nightly, more="", packages=""):
    bench.write("suites/work.py", WORKLOAD)
    lines = [
        f"builds: {json.dumps({'stable': stable, 'nightly': nightly})}",
        f"env: {{PACKAGES: '{packages}'}}",
        'run: python work.py > "$PACECAR_OUTPUT/metrics.jsonl"',
        "read: jsonl",
        "metrics: {step_time: {better: lower}}",
        more,
    ]
    return bench.suite("\n".join(lines))


def flags(*words, **env):
    return {"env": {"TOY_FLAGS": " ".join(words), **env}}


def write_releases(folder, name, added, requires=lambda version: ""):
    """Write releases 1.0, 2.0 and so on, each of which adds its entry to the time."""
    for number, time in enumerate(added, 1):
        write_wheel(folder, name, f"{number}.0", requires(f"{number}.0"), says=f"{time:f}")


def pip(folder, *packages):
    return {"pip": {"packages": packages, "index_url": folder.as_uri(), "find_links": str(folder)}}
