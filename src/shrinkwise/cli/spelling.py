"""The library's messages in the spelling of the command line."""

import re

_RENAMED = {"sample_weight": "weight", "groups": "group", "categories": "category"}
_ARGUMENTS = "family|penalty|cv|rule|metric|lam|budget|dof|lambdas|tol|seed|threads|l1_ratio|time_limit|sample_weight"
_SUBJECTS = f"{_ARGUMENTS}|relax|bounds|keep|groups|separator|decimal|skip_rows|date_format"
_PHRASES = {
    "lam, budget or dof": "--lam, --budget or --dof",
    "budget and dof": "--budget and --dof",
    "use lambdas": "use --lambdas",
    "groups: there is": "--together: there is",
    "basis names": "--degree or --knots names",
    "basis would": "The basis would",
    "Legendre: degree": "--degree",
    "Monomial: degree": "--degree",
    "Orthonormal: degree": "--degree",
    "Legendre: domain must be one pair (low, high) of": "--domain must be two",
    "Use interactions=False": "Leave out --interactions",
    "leave out interactions, or name fewer columns in a dict": "leave out --interactions, or use --degree COL=Q",
    "Give Spline such positions, or use Legendre": "Use --degree in place of --knots",
    "Smoothness needs a whole order": "--order must be a whole number",
    "Use predict": "Leave out --interval",
    "Use predict_proba": "Leave out --interval",
    "An interval's level": "--interval",
    "a y of": "a target of",
    "but y has": "but the target has",
    "count in y": "count in the target",
    "X holds": "The table holds",
} | {name: name.lower() for name in ("L0", "L1", "L2", "ElasticNet", "GroupL1")}
# Quoted text is the user's own, and comes first so that nothing inside it is rewritten.
_PYTHON_SPELLING = rf"""(?P<kept>(?<!\w)'[^']*'|(?<!\w)"[^"]*")
    | (?P<aside>\ \(in\ Python,\ TableFile\(.*?\)\) | basis=sw\.\w+\(\d+\)\ or\ |\ of\ the\ dict
        | \ For\ a\ domain\ per\ column.*)
    | (?<![\w/.-])(?P<phrase>{"|".join(map(re.escape, _PHRASES))})(?![\w/-]|\.\w)
    | `\w+`\ \((?P<beside>--[\w-]+)\)
    | `(?P<quoted>drop|categories)`
    | (?<![\w/.-])(?P<name>{_ARGUMENTS})='?(?P<value>[\w+-]+(?:\.\d[\w+-]*)?)'?
    | ^(?P<leading>{_SUBJECTS})(?=[ ,:])(?!\ weights)
    | ^(?P<target>y)(?=\ )
    | (?P<row>\ at\ row\ \d+(?=[.,])|\ row\ \d[\d,. ]*?(?=\ \(counting))(?:\ \(counting\ from\ 0\))?"""


def flag(name: str) -> str:
    return "--" + _RENAMED.get(name, name).replace("_", "-")


def in_option_terms(message: str) -> str:
    """The message with `cv=10` spelled `--cv 10`, and so on."""

    def respelled(found: re.Match[str]) -> str:
        if name := found["name"] or found["leading"] or found["quoted"]:
            return f"{flag(name)} {found['value']}" if found["value"] else flag(name)
        if found["row"]:  # of an array; the table reader gives a file's own numbers
            return f"{found['row']} below the header, counting from 0"
        return (
            "The target" if found["target"] else found["kept"] or found["beside"] or _PHRASES.get(found["phrase"], "")
        )

    return re.sub(_PYTHON_SPELLING, respelled, message, flags=re.VERBOSE)
