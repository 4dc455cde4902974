"""What a person sees in the report of a troubled project. The tests share a site and a browser."""

import os
import re
import shutil
import sys
from pathlib import Path

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from benchmark_assets.report import links
from benchmark_assets.report.site import write_report
from benchmark_assets.report.verdict_rows import columns_of
from benchmark_assets.verdicts import wording
from resources.model.records import Judgement, now
from resources.storage.artifacts import Artifacts
from resources.storage.retired_artifacts import retire_files
from resources.warehouse.arrow import to_arrow
from tests.benchmark_assets.report import troubled_project as troubled
from tests.benchmark_assets.report.troubled_project import LAST, VOID, finding_of, store_run
from tests.support.browser import needs_chromium, open_browser, strict_page
from tests.support.finding_nights import SUITE, Nights, said, verdict_rows
from tests.support.storage import bucket  # noqa: F401
from tests.support.workbench import Workbench

pytestmark = [pytest.mark.slow, needs_chromium]
# Preloading would fetch the style sheet, which a page at file:// may not.
AXE = {"resultTypes": ["violations"], "preload": False}
PHONE = {"viewport": {"width": 360, "height": 740}, "has_touch": True}


class Site:
    def __init__(self, bench):
        self.bench = bench
        self.folder = Path(write_report(bench.project, bench.warehouse).front_page).parent

    def url(self, address=links.FRONT_PAGE):
        return f"{self.folder.as_uri()}/{address}"

    def series(self, case, metric="step_time", **dimensions):
        key = links.series_id(case, metric, dimensions)
        return self.url(f"{links.series_page('bench')}#id={key}")

    def build(self, key):
        return self.url(links.comparison_page("bench", key))

    def finding(self, case, suite="bench"):
        return self.url(links.finding_page(suite, finding_of(self.bench, case, suite)))

    def first(self, pattern):
        return min(self.folder.glob(pattern)).as_uri()

    def each_kind_of_page(self):
        """Return each page's address, and what is there once its scripts have run."""
        return {
            "front": (self.url("index.html#q=e"), "#found tbody tr"),
            "suite": (self.url(links.suite_page("bench")), "#rows tr"),
            "comparison": (self.build(LAST), "#forest svg"),
            "void": (self.build(VOID), "#forest svg"),
            "explained": (self.first("suites/model/builds/*"), "#curve-0 svg"),
            "finding": (self.finding("slow"), "#history svg"),
            "explained finding": (self.finding("default", "model"), ".why"),
            "sweep": (self.series("sweep", "latency", bytes="8"), "#sweep_changes svg"),
            "steps": (self.series("slow"), "#steps svg"),
            "failed test": (self.finding("default", "unit"), ".message"),
            "log": (self.first("suites/unit/logs/*"), "h2"),
            "signpost": (self.url(links.suite_page("dropped")), "#onward"),
        }


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch, Workbench(tmp_path_factory.mktemp("shop")) as bench:
        patch.setenv("PACECAR_PROJECT", str(bench.folder))
        patch.setenv("PACECAR_LOCK", str(bench.folder / "machine.lock"))
        patch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
        for name in ("PACECAR_HOME", "DAGSTER_HOME"):
            patch.delenv(name, raising=False)
        dropped = bench.suite("run: x", "dropped").path
        Site(bench)
        dropped.unlink()
        troubled.fill(bench)
        return Site(bench)


@pytest.fixture(scope="module")
def browser():
    with open_browser() as browser:
        yield browser


@pytest.fixture
def page(browser):
    with strict_page(browser) as page:
        yield page


