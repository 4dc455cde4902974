"""A curve's regression from night to night, with trials written straight to the warehouse."""

import statistics
from datetime import timedelta

import pytest

from benchmark_assets.bisection.evidence import worst
from benchmark_assets.comparison.build_verdicts import judge_build, store_verdicts
from benchmark_assets.findings.accepting import accept
from benchmark_assets.findings.ledger import current_findings
from benchmark_assets.findings.updating import update_findings
from benchmark_assets.history.series import load_series
from resources.model.records import Build
from tests.support import rows

GOOD = [5.0, 4.0, 3.0, 2.0, 1.0]
BUMP = [5.0, 4.4, 3.0, 2.0, 1.0]
OTHER = [5.0, 4.4, 3.0, 2.0, 0.5]


class Nights:
    def __init__(self, bench, channels=("stable", "nightly"), rounds=2):
        builds = ", ".join(f"{channel}: {{env: {{A: {channel}}}}}" for channel in channels)
        self.suite = bench.suite(f"""
            run: x
            builds: {{{builds}}}
            read: jsonl
            metrics: {{loss: {{better: same, threshold: 1%}}}}
            rounds: {rounds}
        """)
        self.warehouse, self.channels, self.rounds = bench.warehouse, channels, rounds
        self.count = 0

    def judge(self, nightly):
        self.count += 1
        pins = {channel: Build(env={"A": channel}) for channel in self.channels}
        built_at = rows.START + timedelta(self.count)
        build = rows.pinned(f"b{self.count}", pins=pins, built_at=built_at, kind="night")
        fields = {"build": build.build, "case_version": self.suite.cases["default"].version}
        stored = [build]
        for channel in self.channels:
            curve = nightly if channel == "nightly" else GOOD
            for number in range(1, self.rounds + 1):
                trial = rows.trial(number, channel, origin="sensor", **fields)
                value = statistics.median(curve)
                stored += [trial, rows.measurement(trial, value, "loss", steps=curve, unit="")]
        self.warehouse.append(build.id, stored)
        compared = judge_build(self.suite, build.build, self.warehouse)
        store_verdicts(compared.verdicts, self.warehouse, [])
        update_findings(self.suite, build, compared.trials, self.warehouse)
        (self.last,) = compared.verdicts
        return self.last.verdict

    @property
    def findings(self):
        return sorted(current_findings("bench", self.warehouse), key=lambda row: row.first_bad)


def test_a_bump_opens_a_finding_that_a_good_curve_closes(bench):
    nights = Nights(bench)
    assert [nights.judge(curve) for curve in (GOOD, BUMP)] == ["unchanged", "regressed"]
    (stored,) = bench.warehouse.latest_verdicts("bench", "b2")
    assert (stored.first_step, stored.gaps) == (1, pytest.approx([0.1, 0.1]))
    nights.judge(GOOD)
    (finding,) = nights.findings
    assert (finding.state, finding.last_good, finding.first_bad) == ("fixed", "b1", "b2")
    (series,) = load_series(bench.warehouse, "bench")
    assert series.stretches[0].change.tolist() == [0, 0, 0]


@pytest.mark.parametrize("channels", [("stable", "nightly"), ("nightly",)])
def test_an_accepted_curve_excuses_no_other(bench, channels):
    nights = Nights(bench, channels)
    for _ in range(3 if len(channels) == 1 else 0):
        assert nights.judge(GOOD) == "inconclusive"
    assert [nights.judge(BUMP), nights.judge(BUMP)] == ["regressed"] * 2
    accept(nights.findings[0], [], "me", "a new initialisation", bench.warehouse)
    assert [nights.judge(BUMP), nights.judge(OTHER)] == ["unchanged", "regressed"]
    assert nights.last.first_step == 4
    assert [finding.state for finding in nights.findings] == ["accepted", "new"]


def test_after_accepting_stables_curve_is_still_right(bench):
    nights = Nights(bench)
    nights.judge(BUMP)
    accept(nights.findings[0], [], "me", "a new initialisation", bench.warehouse)
    assert (nights.judge(GOOD), nights.last.accepted) == ("unchanged", None)


def test_a_much_wider_gap_is_a_finding_of_its_own(bench):
    nights = Nights(bench)
    nights.judge(BUMP), nights.judge(OTHER)
    assert [finding.first_bad for finding in nights.findings] == ["b1", "b2"]
    assert worst([nights.last], or_doubtful=False) is nights.last
    nights.judge(BUMP)
    assert [finding.state for finding in nights.findings] == ["ongoing", "fixed"]


def test_with_one_round_a_second_build_confirms_a_curve_that_used_to_repeat(bench):
    nights = Nights(bench, rounds=1)
    verdicts = [nights.judge(curve) for curve in [GOOD] * 3 + [BUMP] * 3]
    assert verdicts[2:] == ["unchanged", "inconclusive", "regressed", "regressed"]
