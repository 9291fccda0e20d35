"""The commands. Each imports its work when it runs."""

from collections.abc import Callable
from typing import Annotated

from typer import Argument, Exit, Option, Typer
from typer.core import TyperGroup

from shrinkwise import __version__
from shrinkwise.cli import arguments, console, files, options
from shrinkwise.cli.sections import SectionedCommand, with_sections
from shrinkwise.cli.startup import QuickValues
from shrinkwise.errors import InputError
from shrinkwise.theory import STUDIES, run_study


class Commands(QuickValues, TyperGroup):
    pass


app = Typer(
    cls=Commands,
    add_completion=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["--help", "-h"], "max_content_width": 110},
    epilog="Start with: shrinkwise fit DATA.csv --target COLUMN",
)


def command(example: str, *paragraphs: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    # \b keeps the next paragraph from being wrapped.
    register = app.command(
        cls=SectionedCommand, epilog="\n\n".join([*paragraphs, f"\b\nExample: shrinkwise {example}"])
    )
    return lambda function: register(with_sections(function))


def _print_version(wanted: bool) -> None:
    if wanted:
        console.show(f"shrinkwise {__version__}")
        raise Exit


@app.callback()
def shrinkwise(
    version: Annotated[
        bool, Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Fit regularized linear models to tables, with a validated λ and a certified optimum."""


@command("fit houses.csv --target price --penalty l1 --out model.json --report report.html")
def fit(
    data: options.Data,
    *,
    columns: options.Columns,
    test: Annotated[str | None, Option(metavar="FILE", help="Score the model on a second table.")] = None,
    out: Annotated[str | None, Option(metavar="MODEL.json", help="Save the model, for predict and show.")] = None,
    report: options.Report = None,
    json: options.Json = False,
    top: options.Top = 20,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Fit on this Dask cluster, whose workers must see DATA.")
    ] = None,
    regularizer: options.Regularizer,
    basis: options.Basis,
    strength: options.Strength,
    validating: options.Validating,
    reading: options.Reading,
    running: options.Running,
) -> None:
    """Fit a model to a table, and print its summary."""
    from shrinkwise.cli import fitting

    training, testing = files.table(data, reading), None if test is None else files.table([test], reading)
    if "-" in data and (test == "-" or scheduler):
        raise InputError("Standard input can be read only once, and only here. Give DATA as a file.")
    files.check_outputs({"--out": out, "--report": report}, [*training.parts(), *(testing.parts() if testing else ())])
    settings = arguments.common_arguments(columns, regularizer, strength, validating, running)
    settings["penalty"] = arguments.only("penalty", arguments.penalties(regularizer))
    settings["basis"] = arguments.only("basis", arguments.bases(basis))
    model, notes = fitting.fit(training, arguments.target_of(columns), settings, scheduler)
    scores = None if testing is None else fitting.test(model, testing, columns.weight, notes)
    if report is not None:
        fitting.write_report(model, report, data[0])
    if out is not None:
        model.save(out)
    fitting.present(model, notes, scores, json, top)


@command("predict model.json new.csv --interval 0.9 --out predictions.csv")
def predict(
    model: options.ModelPath,
    data: options.Data,
    *,
    interval: Annotated[
        float | None, Option(metavar="LEVEL", help="Add the columns low and high, which hold this share, such as 0.9.")
    ] = None,
    out: Annotated[str | None, Option(metavar="FILE", help="Write here, and not to standard output.")] = None,
    copy: Annotated[options.Texts, Option(metavar="COL", help="Copy a column, such as an ID. Repeatable.")] = None,
    offset: Annotated[
        str | None, Option(metavar="COL", help="The offset. Default: the column used in fitting.")
    ] = None,
    verbatim: Annotated[
        bool, Option("--verbatim", help="Write text as it is, even where a spreadsheet would take it for a formula.")
    ] = False,
    reading: options.Reading,
) -> None:
    """Write a CSV with a prediction for each row of a table."""
    table, out = files.table(data, reading), None if out == "-" else out
    files.check_outputs({"--out": out}, [model, *table.parts()])
    from shrinkwise.api.model_file import load
    from shrinkwise.cli.predicting import Predictor

    Predictor(load(model), interval, offset, copy or [], verbatim).write(table, out)


@command("show model.json --top 50")
def show(
    model: options.ModelPath, *, report: options.Report = None, json: options.Json = False, top: options.Top = 20
) -> None:
    """Print the summary of a saved model."""
    files.check_outputs({"--report": report}, [model])
    from shrinkwise.api.model_file import load
    from shrinkwise.cli import fitting

    loaded = load(model)
    if report is not None:
        fitting.write_report(loaded, report, model)
    fitting.present(loaded, list(loaded.notes), None, json, top)


@command("compare houses.csv --target price --degree age=1 --degree age=2 --knots age=4")
def compare(
    data: options.Data,
    *,
    columns: options.Columns,
    out: Annotated[str | None, Option(metavar="MODEL.json", help="Save the best model.")] = None,
    plot: options.Plot = None,
    json: options.Json = False,
    regularizer: options.Regularizer,
    basis: options.Basis,
    strength: options.Strength,
    validating: options.Validating,
    reading: options.Reading,
    running: options.Running,
) -> None:
    """Rank penalties and bases on the same folds.

    Repeat --penalty, --degree, --basis or --knots to name the candidates: every combination is tried. With none,
    the usual penalties are. --cv is 10 by default.
    """
    from shrinkwise import compare

    table = files.table(data, reading)
    files.check_outputs({"--out": out, "--plot": plot}, table.parts())
    settings = arguments.common_arguments(columns, regularizer, strength, validating, running)
    with console.gathered_warnings() as warned:
        comparison = compare(
            table, arguments.target_of(columns), **settings, **arguments.candidates(regularizer, basis)
        )
        if plot is not None:
            files.write_figure(comparison.plot(), plot)
    if out is not None:
        comparison.best.save(out)
    console.show(console.as_json(comparison.to_dict()) if json else comparison.summary(notes=False))
    console.tell_notes([*comparison.notes, *(text for text in warned if not any(text in n for n in comparison.notes))])


@command("study noise --plot noise.png", *(f"{name}: {text}" for name, text in STUDIES.items()))
def study(
    name: Annotated[str, Argument(metavar="NAME", help=f"One of {', '.join(STUDIES)}.")],
    *,
    plot: options.Plot = None,
    seed: Annotated[int, Option(metavar="N", help="The same seed gives the same table.")] = 0,
    json: options.Json = False,
) -> None:
    """Run a simulation of the theory, and print its table."""
    files.check_outputs({"--plot": plot}, [])
    result = run_study(name.lower(), seed)
    if plot is not None:
        files.write_figure(result.figure, plot)
    console.show(console.as_json(result.to_dict()) if json else result.summary())
    if plot is None:
        console.tell_notes([f"For the figure, add --plot {name.lower()}.png"])
