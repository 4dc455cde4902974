import pytest
from playwright.sync_api import expect

from tests.support.browser import needs_chromium, open_page
from tests.support.daemon import dagster_ui, graphql
from tests.support.workbench import eventually

BUILDS = """{
    assetNodeOrError(assetKey: {path: ["bench", "comparison"]}) {... on AssetNode {partitionKeys}}
}"""
PREVIEW = """mutation {
    sensorDryRun(cursor: "", selectorData: {
        repositoryName: "__repository__", repositoryLocationName: "pacecar", sensorName: "keep_up"
    }) {... on DryRunInstigationTick {evaluationResult {skipReason}}}
}"""


@pytest.mark.slow
@needs_chromium
def test_materializing_in_the_browser_ends_in_a_verdict(bench, tmp_path):
    bench.cli("init")
    bench.write("resources.py", "raise SystemExit('a file of the user was imported')")
    bench.write("suites/bad.yaml", "rnu: x")
    bench.suite("""
        builds: {stable: {env: {T: 1}}, nightly: {env: {T: 2}}}
        run: echo took $T
        read: {format: regex, pattern: 'took (?P<step_time>\\S+)'}
        metrics: {step_time: {unit: s, better: lower}}
        rounds: 2
    """)
    with dagster_ui(bench, "dagster", "dev", "-w", "workspace.yaml") as url, open_page() as page:
        page.goto(f"{url}/assets/invalid_suites/bad_yaml")
        expect(page.get_by_text("rnu: unknown key").first).to_be_visible(timeout=90_000)
        eventually(lambda: graphql(url, BUILDS)["assetNodeOrError"]["partitionKeys"], every_s=1)
        # The daemon's tick has just done for real what the webserver must only describe.
        preview = graphql(url, PREVIEW)["sensorDryRun"]["evaluationResult"]
        assert preview["skipReason"].startswith("This preview changed nothing")

        page.goto(f"{url}/assets/bench/results")
        page.get_by_role("button", name="Materialize").first.click()
        for dimension in range(2):
            page.get_by_role("dialog").get_by_role("button", name="All").nth(dimension).click()
        page.get_by_role("button", name="Launch 1 run").click()
        finished = "{runsOrError(filter: {statuses: [SUCCESS]}) {... on Runs {count}}}"
        eventually(lambda: graphql(url, finished)["runsOrError"]["count"] == 2, 180, every_s=1)

        build = bench.trials()[0].build
        page.goto(f"{url}/assets/bench/comparison?view=partitions&partition={build}")
        row = page.get_by_role("row", name="regressed default step_time").last
        expect(row).to_contain_text("1 s2 s+100.0%", timeout=60_000)
        expect(page.get_by_text(f"report/suites/bench/builds/{build}.html").first).to_be_attached()
        # Dagster puts any Markdown as long as an image behind a link.
        page.get_by_role("row", name="forest plot").get_by_text("Show Markdown").click()
        plot = page.get_by_role("img", name="Forest plot")
        expect(plot).to_be_in_viewport(timeout=30_000)
        eventually(lambda: plot.evaluate("image => image.complete && image.naturalWidth > 0"))
        page.screenshot(path=tmp_path / "verdict.png")
