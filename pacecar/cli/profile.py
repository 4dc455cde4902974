from pathlib import Path
from typing import Annotated

import typer

from pacecar.cli.options import JsonOption

_TRACE = "An XSpace or Kineto trace, or a folder of ranks or repeats."


def profile(
    before: Annotated[Path, typer.Argument(metavar="A", help=_TRACE)],
    after: Annotated[
        Path | None, typer.Argument(metavar="[B]", help="Another, to hold against A.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Show where a step's time goes in a profile; with two, where the difference went."""
    from benchmark_assets.profiles.comparison import compare_profiles, summarise_profile
    from benchmark_assets.profiles.loading import load_profile
    from pacecar.cli.output import print_json
    from pacecar.cli.profile_view import print_profile_comparison, print_profile_summary

    if after is None:
        summary = summarise_profile(load_profile([before]))
        (print_json if as_json else print_profile_summary)(summary)
    else:
        comparison = compare_profiles(load_profile([before]), load_profile([after]))
        (print_json if as_json else print_profile_comparison)(comparison)
