"""The pages, made from rows that are written straight to a warehouse."""

import re
from contextlib import contextmanager
from datetime import timedelta
from html import unescape
from pathlib import Path

import pytest
from playwright.sync_api import expect

from benchmark_assets.builds.corrections import record_correction
from benchmark_assets.findings.updating import update_findings
from benchmark_assets.report import links
from benchmark_assets.report.logs import MOST_BYTES
from benchmark_assets.report.site import write_report
from resources.model.bisection_rows import BisectionRow, Step, Suspect
from resources.model.records import Build
from resources.storage.artifacts import log_end
from tests.support.browser import needs_chromium, offline_page
from tests.support.finding_nights import SUITE, Nights, said
from tests.support.rows import START, measurement, pinned, trial
from tests.support.storage import bucket  # noqa: F401

HOSTILE = (
    "</script><script>window.hit=1</script><img src=x onerror=window.hit=1>'\"|`@channel{{7*7}}"
)


def written(bench, day=3):
    report = write_report(bench.project, bench.warehouse, at=START + timedelta(days=day, hours=9))
    return Path(report.front_page)


def grid(front):
    return re.findall(r'class="night (\w+)"', front.read_text())


def with_log(bench, text, **fields):
    row = trial(**fields)
    log = bench.write(f"artifacts/{row.id}/worker-0.log", text)
    row = row.model_copy(update={"artifacts": str(log.parent)})
    bench.warehouse.append(row.id, [row])
    return row


def store_culprit(bench, finding):
    good, bad = Build(env={"V": "c1"}), Build(env={"V": f"c2 {HOSTILE}"})
    key = "d2@0123456789ab+bisect"
    bench.warehouse.first(pinned(key, pins={"stable": good, "nightly": bad}, is_test=True))
    ran = {"build": key, "case_name": "a", "origin": "bisect", "params": {"p": HOSTILE}}
    with_log(bench, "all is well", channel="stable", pins=good, **ran)
    with_log(bench, f"using the slow kernel {HOSTILE}", channel="nightly", pins=bad, **ran)
    rounds = {"min_rounds": 1, "max_rounds": 1, "seeks_verdict": True}
    row = BisectionRow(
        **{"id": "x", "suite": "bench", "build": "d2", "bisection": "x", "revision": 0},
        **{"noted_at": START, "finding": finding, "state": "found", "change": 0.2},
        **{"first_bad": "c2", "last_good": "c1", "first_bad_pins": bad, "last_good_pins": good},
        **{"case_name": "a", "metric": "step_time", "what_changed": HOSTILE},
        suspects=[Suspect(ref="c1", pins=good), Suspect(ref="c2", pins=bad)],
        steps=[Step(old=0, new=1, case_name="a", key=key, **rounds)],
    )
    bench.warehouse.append(row.id, [row])


@pytest.fixture
def front(bench):
    """A regression with a culprit, a breakage, a sweep, and hostile text wherever text goes."""
    nights = Nights(bench)
    bench.suite("{name: other, owner: them, tags: [gpu], run: x}", "other")
    sizes = [{"size": str(size), "op": HOSTILE} for size in (1, 2, 4)]
    for day, change in enumerate([0, 0, 0.2, 0.2]):
        dots = {"stable_values": [2, 2.01], "nightly_values": [2 + 2 * change] * 2}
        verdicts = [said(change, dimensions=size, **dots) for size in sizes]
        outcome = said("broken" if day == 3 else "unchanged", "b", "outcome", reason=HOSTILE)
        nights.compare(day, *verdicts, outcome)
    ran = {"build": "d3", "channel": "nightly", "hardware": HOSTILE, "chip_hours": 1.5}
    with_log(bench, HOSTILE, case_name="b", outcome="failed", log_tail=f"tail {HOSTILE}", **ran)
    timed = with_log(bench, "", case_name="a", **ran)
    steps = {"steps": [9, *[2] * 999], "warmup": 3}
    bench.warehouse.append("m", [measurement(timed, 2, dimensions=s, **steps) for s in sizes])
    store_culprit(bench, nights.findings[-1].finding)
    return written(bench)


