"""What the text in one cell means.

A cell has a kind and two values, because some text can be read in two ways: 1,234 with a decimal point or a decimal
comma, and 01/02/2024 with the day or the month first. A way that does not fit gives NaN. The whole column then decides.
"""

import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from math import isfinite, nan
from typing import Any

import numpy as np

from shrinkwise.arrays import Floats, Indices

KINDS = ("gap", "text", "number", "percent", "boolean", "date", "time")
GAP, TEXT, NUMBER, PERCENT, BOOLEAN, DATE, TIME = range(len(KINDS))

# In lower case. These are gaps in every column; a column of numbers has a few more, which could be real levels.
MARKS = frozenset(
    {"", "na", "n/a", "n.a.", "nan", "nat", "<na>", "null", "?", "\\n"}
    | {"#n/a", "#na", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#spill!", "#calc!"}
)
NUMBER_MARKS = frozenset({"none", "."})
CURRENCY = re.compile(r"[$€£¥₹₩₽]")

_DIGIT = re.compile(r"\d")
_PLAIN = re.compile(r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?")
_GROUPED = r"[1-9]\d{{0,2}}(?:([{groups} '’])\d{{3}})(?:\1\d{{3}})*"
_WAYS = [
    (re.compile(rf"(?=[{mark}]?\d)(?:{_GROUPED.format(groups=groups)}|\d*)(?:[{mark}]\d*)?(?:[eE][+-]?\d+)?"), table)
    for mark, groups, table in (
        (".", ",", str.maketrans("", "", ", '’")),
        (",", ".", str.maketrans(",", ".", ". '’")),
    )
]
_CLOCK = r"(\d{1,2}):(\d\d)(?::(\d\d(?:\.\d+)?))? ?([ap]m)?"
_TIME = re.compile(_CLOCK, re.IGNORECASE)
_DATE = re.compile(r"(\d{1,4}|[a-z]{3,9})([-/. ])(\d{1,2}|[a-z]{3,9}),?\2(\d{1,4})(?:,?[ T](.+))?", re.IGNORECASE)
_ISO = re.compile(r"\d{4}-\d\d-\d\d")
_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {name[:size]: number for number, name in enumerate(_MONTH_NAMES.split(), 1) for size in (3, 4, 9)}
# Thin spaces, the minus sign, and full-width digits and punctuation.
_TYPOGRAPHY = {0x2009: 0x20, 0x202F: 0x20, 0x2212: 0x2D} | {code + 0xFEE0: code for code in range(0x21, 0x3A)}
_EPOCH = datetime(1970, 1, 1)


def tidy(text: str) -> str:
    """Text without the differences that a reader cannot see."""
    text = text.rstrip("\0")  # the padding of fixed-width exports
    return text.strip() if text.isascii() else unicodedata.normalize("NFC", text).replace("\xa0", " ").strip()


def spell(value: Any) -> str:
    """The text of a value in a frame. 3.0 is 3, so a gap that turns whole numbers into floats changes no level."""
    if isinstance(value, str):
        return tidy(value)
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return str(value)


def is_plain_number(text: str) -> bool:
    return _PLAIN.fullmatch(text) is not None


def loose(text: str) -> str | float:
    """A key that is the same for Oslo and OSLO, and for 020 and 20.0."""
    return float(text) if is_plain_number(text) and len(text) < 16 else text.casefold()


def gap_marks(levels: Iterable[str]) -> set[str]:
    """The levels that mean a gap. Among capital codes such as EU and APAC, NA is a code."""
    marks, codes, others = set(), False, False
    for level in levels:
        if level.lower() in MARKS:
            marks.add(level)
        elif 2 <= len(level) <= 5 and level.isalpha() and level.isupper() and level not in ("TRUE", "FALSE"):
            codes = True
        else:
            others = True
    return marks - {"NA"} if codes and not others else marks


def _number(text: str) -> tuple[int, float, float] | None:
    kind, scale = NUMBER, 1.0
    if not text.isascii():
        text = text.translate(_TYPOGRAPHY)
    text = CURRENCY.sub("", text, count=1).strip()
    if text[-1] == "%":
        kind, scale, text = PERCENT, 100.0, text[:-1].rstrip()
    if text[0] == "(" and text[-1] == ")":
        scale, text = -scale, text[1:-1].strip()
    elif text[0] in "+-":
        scale, text = (-scale if text[0] == "-" else scale), text[1:]
    elif text[-1] == "-":
        scale, text = -scale, text[:-1]
    point, comma = (float(text.translate(table)) / scale if way.fullmatch(text) else nan for way, table in _WAYS)
    return (kind, point, comma) if isfinite(point) or isfinite(comma) else None


def _hours(text: str) -> float:
    if not (match := _TIME.fullmatch(text)):
        return nan
    hour, minute, second, half = int(match[1]), int(match[2]), float(match[3] or 0), match[4]
    if hour > (12 if half else 23) or minute > 59 or second >= 61:
        return nan
    if half:
        hour = hour % 12 + 12 * (half.lower() == "pm")
    return hour + minute / 60 + second / 3600


def _days(moment: datetime) -> float:
    if moment.tzinfo is not None:
        moment = moment.astimezone(UTC).replace(tzinfo=None)
    return (moment - _EPOCH).total_seconds() / 86400


def _calendar(year: str, month: str, day: str) -> float:
    if len(year) not in (2, 4):
        return nan
    try:
        # Two-digit years run from 1969 to 2068, as in POSIX.
        number = int(year) if len(year) == 4 else 1969 + (int(year) - 69) % 100
        return _days(datetime(number, _MONTHS.get(month.lower()) or int(month), int(day)))
    except ValueError:
        return nan


def _date(text: str) -> tuple[int, float, float] | None:
    if _ISO.match(text):
        with suppress(ValueError, OverflowError):
            days = _days(datetime.fromisoformat(text))
            return DATE, days, days
    if not (match := _DATE.fullmatch(text)):
        return None
    first, mark, second, third, clock = match.groups()
    if len(first) == 4 and first.isdigit():
        ways = [_calendar(first, second, third)] * 2
    elif not first.isdigit():
        ways = [_calendar(third, first, second)] * 2
    elif not second.isdigit():
        ways = [_calendar(third, second, first)] * 2
    elif len(third) == 2 and mark != "/" and len(first + second) < 4:
        return None  # a version or a code, such as 1.2.10
    else:
        ways = [_calendar(third, second, first), nan if mark == "." else _calendar(third, first, second)]
    day_first, month_first = (days + (_hours(clock) / 24 if clock else 0) for days in ways)
    return (DATE, day_first, month_first) if isfinite(day_first) or isfinite(month_first) else None


def interpret(text: str, date_format: str | None = None) -> tuple[int, float, float]:
    """The kind of a tidy cell and its value in each way. Dates are days since 1970, and times of day are hours."""
    lower = text.lower()
    is_word = text[:1].isalpha() and lower[:3] not in _MONTHS and not date_format
    if is_word or lower in MARKS or not _DIGIT.search(text):
        if lower in ("true", "false"):
            return BOOLEAN, float(lower == "true"), float(lower == "true")
        return GAP if lower in MARKS or lower in NUMBER_MARKS else TEXT, nan, nan
    if date_format:
        with suppress(ValueError):
            days = _days(datetime.strptime(text, date_format))
            return DATE, days, days
    found = (_date(text) or _number(text)) if _ISO.match(text) else (_number(text) or _date(text))
    if found and not (date_format and found[0] == DATE and found[1] != found[2]):
        return found
    hours = _hours(text)
    return TIME if isfinite(hours) else TEXT, hours, hours


@dataclass
class Cells:
    """One column as its distinct values. The last of them is the empty cell, so code −1 is a gap."""

    texts: list[str]
    labels: list[Any]  # the values as given
    codes: Indices  # (rows,)
    date_format: str | None = None
    _meanings: tuple[Indices, Floats] | None = None

    @classmethod
    def of(cls, distinct: list[Any], codes: Indices, date_format: str | None = None) -> "Cells":
        texts = [spell(value) for value in distinct]
        labels = [text if isinstance(value, str) else value for text, value in zip(texts, distinct, strict=True)]
        return cls([*texts, ""], [*labels, None], np.where(codes < 0, len(texts), codes), date_format)

    def meanings(self) -> tuple[Indices, Floats]:
        """The kind (distinct,) and the two values (distinct, 2) of each text."""
        if self._meanings is None:
            table = np.array([interpret(text, self.date_format) for text in self.texts])
            # A number that a frame holds as an object is not text, so it has no decimal mark to doubt.
            table[[isinstance(label, float) for label in self.labels], 2] = nan
            self._meanings = table[:, 0].astype(np.intp), table[:, 1:]
        return self._meanings