@pytest.mark.parametrize(
    ("case", "state", "says"),
    [
        ("crash", "broken", f"Broken in {LAST}: exit code 3"),
        ("heavier", "accepted", "Safer"),
        ("slow", "regressed", f"Regressed in {LAST}"),
        ("queued", "unmeasured", "no capacity"),
    ],
)
def test_a_series_shows_its_state_on_its_page_and_in_lists(site, page, case, state, says):
    for address in (site.url(links.suite_page("bench")), site.build(LAST)):
        page.goto(f"{address}#q={case}")
        expect(page.locator("#rows .badge").first).to_have_text(state)
        expect(page.locator("#rows .badge.unchanged")).to_have_count(0)

    page.goto(site.series(case))

    expect(page.locator("#state .badge")).to_have_text(state)
    expect(page.locator("#state")).to_contain_text(says)
    if state in ("broken", "unmeasured"):
        expect(page.locator("#history svg")).to_contain_text("×")
        expect(page.locator("#picked")).to_contain_text("nightly no value")
    if state != "unmeasured":
        page.locator("#state a").click()
        expect(page).to_have_url(site.finding(case))


def test_an_old_build_has_all_its_rows(site, page):
    page.goto(site.build("d0"))
    expect(page.locator(".pager")).to_contain_text(f"of {troubled.OPS + len(troubled.SIZES) + 5}")
    page.get_by_label("Search").fill("op=op20)")
    expect(page.locator("#rows tr")).to_have_text([re.compile(r"2 s2\.002 s\+0\.1%-0\.4% to")])


def test_the_page_words_figures_as_the_terminal_does(site, page):
    levels = [0, 1, -2.5, 1.23449, 1.23451, 9999.96, 12345.6, 3.2e12, 4.5e-5, 7e-8, 1e-13, 0.00021]
    changes = [0, -0.00004, 0.012449, 0.012551, -0.5, 1.5, 99.5, 250, 12345]
    verdicts = [said(0, stable=level, unit=unit) for level in levels for unit in ("s", "")]
    verdicts += [said(change, margin=wide) for change in changes for wide in (0.005, 0.9, 80)]
    verdicts += [said("broken"), said(0.1, confidence=0.8), said(0.1, confidence=0.99)]
    rows = verdict_rows("d0", verdicts)
    columns = columns_of(to_arrow(Judgement, rows))
    page.goto(site.build("d0"))

    shown = page.evaluate(
        """(columns) => columns.rounds.map((_, at) => cellsOfRow(Object.fromEntries(
          Object.entries(columns).map(([key, v]) => [key, Number.isNaN(v[at]) ? null : v[at]])
        ), data.confidence))""",
        columns,
    )

    assert shown == [list(wording.cells(row)[2:]) for row in rows]


def test_a_slow_small_size_stands_out_in_a_sweep(site, page):
    page.goto(site.series("sweep", "latency", bytes=str(troubled.SIZES[-1])))
    expect(page.locator("#sweep svg")).to_contain_text("log scale")
    expect(page.locator("#sweep_changes .role-mark text")).to_have_text(["+30.0%"])
    expect(page.locator("#sizes tr:has(.regressed)")).to_have_text(re.compile(r"=8.*\+30\.0%"))

    page.goto(site.url(f"{links.suite_page('bench')}#q=sweep"))
    names = [f"sweep · latency (bytes={size})" for size in troubled.SIZES]
    expect(page.locator("#rows a")).to_have_text(names)
    expect(page.locator("#rows tr:has(.regressed) [data-label=Change]")).to_have_text("+30.0%")


def test_the_front_page_finds_series_by_metric_or_dimension(site, page):
    page.goto(site.url())
    page.get_by_label("Search").fill("latency")
    expect(page.locator("#found a")).to_have_count(len(troubled.SIZES))
    expect(page.locator("#found .badge").first).to_have_text("regressed")
    page.get_by_label("Search").fill("bytes=512")
    expect(page.locator("#found a")).to_have_count(1)
    expect(page.locator(".suite:visible a b")).to_have_text(["bench"])
    page.locator("#found a").click()
    expect(page.locator("h1")).to_have_text("sweep · latency (bytes=512)")


def test_a_comparison_leads_to_the_slowest_nightly_trial_and_its_log(site, page):
    page.goto(site.build(LAST))
    assert "file:" not in page.content()
    page.locator(".run", has_text="slow").get_by_role("link", name="Log").first.click()
    expect(page.locator("pre").last).to_have_text(f"nightly round 2 of {LAST}")
    assert (Path(page.locator(".command pre").inner_text()) / "worker-0.log").is_file()


