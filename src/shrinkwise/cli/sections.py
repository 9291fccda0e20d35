"""Options in sections: one dataclass each, which commands share and --help lists under a heading."""

import inspect
from collections.abc import Callable
from copy import copy
from dataclasses import fields, is_dataclass
from itertools import groupby
from typing import Annotated, Any, get_args

from typer.core import TyperCommand

from shrinkwise.cli.startup import QuickValues, defer_numpy_tools


def with_sections(command: Callable[..., None]) -> Callable[..., None]:
    """The command with each dataclass parameter spread into its fields, which is the signature that Typer reads."""
    parameters: list[inspect.Parameter] = []
    sections: dict[str, Any] = {}
    for name, parameter in inspect.signature(command).parameters.items():
        if not is_dataclass(parameter.annotation):
            parameters.append(parameter.replace(kind=parameter.KEYWORD_ONLY))
            continue
        section = sections[name] = parameter.annotation
        for field in inspect.signature(sections[name]).parameters.values():
            kind, option = get_args(field.annotation)
            option = copy(option)
            option.rich_help_panel = section.__doc__
            parameters.append(field.replace(kind=field.KEYWORD_ONLY, annotation=Annotated[kind, option]))

    def spread(**given: Any) -> None:
        for name, section in sections.items():
            given[name] = section(**{field.name: given.pop(field.name) for field in fields(section)})
        defer_numpy_tools()
        command(**given)

    spread.__name__, spread.__doc__ = command.__name__, command.__doc__
    spread.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return spread


def described(parameter: Any, context: Any) -> tuple[str, str]:
    """How a parameter is spelled, and what it does."""
    if parameter.param_type_name == "argument":
        return parameter.metavar, parameter.help
    spelling, meaning = parameter.get_help_record(context)
    return spelling, meaning.replace("; x>=0", "")


class SectionedCommand(QuickValues, TyperCommand):
    """Typer draws headings only through Rich, whose import alone would take as long as all the rest of --help."""

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return [*(str(member.metavar) for member in self.params if member.param_type_name == "argument"), "[OPTIONS]"]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        def heading(parameter: Any) -> str:
            return "Arguments" if parameter.param_type_name == "argument" else parameter.rich_help_panel or "Options"

        parameters = self.get_params(ctx)
        order = list(dict.fromkeys(map(heading, parameters)))
        for title, members in groupby(sorted(parameters, key=lambda member: order.index(heading(member))), heading):
            with formatter.section(title):
                formatter.write_dl([described(member, ctx) for member in members], col_max=26)
