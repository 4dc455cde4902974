"""Splits a variable such as `XLA_FLAGS` into its flags, and joins a mix of them again."""

import re
from collections.abc import Collection

_WORD = re.compile(r"""(?:[^\s"'\\]|\\.|"(?:[^"\\]|\\.)*"|'[^']*')+""", re.DOTALL)
_FLAG = re.compile(r"--?[A-Za-z_][^\s=]*")


def flags_in(value: str | None) -> dict[str, str] | None:
    """Return each flag's text by its name, or None if the value is not a list of flags.

    A flag's text has the words that follow it, and all its repetitions.
    """
    flags: dict[str, list[str]] = {}
    name = None
    if _WORD.sub("", value or "").strip():
        return None  # A quote is left open.
    for word in _WORD.findall(value or ""):
        name = found[0] if (found := _FLAG.match(word)) else name
        if name is None:
            return None
        flags.setdefault(name, []).append(word)
    return {name: " ".join(words) for name, words in flags.items()}


def changed_flags(old: str | None, new: str | None) -> dict[str, tuple[str | None, str | None]]:
    """Return the old and new setting of each flag that differs. Nothing, if they aren't flags."""
    before, after = flags_in(old), flags_in(new)
    if before is None or after is None:
        return {}
    return {
        name: (_setting(name, before.get(name)), _setting(name, after.get(name)))
        for name in before | after
        if before.get(name) != after.get(name)
    }


def mixed_flags(old: str | None, new: str | None, applied: Collection[str]) -> str | None:
    """Return the old value with the applied flags as in the new. Either end stays as typed."""
    if not applied:
        return old
    if changed_flags(old, new).keys() <= set(applied):
        return new
    before, after = flags_in(old) or {}, flags_in(new) or {}
    texts = ((after if name in applied else before).get(name) for name in before | after)
    return " ".join(filter(None, texts))


def _setting(name: str, text: str | None) -> str | None:
    """Return a flag's value, or its whole text if it has no single value."""
    if text is None or len(_WORD.findall(text)) > 2 or text.count(name) > 1:
        return text
    return text.removeprefix(name)[1:] or text
