"""A project in which each thing that the report must show has happened."""

import subprocess
from datetime import timedelta

from benchmark_assets.builds.corrections import record_correction
from benchmark_assets.findings.ledger import current_findings
from resources.model.bisection_rows import BisectionRow
from resources.model.isolation_rows import Ingredient, IsolationRow, Narrowing, Unit
from resources.model.records import Build, GitPin, now
from resources.resolvers.git import git_environment
from tests.support.finding_nights import Nights, said
from tests.support.profiled_suite import profiled_suite
from tests.support.rows import START, measurement, trial

NIGHTS, VOID = 40, "d35"
LAST = f"d{NIGHTS - 1}"
SIZES = [2**power for power in range(1, 22, 2)]
SLOW_SIZE = 8
CONSTANT = 0.004217
OPS = 300
SUBJECT, AUTHOR = "Fuse the <b>softmax</b> kernel", "Test Author"
SECRET = "not-a-real-token"
MESSAGE = "assert <b>41</b> == 42"


def store_run(bench, build, case, nightly, failed=False, **fields):
    """Store a case's rounds, each trial with a log that says which it is. Return the trials."""
    trials = []
    for number, value in enumerate(nightly, 1):
        for channel in ("nightly", "stable"):
            outcome = "failed" if failed and channel == "nightly" else "succeeded"
            text = f"{channel} round {number} of {build}"
            row = trial(
                number, channel, outcome, build=build, case_name=case, log_tail=text, **fields
            )
            log = bench.write(
                f".pacecar/artifacts/bench/{build}/{case}/{row.id}/worker-0.log", text
            )
            row = row.model_copy(update={"artifacts": str(log.parent), "hardware": "v5p-8"})
            level = value if channel == "nightly" else 2
            steps = [] if failed else [measurement(row, level, steps=[level] * 20, warmup=2)]
            bench.warehouse.append(row.id, [row, *steps])
            trials.append(row)
    return trials


def _night(day):
    is_late, is_last = day >= NIGHTS - 3, day == NIGHTS - 1
    for size in SIZES:
        change = 0.3 if is_late and size == SLOW_SIZE else 0.002 * (day % 3)
        levels = {"stable": size * 1e-6, "nightly": size * 1e-6 * (1 + change)}
        yield said(change, "sweep", "latency", dimensions={"bytes": str(size)}, **levels)
    trials = {"better": "lower", "stable_values": [2] * 3, "nightly_values": [2.3, 2.5, 2.4]}
    yield said(0.2, "slow", **trials) if is_late else said(day / 4000, "slow")
    yield said(0, "flat", stable=CONSTANT, nightly=CONSTANT)
    yield said(0.1 * (day >= 30), "heavier", **({"accepted": 0.1} if day > 30 else {}))
    yield said("broken", "crash", "outcome", reason="exit code 3") if is_late else said(0, "crash")
    yield (
        said("unmeasured", "queued", "outcome", reason="no capacity")
        if is_last
        else said(0, "queued")
    )
    for op in range(OPS * (day == 0)):
        yield said(op / 20_000, "ops", dimensions={"op": f"op{op}"})


def two_commits(bench):
    def git(*words):
        who = ["-c", f"user.name={AUTHOR}", "-c", "user.email=test@example.com"]
        command = ["git", *who, "-C", str(folder), *words]
        return subprocess.check_output(command, env=git_environment(), text=True).strip()

    folder = bench.write("library/README", "").parent
    git("init", "--quiet")
    git("remote", "add", "origin", "git@github.com:example/library.git")
    for subject in ("Start", SUBJECT):
        git("commit", "--quiet", "--allow-empty", "-m", subject)
        commit = git("rev-parse", "HEAD")
        yield Build(
            git=(GitPin(name="library", repository=str(folder), ref="main", commit=commit),)
        )


def _store_searches(bench, finding):
    good, bad = two_commits(bench)
    old, new = good.git[0].commit, bad.git[0].commit
    shared = {"suite": "bench", "build": LAST, "noted_at": START, "finding": finding}
    shared |= {"state": "found", "case_name": "slow", "metric": "step_time", "revision": 0}
    cause = Ingredient(kind="revision", name="library", stable=old, nightly=new, change=0.2)
    bisection = BisectionRow(
        **shared | {"id": "b", "bisection": "b", "first_bad": new, "last_good": old},
        **{"first_bad_pins": bad, "last_good_pins": good, "change": 0.2},
        what_changed=f"revision library (https://github.com/example/library/compare/{old}...{new})",
    )
    isolation = IsolationRow(
        **shared | {"id": "i", "isolation": "i", "good": "d36", "bad": "d37", "causes": [cause]},
        **{"good_pins": good, "bad_pins": bad, "with_causes": 0.2, "reproduce": "d37+bisect"},
        units=[Unit(ingredients=(cause,))],
        narrowings=[Narrowing(unit=0, bisection="b")],
    )
    for row in (bisection, isolation):
        bench.warehouse.append(row.id, [row])


def _run_real_suites(bench):
    """Run a suite whose test fails without printing anything, and a profiled one."""
    failure = f"<failure message='{MESSAGE.replace('<', '&lt;')} with {SECRET}'/>"
    for name, inner in (("stable", ""), ("nightly", failure)):
        text = f"<testsuite><testcase name='test_sum'>{inner}</testcase></testsuite>"
        bench.write(f"{name}.xml", text)
    tests = f"""
        builds: {{stable: {{env: {{V: stable}}}}, nightly: {{env: {{V: nightly}}}}}}
        env: {{API_TOKEN: {SECRET}}}
        run: cp {bench.folder}/$V.xml "$PACECAR_OUTPUT/report.xml"
        read: {{format: junit, path: report.xml}}
    """
    bench.suite(tests, "unit")
    profiled = profiled_suite(bench, nightly={"SLOW": 11, "LEAK": 1})
    profiled.path.rename(profiled.path.with_stem("model"))
    for name in ("unit", "model"):
        assert bench.cli("run", name).code == 1


def finding_of(bench, case, suite="bench"):
    found = current_findings(suite, bench.warehouse)
    return next(row.finding for row in found if any(s.case_name == case for s in row.series))


def fill(bench):
    _run_real_suites(bench)
    nights = Nights(bench)
    record_correction("bench", VOID, "void", "operator", "A <b>fan</b> had failed", bench.warehouse)
    for day in range(NIGHTS):
        at = now() - timedelta(NIGHTS - 1 - day)
        build = nights.judge(day, *_night(day), built_at=at)
        if day >= 29 and build.build != VOID:
            nights.follow(build)
        if day == 30:
            accepted = bench.cli(
                "accept", "bench", finding_of(bench, "heavier"), "--reason", "Safer"
            )
            assert accepted.code == 0, accepted.err
    for build in ("d37", LAST):
        store_run(bench, build, "slow", [2.3, 2.5, 2.4])
        store_run(bench, build, "crash", [0], failed=True)
    _store_searches(bench, finding_of(bench, "slow"))
    record_correction("bench", LAST, "rejudge", "operator", "New threshold", bench.warehouse)
