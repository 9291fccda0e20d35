"""Beyond memory and beyond one machine: `python benchmarks/scale.py [parquet] [gaussian] [logistic]`.

Each measurement runs in a process of its own. The Parquet set takes 8 GB in the temporary folder while it runs.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import peers
from generators import ar, drawn
from table import machine

COLUMNS, FILE_ROWS, FILES = 50, 2_000_000, 10
MOST_BYTES, MOST_READS = 1e9, 2.0
CLUSTER_ROWS, CLUSTER_RATIO = 200_000, 10.0
LAMBDAS, PEER_EVERY = 100, 34  # the peer starts each λ afresh, so it is timed on the middle of each run and scaled up
PEER_SOLVERS = ("proximal_grad", "admm")  # those that can solve for L1


def measured(python: object, *arguments: object, blas_threads: int = 2) -> dict:
    command = [str(part) for part in (python, Path(__file__).with_name("scale_tasks.py"), *arguments)]
    done = subprocess.run(command, env=peers.variables(blas_threads), stdout=subprocess.PIPE, text=True, check=True)
    return json.loads(done.stdout.splitlines()[-1])


def verdict(is_met: bool) -> str:
    return "met" if is_met else "**missed**"


def parquet(folder: Path) -> bool:
    measured(sys.executable, "write", folder, FILES, FILE_ROWS, COLUMNS)
    print("| rows | lasso CV, s | reading, s | ratio | peak memory, MB | result |\n|--:|--:|--:|--:|--:|---|")
    results = []
    for pattern, rows in (("0.parquet", FILE_ROWS), ("*.parquet", FILES * FILE_ROWS)):
        read, fit = (measured(sys.executable, task, folder / pattern) for task in ("read", "stream"))
        ratio = fit["seconds"] / read["seconds"]
        results.append(fit["peak"] < MOST_BYTES and fit["rows"] == rows and (ratio <= MOST_READS or rows == FILE_ROWS))
        figures = f"{fit['seconds']:.2f} | {read['seconds']:.2f} | {ratio:.2f}× | {fit['peak'] / 1e6:.0f}"
        print(f"| {rows:,} | {figures} | {verdict(results[-1])} |", flush=True)
    return all(results)


def objectives(X: np.ndarray, y: np.ndarray, family: str, lambdas: np.ndarray, coefs: np.ndarray) -> np.ndarray:
    """E_aug, over the null model's error."""
    eta = np.vstack([np.zeros(X.shape[1]), coefs]) @ X.T
    errors = (np.square(y - eta) if family == "gaussian" else np.logaddexp(0, eta) - y * eta).mean(axis=1)
    return (errors[1:] + lambdas * np.abs(coefs).sum(axis=1) / len(y)) / errors[0]


def cluster(folder: Path, family: str) -> bool:
    """dask-glm cannot leave an intercept unpenalized, so neither side fits one."""
    X, y = drawn(CLUSTER_ROWS, COLUMNS, ar(0.7), 20)(family)
    top = np.abs(2 * X.T @ y if family == "gaussian" else X.T @ (y - 0.5)).max()
    lambdas, some = top * np.geomspace(1, 1e-3, LAMBDAS), slice(PEER_EVERY // 2 - 1, None, PEER_EVERY)
    np.savez(folder / "data.npz", X=X, y=y, lambdas=lambdas, some=lambdas[some])
    ours = measured(sys.executable, "cluster", folder / "data.npz", family, blas_threads=1)
    print(
        f"\n{family}, {CLUSTER_ROWS:,} × {COLUMNS}: shrinkwise takes {ours['seconds']:.2f} s for 10 folds and the path"
    )
    if (python := peers.interpreter("dask-glm")) is None:
        return True
    print("\n| dask-glm, path alone | seconds | ratio | its excess objective | result |\n|---|--:|--:|---|---|")
    least, results = objectives(X, y, family, lambdas[some], np.array(ours["coefs"])[some]), []
    for solver in PEER_SOLVERS:
        theirs = measured(python, "peer", folder / "data.npz", family, solver, blas_threads=1)
        seconds = theirs["seconds"] * LAMBDAS / len(lambdas[some])
        results.append(seconds >= CLUSTER_RATIO * ours["seconds"])
        if theirs["coefs"] is None:
            figures = f"over {seconds:.0f} | over {seconds / ours['seconds']:.0f}× | unknown: it was stopped"
        else:
            excess = objectives(X, y, family, lambdas[some], np.array(theirs["coefs"])) - least
            results[-1] &= bool(excess.min() > -1e-9)
            figures = f"{seconds:.0f} | {seconds / ours['seconds']:.0f}× | {excess.min():.1e} to {excess.max():.1e}"
        print(f"| {solver} | {figures} | {verdict(results[-1])} |", flush=True)
    return all(results)


def main(names: list[str]) -> int:
    tasks = {
        "parquet": parquet,
        "gaussian": lambda folder: cluster(folder, "gaussian"),
        "logistic": lambda folder: cluster(folder, "binomial"),
    }
    if set(names) - set(tasks):
        sys.exit(__doc__)
    print(machine(), end="\n\n")
    results = []
    for name in names or tasks:
        with tempfile.TemporaryDirectory() as folder:
            results.append(tasks[name](Path(folder)))
    return int(not all(results))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
