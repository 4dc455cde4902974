"""Nights in a row, each judged with those before it."""

from datetime import timedelta

import pytest

from benchmark_assets.comparison.build_verdicts import judge_build, store_verdicts
from resources.model.records import Acceptance, Build, now
from tests.support.rows import START, measurement, pinned, trial

METRIC = "run: x\nread: jsonl\nmetrics: {step_time: {better: lower}}\n"
PAIR = METRIC + "builds: {stable: {env: {A: 1}}, nightly: {env: {A: 2}}}"


class Nights:
    def __init__(self, bench, text):
        self.suite, self.warehouse, self.count = bench.suite(text), bench.warehouse, 0
        self.machines = []

    def add(self, nightly, stable=None, rounds=2, stable_is="1", day=None, **fields):
        self.count += 1
        key, version = f"n{self.count}", self.suite.cases["default"].version
        levels = {"nightly": nightly} | ({"stable": stable} if stable else {})
        pins = {c: Build(env={"V": stable_is if c == "stable" else key}) for c in levels}
        built_at = START + timedelta(days=self.count if day is None else day)
        rows = [pinned(key, pins=pins, built_at=built_at, **fields)]
        for number in range(1, rounds + 1):
            for channel, level in levels.items():
                ran = trial(number, channel, build=key, case_version=version, max_rounds=rounds)
                ran = ran.model_copy(update={"machines": self.machines})
                wobble = 1 + 0.001 * ((self.count * len(channel) + number**2) % 3 - 1)
                rows += [ran, measurement(ran, level * wobble)]
        self.warehouse.append(key, rows)
        verdicts = judge_build(self.suite, key, self.warehouse).verdicts
        store_verdicts(verdicts, self.warehouse, [])
        return verdicts[0]

    def verdicts(self, *levels, **options):
        return [self.add(level, **options).verdict for level in levels]

    def accept(self, row):
        named = row.model_dump(include=set(Acceptance.model_fields))
        given = Acceptance(
            **named | {"reason": "r"}, finding="f", accepted_by="a", accepted_at=now()
        )
        self.warehouse.append("accepted", [given])


@pytest.fixture
def pair(bench):
    nights = Nights(bench, PAIR)
    nights.verdicts(1, 1, 1, 1, stable=1)
    return nights


@pytest.fixture
def alone(bench):
    nights = Nights(bench, METRIC)
    assert nights.verdicts(1, 1, 1, 1, 1, 1, rounds=1)[2:4] == ["inconclusive", "unchanged"]
    return nights


def test_history_lets_one_round_settle_a_case(pair):
    assert pair.add(1, 1, rounds=1).verdict == "unchanged"


def test_later_builds_and_an_edited_case_teach_nothing(pair, bench):
    assert pair.add(1, 1, rounds=1, day=-1).verdict == "inconclusive"
    pair.suite = bench.suite(PAIR.replace("run: x", "run: y"))
    assert pair.add(1, 1, rounds=1).verdict == "inconclusive"


def test_an_edit_leaves_the_verdicts_on_earlier_trials_alone(pair, bench):
    row = pair.add(1, 1, rounds=1)
    edited = bench.suite(PAIR.replace("run: x", "run: y"))
    assert judge_build(edited, row.build, pair.warehouse).verdicts[0].verdict == "unchanged"


def test_an_accepted_night_seconds_no_straggler(pair):
    pair.accept(pair.add(1.1, 1))
    assert pair.add(1.25, 1, rounds=1).verdict == "inconclusive"


def test_a_known_regression_in_a_short_history_is_not_taken_for_noise(bench):
    nights = Nights(bench, PAIR)
    assert nights.verdicts(1, 3, 1, stable=1)[1] == "regressed"
    assert nights.add(1.1, 1).verdict == "regressed"


def test_test_runs_teach_nothing(bench):
    nights = Nights(bench, PAIR)
    nights.verdicts(1, 1, 1, stable=1, is_test=True)
    assert nights.add(1, 1, rounds=1).verdict == "inconclusive"


