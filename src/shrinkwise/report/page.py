"""Fills the page's template."""

import base64
import io
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from shrinkwise import __version__
from shrinkwise.api.model import Model
from shrinkwise.plots.facts import facts, headline
from shrinkwise.plots.formula import polynomial
from shrinkwise.plots.targets import Target, targets_of
from shrinkwise.plots.text import number, printable
from shrinkwise.report import wording

MOST_TARGETS, MOST_WEIGHTS, OPEN_WEIGHTS = 6, 2000, 20


def render_report(model: Model, *, title: str) -> str:
    """One HTML page with the model's main numbers, notes, pictures and weights.

    The page has no scripts and refers to no other file. Write it as UTF-8.

    Parameters
    ----------
    model : Model
    title : str
        The page's heading, as plain text.
    """
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("shrinkwise.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(number=number, text=printable, grouped="{:,}".format)
    targets = targets_of(model)
    return environment.get_template("page.html").render(
        title=title,
        model=model,
        headline=headline(model),
        choice=wording.advice(model),
        sections=[_section(target) for target in targets[:MOST_TARGETS]],
        targets=len(targets),
        open_weights=OPEN_WEIGHTS,
        version=__version__,
    )


def _section(target: Target) -> dict[str, Any]:
    from shrinkwise.plots.model import model_panels

    weights, used, encoding = target.weights(MOST_WEIGHTS), np.count_nonzero(target.coef), target.owner.recipe.encoding
    return {
        "name": target.name,
        "facts": facts(target),
        "pictures": [(*_picture(draw), wording.CAPTIONS[name]) for name, draw in model_panels(target).items()],
        "polynomial": polynomial(target),
        "variable": None if encoding is None else encoding.columns[0],
        "meaning": wording.weight_meaning(target),
        "by_class": target.labels is not None,
        "intercepts": list(zip(target.labels or [""], target.intercept, strict=True)),
        "weights": weights,
        "largest": max((abs(weight.effect) for weight in weights), default=0) or 1,
        "unlisted": used - len(weights),
        "zeros": target.coef.size - used,
    }


def _picture(draw: Callable[[Any], None]) -> tuple[str, str]:
    """A panel's title, and the panel as an SVG data address."""
    from matplotlib import style

    from shrinkwise.plots.style import new_figure

    # Text is left to the browser, which has fonts for the scripts that Matplotlib's own font lacks.
    settings = {"svg.fonttype": "none", "svg.hashsalt": "shrinkwise"}
    with style.context(["default", settings]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not support")
        figure, axes = new_figure(width=4.7, height=3.8, shown=False)
        draw(axes)
        svg = io.BytesIO()
        figure.savefig(svg, format="svg", dpi=200, metadata={"Date": None, "Creator": None})
    return axes.get_title(), "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()
