"""Judge answers from their coefficients alone, in plain NumPy."""

import numpy as np
from case import Answer, Case
from scipy.special import logsumexp, xlogy

TOLERANCE = 1e-6
PEER_TOLERANCE = 1e-2  # a peer further than this from our optimum has solved some other problem


def in_sample_error(case: Case, eta: np.ndarray) -> float:
    """E_in from the linear predictor, rows × classes."""
    y, first = case.y, eta[:, 0]
    if case.family == "gaussian":
        return np.mean((y - first) ** 2)
    if case.family == "binomial":
        return np.mean(np.logaddexp(0, first) - y * first)
    if case.family == "poisson":
        return np.mean(np.exp(first) - y + xlogy(y, y) - y * first)
    return np.mean(logsumexp(eta, axis=1) - eta[np.arange(len(y)), y.astype(int)])


def null_error(case: Case) -> float:
    mean = case.y.mean()
    if case.family == "multinomial":
        eta = np.log(np.bincount(case.y.astype(int)))
    elif case.family == "binomial":
        eta = np.log([mean / (1 - mean)])
    else:
        eta = [mean if case.family == "gaussian" else np.log(mean)]
    return in_sample_error(case, np.tile(eta, (len(case.y), 1)))


def omega(case: Case, coef: np.ndarray) -> float:
    if case.group_size > 1:
        return np.sqrt(case.group_size) * np.linalg.norm(coef.reshape(-1, case.group_size), axis=1).sum()
    return case.l1_ratio * np.abs(coef).sum() + (1 - case.l1_ratio) * np.sum(coef**2)


def scores(case: Case, answer: Answer) -> dict[str, float]:
    """Over the null error: E_aug by row of the path, E_in by subset size, or the least LOO error."""
    if case.task == "loo":
        return {"loo": answer["e_val"].item() / np.mean(case.y.var(axis=0))}
    n, p = case.X.shape
    by_size = case.task.startswith("subset")
    rows = np.asarray(answer.get("rows", range(case.size + 1 if by_size else len(case.lambdas))), int)
    coefs = answer["coefs"].reshape(len(rows), -1, p)  # a path that stopped early fails here
    etas = (case.X @ coefs.reshape(-1, p).T + answer["intercepts"]).reshape(n, len(rows), -1)
    null, result = null_error(case), {}
    for row, coef, eta in zip(rows, coefs, etas.transpose(1, 0, 2), strict=True):
        if by_size and np.count_nonzero(coef) > row:
            raise ValueError(f"the subset of size {row} has {np.count_nonzero(coef)} terms")
        penalty = 0 if by_size else case.lambdas[row] / n * omega(case, coef)
        result[str(row)] = float(in_sample_error(case, eta) + penalty) / null
    if not np.isfinite(list(result.values())).all():
        raise ValueError("the answer is not finite")
    return result


def disagreement(task: str, ours: dict[str, float], theirs: dict[str, float]) -> str:
    """Empty where the answers agree."""
    excess = np.array([ours[row] - theirs[row] for row in theirs])
    if excess.max() > TOLERANCE:
        return f"ours is worse by {excess.max():.1e}"
    allowed = {"loo": TOLERANCE, "subsets": TOLERANCE, "subset": np.inf}.get(task, PEER_TOLERANCE)
    return f"the peer's is worse by {-excess.min():.1e}" if -excess.min() > allowed else ""
