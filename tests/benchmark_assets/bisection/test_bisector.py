"""With images in a fake registry, and trials written straight to the warehouse."""

from functools import partial

import pytest

from benchmark_assets.bisection.bisector import Bisector
from benchmark_assets.bisection.evidence import stored_pairs
from benchmark_assets.bisection.log import current_bisections
from benchmark_assets.builds.corrections import record_correction
from benchmark_assets.comparison.build_verdicts import judge_build, store_verdicts
from benchmark_assets.comparison.earlier_builds import load_past
from benchmark_assets.findings.attribution import finding_explained
from benchmark_assets.findings.updating import update_findings
from pacecar.services import Services
from resources.errors import PacecarError
from resources.model.isolation_rows import IsolationRow
from resources.model.records import now
from tests.support import rows
from tests.support.dagster_driver import Driver
from tests.support.image_project import DATED, day, push_days, registry  # noqa: F401

# ruff: noqa: F811
TAGS = [day(ago) for ago in range(8, 0, -1)]


class Site:
    """Builds are 10% slower from `TAGS[5]` on."""

    better = "lower"

    def __init__(self, bench, registry, stable="stable: {image: $registry/base:stable}"):
        self.suite = bench.suite(f"""
            target: far
            run: x
            bisect: true
            builds:
              nightly: {{image: $registry/app, tags: {DATED}}}
              {stable}
            read: jsonl
            metrics: {{step_time: {{better: {self.better}}}}}
            rounds: 2
        """)
        push_days(registry, *range(8, 0, -1))
        self.services = Services(bench.project)
        self.warehouse = self.services.warehouse
        finding_of = partial(finding_explained, warehouse=self.warehouse, as_it_ends=True)
        self.bisector = Bisector(self.suite, self.warehouse, self.services.registry, finding_of)

    def measure(self, key, rounds=2, outcome="succeeded", origin="sensor"):
        version = self.suite.cases["default"].version
        for channel, pins in self.warehouse.pinned("bench", key).pins.items():
            is_bad = pins.image.tag in TAGS[5:]
            for number in range(1, rounds + 1):
                trial = rows.trial(
                    number, channel, outcome, build=key, case_version=version, origin=origin
                )
                self.warehouse.store_trial(trial, [self.measured(trial, is_bad)])

    def measured(self, trial, is_bad):
        return rows.measurement(trial, 1.1 if is_bad else 1)

    def night(self, tag, origin="sensor"):
        build = self.services.pinner(self.suite).for_key(tag, now().date())
        self.measure(tag, origin=origin)
        compared = judge_build(self.suite, tag, self.warehouse)
        store_verdicts(compared.verdicts, self.warehouse, [])
        return update_findings(self.suite, build, compared.trials, self.warehouse)

    def finish(self, row, **trials):
        while row.state == "running":
            self.measure(row.steps[-1].key, row.steps[-1].min_rounds, **trials)
            row = self.bisector.advance(row)
        return row

    def start(self):
        return self.bisector.start(
            self.bisector.suspect_finder.between(TAGS[0], TAGS[-1]), ["default"]
        )


class CurveSite(Site):
    """From `TAGS[5]` on, the curve has a dip that leaves the trial's value as it was."""

    better = "same"

    def measured(self, trial, is_bad):
        return rows.measurement(trial, 2, steps=[3, 2, 0.5 if is_bad else 1])


def test_a_curve_is_bisected_by_its_gap(bench, registry):
    site = CurveSite(bench, registry)
    (finding,) = site.night(TAGS[-1])
    row = site.finish(site.bisector.start_for(finding))
    assert (row.state, row.first_bad) == ("found", TAGS[5])