@contextmanager
def browsing(front, **options):
    with offline_page(**options) as page:
        page.goto(front.as_uri())
        yield page


def assert_stays_text(page):
    expect(page.locator("main")).to_contain_text(HOSTILE)
    assert page.evaluate("[window.hit, document.images.length]") == [None, 0]


@pytest.mark.slow
@needs_chromium
def test_from_the_front_page_to_a_culprits_log_and_every_kind_of_page(front, bench):
    (bench.folder / "artifacts").rename(bench.folder / "out of reach")
    with browsing(front) as page:
        expect(page.locator(".finding .badge")).to_have_text(["broken", "regressed"])
        expect(page.locator(".finding.broken")).to_contain_text(f"tail {HOSTILE}")
        assert_stays_text(page)
        page.get_by_role("link", name="bench · a · step_time").click()
        expect(page.get_by_role("heading", name="c2", exact=True)).to_be_visible()
        expect(page.locator("#history svg")).to_contain_text("d2")
        assert_stays_text(page)
        page.get_by_role("link", name="The culprit's log").click()
        expect(page.locator("pre").last).to_have_text(f"using the slow kernel {HOSTILE}")
        assert_stays_text(page)

        page.get_by_role("link", name="bench", exact=True).click()
        assert_stays_text(page)
        page.get_by_role("link", name="d3: 1 broken, 3 regressed").click()
        expect(page.locator("#forest svg")).to_contain_text("+20.0% regressed")
        expect(page.get_by_text(f"tail {HOSTILE}")).to_be_visible()
        expect(page.get_by_text("pacecar run bench --build d3 --test")).to_be_visible()
        assert_stays_text(page)

        page.locator("#rows a").first.click()
        expect(page.locator("#steps svg")).to_contain_text("warm-up")
        expect(page.locator("#sweep svg")).to_contain_text("size")
        assert_stays_text(page)


@pytest.mark.slow
@needs_chromium
def test_filters_are_in_the_link_and_pages_fit_a_phone(front):
    phone = {"viewport": {"width": 360, "height": 700}, "color_scheme": "dark"}
    with browsing(front, **phone) as page:
        suites, findings = (
            page.locator(".suite:visible b:first-child"),
            page.locator(".finding:visible"),
        )
        page.get_by_label("Owner").select_option("them")
        page.reload()
        expect(suites).to_have_text(["other"])
        expect(findings).to_have_count(0)
        for link, shown in [("tag=gpu", 0), ("verdict=broken", 1), ("", 2), ("q=STEP_time", 1)]:
            page.goto(f"{front.as_uri()}#{link}")
            expect(findings).to_have_count(shown)

        page.goto(f"{(front.parent / links.comparison_page('bench', 'd3')).as_uri()}#q=size%3D4")
        expect(page.locator("#rows tr")).to_have_count(1)
        kinds = ("builds", "findings", "logs")
        for file in [front, *(max(front.parent.glob(f"suites/bench/{k}/*")) for k in kinds)]:
            page.goto(file.as_uri())
            assert page.evaluate("document.documentElement.scrollWidth") == 360, file


def test_every_link_leads_to_a_file_and_history_outlasts_its_suite(front, bench):
    pages = {path.relative_to(front.parent) for path in front.parent.rglob("*.html")}
    (bench.folder / "suites/bench.yaml").unlink()

    assert "not in the project" in written(bench).read_text()

    assert pages == {path.relative_to(front.parent) for path in front.parent.rglob("*.html")}
    for page in (front.parent / name for name in pages):
        for link in re.findall(r'(?:href|src)="([^":#]+)[#"]', page.read_text()):
            assert (page.parent / link).is_file(), (page, link)


def test_the_grid_shows_the_nights_without_a_build(bench):
    nights = Nights(bench)
    bench.suite(SUITE + "trigger: {cron: '0 2 * * *'}")
    for day in (0, 4, 5, 6, 8):
        nights.judge(day, 0, pinned_at=START + timedelta(days=day))

    front = written(bench, day=10)

    # The first weekend is no gap, as this suite has never had a build on one.
    ok, missing = "unchanged", "missing"
    assert grid(front) == [ok, missing, ok, ok, ok, missing, ok, missing, missing]
    assert "No build for 2 nights" in front.read_text()


