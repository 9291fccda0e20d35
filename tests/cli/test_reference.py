"""The option reference in docs/command-line.md. Run this file with Python to write it again."""

from pathlib import Path

import typer

from shrinkwise.cli.app import app
from shrinkwise.cli.sections import described

PAGE = Path(__file__).parents[2] / "docs" / "command-line.md"
HEADING = "## Reference\n"


def reference():
    sections = {}
    for name, command in typer.main.get_command(app).commands.items():
        context = typer.Context(command)
        for parameter in command.params:
            users, rows = sections.setdefault(parameter.rich_help_panel or f"`{name}`", ({}, {}))
            spelling, meaning = described(parameter, context)
            users[name], rows[spelling] = None, " ".join(meaning.split())
    lines = [HEADING]
    for title, (users, rows) in sorted(sections.items(), key=lambda section: section[0][0] != "`"):
        lines.append(f"### {title}\n")
        lines += [f"For {', '.join(f'`{name}`' for name in users)}.\n"] * (title[0] != "`")
        lines += ["| option | meaning |", "|---|---|", *(f"| `{key}` | {text} |" for key, text in rows.items()), ""]
    return "\n".join(lines)


def test_the_reference_is_current():
    assert HEADING + PAGE.read_text().partition(HEADING)[2] == reference(), f"Run: python {__file__}"


if __name__ == "__main__":
    PAGE.write_text(PAGE.read_text().partition(HEADING)[0] + reference())
