"""The options that commands share. A section's docstring is its heading in --help."""

from dataclasses import dataclass
from typing import Annotated

from typer import Argument, Option

Texts = list[str] | None

Data = Annotated[
    list[str], Argument(metavar="DATA", help="CSV, TSV, Parquet or Excel files, a pattern, or - for standard input.")
]
ModelPath = Annotated[str, Argument(metavar="MODEL.json", help="A file from `shrinkwise fit --out`.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object in place of the text.")]
Report = Annotated[str | None, Option(metavar="REPORT.html", help="Write a page with the plots and the weights.")]
Top = Annotated[int, Option(metavar="N", min=0, help="How many weights to list.")]
Plot = Annotated[str | None, Option(metavar="FILE", help="Draw the figure into a .png, .svg or .pdf file.")]


@dataclass
class Columns:
    """Columns"""

    target: Annotated[list[str], Option("--target", metavar="COL", help="What to predict. Repeat it for many targets.")]
    family: Annotated[
        str | None,
        Option(
            metavar="F",
            help="gaussian, binomial, multinomial or poisson. By default gaussian for numbers and classes for text.",
        ),
    ] = None
    drop: Annotated[Texts, Option(metavar="COL", help="Leave a column out. Repeatable.")] = None
    category: Annotated[Texts, Option(metavar="COL", help="Read a column's numbers as levels. Repeatable.")] = None
    weight: Annotated[str | None, Option(metavar="COL", help="The weight of each row; 2 is two copies of it.")] = None
    offset: Annotated[
        str | None, Option(metavar="COL", help="Added to the linear predictor. For an exposure, give 'log(COL)'.")
    ] = None


@dataclass
class Regularizer:
    """Penalty"""

    penalty: Annotated[
        Texts,
        Option(
            metavar="P",
            help="l2 (weight decay, the default), l1 (lasso), elasticnet, l0 (best subset), groupl1, or with a basis "
            "smoothness, even or odd (symmetry).",
        ),
    ] = None
    l1_ratio: Annotated[float | None, Option(metavar="R", help="elasticnet: the share of L1. Default 0.5.")] = None
    keep: Annotated[Texts, Option(metavar="COL", help="l0: a column or term that always stays. Repeatable.")] = None
    time_limit: Annotated[float | None, Option(metavar="SECONDS", help="l0: when to stop proving. Default 10.")] = None
    together: Annotated[
        Texts, Option(metavar="COL=GROUP", help="groupl1: put a column in a named group. Repeatable.")
    ] = None
    order: Annotated[int | None, Option(metavar="K", help="smoothness: the derivative to penalize. Default 2.")] = None
    free: Annotated[Texts, Option(metavar="COL", help="Do not penalize a column or term. Repeatable.")] = None
    penalty_weight: Annotated[
        Texts, Option(metavar="COL=V", help="Penalize a column or term V times as much; inf removes it. Repeatable.")
    ] = None
    bounds: Annotated[
        Texts, Option(metavar="[COL=]LOW:HIGH", help="Limit the weights. Either side may be empty. Repeatable.")
    ] = None
    non_negative: Annotated[bool, Option("--non-negative", help="The same as --bounds 0:")] = False
    relax: Annotated[bool, Option("--relax", help="Mix the fit with an unpenalized refit of its terms.")] = False
    intercept: Annotated[str, Option(metavar="MODE", help="free, penalized or none.")] = "free"
    no_standardize: Annotated[
        bool, Option("--no-standardize", help="Penalize the weights in the columns' own units.")
    ] = False


@dataclass
class Basis:
    """Basis"""

    degree: Annotated[
        Texts, Option(metavar="[COL=]Q", help="Polynomials up to degree Q, of one or all numeric columns. Repeatable.")
    ] = None
    basis: Annotated[
        Texts, Option("--basis", metavar="B", help="The polynomials: legendre (the default), monomial or orthonormal.")
    ] = None
    interactions: Annotated[
        bool, Option("--interactions", help="Add products of columns, up to the total degree Q.")
    ] = False
    domain: Annotated[
        str | None, Option(metavar="LOW:HIGH", help="legendre: what is mapped to [-1, 1]. Default: the data's range.")
    ] = None
    knots: Annotated[
        Texts, Option(metavar="[COL=]K", help="Cubic splines with K knots, of one or all numeric columns. Repeatable.")
    ] = None


@dataclass
class Strength:
    """Strength (at most one; with none, validation chooses)"""

    lam: Annotated[float | None, Option(metavar="L", help="λ in E_in + (λ/N)·Ω(w).")] = None
    budget: Annotated[float | None, Option(metavar="C", help="The bound on Ω(w); for l0, the number of terms.")] = None
    dof: Annotated[float | None, Option(metavar="D", help="The effective degrees of freedom.")] = None
    lambdas: Annotated[str | None, Option(metavar="L1,L2,...", help="The candidates for validation.")] = None


@dataclass
class Validating:
    """Validation"""

    cv: Annotated[
        str | None,
        Option(
            metavar="K", help="A number of folds, loo, gcv, alo, aic or bic. Default: loo for gaussian l2, else 10."
        ),
    ] = None
    group: Annotated[str | None, Option(metavar="COL", help="Rows with the same value share a fold.")] = None
    rule: Annotated[
        str, Option(metavar="R", help="min, or 1se for the simplest fit within one standard error of the best.")
    ] = "min"
    metric: Annotated[str | None, Option(metavar="M", help="mae, error or auc. Default: the family's own.")] = None
    seed: Annotated[int, Option(metavar="N", help="Deals the rows into folds.")] = 0


@dataclass
class Reading:
    """Reading files (needed only where a file is ambiguous)"""

    separator: Annotated[str | None, Option(metavar="CHAR", help="Between cells, such as ';' or tab.")] = None
    decimal: Annotated[str | None, Option(metavar="MARK", help="The decimal mark, '.' or ','.")] = None
    skip_rows: Annotated[int | None, Option(metavar="N", help="The number of rows above the header.")] = None
    sheet: Annotated[str | None, Option(metavar="NAME", help="The sheet of a workbook.")] = None
    date_format: Annotated[str | None, Option(metavar="FORMAT", help="Such as %d/%m/%Y.")] = None
    encoding: Annotated[str, Option(metavar="NAME", help="Such as cp1252 or utf-16.")] = "utf-8"


@dataclass
class Running:
    """Running"""

    tol: Annotated[float, Option(metavar="GAP", help="The duality gap to reach.")] = 1e-6
    threads: Annotated[int | None, Option(metavar="N", help="Default: all usable cores.")] = None
    progress: Annotated[
        bool | None, Option("--progress/--no-progress", help="Default: a bar for long work at a terminal.")
    ] = None
