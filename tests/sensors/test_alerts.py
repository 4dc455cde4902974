import json
from datetime import timedelta

import dagster as dg
import pytest

import pacecar
from benchmark_assets.builds.corrections import record_correction
from benchmark_assets.findings.updating import restate_findings
from resources.errors import Unavailable
from resources.model.alert_rows import AlertRow
from resources.model.records import now
from resources.warehouse.embedded import EmbeddedWarehouse
from sensors import alert_delivery, alerts
from tests.support import fake_github, fake_slack
from tests.support.alerting import bisection, servers  # noqa: F401
from tests.support.dagster_driver import Driver
from tests.support.finding_nights import Nights, said

# ruff: noqa: F811


class Daemon(Nights):
    """The sensor on a real instance, with a clock that tests move."""

    def __init__(self, bench, routes):
        bench.write("pacecar.yaml", json.dumps({"environment": "prod", "alerts": routes}))
        super().__init__(bench)
        self.bench, self.driver, self.ahead = bench, Driver(bench), timedelta()

    def restart(self, keep_cursor):
        cursors = self.driver.cursors if keep_cursor else {}
        self.driver.instance.dispose()
        self.driver = Driver(self.bench)
        self.driver.cursors = cursors

    def night(self, day, *verdicts):
        self.compare(day, *verdicts)
        return self.notice("comparison")

    def notice(self, asset):
        self.driver.instance.report_runless_asset_event(dg.AssetMaterialization(["bench", asset]))
        return self.tick()

    def tick(self, **later):
        self.ahead += timedelta(**later)
        self.driver.tick("send_alerts")
        return self.driver.last_tick.skip_message


@pytest.fixture
def daemon(bench, servers, monkeypatch):
    daemon = Daemon(bench, servers.routes)
    monkeypatch.setattr(alert_delivery, "PACE_S", 0)
    monkeypatch.setattr(alerts, "now", lambda: now() + daemon.ahead)
    yield daemon
    daemon.driver.instance.dispose()


def test_ten_nights_make_one_issue_and_three_messages(daemon, servers):
    daemon.night(0, 0.0)
    for day in range(1, 12):
        if day in (1, 11):
            servers.slack.script.append((429, {"Retry-After": 60}, "rate_limited"))
            servers.bot.script.append(fake_slack.rate_limited(60))
            servers.github.script += [None, fake_github.primary_limit(60, 429)]
        change = 0.2 if day <= 10 else 0.0
        daemon.night(day, change, said(change, case="b"))
        if day == 3:
            row = bisection(daemon.findings[0])
            daemon.warehouse.append(row.id, [row])
            assert "the culprit is c0ffee" in daemon.notice("bisection")
        if day in (1, 3, 6, 11):
            daemon.restart(keep_cursor=day in (1, 11))
        daemon.tick(minutes=20)
    daemon.restart(keep_cursor=False)
    assert daemon.tick() == "Nothing is due."

    (issue,) = servers.github.issues
    assert issue["state"] == "closed"
    assert issue["state_reason"] == "completed"
    assert len(issue["thread"]) == 2
    assert [post["text"] for post in servers.slack.posts] == [
        "bench regressed since d1: a, step_time +20.0%",
        "bench: the culprit is c0ffee, the build after decade",
        "bench is fixed in d11",
    ]
    first, *replies = servers.bot.posts
    assert [reply["thread_ts"] for reply in replies] == [first["ts"]] * 2
    assert [post["event"] for post in servers.hook.posts] == ["opened", "culprit", "fixed"]
    keys = [request.headers["Idempotency-Key"] for request in servers.hook.requests]
    assert keys == [post["key"] for post in servers.hook.posts]
    assert len(set(keys)) == 3
    assert len(daemon.warehouse.rows(AlertRow, "bench")) == 12


def test_a_failing_route_rests_while_the_others_deliver(daemon, servers):
    slack = servers.slack
    slack.script += [(429, {"Retry-After": 7200}, ""), (500, {}, fake_slack.HOOK), (500, {}, "")]
    told = daemon.night(1, 0.2)
    assert len(servers.github.issues) == 1
    assert "chat is paused until" in told
    tries = []
    for minutes in (100, 21, 1.1, 0.01, 2.1):
        told += daemon.tick(minutes=minutes) + daemon.driver.cursors["send_alerts"]
        tries.append(len(slack.requests))
    assert tries == [1, 2, 3, 3, 4]
    assert len(slack.posts) == 1
    assert "notAReal" not in told + str(daemon.warehouse.rows(AlertRow, "bench"))


def test_a_refused_message_holds_up_no_other(daemon, servers):
    servers.slack.script.append((400, {}, "invalid_payload"))
    assert "chat refused" in daemon.night(1, 0.2, said("broken", case="b", metric="outcome"))
    assert len(servers.slack.posts) == 1
    daemon.tick(minutes=16)
    assert len(servers.slack.posts) == 2


