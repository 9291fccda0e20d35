"""Budgets for whole processes: start-up, first-call compiling and the command line."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import peers
from generators import DATA, ar, drawn
from table import Row

REPEAT_SECONDS = 3.0
COMPILE_SECONDS = 10.0
PYTHON = [sys.executable, "-c"]
SHRINKWISE = [str(Path(sys.executable).with_name("shrinkwise"))]
# Both sides import from bytecode, whether or not their installer wrote any.
BYTECODE = {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(peers.HOME / "bytecode")}

Budget = Callable[[str, bool, bool], Row]  # name, whether to time us, whether to time the peer


def script(rows: int, columns: int, *lines: str) -> str:
    data = f"import numpy as np; rng = np.random.default_rng(0); X = rng.standard_normal(({rows}, {columns}))"
    return "\n".join([data, f"y = X[:, :5].sum(axis=1) + rng.standard_normal({rows})", *lines])


def seconds(command: list[str], **variables: str) -> float:
    start = time.perf_counter()
    subprocess.run(command, env=peers.variables() | BYTECODE | variables, capture_output=True, text=True, check=True)
    return time.perf_counter() - start


def best_seconds(command: list[str]) -> float:
    seconds(command)  # fills the caches of bytecode and kernels
    times = [seconds(command)]
    while sum(times) < REPEAT_SECONDS:
        times.append(seconds(command))
    return min(times)


def reason(error: Exception) -> str:
    return "failed: " + (getattr(error, "stderr", "").strip() or str(error)).splitlines()[-1][:160]


def versus(
    ours: list[str], peer: str, theirs: list[str], target: float, name: str, time_ours: bool, time_peer: bool
) -> Row:
    """Our command against `python THEIRS`, which runs in scikit-learn's environment if that is the peer."""
    row, record = Row(name, target, peer=peer), peers.HOME / "remembered" / f"{name}.txt"
    if time_peer and (python := peers.interpreter("sklearn" if "scikit-learn" in peer else "")):
        try:
            row.peer_seconds = best_seconds([str(python), *theirs])
            record.parent.mkdir(parents=True, exist_ok=True)
            record.write_text(str(row.peer_seconds))
        except subprocess.CalledProcessError as error:
            row.peer += f" ({reason(error)})"
    elif not time_peer and record.exists():
        row.peer_seconds = float(record.read_text())
    if time_ours:
        try:
            row.seconds = best_seconds(ours)
        except (subprocess.CalledProcessError, FileNotFoundError) as error:
            row.fault = reason(error)
    return row


def first_call(rows: int, columns: int, code: str, name: str, time_ours: bool, time_peer: bool) -> Row:
    """A whole process with an empty kernel cache."""
    row = Row(name, 1, peer="the time limit", peer_seconds=COMPILE_SECONDS)
    if time_ours:
        with tempfile.TemporaryDirectory() as cache:
            try:
                command = [*PYTHON, script(rows, columns, "import sys, shrinkwise as sw", code)]
                row.seconds = seconds(command, NUMBA_CACHE_DIR=cache)
            except subprocess.CalledProcessError as error:
                row.fault = reason(error)
    return row


def command_line(file: Path, target: str, family: str, drop: list[str], name: str, *sides: bool) -> Row:
    """A 10-fold lasso from a CSV file."""
    if not file.exists():
        return Row(name, 3, skipped=f"no {file.name}")
    ours = [*SHRINKWISE, "fit", str(file), "--target", target, "--penalty", "l1", "--family", family]
    ours += [word for column in drop for word in ("--drop", column)]
    theirs = [str(peers.HERE / "contestants" / "pandas_script.py"), str(file), target, family, *drop]
    return versus(ours, "pandas and scikit-learn", theirs, 3, name, *sides)


def million_rows(name: str, *sides: bool) -> Row:
    import polars

    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "million.csv"
        table = np.column_stack(drawn(1_000_000, 50, ar(0.7), 10)("gaussian"))
        polars.DataFrame(table, schema=[*(f"x{j}" for j in range(50)), "y"]).write_csv(file, float_precision=6)
        os.sync()
        return command_line(file, "y", "gaussian", [], name, *sides)


LINALG = "import scipy.linalg", ["-c", "import scipy.linalg"], 1 / 1.5
LASSO = "sw.fit(X, y, penalty='l1')"
OUR_SCRIPT = script(400, 60, "import shrinkwise as sw", LASSO)
THEIR_SCRIPT = script(400, 60, "from sklearn.linear_model import LassoCV", "LassoCV(cv=10).fit(X, y)")
SPARSE_LASSO = f"import scipy.sparse; X = scipy.sparse.csc_array(X * (X > 2)); {LASSO}"
RIDGE = "sw.fit(X, y); assert 'numba' not in sys.modules, 'ridge imported Numba'"

BUDGETS: dict[str, Budget] = {
    "start/import": partial(versus, [*PYTHON, "import shrinkwise"], *LINALG),
    "start/help": partial(versus, [*SHRINKWISE, "--help"], *LINALG),
    "start/small-lasso": partial(versus, [*PYTHON, OUR_SCRIPT], "scikit-learn", ["-c", THEIR_SCRIPT], 1),
    "compile/ridge-without-numba": partial(first_call, 400, 60, RIDGE),
    "compile/lasso-tall": partial(first_call, 2_000, 60, LASSO),
    "compile/lasso-wide": partial(first_call, 100, 5_000, LASSO),
    "compile/lasso-sparse": partial(first_call, 500, 5_000, SPARSE_LASSO),
    "compile/logistic": partial(first_call, 400, 30, "sw.fit(X, y > 0, penalty='l1')"),
    "compile/subsets": partial(first_call, 400, 20, "sw.path(X, y, penalty='l0')"),
    "cli/ames": partial(command_line, DATA / "ames.csv", "SalePrice", "gaussian", ["Order", "PID"]),
    "cli/leukemia": partial(command_line, DATA / "leukemia.csv", "aml", "binomial", []),
    "cli/million": million_rows,
}