@pytest.mark.parametrize(
    ("pins", "cause"), [("1", "the hardware changed"), ("2", "stable changed")]
)
def test_when_stable_moves_too_it_says_why_once(pair, pins, cause):
    row = pair.add(1.2, 1.2, stable_is=pins)
    assert row.verdict == "unchanged"
    assert row.stable_cause == cause
    assert row.stable_change == pytest.approx(0.2, abs=0.005)
    assert cause in row.reason
    assert pair.add(1.2, 1.2, stable_is=pins).stable_cause == ""


@pytest.mark.parametrize(
    ("earlier", "said"),
    [
        ([{"host": "a", "driver": "550"}], "the driver went from 550 to 570"),
        ([{"host": "a", "driver": "570"}], "nothing known did: no change in host, driver"),
        ([], "the machines of the earlier builds were not recorded"),
    ],
)
def test_a_change_of_hardware_says_what_changed(bench, earlier, said):
    nights = Nights(bench, PAIR)
    nights.machines = earlier
    nights.verdicts(1, 1, 1, 1, stable=1)
    nights.machines = [{"host": "a", "driver": "570"}]
    row = nights.add(1.2, 1.2)
    assert row.stable_cause == "the hardware changed"
    assert f"the hardware changed ({said})" in row.reason


def test_later_nights_are_judged_from_the_accepted_level(pair):
    pair.accept(pair.add(1.1, 1))
    row = pair.add(1.1, 1)
    assert row.verdict == "unchanged"
    assert row.change == pytest.approx(0.1, abs=0.005)
    assert pair.verdicts(1.2, 1.1, stable=1) == ["regressed", "unchanged"]


def test_an_acceptance_lapses_once_stable_has_caught_up(pair):
    pair.accept(pair.add(1.1, 1))
    found = pair.verdicts(1.1, 1.1, 1.21, stable=1.1, stable_is="2")
    assert found == ["improved", "unchanged", "regressed"]


def test_one_channel_stays_regressed_until_it_is_fixed(alone, monkeypatch):
    monkeypatch.setattr("benchmark_assets.comparison.earlier_builds.NIGHTS", 8)
    assert set(alone.verdicts(*[1.1] * 10)) == {"regressed"}
    assert alone.verdicts(1, 1) == ["unchanged"] * 2


def test_one_channel_is_judged_from_an_improved_or_accepted_level(alone):
    assert alone.verdicts(0.8, 1) == ["improved", "unchanged"]
    assert alone.verdicts(0.8, 0.8, 0.8) == ["improved", "improved", "unchanged"]
    row = alone.add(0.9)
    assert row.verdict == "regressed"
    assert row.baseline == pytest.approx(0.8, abs=0.005)
    alone.accept(row)
    assert alone.verdicts(0.9, 0.9, 1) == ["unchanged", "unchanged", "regressed"]


def test_one_channel_with_one_trial_a_night_needs_two_nights(alone):
    found = alone.verdicts(1.2, 1, 1.2, 1.2, rounds=1)
    assert found == ["inconclusive", "unchanged", "inconclusive", "regressed"]


def test_a_run_stops_as_soon_as_it_can(bench):
    def run(key, nightly):
        bench.suite(f"""
            builds: {{stable: {{env: {{T: 1}}}}, nightly: {{env: {{T: {nightly}}}}}}}
            run: echo took $T
            read: {{format: regex, pattern: 'took (?P<step_time>\\S+)'}}
            metrics: {{step_time: {{better: lower}}}}
        """)
        result = bench.cli("run", "bench", "--build", key, "--json")
        return result.json["trials"], *result.verdicts

    found = [run("a", 1), run("b", 1), run("c", 1), run("d", 2)]
    assert found == [(4, "unchanged"), (4, "unchanged"), (2, "unchanged"), (6, "regressed")]
