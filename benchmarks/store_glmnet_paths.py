"""Write tests/solvers/glmnet_paths.json: glmnet's solutions on generated data, each confirmed by CVXPY."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import cvxpy as cp
import numpy as np
import peers

TESTS = peers.HERE.parent / "tests"
sys.path[:0] = [str(TESTS), str(TESTS / "solvers")]

from test_against_glmnet import inputs  # noqa: E402

FACTORS = [0.5, 2, 0, 1, 3, 1, 0.25, 1]
DEFAULTS = {"n": 60, "p": 8, "family": "gaussian", "standardize": True, "l1_ratio": 1, "weighted": False}
CASES: dict[str, dict[str, Any]] = {
    "lasso tall": {},
    "lasso tall, unstandardized": {"standardize": False},
    "lasso wide": {"n": 25, "p": 60},
    "lasso wide, unstandardized": {"n": 25, "p": 60, "standardize": False},
    "lasso, row and penalty weights": {"weighted": True, "penalty_weights": FACTORS},
    "elastic net, unstandardized": {"l1_ratio": 0.5, "standardize": False},
    "elastic net wide": {"n": 25, "p": 60, "l1_ratio": 0.3},
    "elastic net, row and penalty weights": {"l1_ratio": 0.5, "weighted": True, "penalty_weights": FACTORS},
    "binomial": {"n": 120, "family": "binomial"},
    "binomial wide": {"n": 30, "p": 60, "family": "binomial", "standardize": False},
    "binomial elastic net, row weights": {"n": 120, "family": "binomial", "l1_ratio": 0.5, "weighted": True},
    "poisson, offset": {"n": 100, "family": "poisson"},
    "multinomial": {"n": 150, "family": "multinomial"},
}

GLMNET = """
suppressMessages(library(glmnet)); a <- commandArgs(TRUE); setwd(a[1])
read <- function(name) scan(name, quiet = TRUE)
glmnet.control(fdev = 0, devmax = 1, thresh = 1e-20, maxit = 1e8, epsnr = 1e-12, mxitnr = 1000)
fit <- glmnet(as.matrix(read.table("X")), read("y"), family = a[2], standardize = as.logical(a[3]),
              weights = read("weights"), offset = if (a[2] == "poisson") read("offset"),
              alpha = read("alpha"), lambda = read("lambda"), penalty.factor = read("factors"))
solutions <- coef(fit)
writeBin(as.double(as.matrix(if (is.list(solutions)) do.call(rbind, solutions) else solutions)), "solutions")
"""


class Problem:
    """A case's arrays, with Ω(w) = Σ v (r |sw| + (1 − r) (sw)² / unit) for column scales s."""

    def __init__(self, case: dict[str, Any]) -> None:
        self.case, self.gaussian = case, case["family"] == "gaussian"
        self.X, self.y, weights, offset = inputs(case)
        self.weights = np.ones(case["n"]) if weights is None else weights
        self.offset = np.zeros(case["n"]) if offset is None else offset
        self.factors = np.array(case.get("penalty_weights", np.ones(case["p"])))
        self.scales = self.sd(self.X) if case["standardize"] else np.ones(case["p"])
        self.unit = self.sd(self.y) if self.gaussian and case["standardize"] else 1
        self.Y = np.eye(3)[self.y] if case["family"] == "multinomial" else self.y[:, None]

    def centred(self, values: np.ndarray) -> np.ndarray:
        return values - np.average(values, axis=0, weights=self.weights)

    def sd(self, values: np.ndarray) -> np.ndarray:
        return np.sqrt(np.average(self.centred(values) ** 2, axis=0, weights=self.weights))

    def grid(self) -> np.ndarray:
        gradient = (self.X / self.scales).T @ (self.weights[:, None] * self.centred(self.Y)) * (1 + self.gaussian)
        largest = np.abs(gradient).max() / self.case["l1_ratio"]
        return np.array([float(f"{lam:.3g}") for lam in largest * np.geomspace(0.8, 0.01, 6)])

    def glmnet(self, lambdas: np.ndarray) -> np.ndarray:
        """λ × classes × (intercept, weights).

        glmnet minimizes deviance / 2N + λ Σ v (α |w| + (1 − α) w² / 2), after it has scaled v to mean 1 and, for the
        gaussian family, divided the ridge part by sd(y).
        """
        r = self.case["l1_ratio"]
        total = r + 2 * (1 - r) * (self.sd(self.y) / self.unit if self.gaussian else 1)
        scale = total * self.factors.mean() / (self.weights.sum() * (1 + self.gaussian))
        files = {name: getattr(self, name) for name in ("X", "y", "weights", "offset", "factors")}
        with tempfile.TemporaryDirectory() as folder:
            for name, values in (files | {"alpha": [r / total], "lambda": lambdas * scale}).items():
                np.savetxt(Path(folder) / name, values)
            arguments = folder, self.case["family"], str(self.case["standardize"])
            subprocess.run([str(peers.interpreter("r")), "-e", GLMNET, *arguments], check=True)
            return np.fromfile(Path(folder) / "solutions").reshape(len(lambdas), -1, self.case["p"] + 1)

    def excess(self, lam: float, solution: np.ndarray) -> float:
        """E_aug of the solution less the minimum that CVXPY finds."""
        w = cp.Variable(solution.T.shape)
        eta = np.column_stack([np.ones(len(self.y)), self.X]) @ w + self.offset[:, None]
        if self.gaussian:
            loss = cp.square(self.y - eta[:, 0])
        else:
            cumulants = {"binomial": cp.logistic, "poisson": cp.exp}
            cumulant = cumulants[self.case["family"]](eta[:, 0]) if w.shape[1] == 1 else cp.log_sum_exp(eta, axis=1)
            loss = cumulant - cp.sum(cp.multiply(self.Y, eta), axis=1)
        r, scaled = self.case["l1_ratio"], np.diag(self.scales) @ w[1:]
        omega = cp.sum(self.factors @ (r * cp.abs(scaled) + (1 - r) * cp.square(scaled) / self.unit))
        e_aug = (self.weights @ loss + lam * omega) / self.weights.sum()
        least = cp.Problem(cp.Minimize(e_aug)).solve(cp.CLARABEL, tol_gap_abs=1e-10, tol_gap_rel=1e-10, tol_feas=1e-10)
        w.value = solution.T
        return e_aug.value - least


def stored(name: str, case: dict[str, Any]) -> str:
    problem = Problem(case)
    lambdas = problem.grid()
    solutions = problem.glmnet(lambdas).round(10) + 0.0  # adding 0 turns −0 into 0
    excess = max(abs(problem.excess(lam, solution)) for lam, solution in zip(lambdas, solutions, strict=True))
    print(f"{name}: E_aug within {excess:.0e} of CVXPY's")
    if excess > 1e-8:
        raise SystemExit("glmnet and CVXPY disagree.")
    arrays = {"lambdas": lambdas, "intercepts": solutions[..., 0], "coefs": solutions[..., 1:]}
    return f"{json.dumps(name)}: {json.dumps(case | {key: value.squeeze().tolist() for key, value in arrays.items()})}"


if __name__ == "__main__":
    lines = [stored(name, {"seed": seed} | DEFAULTS | case) for seed, (name, case) in enumerate(CASES.items())]
    (TESTS / "solvers" / "glmnet_paths.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
