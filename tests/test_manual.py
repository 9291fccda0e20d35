"""The manual's examples run, its links lead somewhere, and its tables tell the truth."""

import inspect
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest

import shrinkwise as sw
from shrinkwise.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", [page for page in PAGES if BLOCK.search(page.read_text())], ids=lambda page: page.stem)
def test_the_examples_run(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__main__"}
    for language, code in BLOCK.findall(page.read_text()):
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
        else:
            for line in re.findall(r"^shrinkwise (.*)", code, re.MULTILINE):
                assert main(shlex.split(line, comments=True)) == 0, line


def test_links_lead_to_files_and_the_readme_lists_every_page():
    links = {page: re.findall(r"\]\((?!http)([^)#]+)", page.read_text()) for page in PAGES}
    assert [link for page in PAGES for link in links[page] if not (page.parent / link).exists()] == []
    assert set(PAGES[1:]) <= {ROOT / link for link in links[PAGES[0]]}


def test_the_api_page_has_every_name_and_argument():
    text = (ROOT / "docs" / "api.md").read_text()
    assert [name for name in sw.__all__ if f"sw.{name}" not in text] == []
    assert [name for name in inspect.signature(sw.fit).parameters if f"`{name}`" not in text] == []


def combinations():
    lines = [line for line in (ROOT / "docs" / "limits.md").read_text().split("\n\n") if "| yes" in line]
    header, _, *rows = ([cell.strip(" `") for cell in line.split("|")[1:-1]] for line in lines[0].splitlines())
    return [(row[0], feature, cell) for row in rows for feature, cell in zip(header[1:], row[1:], strict=True)]


@pytest.mark.parametrize(("penalty", "feature", "supported"), combinations())
def test_the_table_of_combinations(penalty, feature, supported):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((60, 3))
    y = X[:, 0] + rng.standard_normal(60)
    arguments = {"penalty": sw.L2(matrix=np.eye(3) + 1) if penalty == "L2(matrix)" else getattr(sw, penalty)(), "cv": 3}
    if penalty in ("Symmetry", "Smoothness"):
        X, arguments["basis"] = X[:, 0], sw.Legendre(3)
    if penalty != "L0":
        arguments["lambdas"] = [10, 1]
    arguments |= {"X": X, "y": y} | {
        "gaussian": {},
        "binomial": {"y": y > 0},
        "multinomial": {"y": np.digitize(y, [-0.5, 0.5]), "family": "multinomial"},
        "poisson": {"y": np.round(np.abs(y)), "family": "poisson"},
        "many targets": {"y": np.c_[y, -y]},
        "bounds": {"bounds": (0, None)},
        "relax": {"relax": True},
        "alo": {"cv": "alo"},
        "Moments": {"X": sw.Moments(3).update(X, y), "y": None},
    }[feature]
    if supported == "yes":
        assert sw.fit(**arguments).converged
    else:
        with pytest.raises(sw.InputError):
            sw.fit(**arguments)
