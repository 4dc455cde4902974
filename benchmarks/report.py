"""Times a night's report on a made-up year of 2,000 series, beside only loading those series.

Usage: python benchmarks/report.py [SUITES], to spread the series over several suites.
"""

import resource
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from datetime import UTC, datetime, timedelta
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmark_assets.catalog.project import Project
from benchmark_assets.findings.updating import update_findings
from benchmark_assets.history.series import load_series
from benchmark_assets.history.storing import store, survey
from benchmark_assets.report.site import write_report
from pacecar.services import Services
from resources.model.records import Build, Judgement, Measurement, PinnedBuild, Trial
from resources.warehouse.base import Batch
from resources.warehouse.compaction import Compaction
from resources.warehouse.embedded import EmbeddedWarehouse

NIGHTS, SERIES, CASES, ROUNDS, STEPS = 365, 2000, 5, 2, 100
INCIDENTS, NIGHTS_WITH_FINDINGS, NIGHTS_WITH_TRIALS = 10, 20, 15
SUITE = f"""
owner: team
builds: {{stable: {{env: {{V: stable}}}}, nightly: {{env: {{V: nightly}}}}}}
matrix: {{part: {list(range(CASES))}}}
run: "true"
"""
CHANNELS = ("stable", "nightly")


def nights(suite: str, series: int) -> Iterator[tuple[PinnedBuild, list[Batch]]]:
    """With 1% noise. One series in ten slows down by 8% for good, on one of a few nights.

    The report reads no trial of an older night, nor any steps but the last night's.
    """
    random = np.random.default_rng(0)
    incidents = NIGHTS - 1 - random.choice(NIGHTS_WITH_FINDINGS - 1, INCIDENTS, replace=False)
    slow_from = np.where(np.arange(series) % 10, NIGHTS, random.choice(incidents, series))
    names = [{"op": f"op{n // 100}", "size": str(2 ** (n // CASES % 20))} for n in range(series)]
    for night in range(NIGHTS):
        at = datetime.now(UTC) - timedelta(NIGHTS - 1 - night)
        key = at.date().isoformat()
        row = {"suite": suite, "build": key}
        pins = {"stable": Build(env={"V": "stable"}), "nightly": Build(env={"V": key})}
        build = PinnedBuild(id=key, **row, pins=pins, built_at=at, pinned_at=at, is_test=False)
        values = random.normal(1, 0.01, (series, 2, ROUNDS))
        values[slow_from <= night, 1] *= 1.08
        verdicts = [
            Judgement(
                **row | {"id": f"{key}-{n}", "comparison_id": key, "judged_at": at},
                **{"attempt": key, "case_name": f"part={n % CASES}", "dimensions": names[n]},
                **{"metric": "time", "unit": "s", "better": "lower", "reason": "", "paired": True},
                **{"stable": old, "nightly": new, "change": new / old - 1, "threshold": 0.03},
                **{"low": new / old - 1.02, "high": new / old - 0.98, "rounds": ROUNDS},
                **{"stable_values": rounds[0], "nightly_values": rounds[1]},
                verdict="regressed" if slow_from[n] <= night else "unchanged",
            )
            for n, (rounds, (old, new)) in enumerate(
                zip(values.tolist(), values.mean(axis=2).tolist(), strict=True)
            )
        ]
        batches = [Batch(key, [build, *verdicts])]
        for case, number, side in np.ndindex(
            CASES * (night >= NIGHTS - NIGHTS_WITH_TRIALS), ROUNDS, 2
        ):
            ran = trial(build, f"part={case}", number + 1, CHANNELS[side])
            measured = [
                Measurement(
                    **row | {"id": f"{ran.id}-{n}", "trial_id": ran.id, "dimensions": names[n]},
                    **{"metric": "time", "unit": "s", "value": values[n, side, number]},
                    steps=random.normal(values[n, side, number], 0.02, STEPS).tolist(),
                    warmup=5,
                )
                for n in range(case, series * (night == NIGHTS - 1), CASES)
            ]
            batches.append(Batch(ran.id, [ran, *measured]))
        yield build, batches


def trial(build: PinnedBuild, case: str, number: int, channel: str) -> Trial:
    return Trial(
        id=f"{build.build}-{case}-{number}-{channel}",
        **{"suite": build.suite, "build": build.build, "attempt": build.build, "case_name": case},
        **{"round": number, "channel": channel, "pins": build.pins[channel], "params": {}},
        **dict.fromkeys(("attempt_started_at", "started_at", "ended_at"), build.built_at),
        **dict.fromkeys(("case_version", "reason", "log_tail", "hosts", "lease", "artifacts"), ""),
        **dict.fromkeys(("min_rounds", "launch", "nodes", "wall_time", "chip_hours", "gap"), 1),
        **{"outcome": "succeeded", "origin": "sensor", "target": "local", "hardware": "v5p-8"},
        **{"owner": "team", "run_id": "run"},
    )


def fill(folder: Path, suites: int) -> None:
    (folder / "suites").mkdir()
    for number in range(suites):
        (folder / f"suites/year{number}.yaml").write_text(SUITE)
    project = Project(folder)
    warehouse = Services(project).warehouse
    suite, *others = project.catalog.suites.values()
    for night, (build, batches) in enumerate(nights(suite.name, SERIES // suites)):
        warehouse.append_all(batches)
        if night >= NIGHTS - NIGHTS_WITH_FINDINGS:
            update_findings(suite, build, [trial(build, "part=0", 1, "stable")], warehouse)
    store(survey(warehouse, suite.name), warehouse)
    root = project.home / "warehouse"
    if others:
        EmbeddedWarehouse(root).compact(Compaction())
    for other in others:
        copy_suite(root / suite.name, root / other.name)


def copy_suite(old: Path, new: Path) -> None:
    """Copy a suite's rows under another name. Storing 200 suites night by night takes too long."""
    for file in shutil.copytree(old, new).rglob("*.parquet"):
        rows = pq.read_table(file)
        if (place := rows.schema.get_field_index("suite")) >= 0:
            rows = rows.set_column(place, rows.field(place), pa.repeat(new.name, len(rows)))
            pq.write_table(rows, file, write_page_checksum=True)


def loading(project: Project) -> str:
    warehouse = Services(project).warehouse
    return f"{sum(len(load_series(warehouse, name)) for name in project.catalog.suites):,} series"


def report(project: Project) -> str:
    written = write_report(project, Services(project).warehouse)
    front = Path(written.front_page)
    sizes = [path.stat().st_size for path in front.parent.rglob("*") if path.is_file()]
    loaded = [front, *(p for p in front.parent.glob("assets/*") if p.name in front.read_text())]
    return (
        f"{written.open_findings} open findings; {len(sizes)} files, {sum(sizes) / 1e6:.0f} MB; "
        f"front page {sum(path.stat().st_size for path in loaded) / 1e3:.0f} kB with its scripts"
    )


def timed(work: Callable[[Project], str], folder: Path) -> str:
    started_s, cpu_s = time.monotonic(), time.process_time()
    outcome = work(Project(folder))
    wall_s, cpu_s = time.monotonic() - started_s, time.process_time() - cpu_s
    peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return f"{work.__name__:8}{wall_s:6.1f} s{cpu_s:6.1f} CPU s{peak_mb:5.0f} MB  {outcome}"


def main(suites: str = "1") -> None:
    with (
        tempfile.TemporaryDirectory() as scratch,
        ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as fresh,
    ):
        fresh.submit(fill, Path(scratch), int(suites)).result()
        for work in (loading, report):
            print(fresh.submit(timed, work, Path(scratch)).result())
    print("Targets: under 30 s and 1,000 MB, and a front page under 1,000 kB.")


if __name__ == "__main__":
    main(*sys.argv[1:])