def test_a_tap_or_the_keyboard_picks_a_build_and_a_phone_shows_the_numbers(site, browser):
    with strict_page(browser, **PHONE) as page:
        page.goto(site.series("slow"))
        picked, points = page.locator("#picked"), page.locator("#history .mark-symbol path")
        expect(points).to_have_count(2 * (troubled.NIGHTS - 1))
        boxes = [point.bounding_box() for point in points.all()[: troubled.NIGHTS - 1]]
        for day in (0, 11, 12, 30):
            box = boxes[day]
            page.touchscreen.tap(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
            expect(picked.get_by_role("link")).to_have_text(f"d{day}")
        expect(picked).to_have_text("d30: stable 2 s · nightly 2.015 s · +0.8%")

        page.get_by_role("slider").focus()
        page.keyboard.press("ArrowRight")
        expect(picked).to_contain_text("d31")
        page.keyboard.press("Enter")
        expect(page).to_have_url(site.build("d31"))
        expect(page.locator("#rows tr").first.locator("td.number:visible")).to_have_count(5)


def test_a_culprit_has_its_subject_author_and_link(site, page):
    page.goto(site.url())
    expect(page.locator(".finding", has_text=troubled.SUBJECT)).to_contain_text(troubled.AUTHOR)
    page.goto(site.finding("slow"))
    told = re.compile(rf"{troubled.SUBJECT}\s+{troubled.AUTHOR}")
    expect(page.locator(".commit")).to_have_text([told, told])  # The bisection and the isolation.
    url = re.compile(r"^https://github\.com/example/library/commit/[0-9a-f]{40}$")
    expect(page.locator(".commit a").first).to_have_attribute("href", url)


def test_a_failed_test_has_its_message_and_a_silent_workload_is_said_to_be(site, page):
    message = f"{troubled.MESSAGE} with ***"
    for url in (site.url(), site.first("suites/unit/builds/*"), site.finding("default", "unit")):
        page.goto(url)
        expect(page.get_by_text(message).first).to_be_visible()
    page.get_by_role("link", name="Log of").click()
    expect(page.locator(".message")).to_have_text(message)
    expect(page.get_by_text("It printed nothing.")).to_be_visible()


def test_a_constant_series_has_its_value_on_the_axis(site, page):
    page.goto(site.series("flat"))
    labels = page.locator("#history .role-axis-label").last.locator("text")
    expect(labels).to_have_text([str(troubled.CONSTANT)])


def test_a_void_build_says_who_voided_it_and_is_neither_green_nor_missing(site, page):
    page.goto(site.url(links.suite_page("bench")))
    expect(page.locator(".corrections p")).to_contain_text([f"rejudged {LAST}", f"voided {VOID}"])
    expect(page.locator(".night.missing")).to_have_count(0)
    page.locator(".night.void").click()
    expect(page).to_have_url(site.build(VOID))
    expect(page.locator(".notice")).to_have_text(re.compile("operator voided.*A <b>fan</b> had"))
    expect(page.locator("#rows .badge.void").first).to_be_visible()
    expect(page.locator(".badge.unchanged")).to_have_count(0)
    page.goto(site.finding("slow"))
    expect(page.locator(".corrections p")).to_contain_text([f"rejudged {LAST}: New threshold"])


def test_every_kind_of_page_is_accessible_and_fits_a_phone(site, browser):
    axe, faults = Axe(), []
    with strict_page(browser, **PHONE) as page:
        for kind, (url, drawn) in site.each_kind_of_page().items():
            page.goto("about:blank")
            page.goto(url)
            page.wait_for_selector(drawn)
            page.evaluate("$$('details').forEach((details) => (details.open = true))")
            assert page.evaluate("document.documentElement.scrollWidth") == 360, kind
            cut_off = "$$('.scroll').filter((box) => box.scrollWidth > box.clientWidth).length"
            assert page.evaluate(cut_off) == 0, kind
            for scheme, width in (("dark", 360), ("light", 1200)):
                page.emulate_media(color_scheme=scheme)
                page.set_viewport_size({"width": width, "height": 740})
                faults += [
                    (kind, scheme, found["id"], found["nodes"][0]["html"])
                    for found in axe.run(page, options=AXE).response["violations"]
                    if found["impact"] in ("serious", "critical")
                ]
            page.set_viewport_size(PHONE["viewport"])
    assert not faults, "\n".join(map(str, faults))


def links_from(page, start):
    """Open every page that can be reached from one, and return their addresses."""
    found, root = [start], start.rpartition("/")[0]
    for url in found:
        page.goto(url)
        expect(page.locator("h1")).not_to_have_text(re.compile("^(Series|No such|Nothing can)"))
        if "/builds/" in url:
            page.wait_for_selector("#rows tr")
        linked = page.evaluate("[...document.links].map((link) => link.href)")
        found += [u for u in dict.fromkeys(linked) if u.startswith(root) and u not in found]
    return found


def test_every_link_outlasts_later_runs_and_a_renaming_until_retention(bench, page):
    nights, given, logs = Nights(bench), {}, {}
    for attempt in range(3):
        nights.compare(0, said("broken", "a", "outcome", attempt=f"try{attempt}"), said(0, "b"))
        ran = {"attempt": f"try{attempt}", "attempt_started_at": now()}
        failed, _ = store_run(bench, "d0", "a", [0], failed=True, **ran)
        site = Site(bench)
        logs[site.url(links.log_page("bench", failed.id))] = failed
        given |= dict.fromkeys(links_from(page, site.url()))
    assert given.keys() > logs.keys()

    def follow_each():
        for url in given:
            page.goto(url)
            expect(page.locator("h1")).not_to_have_text(re.compile("^(Series|No |Nothing|This)"))
            if url in logs:
                expect(page.locator("main")).to_contain_text("Worker 0")

    follow_each()
    nights.suite.path.unlink()
    cases = "cases: [{name: a}, {name: c, renamed_from: b}]\nrenamed_from: bench"
    bench.suite(SUITE.replace("bench", "heir") + cases, "heir")
    Site(bench)
    follow_each()

    url, first = next(iter(logs.items()))
    artifacts = Artifacts(bench.project.home / "artifacts")
    retire_files(artifacts, "bench", "d0", [("a", first.id)], now(), float("inf"))
    Site(bench)
    page.goto(url)
    expect(page.locator("main")).to_contain_text("were retired on")


def test_a_suite_file_with_a_typo_shows_its_error_and_keeps_its_findings(bench, page):
    nights = Nights(bench)
    nights.compare(0, 0.2, said(0, "calm"))
    nights.suite.path.write_text(SUITE + "ronds: 3")
    site = Site(bench)

    page.goto(site.url())
    expect(page.locator(".finding.regressed")).to_be_visible()
    expect(page.locator("main")).not_to_contain_text("not in the project")
    expect(page.locator(".night").last).to_have_class("night unmeasured")
    page.locator(".suite a").first.click()
    expect(page.locator(".notice")).to_contain_text("ronds")
    expect(page.locator(".finding.regressed")).to_be_visible()
    expect(page.locator("#rows .badge")).to_have_text(["regressed", "unmeasured"])


def test_a_report_in_a_bucket_opens_from_there(site, page, bucket, tmp_path):  # noqa: F811
    copy = Workbench(Path(shutil.copytree(site.bench.folder, tmp_path / "copy")))
    write_report(copy.project, copy.warehouse, bucket / "report")

    page.goto(f"{os.environ['STORAGE_EMULATOR_HOST']}/results/report/index.html#q=bytes%3D8)")
    page.locator("#found a").click()
    expect(page.locator("#sweep_changes svg")).to_contain_text("+30.0%")
    page.locator("#picked a").click()
    page.locator(".run", has_text="slow").get_by_role("link", name="Log").first.click()
    expect(page.locator("pre").last).to_have_text(f"nightly round 2 of {LAST}")
