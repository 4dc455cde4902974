"""Chooses a range of builds, and hands it to the Dagster daemon as a backfill."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from datetime import date, timedelta
from pathlib import Path

from benchmark_assets.builds.keys import date_in, parse_day
from benchmark_assets.builds.pinning import Pinner
from benchmark_assets.catalog.project import Project
from benchmark_assets.catalog.suite import Case, Suite
from benchmark_assets.verdicts.attempts import is_measured
from resources.errors import PacecarError, suggest
from resources.model.records import Origin, PinnedBuild, Trial, now

MAX_DAYS = 1000
MAX_RUNS = 10_000
_LAUNCH = """
mutation($params: LaunchBackfillParams!) {
  launchPartitionBackfill(backfillParams: $params) {
    ... on LaunchBackfillSuccess { backfillId }
    ... on Error { message }
  }
}
"""


def builds_between(pinner: Pinner, first: str | None, last: str | None) -> list[str]:
    """Return the builds from one tag or date to another, both included, oldest first."""
    suite = pinner.suite
    candidate = suite.builds[suite.candidate]
    if not candidate.has_tags:
        return _days_between(pinner, first, last)
    tags = pinner.images.tags(candidate)
    start = tags.index(first) if first in tags else 0
    end = tags.index(last) + 1 if last in tags else len(tags)
    since = _day(first, "--from", tags) if first and first not in tags else date.min
    until = _day(last, "--to", tags) if last and last not in tags else date.max
    if (since, until) == (date.min, date.max):
        return tags[start:end]
    days = {tag: pinner.images.day_of(candidate, tag) for tag in tags[start:end]}
    if undated := [tag for tag, day in days.items() if day is None]:
        raise PacecarError(f"The image {undated[0]} has no date. Give tags as --from and --to.")
    return [tag for tag, day in days.items() if day and since <= day <= until]


def _days_between(pinner: Pinner, first: str | None, last: str | None) -> list[str]:
    today = now().date()
    since = _day(first, "--from", []) if first else today
    until = min(_day(last, "--to", []), today) if last else today
    if (until - since).days > MAX_DAYS:
        raise PacecarError(f"That is over the limit of {MAX_DAYS:,} days. Narrow the range.")
    days = [(since + timedelta(n)).isoformat() for n in range((until - since).days + 1)]
    if all(spec.has_history for spec in pinner.suite.builds.values()):
        return days
    # Such builds can't be resolved as of a past day, so only those pinned then can be run.
    pinned = {row.build for row in pinner.warehouse.rows(PinnedBuild, pinner.suite.name)}
    return [day for day in days if day in pinned or date_in(day) == today]


def _day(typed: str, flag: str, tags: Sequence[str]) -> date:
    if day := parse_day(typed):
        return day
    nearest = f" Nor is it a tag. {suggest(typed, tags[-200:])}" if tags else ""
    raise PacecarError(f"{flag} {typed} is not a date. Write the year first: 2026-01-31.{nearest}")


def partitions_for(
    pinner: Pinner, builds: Sequence[str], cases: Sequence[Case], only_missing: bool
) -> list[tuple[str, Case]]:
    chosen = []
    for build in builds:
        trials = pinner.warehouse.rows(Trial, pinner.suite.name, build) if only_missing else []
        for case in cases:
            own = [trial for trial in trials if trial.case_name == case.name]
            if not is_measured(own, pinner.suite.builds):
                chosen.append((build, case))
    if len(chosen) > MAX_RUNS:
        raise PacecarError(f"That is {len(chosen):,} runs, over the limit of {MAX_RUNS:,}.")
    return chosen


def launch(project: Project, suite: Suite, chosen: Sequence[tuple[str, Case]]) -> tuple[str, bool]:
    """Queue a backfill. Return its id, and whether a daemon is there to run it."""
    from benchmark_assets.assets import partitions
    from benchmark_assets.assets.pools import limit_new_pools
    from benchmark_assets.assets.run_identity import origin_tags
    from benchmark_assets.assets.undocumented import GRAPHQL_TOOL, daemon_is_running
    from pacecar.instance import dagster_environment, open_instance

    with open_instance(project) as instance:
        builds = list(dict.fromkeys(build for build, _ in chosen))
        instance.add_dynamic_partitions(partitions.builds_name(suite.name), builds)
        limit_new_pools(instance, project.site)
        has_daemon = daemon_is_running(instance)
    params = {
        "assetSelection": [{"path": partitions.asset_key(suite.name, partitions.RESULTS).path}],
        "partitionNames": [partitions.result_key(build, case.name) for build, case in chosen],
        "tags": [{"key": k, "value": v} for k, v in origin_tags(Origin.BACKFILL).items()],
    }
    # GraphQL is Dagster's only public way to make a backfill. Its own tool needs no web server,
    # and gets its arguments by pipe, since they can be longer than a command line.
    folder, env = dagster_environment(project)
    arguments = ["-w", "workspace.yaml", "-t", _LAUNCH, "-v", json.dumps({"params": params})]
    with tempfile.TemporaryDirectory() as temporary:
        reply = Path(temporary, "reply.json")
        done = subprocess.run(
            [sys.executable, "-c", GRAPHQL_TOOL],
            input=json.dumps([*arguments, "--output", str(reply)]),
            cwd=folder,
            env=env,
            capture_output=True,
            text=True,
        )
        answer = json.loads(reply.read_text()) if reply.exists() else {}
    result = (answer.get("data") or {}).get("launchPartitionBackfill") or {}
    if "backfillId" not in result:
        why = result.get("message") or answer.get("errors") or done.stderr.strip()[-1000:]
        raise PacecarError(f"Dagster refused the backfill: {why}")
    return result["backfillId"], has_daemon
