"""Shows what a correction changed, in the terminal and as JSON."""

from rich.console import Console

from benchmark_assets.findings.wording import headline
from pacecar.cli.finding_view import finding_json
from pacecar.cli.output import say
from pacecar.commands.correcting import Corrected
from resources.text import counted


def corrected_json(done: Corrected) -> dict[str, object]:
    given = done.correction
    return {
        "correction": given.kind,
        "by": given.by,
        "reason": given.reason or None,
        "rejudged": done.later,
        "findings": list(map(finding_json, done.findings)),
    }


def show_later(done: Corrected, out: Console) -> None:
    if later := done.later:
        span = later[0] if len(later) == 1 else f"{later[0]} to {later[-1]}"
        say(out, f"Judged {counted(len(later), 'later build')} again: {span}.")
    for name in done.former_names:
        warning = (
            f"In SQL, the rows under the former name {name} keep the old verdicts and findings. "
            f"The new ones are under {done.correction.suite}."
        )
        say(out, warning, "yellow")


def show_effects(done: Corrected, out: Console) -> None:
    show_later(done, out)
    for row in done.findings:
        say(out, f"Finding {headline(row)}")
    if not done.findings:
        say(out, "No finding changed.")
