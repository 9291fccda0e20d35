"""Results go to standard output, and everything else to standard error."""

import json
import math
import re
import sys
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from shrinkwise.plots.text import printable

_RENAMED = {"sample_weight": "weight", "groups": "group", "categories": "category"}
_ARGUMENTS = "family|penalty|cv|rule|metric|lam|budget|dof|lambdas|tol|seed|threads|l1_ratio|time_limit|sample_weight"
_SUBJECTS = f"{_ARGUMENTS}|relax|bounds|keep|groups|separator|decimal|skip_rows"
# Quoted text is the user's own, and comes first so that nothing inside it is rewritten.
_PYTHON_SPELLING = re.compile(
    rf"""(?P<kept>(?<!\w)'[^']*'|(?<!\w)"[^"]*")
    | (?P<aside>\ \(in\ Python,\ TableFile\(.*?\)\) | basis=sw\.\w+\(\d+\)\ or\ |\ of\ the\ dict)
    | `\w+`\ \((?P<beside>--[\w-]+)\)
    | `(?P<quoted>drop|categories)`
    | (?<![\w/.-])(?P<name>{_ARGUMENTS})='?(?P<value>[\w+-]+(?:\.\d[\w+-]*)?)'?
    | ^(?P<leading>{_SUBJECTS})(?=[ ,:])(?!\ weights)
    | ^(?P<target>y)(?=\ )
    | (?P<row>\ at\ row\ \d+)(?=\.)""",
    re.VERBOSE,
)


def flag(name: str) -> str:
    return "--" + _RENAMED.get(name, name).replace("_", "-")


def in_option_terms(message: str) -> str:
    """The library's message with `cv=10` spelled `--cv 10`, and so on."""

    def respelled(found: re.Match[str]) -> str:
        if name := found["name"] or found["leading"] or found["quoted"]:
            return f"{flag(name)} {found['value']}" if found["value"] else flag(name)
        if found["row"]:  # of an array; the table reader gives a file's own numbers
            return f"{found['row']} below the header, counting from 0"
        return "The target" if found["target"] else found["kept"] or found["beside"] or ""

    return _PYTHON_SPELLING.sub(respelled, message)


def show(result: str) -> None:
    print(result, flush=True)


def tell(line: str) -> None:
    if sys.stderr is not None:
        print(printable(line), file=sys.stderr, flush=True)


def tell_notes(notes: Iterable[str]) -> None:
    for note in dict.fromkeys(notes):
        tell(f"Note: {in_option_terms(note)}")


@contextmanager
def gathered_warnings() -> Iterator[list[str]]:
    """The text of each warning, with no line of source code around it."""
    messages: list[str] = []
    with warnings.catch_warnings():
        warnings.simplefilter("always", UserWarning)
        warnings.showwarning = lambda message, *_, **__: messages.append(str(message))
        yield messages


def as_json(value: Any) -> str:
    """ASCII, so that no control character reaches a terminal. What is not finite is null."""

    def plain(value: Any) -> Any:
        value = value.tolist() if hasattr(value, "tolist") else value
        if isinstance(value, dict):
            return {key: plain(part) for key, part in value.items()}
        if isinstance(value, list | tuple):
            return [plain(part) for part in value]
        return None if isinstance(value, float) and not math.isfinite(value) else value

    return json.dumps(plain(value), indent=2, default=str)
