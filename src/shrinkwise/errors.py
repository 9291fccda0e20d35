"""The errors and warnings that users see, and the phrases that messages share."""

from collections.abc import Iterable


class InputError(ValueError):
    """The input cannot be used. The message names the argument, column or row, and the mend."""


class ConvergenceWarning(UserWarning):
    """A fit stopped before its gap reached `tol`."""


class ExtrapolationWarning(UserWarning):
    """A prediction lies outside what the model saw: beyond a basis's domain, or at an unseen level."""


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + "s" * (count != 1)


def suggestion(name: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest of `choices`, whatever its letter case, or nothing."""
    from difflib import get_close_matches

    folded = {choice.casefold(): choice for choice in choices}
    nearest = get_close_matches(name.casefold(), folded, n=1)
    return f" Did you mean {folded[nearest[0]]!r}?" if nearest else ""
