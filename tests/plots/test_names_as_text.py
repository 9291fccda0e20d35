"""Users' names, and numbers, as they reach a figure or a notebook."""

import io
import re
import subprocess
import sys
from xml.etree import ElementTree

import matplotlib
import polars as pl
import pytest
from known import base
from matplotlib import pyplot
from matplotlib.font_manager import fontManager

import shrinkwise as sw
from shrinkwise.plots import lettering
from shrinkwise.plots.text import number, printable, shortened, tick_labels

pytestmark = pytest.mark.filterwarnings("error")


def fitted(names, target="y"):
    X, y, _ = base(0, 40, max(len(names), 3))
    return sw.fit(pl.DataFrame({**dict(zip(names, X.T, strict=False)), target: y}), target, lambdas=[1, 10])


def drawn_texts(figure):
    svg = io.BytesIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        figure.savefig(svg, format="svg")
    return [text.text for text in ElementTree.fromstring(svg.getvalue()).findall(".//{*}text")]


@pytest.mark.parametrize("settings", [{}, {"text.usetex": True}, {"text.parse_math": False}])
def test_names_are_not_typeset(settings):
    names = [r"$\frac$", "$a^2$", r"a\$b", "50% & #1"]
    with matplotlib.rc_context(settings):
        texts = drawn_texts(fitted(names, "$y$").plot())
    assert [texts.count(name) for name in names] == [2] * 4  # in the legend, and beside a bar
    assert "predicted $y$" in texts


def test_the_names_of_candidates_are_not_typeset():
    X, y, _ = base(0, 40, 3)
    with matplotlib.rc_context({"text.parse_math": False}):
        assert "$a^2$" in drawn_texts(sw.compare(X, y, {"$a^2$": {"lam": 1}, "b": {"lam": 2}}).plot())


def test_a_legend_keeps_an_underscore_and_shows_a_line_break():
    texts = [text.lstrip("\u200b") for text in drawn_texts(fitted(["_hidden", "a\nb", "c"]).plot())]
    assert (texts.count("_hidden"), texts.count(r"a\nb")) == (2, 2)


def test_a_missing_letter_is_borrowed_or_else_escaped(monkeypatch):
    own = [font for font in fontManager.ttflist if font.fname.startswith(matplotlib.get_data_path())]
    monkeypatch.setattr(fontManager, "ttflist", own)
    lettering._family_with.cache_clear()
    # Of Matplotlib's own fonts only STIX has the first letter, and none has the second. A box would warn.
    texts = drawn_texts(fitted(["Ⓐ", "価", "é"]).plot())
    lettering._family_with.cache_clear()
    assert {"Ⓐ", r"\u4fa1", "é"} <= set(texts)


def test_long_names_leave_room_for_the_panels():
    figure = fitted([f"{'W' * 300}{j}" for j in range(6)], "y" * 300).plot()
    figure.draw_without_rendering()
    assert min(axes.get_position().width for axes in figure.axes) > 0.15


def test_plotting_changes_no_settings_and_pyplot_can_show_the_figure():
    before = dict(matplotlib.rcParams)
    assert fitted(["a", "b", "c"]).plot() is pyplot.gcf()
    assert dict(matplotlib.rcParams) == before


def test_the_notebook_table_holds_names_as_text_and_the_weights():
    names = ["<script>alert(1)</script>", "a & 'b'", "$x$"]
    model = fitted(names)
    root = ElementTree.fromstring(model._repr_html_().replace("<details open>", "<details>"))
    rows = {row[0].text: row[1].text for row in root.iter("tr")}
    assert [float(rows[name].replace("−", "-")) for name in names] == pytest.approx(model.coef, rel=1e-3)
    assert not list(root.iter("script"))
    assert "tex2jax_ignore" in root.get("class")


def test_the_notebook_table_stays_short():
    X, y, _ = base(1, 30, 400)
    html = sw.fit(X, y[:, None] + X[:, :50], lam=1)._repr_html_()
    assert re.findall(r"and \d+ more|first 3 of 50", html) == ["and 392 more"] * 3 + ["first 3 of 50"]


def test_the_notebook_table_loads_no_drawing_library():
    code = "import sys, shrinkwise; shrinkwise.fit([0, 1, 3], [1, 2, 2])._repr_html_(); print(*sys.modules)"
    assert "matplotlib" not in subprocess.check_output([sys.executable, "-c", code], text=True).split()


def test_text():
    assert printable("a\x1b[2J\u202e\tb\u00a0c") == "a\\x1b[2J\\u202e\\tb\u00a0c"
    assert shortened("Neighborhood=Northridge", 12) == "Neighb…ridge"
    assert [number(v) for v in (-0.0, 1234567.8, -0.012346, 3e-9)] == ["0", "1,234,568", "−0.01235", "3e−9"]


@pytest.mark.parametrize(
    ("values", "labels"),
    [
        ([1990, 2000], ["1990", "2000"]),
        ([-5000, 0, 20_000], ["−5,000", "0", "20,000"]),
        ([0, 2.5e9], ["0", "2.5e9"]),
        ([4e9, 4e9 + 2], ["4e9", "4,000,000,002"]),
        ([0.1 + 0.2, 1e-7], ["0.3", "1e−7"]),
    ],
)
def test_tick_labels(values, labels):
    assert tick_labels(values) == labels
