"""Offers all that another package needs to add a reader, a launcher or a notifier."""

from benchmark_assets.readers.json_object import parse_object
from benchmark_assets.readers.records import Metric, Readings, lines_of
from benchmark_assets.readers.registry import Format
from benchmark_assets.readers.spec import ReadSpec
from resources.errors import PacecarError, Unavailable
from resources.launchers.base import (
    STRICT_SHELL,
    Diagnosis,
    Ended,
    Launcher,
    Leftover,
    Placement,
    Request,
    Running,
    Status,
    TargetUnreachable,
    Waiting,
)
from resources.launchers.logs import TrialLog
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
    "Message",
    "Metric",
    "Notifier",
    "Outcome",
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
    "lines_of",
    "machine_script",
    "parse_object",
]
