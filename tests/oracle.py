"""Problems written out from their definitions, with nothing taken from the solvers."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import expit, logsumexp, softmax, xlogy

import shrinkwise as sw

FAMILIES = ["gaussian", "binomial", "multinomial", "poisson"]
CONVEX_PENALTIES = ["l2", "matrix", "l1", "elasticnet", "groupl1"]
L1_RATIO = 0.4


@dataclass(frozen=True)
class Case:
    X: Any
    y: Any
    family: str
    kind: str
    v: Any  # a weight for each term or group, or the matrix
    groups: Any
    weights: Any
    offset: Any = None
    intercept: bool = True
    standardize: bool = True
    bounds: Any = None

    @staticmethod
    def draw(seed, family, kind, n, p, *, fill=1.0, plain=False):
        """Correlated columns in mixed units. Unless `plain`, the seed also switches each option on or off."""
        rng = np.random.default_rng(seed)
        Z = rng.standard_normal((n, p)) + 0.7 * rng.standard_normal((n, 1))
        Z *= (rng.random((n, p)) < fill) | (np.arange(n)[:, None] == np.arange(p) % n)
        eta = Z[:, :3] @ rng.standard_normal((3, 3)) * 0.5
        y = {
            "gaussian": lambda: 3 + 2 * eta[:, 0] + rng.standard_normal(n),
            "binomial": lambda: 1 * (rng.random(n) < expit(eta[:, 0])),
            "multinomial": lambda: (eta + rng.gumbel(size=(n, 3))).argmax(axis=1),
            "poisson": lambda: rng.poisson(np.exp(1 + eta[:, 0] / 2)),
        }[family]()
        groups = rng.permutation(p) // 3
        groups = np.argsort(np.argsort(np.unique(groups, return_index=True)[1]))[groups]
        uneven, weighted, shifted, no_intercept, raw, bounded = rng.random(6) < (0 if plain else 0.35)
        v = np.sqrt(np.bincount(groups)) if kind == "groupl1" else np.ones(p)
        if kind == "matrix":
            root = rng.standard_normal((p - uneven, p))
            v = root.T @ root / p + (not uneven) * 0.05 * np.eye(p)
        elif uneven:
            v = v * rng.uniform(0.5, 2, len(v))
            v[rng.permutation(len(v))[:2]] = 0, np.inf
        bounds = None
        if bounded and kind in ("l2", "l1", "elasticnet"):
            bounds = rng.choice([-np.inf, 0, -0.1], p), rng.choice([np.inf, 0.15], p)
        return Case(
            Z * rng.uniform(0.5, 3, p) + (fill == 1) * rng.normal(0, 0.5, p),
            y,
            family,
            kind,
            v,
            groups,
            rng.integers(1, 4, n) if weighted else np.ones(n, int),
            rng.normal(0, 0.3, (n, 3) if family == "multinomial" else n) if shifted else None,
            not no_intercept,
            not raw,
            bounds,
        )

    def rows(self, rows):
        offset = None if self.offset is None else self.offset[rows]
        return replace(self, X=self.X[rows], y=self.y[rows], weights=self.weights[rows], offset=offset)

    @property
    def arguments(self):
        penalty = {
            "l2": lambda: sw.L2(self.v),
            "matrix": lambda: sw.L2(matrix=self.v),
            "l1": lambda: sw.L1(self.v),
            "elasticnet": lambda: sw.ElasticNet(L1_RATIO, self.v),
            "groupl1": lambda: sw.GroupL1(self.groups, self.v),
        }[self.kind]()
        names = ("family", "offset", "intercept", "standardize", "bounds")
        weights = self.weights if (self.weights != 1).any() else None
        return {"penalty": penalty, "sample_weight": weights, **{name: getattr(self, name) for name in names}}

    def fit(self, store=np.asarray, **more):
        return sw.fit(store(self.X), self.y, **self.arguments, **more)

    def path(self, store=np.asarray, **more):
        return sw.path(store(self.X), self.y, **self.arguments, **more)

    def sd(self, values):
        centred = values - np.average(values, axis=0, weights=self.weights)
        return np.sqrt(np.average(centred**2, axis=0, weights=self.weights))

    @property
    def scales(self):
        return np.where(self.sd(self.X) > 0, self.sd(self.X), 1) if self.standardize else np.ones(self.X.shape[1])

    @property
    def targets(self):
        return np.eye(3)[self.y] if self.family == "multinomial" else self.y[:, None].astype(float)

    @property
    def offsets(self):
        return 0.0 if self.offset is None else self.offset.reshape(len(self.X), -1)

    @property
    def mix(self):
        """The shares of |u| and of u² in a separable penalty."""
        by_y = self.family == "gaussian" and self.standardize
        s = self.sd(self.targets - self.offsets)[0] if by_y else 1
        return {"l2": (0, 1), "l1": (1, 0), "elasticnet": (L1_RATIO, (1 - L1_RATIO) / s)}[self.kind]

    def eta(self, intercept, coef):
        return self.X @ np.atleast_2d(coef).T + intercept + self.offsets

    def losses(self, eta):
        y = self.targets
        return {
            "gaussian": lambda: (y - eta) ** 2,
            "binomial": lambda: np.logaddexp(0, eta) - y * eta,
            "multinomial": lambda: y * (logsumexp(eta, axis=1, keepdims=True) - eta),
            "poisson": lambda: np.exp(eta) - y * eta - y + xlogy(y, y),
        }[self.family]().sum(axis=1)

    def e_in(self, intercept, coef):
        return np.average(self.losses(self.eta(intercept, coef)), weights=self.weights)

    def omega(self, coef):
        u = np.atleast_2d(coef) * self.scales
        if self.kind == "matrix":
            return np.sum(u @ self.v * u)
        v = np.where(np.isinf(self.v), 0, self.v)
        if self.kind == "groupl1":
            return v @ np.sqrt(np.bincount(self.groups, (u**2).sum(axis=0)))
        return np.sum(v * (self.mix[0] * np.abs(u) + self.mix[1] * u**2))

    def e_aug(self, lam, intercept, coef):
        return self.e_in(intercept, coef) + lam * self.omega(coef) / self.weights.sum()

    def violation(self, lam, intercept, coef):
        """How far one proximal gradient step moves the standardized weights: zero exactly at the optimum."""
        eta, step = self.eta(intercept, coef), 1 / self.weights.sum()
        mean = {"gaussian": np.asarray, "binomial": expit, "poisson": np.exp}.get(self.family, lambda e: softmax(e, 1))
        slope = (mean(eta) - self.targets) * self.weights[:, None] * (2 if self.family == "gaussian" else 1)
        u = np.atleast_2d(coef) * self.scales
        aim, v = u - step * slope.T @ self.X / self.scales, np.where(np.isinf(self.v), 0, self.v) * step * lam
        if self.kind == "matrix":
            moved = np.linalg.solve(np.eye(len(v)) + 2 * v, aim.T).T
        elif self.kind == "groupl1":
            norms = np.sqrt(np.bincount(self.groups, (aim**2).sum(axis=0))) + 1e-300
            moved = aim * (np.maximum(1 - v / norms, 0) * np.isfinite(self.v))[self.groups]
        else:
            moved = np.sign(aim) * np.maximum(np.abs(aim) - v * self.mix[0], 0) / (1 + 2 * v * self.mix[1])
            moved *= np.isfinite(self.v)
        if self.bounds is not None:
            moved = np.clip(moved, self.bounds[0] * self.scales, self.bounds[1] * self.scales)
        of_intercept = step * slope.sum(axis=0) if self.intercept else intercept
        return max(np.abs(moved - u).max(), np.abs(of_intercept).max())

    def least_e_aug(self, lam):
        """By CVXPY."""
        import cvxpy as cp

        y, scales = self.targets, self.scales
        u, b = cp.Variable((len(scales), y.shape[1])), cp.Variable((1, y.shape[1]))
        eta = (self.X / scales) @ u + np.full((len(y), 1), 1.0 * self.intercept) @ b + self.offsets
        losses = {
            "gaussian": lambda: cp.square(y - eta)[:, 0],
            "binomial": lambda: (cp.logistic(eta) - cp.multiply(y, eta))[:, 0],
            "multinomial": lambda: cp.log_sum_exp(eta, axis=1) - cp.sum(cp.multiply(y, eta), axis=1),
            "poisson": lambda: (cp.exp(eta) - cp.multiply(y, eta) - y + xlogy(y, y))[:, 0],
        }[self.family]()
        v, limits = np.where(np.isinf(self.v), 0, self.v), []
        if self.kind == "matrix":
            values, vectors = np.linalg.eigh(v)
            omega = cp.sum_squares((vectors * np.sqrt(np.maximum(values, 0))).T @ u)
        elif self.kind == "groupl1":
            omega = sum(weight * cp.norm(u[self.groups == group], "fro") for group, weight in enumerate(v))
            limits += [u[j] == 0 for j in np.flatnonzero(np.isinf(self.v)[self.groups])]
        else:
            omega = cp.sum(v @ (self.mix[0] * cp.abs(u) + self.mix[1] * cp.square(u)))
            limits += [u[j] == 0 for j in np.flatnonzero(np.isinf(self.v))]
        for side, bound in zip((1, -1), self.bounds or (), strict=False):
            limits += [side * (u[j] - bound[j] * scales[j]) >= 0 for j in np.flatnonzero(np.isfinite(bound))]
        objective = cp.Minimize((self.weights @ losses + lam * omega) / self.weights.sum())
        return cp.Problem(objective, limits).solve("CLARABEL", canon_backend="SCIPY")
