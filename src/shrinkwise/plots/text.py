"""Names and numbers as short text."""

import math


def printable(text: object) -> str:
    """The text with each control character, such as a line break, written as its escape."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in str(text))


def shortened(text: object, longest: int) -> str:
    """At most `longest` characters. Both ends stay, since the end often tells levels apart."""
    whole, tail = printable(text), (longest - 1) // 2
    return whole if len(whole) <= longest else f"{whole[: longest - 1 - tail]}…{whole[len(whole) - tail :]}"


def number(value: float, digits: int = 4) -> str:
    """At least `digits` significant digits, with an exponent only for the very large and the very small."""
    if not math.isfinite(value):
        return "n/a" if math.isnan(value) else "∞" if value > 0 else "−∞"
    text = f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e10 else f"{value + 0.0:.{digits}g}"
    return text.replace("e+0", "e").replace("e+", "e").replace("e-0", "e-").replace("-", "−")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + "s" * (count != 1)
