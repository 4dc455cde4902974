"""Keeps the addresses that earlier reports gave out, once no page links to them any more."""

from collections.abc import Mapping, Sequence

from benchmark_assets.report import links
from benchmark_assets.report.logs import Logs
from benchmark_assets.report.pages import Pages
from benchmark_assets.report.source import Source
from resources.model.records import Trial
from resources.storage.retired_artifacts import is_retired


def keep_logs(source: Source, former_names: Sequence[str], pages: Pages, logs: Logs) -> None:
    """Leave each earlier log as it is, until retention takes its trial's files."""
    names = [source.name, *former_names]
    wanted = {
        links.in_suite(address, source.name)
        for name in names
        for address in pages.left_behind(name)
        if links.is_log(address)
    }
    if not wanted:
        return
    ids = source.warehouse.scan(Trial, ["id"], suite=source.name)["id"].to_pylist()
    ids = [one for one in ids if links.log_page(source.name, one) in wanted]
    for trial in source.trials_by_id(ids):
        if is_retired(trial):
            logs.page_of(trial)
            continue
        for name in names:
            pages.keep(links.log_page(name, trial.id))


def forward_the_rest(pages: Pages, renamed: Mapping[str, str], faults: Mapping[str, str]) -> None:
    """Put a signpost in place of each other page. Left as it was, it would show stale verdicts."""
    for address in pages.left_behind():
        old = links.suite_of(address)
        name = renamed.get(old, old)
        if links.is_log(address) and not pages.has(links.in_suite(address, name)):
            pages.keep(address)
            continue
        places = (links.in_suite(address, name), links.suite_page(name), links.FRONT_PAGE)
        to = next(filter(pages.has, places))
        pages.render(
            "moved.html",
            address,
            name=name,
            to=to,
            is_same_page=to == places[0],
            fault=faults.get(name, ""),
        )
