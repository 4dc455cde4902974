"""Parses and formats chip-hours and money, as people type them."""

import re
from dataclasses import dataclass
from typing import Annotated

from pydantic import PlainValidator, WithJsonSchema

CHIP_HOURS = "chip-hours"
_SYMBOLS = {"$": "USD", "€": "EUR", "£": "GBP", "¥": "JPY", "₹": "INR"}
_NAMES = {"us$": "USD", "dollars": "USD", "euro": "EUR", "euros": "EUR", **_SYMBOLS}
_CODES = "USD EUR GBP JPY INR AUD BRL CAD CHF CNY DKK HKD ILS KRW MXN NOK NZD PLN SEK SGD TWD"
_CHIP_TIME = re.compile(r"(?:chip|gpu|tpu)s?[ _-]?(?:(h|hrs?|hours?)|min|mins|minutes?)")
_AMOUNT = re.compile(r"([^\d.,-]*)(\d[\d.,_' ]*|\.\d+)(k\b)?(.*)")
_PER_CHIP_HOUR = re.compile(r"\s*(/|per |an? )\s*(chip|gpu|tpu)[ /_-]?(h|hr|hour)$")


@dataclass(frozen=True)
class Amount:
    value: float
    unit: str
    """This is `chip-hours`, a currency's code, or empty for a price that names no currency."""

    @property
    def is_money(self) -> bool:
        return self.unit != CHIP_HOURS

    @property
    def rounded(self) -> float:
        """Return the value with the digits that its text has."""
        return float(self.digits(self.value).replace(",", ""))

    def __str__(self) -> str:
        return self.spell(self.value)

    def spell(self, value: float) -> str:
        """Format another value in this amount's unit."""
        return f"{self.digits(value)} {self.unit}".strip()

    def digits(self, value: float) -> str:
        if value >= 100:
            return f"{value:,.0f}"
        if self.is_money and not 0 < value < 0.01:
            return f"{value:.2f}"
        return f"{float(f'{value:.3g}'):.9f}".rstrip("0").rstrip(".")


def _parse(typed: object, example: str) -> tuple[float, str, str]:
    """Return an amount's value, its digits as typed, and the words around them."""
    text = " ".join(str(typed).lower().split())
    match = _AMOUNT.fullmatch(text) if isinstance(typed, str) and len(text) < 100 else None
    digits = re.sub(r"[_' ]", "", match[2]) if match else ""
    if re.fullmatch(r"[1-9]\d{0,2}(,\d{3})+(\.\d+)?", digits):
        plain = digits.replace(",", "")
    else:
        plain = digits.replace(",", ".")
    if not match or not re.fullmatch(r"\d*\.?\d+", plain):
        raise ValueError(f"{typed!r} is not an amount. Write it as in {example}.")
    return float(plain) * (1000 if match[3] else 1), digits, f"{match[1]} {match[4]}".strip()


def _currency(words: str) -> str | None:
    code = words.strip("$ ").upper()  # As in $5 CAD.
    return code if code in _CODES.split() else _NAMES.get(words)


def _refuse_ambiguous(typed: object, digits: str, mark: str) -> None:
    if re.fullmatch(rf"[1-9]\d{{0,2}}[{mark}]\d{{3}}", digits):
        whole, rest = digits.split(mark)
        raise ValueError(f"{typed!r} could be either {whole}{rest} or {whole}.{rest}0. Write one.")


def parse_limit(typed: object) -> Amount:
    example = "500 chip-hours, $200 or 200 EUR"
    value, digits, words = _parse(typed, example)
    _refuse_ambiguous(typed, digits, ".")
    if time := _CHIP_TIME.fullmatch(words):
        return Amount(value if time[1] else value / 60, CHIP_HOURS)
    if currency := _currency(words):
        return Amount(value, currency)
    raise ValueError(f"{typed!r} is neither chip-hours nor money. Write it as in {example}.")


def parse_price(typed: object) -> Amount:
    example = "$4.20 or 3.90 EUR, for one chip for one hour"
    value, digits, words = _parse(typed, example)
    _refuse_ambiguous(typed, digits, ",")
    words = _PER_CHIP_HOUR.sub("", words)
    if (currency := _currency(words) if words else "") is None:
        raise ValueError(f"{typed!r} is not a price. Write it as in {example}.")
    return Amount(value, currency)


Limit = Annotated[Amount, PlainValidator(parse_limit), WithJsonSchema({"type": "string"})]
Price = Annotated[
    Amount, PlainValidator(parse_price), WithJsonSchema({"type": ["string", "number"]})
]
