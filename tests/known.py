"""Public data with known answers, and the generated inputs that several test files share."""

from pathlib import Path

import numpy as np
import pytest

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def data_file(name):
    if not (DATA / name).exists():
        pytest.skip(f"the public data set {name} is not in ../shared/data")
    return DATA / name


def base(seed, n, p):
    """X, y and the generator, for further draws."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, p))
    return X, 3 + 2 * X[:, 0] - X[:, 1] + 0.5 * X[:, 2] + rng.standard_normal(n), rng