def test_a_void_night_is_not_missing_and_does_not_count_as_the_newest(bench):
    nights = Nights(bench)
    bench.suite(SUITE + "trigger: {cron: '0 2 * * *'}")
    for day, change in ((4, 0), (5, 0.2), (6, 0)):
        nights.judge(day, change, pinned_at=START + timedelta(days=day))
    record_correction("bench", "d6", "void", "operator", "bad host", bench.warehouse)

    front = written(bench, day=6)

    assert grid(front) == ["unchanged", "regressed", "void"]
    assert "d6 was voided by operator: bad host" in front.read_text()
    assert "No build for" not in front.read_text()
    assert '"regressed"' in (front.parent / links.SEARCH_INDEX).read_text()
    assert grid(written(bench, day=7))[2:] == ["void", "missing"]


def test_a_void_regression_keeps_its_page(bench):
    nights = Nights(bench)
    bench.suite(SUITE + "cases: [{name: a}]")
    nights.compare(0, 0.2)
    with_log(bench, "slow", build="d0", case_name="a", channel="nightly")
    record_correction("bench", "d0", "void", "operator", "bad host", bench.warehouse)

    page = written(bench).parent / links.comparison_page("bench", "d0")

    assert "operator voided this build" in page.read_text()


def test_quarantined_work_is_shown_but_is_no_alarm(bench):
    Nights(bench).compare(0, said(0.2, "flaky"), said(0, "fine"))
    entry = "- {{glob: bench/{}, owner: me, reason: <b>bad host, expires: 2999-01-01}}\n"
    bench.write("quarantine.yaml", entry.format("flaky") + entry.format("gone"))
    bench.suite(SUITE + "cases: [{name: flaky}, {name: fine}]")

    front = written(bench)

    assert grid(front) == ["quarantined"]
    text = front.read_text()
    assert "No open findings" in text
    assert "1 more finding in quarantine" in text
    assert "<b>bad host" not in text
    assert "bench/gone" in re.findall(r'class="notice">(.*)', text)[-1]


def test_a_finding_without_a_culprit_has_its_first_log_or_what_is_left_of_it(bench):
    nights = Nights(bench)
    gone = trial(
        build="d1", case_name="a", channel="nightly", log_tail="last words", artifacts="/x"
    )
    bench.warehouse.append(gone.id, [gone])
    nights.compare(0, 0)
    (finding,) = update_findings(nights.suite, nights.judge(1, 0.2), [gone], bench.warehouse)

    site = written(bench).parent

    page = unescape((site / links.finding_page("bench", finding.finding)).read_text())
    assert "pacecar bisect bench --good d0 --bad d1" in page
    assert links.log_page("bench", gone.id) in page
    assert "last words" in (site / links.log_page("bench", gone.id)).read_text()


def test_only_the_end_of_a_log_is_copied(tmp_path, bucket):  # noqa: F811
    text = b"start" + b"." * MOST_BYTES + b"end"
    (tmp_path / "worker-0.log").write_bytes(text)
    bucket.write("trial/worker-0.log", text)

    for place in (str(tmp_path), f"{bucket}/trial"):
        assert log_end(place, 0, MOST_BYTES) == text[-MOST_BYTES:]
        assert log_end(place, 1, MOST_BYTES) is None


def test_the_command_prints_the_front_page_and_spares_a_users_folder(bench, monkeypatch):
    opened = []
    monkeypatch.setattr("webbrowser.open", opened.append)

    front = Path(bench.cli("report", "--out", "site", "--open").out.strip())
    refused = bench.cli("report", "--out", ".")

    assert "Nothing has been measured yet" in front.read_text()
    assert front == bench.folder / "site/index.html"
    assert opened == [front.as_uri()]
    assert refused.code == 2
    assert not (bench.folder / "index.html").exists()
    assert "new or empty folder" in refused.err
