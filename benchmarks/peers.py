"""The peers, their environments, and the ways each can use two cores."""

import os
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).resolve().parent
HOME = Path(os.environ.get("SHRINKWISE_PEERS", HERE / ".peers")).resolve()
PACKAGES = {
    "r": ["r-glmnet=5.0", "r-doparallel", "r-leaps"],
    "adelie": ["adelie==1.1.52"],
    "sklearn": ["scikit-learn==1.9.*", "pandas"],
    "abess": ["abess"],
    "dask-glm": ["dask-glm", "dask[array,distributed]", "setuptools"],
}
# name: (environment, adapter); the empty environment is the running one
CONTESTANTS = {
    "shrinkwise": ("", "ours"),
    "array": ("", "ours_on_array"),
    "glmnet": ("r", "glmnet"),
    "leaps": ("r", "leaps"),
    "adelie": ("adelie", "with_adelie"),
    "scikit-learn": ("sklearn", "with_sklearn"),
    "abess": ("abess", "with_abess"),
}


class Mode(NamedTuple):
    label: str
    workers: int  # the contestant's own jobs or threads
    blas_threads: int


ONE_CORE, WORKERS, BLAS = Mode("1 core", 1, 1), Mode("2 workers", 2, 1), Mode("2 BLAS threads", 1, 2)


def modes(name: str, task: str) -> list[Mode]:
    """The likely winner comes first."""
    if name == "array":
        return [BLAS]
    if name == "scikit-learn":
        return [WORKERS, BLAS, ONE_CORE] if task == "cv" else [BLAS, ONE_CORE]
    return [ONE_CORE] if name == "leaps" or (name == "glmnet" and task != "cv") else [WORKERS, ONE_CORE]


def variables(blas_threads: int = 2) -> dict[str, str]:
    """The environment of a timed process: OpenBLAS picks its own kernel for the CPU."""
    kept = {name: value for name, value in os.environ.items() if name not in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")}
    return kept | dict.fromkeys(("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), str(blas_threads))


@cache
def interpreter(environment: str) -> Path | None:
    """Python or Rscript in the environment, installed on first use; None, with a line of reason, where that fails."""
    if not environment:
        return Path(sys.executable)
    folder, packages = HOME / environment, PACKAGES[environment]
    program = folder / "bin" / ("Rscript" if environment == "r" else "python")
    if (HOME / f"{environment}.installed").exists():
        return program
    if environment == "r":
        conda = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
        if conda is None:
            print("Skipping glmnet and leaps: installing R needs micromamba, mamba or conda.", file=sys.stderr)
            return None
        steps = [[conda, "create", "-qy", "-p", folder, "--override-channels", "-c", "conda-forge", *packages]]
    else:
        steps = [[sys.executable, "-m", "venv", "--clear", folder], [program, "-m", "pip", "install", "-q", *packages]]
    print(f"Installing {' '.join(packages)} into {folder}", file=sys.stderr)
    HOME.mkdir(parents=True, exist_ok=True)
    if any(subprocess.run(step, stdout=sys.stderr).returncode for step in steps):
        print(f"Skipping {' '.join(packages)}: the installation failed.", file=sys.stderr)
        return None
    (HOME / f"{environment}.installed").touch()
    return program


def command(name: str) -> list[str] | None:
    """What runs the contestant, given a folder and a count of workers as further arguments."""
    environment, adapter = CONTESTANTS[name]
    program = interpreter(environment)
    return program and [str(program), str(HERE / f"contestant.{'R' if environment == 'r' else 'py'}"), adapter]


def version(name: str) -> str:
    environment = CONTESTANTS[name][0]
    if environment == "r":
        query = ["-e", f"cat(format(packageVersion('{name}')))"]
    else:
        query = ["-c", f"import importlib.metadata as m; print(m.version({name if environment else 'shrinkwise'!r}))"]
    return subprocess.run([str(interpreter(environment)), *query], capture_output=True, text=True).stdout.strip()