def test_with_no_earlier_night_the_earlier_tags_are_searched(bench, registry):
    site = Site(bench, registry)
    (finding,) = site.night(TAGS[-1])
    row = site.bisector.start_for(finding)
    for tag in TAGS[1:3]:
        registry.delete("app", tag)
    row = site.finish(row)
    assert row.last_good == TAGS[4]
    assert row.first_bad == TAGS[5]
    assert row.change == pytest.approx(0.1)
    assert current_bisections("bench", site.warehouse) == [row]


@pytest.mark.parametrize("stable", ["stable: {image: $registry/base:stable}", ""])
def test_stored_nights_leave_only_the_ends_and_the_culprit_to_run(bench, registry, stable):
    site = Site(bench, registry, stable)
    for tag in (TAGS[0], *TAGS[3:7]):
        site.night(tag)
    row = site.finish(site.start())
    assert row.first_bad == TAGS[5]
    assert {(step.old, step.new) for step in row.steps} <= {(0, 7), (0, 4), (0, 5), (4, 5)}


def test_a_target_without_capacity_ends_it_and_blames_no_build(bench, registry):
    site = Site(bench, registry)
    (finding,) = site.night(TAGS[-1])
    row = site.finish(site.bisector.start_for(finding), outcome="no_capacity")
    assert row.state == "narrowed"
    assert row.first_bad == ""
    assert len(row.steps) == 3
    assert "no capacity" in row.reason
    assert row.remaining == TAGS[1:]


def test_a_step_is_about_the_followed_series_and_a_night_is_not(bench, registry):
    site = Site(bench, registry)
    (finding,) = site.night(TAGS[-1])
    step = site.finish(site.bisector.start_for(finding)).steps[-1]

    def is_followed(key):
        past = load_past(site.suite, site.warehouse.pinned("bench", key), site.warehouse)
        return past.of("default", "step_time", {}).is_followed

    assert is_followed(step.key)
    assert not is_followed(TAGS[-1])


def test_a_backfill_starts_none(bench, registry):
    site = Site(bench, registry)
    assert site.night(TAGS[-1], origin="backfill")
    with Driver(bench) as driver:
        assert driver.tick("bisect_findings") == []
    assert current_bisections("bench", site.warehouse) == []


def test_the_daemon_isolates_the_bisected_pair_once(bench, registry):
    site = Site(bench, registry)
    site.suite.path.write_text(site.suite.path.read_text() + "isolate: true\n")
    (finding,) = site.night(TAGS[-1])
    site.finish(site.bisector.start_for(finding))
    with Driver(bench) as driver:
        assert driver.tick("bisect_findings") == driver.tick("bisect_findings") == []
    (row,) = site.warehouse.rows(IsolationRow, "bench")
    assert (row.finding, row.good, row.bad) == (finding.finding, TAGS[4], TAGS[5])
    assert (row.state, row.reason) == ("failed", "the builds differ in nothing that can be mixed")
    assert "Python packages: not known for either build" in row.outside


def test_bad_ends(bench, registry):
    suspect_finder = Site(bench, registry).bisector.suspect_finder
    with pytest.raises(PacecarError, match="must be older"):
        suspect_finder.between(TAGS[3], TAGS[1])
    with pytest.raises(PacecarError, match=r"--bad latest is not a tag"):
        suspect_finder.between(TAGS[3], "latest")


def test_a_culprit_found_by_hand_is_the_open_findings(bench, registry):
    site = Site(bench, registry)
    (finding,) = site.night(TAGS[-1])
    row = site.finish(site.start())
    assert row.first_bad == TAGS[5]
    assert row.finding == finding.finding
    assert row.build == TAGS[-1]


def test_a_void_night_is_no_evidence(bench, registry):
    site = Site(bench, registry)
    site.night(TAGS[3])
    row = site.start()
    assert 3 in {
        pair.new for pair in stored_pairs(site.suite, row, site.warehouse) if not pair.step
    }
    record_correction("bench", TAGS[3], "void", "ops", "bad fan", site.warehouse)
    assert all(pair.step for pair in stored_pairs(site.suite, row, site.warehouse))
