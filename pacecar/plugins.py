"""Offers all that another package needs to add a reader, a launcher or a notifier."""

from benchmark_assets.readers.json_object import parse_object
from benchmark_assets.readers.records import Metric, Readings, lines_of
from benchmark_assets.readers.registry import Format
from benchmark_assets.readers.spec import ReadSpec
from resources.errors import PacecarError, Unavailable
from resources.launchers.archives import pack, unpack
from resources.launchers.base import (
    STRICT_SHELL,
    Diagnosis,
    Ended,
    Launcher,
    Leftover,
    OutputsTooLarge,
    Placement,
    Request,
    Running,
    Status,
    TargetUnreachable,
    Waiting,
    diagnosed,
)
from resources.launchers.exit_codes import explain_exit
from resources.launchers.host_scripts import install_script, launch_script, shown_scripts
from resources.launchers.logs import LogCursor, TrialLog
from resources.launchers.machine_readings import machine_script
from resources.launchers.target_settings import LaunchContext, TargetBase
from resources.model.records import Outcome
from resources.notifiers.base import Message, Notifier, Undelivered
from resources.notifiers.http_sender import HttpSender
from resources.notifiers.settings import RouteBase, TokenVariable, UrlVariable
from resources.storage.artifacts import TrialFolder

__all__ = [
    "STRICT_SHELL",
    "Diagnosis",
    "Ended",
    "Format",
    "HttpSender",
    "LaunchContext",
    "Launcher",
    "Leftover",
    "LogCursor",
    "Message",
    "Metric",
    "Notifier",
    "Outcome",
    "OutputsTooLarge",
    "PacecarError",
    "Placement",
    "ReadSpec",
    "Readings",
    "Request",
    "RouteBase",
    "Running",
    "Status",
    "TargetBase",
    "TargetUnreachable",
    "TokenVariable",
    "TrialFolder",
    "TrialLog",
    "Unavailable",
    "Undelivered",
    "UrlVariable",
    "Waiting",
    "diagnosed",
    "explain_exit",
    "install_script",
    "launch_script",
    "lines_of",
    "machine_script",
    "pack",
    "parse_object",
    "shown_scripts",
    "unpack",
]
