"""Defines the arguments and options that several commands take."""

from pathlib import Path
from typing import Annotated

import typer

SuiteArgument = Annotated[
    str, typer.Argument(metavar="SUITE", help="A suite's name, or the path of its YAML file.")
]
CaseOption = Annotated[
    list[str] | None,
    typer.Option("--case", metavar="GLOB", help="Only these cases. Can be repeated."),
]
StrictOption = Annotated[bool, typer.Option("--strict", help="Exit 3 on `inconclusive`.")]
MarkdownOption = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Also write a summary for a pull request.")
]
JunitOption = Annotated[Path | None, typer.Option(metavar="FILE", help="Also write JUnit XML.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON, and nothing else.")]
VerboseOption = Annotated[bool, typer.Option("--verbose", "-v", help="Show the workload's output.")]
RoundsOption = Annotated[
    int | None, typer.Option(min=1, max=1000, metavar="N", help="Run exactly N rounds.")
]
AgainstOption = Annotated[
    str | None,
    typer.Option(
        metavar="REF",
        help="Compare the working tree, uncommitted work included, with its merge base with REF.",
    ),
]
ByOption = Annotated[
    str | None, typer.Option(metavar="NAME", help="Who says so. By default your git or login name.")
]
