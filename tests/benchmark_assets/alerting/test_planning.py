import json
from datetime import timedelta

import pytest

from benchmark_assets.alerting.planning import plan
from benchmark_assets.catalog.site import Site
from resources.model.isolation_rows import Ingredient, IsolationRow
from resources.model.records import Build, now
from resources.notifiers.webhook import render
from tests.support.alerting import bisection
from tests.support.finding_nights import SUITE, Nights, said
from tests.support.rows import START, trial

HOOK = {"kind": "webhook", "url_env": "A_WEBHOOK"}


class Told(Nights):
    """Takes each message that is due as sent."""

    def __init__(self, bench):
        super().__init__(bench)
        self.bench, self.routes, self.last = bench, {"team": HOOK}, None

    def news(self, at=None):
        site = Site(environment="prod", alerts=self.routes, report={"url": "https://r.test/p/"})
        quarantine = self.bench.project.quarantine()
        outgoing = plan(self.suite, site, quarantine, self.warehouse, at or now()).outgoing
        for alert in outgoing:
            self.store(alert.row)
            self.last = json.loads(json.dumps(render(alert.message)))
        return [alert.row.event for alert in outgoing]

    def store(self, row):
        self.warehouse.append(row.id, [row])

    def quarantine(self, glob, expires="2999-01-01"):
        entry = {"glob": glob, "owner": "o", "reason": "r", "expires": expires}
        self.bench.write("quarantine.yaml", json.dumps([entry]))


@pytest.fixture
def told(bench):
    return Told(bench)


def test_one_opening_tells_of_all_series(told):
    told.compare(1, 0.0)
    told.compare(2, 0.2, *(said(0.1, metric=f"m{n}") for n in range(9)))
    assert told.news() == ["opened"]
    finding = told.findings[0].finding
    assert told.last["title"] == "bench regressed since d2: a, step_time +20.0%"
    assert (
        "and 7 more\nSince: d2, last good in d1\nWhat changed: env V: n1 → n2" in told.last["text"]
    )
    assert told.last["links"]["report"] == f"https://r.test/p/suites/bench/findings/{finding}.html"
    assert told.last["series_count"] == 10
    assert told.last["series"][0]["change"] == 0.2


def test_an_isolated_cause_is_told_once_with_its_command(told):
    (finding,) = told.compare(1, 0.2)
    assert told.news() == ["opened"]
    cause = Ingredient(kind="package", name="numpy", stable="2.0.2", nightly="2.1.0")
    ends = {"good": "stable", "bad": "nightly", "good_pins": Build(), "bad_pins": Build()}
    about = {"suite": "bench", "build": "d1", "finding": finding.finding, "noted_at": now()}
    result = {"state": "found", "causes": [cause], "reproduce": "d1@0+test", "with_causes": 0.2}
    told.store(
        IsolationRow(id="i", isolation="i", case_name="a", metric="m", **about, **ends, **result)
    )
    assert told.news() == ["isolated"]
    assert told.last["title"] == "bench: the cause is package numpy: 2.0.2 → 2.1.0"
    assert "pacecar run bench --build d1@0+test --case a" in told.last["text"]
    assert told.news() == []


def test_a_breakage_gives_its_reason_on_one_line(told):
    told.compare(1, said("broken", metric="outcome", reason="exit 1:\n\x1b[31mOOM " + "x" * 9000))
    assert told.news() == ["opened"]
    assert "Reason: exit 1: OOM xxx" in told.last["text"]
    assert len(told.last["text"]) < 500


def test_a_backfill_is_silent_until_a_night_confirms_it(told):
    told.compare(1, 0.2, origin="backfill")
    told.compare(2, 0.2, origin="backfill")
    assert told.news() == []
    told.compare(3, said(0.01, margin=0.15))
    assert told.news() == []
    told.compare(4, 0.2)
    assert told.news() == ["opened"]


def test_old_history_is_no_news(told):
    for day, change in enumerate([0.2, 0.0, 0.2, 0.0]):
        told.compare(day, change)
    assert told.news() == []
    told.compare(5, 0.2)
    assert told.news(now() + timedelta(days=8)) == []
    assert told.news() == ["opened"]


def test_quarantine_holds_back_all_but_the_closing(told):
    told.quarantine("bench/a")
    (finding,) = told.compare(1, 0.2)
    assert told.news() == []
    told.quarantine("bench/a", expires="2020-01-01")
    assert told.news() == ["opened"]
    told.quarantine("bench/a")
    told.store(bisection(finding))
    assert told.news() == []
    told.compare(2, 0.0)
    assert told.news() == ["fixed"]


def test_a_quarantined_series_is_not_the_headline(told):
    told.quarantine("bench/a")
    told.compare(1, 0.5, said(0.1, case="b"))
    told.news()
    assert [series["case"] for series in told.last["series"]] == ["b"]


def test_a_culprit_is_told_once_and_only_if_there_is_one(told):
    (finding,) = told.compare(1, 0.2)
    told.news()
    for revision, state in enumerate(["running", "failed"]):
        told.store(bisection(finding, state, revision))
        assert told.news() == []
    told.store(bisection(finding, "narrowed", 2, remaining=["x", "y"]))
    assert told.news() == ["culprit"]
    assert told.news() == []
    told.routes = {"late": HOOK}
    assert told.news() == ["opened"]
    assert told.news() == []
    assert told.last["culprit"] == "one of the 2 builds from x to y"


def test_a_finding_that_reopens_has_a_new_thread(told):
    told.compare(1, 0.2)
    told.news()
    first = told.last
    told.compare(2, 0.0)
    assert told.news() == ["fixed"]
    told.compare(2, 0.2)
    assert told.news() == ["opened"]
    assert told.last["finding"] == first["finding"]
    assert told.last["thread"] != first["thread"]


def test_a_route_that_lost_the_suite_still_closes(told):
    told.compare(1, 0.2)
    told.news()
    told.routes = {"team": HOOK | {"owners": "others"}}
    told.compare(2, 0.0, said(0.2, case="b"))
    assert told.news() == ["fixed"]


def test_unmeasured_nights(told):
    heard = []
    for day, verdict in enumerate(["unmeasured"] * 5 + [0.0] + ["unmeasured"] * 3):
        told.compare(day, verdict)
        heard.append(" ".join(told.news()))
    assert heard == ["", "", "opened", "", "", "fixed", "", "", "opened"]
    assert told.last["title"] == "bench has been unmeasured for 3 nights"


@pytest.mark.parametrize("excuse", ["backfill", "quarantine", "off"])
def test_unmeasured_nights_that_are_no_news(told, excuse):
    for day in range(3):
        told.compare(day, "unmeasured")
    origin = "backfill" if excuse == "backfill" else "sensor"
    told.store(trial(outcome="no_capacity", build="d2", origin=origin))
    told.quarantine("bench" if excuse == "quarantine" else "other")
    told.routes = {"team": HOOK | {"unmeasured_nights": 0 if excuse == "off" else 3}}
    assert told.news() == []


def test_a_nightly_that_stops_appearing(told):
    told.suite = told.bench.suite(SUITE + "trigger: {cron: '0 7 * * *'}")
    told.compare(0, 0.0)
    noons = [START + timedelta(days=day, hours=12) for day in range(7)]
    assert [" ".join(told.news(noon)) for noon in noons[:6]] == ["", "", "", "opened", "", ""]
    assert told.last["title"] == "bench has had no new build for 3 nights"
    told.compare(6, 0.0)
    assert told.news(noons[6]) == ["fixed"]
