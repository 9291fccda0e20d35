"""Names and numbers as short text."""

import math
import unicodedata
from collections.abc import Sequence


def printable(text: object) -> str:
    """The text with each control character, such as a line break, written as its escape."""
    return "".join(letter if _is_written(letter) else ascii(letter)[1:-1] for letter in str(text))


def _is_written(letter: str) -> bool:
    """Wide and unbreakable spaces, and the two joiners, are part of ordinary writing."""
    return letter.isprintable() or letter in "\u200c\u200d" or unicodedata.category(letter) == "Zs"


def shortened(text: object, longest: int) -> str:
    """At most `longest` characters. Both ends stay, since the end often tells levels apart."""
    whole, tail = printable(text), (longest - 1) // 2
    return whole if len(whole) <= longest else f"{whole[: longest - 1 - tail]}…{whole[len(whole) - tail :]}"


def number(value: float, digits: int = 4) -> str:
    """At least `digits` significant digits, with an exponent only for the very large and the very small."""
    if not math.isfinite(value):
        return "n/a" if math.isnan(value) else "∞" if value > 0 else "−∞"
    text = f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e10 else f"{value + 0.0:.{digits}g}"
    return _tidy(text)


def _tidy(text: str) -> str:
    return text.replace("e+0", "e").replace("e+", "e").replace("e-0", "e-").replace("-", "−")


def tick_labels(values: Sequence[float], digits: int = 12, long: float = 1e6) -> list[str]:
    """The numbers along one axis, in one style: with exponents if any is `long`. A year has no comma."""
    top = max(map(abs, values), default=0)

    def label(value: float) -> str:
        mantissa, _, exponent = f"{value:.{digits - 1}e}".partition("e")
        if top >= long and abs(value) >= 1e4 and len(mantissa.rstrip("0")) < 6:
            return f"{mantissa.rstrip('0').rstrip('.')}e{exponent}"
        return format(float(f"{mantissa}e{exponent}") + 0.0, ",.12g" if top >= 1e4 else ".12g")

    return [_tidy(label(value)) for value in values]
