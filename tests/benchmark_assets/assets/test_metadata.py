import pytest

from benchmark_assets.assets.metadata import comparison_metadata, summary
from benchmark_assets.assets.report_links import report_link
from benchmark_assets.catalog.project import Project
from benchmark_assets.catalog.quarantine import Quarantine
from benchmark_assets.comparison.build_verdicts import Comparison
from benchmark_assets.cost.totals import Totals
from benchmark_assets.findings.related import RelatedFindings
from tests.support.finding_nights import said, verdict_rows


def test_a_long_verdict_table_still_shows_its_worst_rows_without_a_click():
    changes = [said(0, case=f"c{n}") for n in range(40)] + [said(0.1, case="slow")]
    comparison = Comparison(verdict_rows("b1", changes), [], {})
    totals = Totals(1, [0.0123456789], {"USD": [0.00036512]})
    shown = comparison_metadata(comparison, None, RelatedFindings([]), totals, Quarantine())
    assert list(shown)[:3] == ["verdicts", "all verdicts", "forest plot"]
    assert len(shown["verdicts"].value) < 1000
    assert "| **regressed** | slow |" in shown["verdicts"].value
    assert shown["all verdicts"].value.count("**unchanged**") == 40
    assert (shown["chip-hours"].value, shown["cost"].value) == (0.0123, 0.000365)
    assert shown["spent"].value == "1 trial, 0.0123 chip-hours, costing under 0.01 USD"


def test_the_line_says_what_regressed_most_and_by_how_much():
    changes = [said(change, case=f"c{n}") for n, change in enumerate((0.1, 0, 0.5, 0.2, 0.3))]
    assert summary(verdict_rows("b1", changes), Quarantine()) == (
        "c2, step_time regressed by +50.0% (2 s to 3 s); "
        "c4, step_time regressed by +30.0% (2 s to 2.6 s); "
        "c3, step_time regressed by +20.0% (2 s to 2.4 s); "
        "and 1 more. In all: 4 regressed, 1 unchanged"
    )
    assert summary(verdict_rows("b1", [said(0)]), Quarantine()) == "1 unchanged"


@pytest.mark.parametrize(
    ("settings", "address"),
    [
        ("{url: 'https://x.example/r/index.html', path: out}", "https://x.example/r/a/b.html"),
        ("{path: 'gs://bucket/r'}", "https://storage.cloud.google.com/bucket/r/a/b.html"),
        ("{path: out}", "{folder}/out/a/b.html"),
    ],
)
def test_a_page_is_linked_where_it_is_served_or_else_written(bench, settings, address):
    bench.write("pacecar.yaml", f"report: {settings}")
    link = report_link(Project(bench.folder), "a/b.html")
    assert link.value == address.format(folder=bench.folder)