def test_a_warehouse_that_takes_no_rows_causes_no_repeats(daemon, servers, monkeypatch):
    def refuse(*_):
        raise Unavailable("it is down")

    daemon.compare(1, 0.2)
    with monkeypatch.context() as patch:
        patch.setattr(EmbeddedWarehouse, "append", refuse)
        assert "waiting to be stored. it is down" in daemon.tick()
        daemon.notice("comparison")
    daemon.tick()
    assert len(servers.slack.posts) == 1
    assert len(daemon.warehouse.rows(AlertRow, "bench")) == 4


def test_an_acceptance_closes_the_issue_though_it_makes_no_event(daemon, servers):
    daemon.night(1, 0.2)
    assert daemon.bench.cli("accept", "bench", "--by", "me", "--reason", "worth it").code == 0
    daemon.tick(minutes=3)
    (issue,) = servers.github.issues
    assert issue["state"] == "closed"
    assert "by me: worth it" in issue["thread"][0]["body"]


def test_a_correction_closes_or_reopens_though_it_makes_no_event(daemon, servers):
    daemon.night(1, 0.2)
    for kind in ("void", "unvoid"):
        record_correction("bench", "d1", kind, "me", "bad fan", daemon.warehouse)
        daemon.tick(minutes=3)  # It comes between the correction and the findings' update.
        restate_findings(daemon.suite, "d1", daemon.warehouse)
        daemon.tick(minutes=3)
    first, second = servers.github.issues
    assert (first["state"], second["state"]) == ("closed", "open")
    assert "void by me: bad fan" in first["thread"][0]["body"]


def test_a_quiet_tick_reads_nothing_and_a_lifted_quarantine_wakes_it(daemon, servers, monkeypatch):
    entry = "- {glob: bench, owner: o, reason: r, expires: 2999-01-01}"
    file = daemon.bench.write("quarantine.yaml", entry)
    daemon.night(1, 0.2)
    daemon.tick()
    with monkeypatch.context() as patch:
        patch.setattr(EmbeddedWarehouse, "rows", None)
        assert daemon.tick(minutes=1) == "Nothing is due."
    assert servers.slack.posts == []
    file.write_text(entry.replace("2999", "2020"))
    daemon.tick()
    assert len(servers.slack.posts) == 1


@pytest.mark.parametrize(("environment", "status"), [("prod", "RUNNING"), ("dev", "STOPPED")])
def test_it_starts_only_in_prod(bench, servers, environment, status):
    bench.write("pacecar.yaml", json.dumps({"environment": environment, "alerts": servers.routes}))
    sensors = {sensor.name: sensor for sensor in pacecar.load_definitions(bench.folder).sensors}
    assert sensors["send_alerts"].default_status.value == status


def test_doctor_checks_routes_and_quarantine_without_posting(bench, servers, monkeypatch):
    def fixes():
        bench.write("pacecar.yaml", json.dumps({"alerts": servers.routes}))
        return {
            row["part"]: row["cure"] for row in bench.cli("doctor", "--json").json if row["cure"]
        }

    bench.suite("owner: compiler\nrun: 'true'")
    assert fixes() == {}
    assert (
        servers.slack.posts + servers.bot.posts + servers.hook.posts + servers.github.issues == []
    )

    bench.write("quarantine.yaml", "- {glob: bench, owner: o, reason: r, expires: 2020-01-01}")
    monkeypatch.setenv("SLACK_WEBHOOK", f"{servers.slack.url}/services/revoked")
    monkeypatch.delenv("SLACK_TOKEN")
    servers.github.has_issues = False
    servers.routes["pager"]["owners"] = "compilr"
    found = fixes()
    assert "no_service" in found["alerts chat"]
    assert "$SLACK_TOKEN is not set" in found["alerts bot"]
    assert "issues switched off" in found["alerts issues"]
    assert "Did you mean 'compiler'" in found["alerts pager"]
    assert "2020-01-01" in found["quarantine"]


def test_a_removed_suites_threads_close_as_removed_and_open_again_if_it_returns(daemon, servers):
    daemon.night(1, 0.2)
    for day in (2, 3, 4):
        daemon.night(day, said("unmeasured", metric="outcome"))
    assert [issue["state"] for issue in servers.github.issues] == ["open", "open"]

    away = daemon.suite.path.rename(daemon.bench.folder / "away.yaml")
    broken = daemon.bench.write("suites/other.yaml", "run: [")
    daemon.bench.suite("run: 'true'", "third")
    daemon.restart(keep_cursor=True)
    assert daemon.tick() == "Nothing is due."

    broken.unlink()
    daemon.restart(keep_cursor=True)
    daemon.tick()
    assert [issue["state_reason"] for issue in servers.github.issues] == ["not_planned"] * 2
    assert [post["text"] for post in servers.slack.posts[2:]] == [
        "bench: the finding since d1 is closed without a fix",
        "bench was removed from the project",
    ]
    assert [post["event"] for post in servers.hook.posts[2:]] == ["removed"] * 2
    daemon.restart(keep_cursor=False)
    assert daemon.tick() == "Nothing is due."

    away.rename(daemon.suite.path)
    daemon.restart(keep_cursor=True)
    daemon.night(5, 0.2)
    assert [issue["state"] for issue in servers.github.issues] == ["closed", "closed", "open"]
