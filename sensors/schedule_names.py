"""Names a schedule by its time alone, so that adding a suite never resets its on/off state."""

import re
from collections.abc import Iterable, Sequence

from benchmark_assets.catalog.trigger_spec import TriggerSpec
from resources.model.records import fingerprint

_WEEKDAYS = ("Sun", "Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
_MONTHS = ("", "Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_LONGEST = 80


def schedule_name(cron: str, timezone: str) -> str:
    """Return the time in words. Two crons share a name only if they shared their former one."""
    minute, hour, day, month, weekday = cron.split()
    if _is_daily(cron):
        return f"daily_{_time(minute, hour)}_{_zone(timezone)}"
    parts = (
        day == month == weekday == "*" and _is_by_the_clock(minute, hour) and "daily",
        month != "*" and f"in_{_words(month, _MONTHS)}",
        day != "*" and f"day_{_words(day)}" + "_of_month" * (month == "*"),
        weekday != "*" and _words(weekday, _WEEKDAYS),
        _time(minute, hour),
    )
    words = "_".join(part for part in parts if part)
    # The words can't tell 07 from 7, or Sunday's 7 from its 0, and each has a state of its own.
    if len(words) > _LONGEST or re.search(r"\b0\d", cron) or "7" in weekday:
        words = f"{words[:_LONGEST]}_{fingerprint(cron)[:6]}"
    return f"{words}_{_zone(timezone)}"


def renamed_schedules(triggers: Iterable[TriggerSpec]) -> dict[str, str]:
    """Map the name under which an older instance stores a schedule's state to today's name."""
    times = {(t.cron, t.timezone) for t in triggers if t.cron and not _is_daily(t.cron)}
    return {
        f"cron_{fingerprint(cron)[:6]}_{_zone(zone)}": schedule_name(cron, zone)
        for cron, zone in times
    }


def _is_daily(cron: str) -> bool:
    return bool(re.fullmatch(r"\d+ \d+ \* \* \*", cron))


def _is_by_the_clock(minute: str, hour: str) -> bool:
    return minute.isdigit() and hour.replace(",", "").isdigit()


def _zone(timezone: str) -> str:
    return "".join(char if char.isalnum() else "_" for char in timezone.replace("+", "plus"))


def _time(minute: str, hour: str) -> str:
    if _is_by_the_clock(minute, hour):
        return "_and_".join(f"{int(one):02}{int(minute):02}" for one in hour.split(","))
    minutes = _counted(minute, "minute")
    if hour == "*":
        return minutes if minute.startswith("*") else f"hourly_at_{minutes}"
    return f"{_counted(hour, 'hour')}_at_{minutes}"


def _counted(field: str, unit: str) -> str:
    if field == "*":
        return f"every_{unit}"
    return (
        f"{_words(field)}_{unit}s" if re.fullmatch(r"\*/\d+", field) else f"{unit}_{_words(field)}"
    )


def _words(field: str, names: Sequence[str] = ()) -> str:
    if names:  # A number after a slash is a step.
        field = re.sub(r"(?<![/\d])\d+", lambda number: names[int(number[0])], field)
    for mark, word in (("*/", "every_"), ("*", "any"), ("/", "_every_"), ("-", "_to_")):
        field = field.replace(mark, word)
    return field.replace(",", "_and_")
