"""One problem as every contestant sees it, and its form on disk: raw arrays, which R and any NumPy can read."""

import json
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse

Answer = dict[str, Any]  # "coefs" and "intercepts", one row per λ or size; or "e_val"; and "gap" where it is known


@dataclass(frozen=True)
class Case:
    """Data, candidates and folds. λ is on shrinkwise's scale: E_in + (λ / N) Ω."""

    X: Any
    y: np.ndarray
    task: str  # "loo", "cv", "path", "fit" (one λ), "subsets" (every size up to `size`) or "subset" (that one)
    family: str = "gaussian"
    l1_ratio: float = 1.0  # 0 is ridge
    group_size: int = 1  # consecutive columns in a group of the group lasso
    size: int = 0
    time_limit: float = 0.0  # for a subset search; 0 is the default limit
    frame: str = ""  # the library whose frame holds X for shrinkwise
    lambdas: np.ndarray = field(default_factory=lambda: np.zeros(0))
    fold_of_row: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int32))

    def folds(self) -> list[tuple[np.ndarray, np.ndarray]]:
        tests = (self.fold_of_row == fold for fold in np.unique(self.fold_of_row))
        return [(np.flatnonzero(~test), np.flatnonzero(test)) for test in tests]

    def peer_scale(self) -> tuple[np.ndarray, float]:
        """The peers' λ and α in deviance / 2N + λ (α |w| + (1 − α) w² / 2)."""
        ridge_part = 2 * (1 - self.l1_ratio)
        total = self.l1_ratio + ridge_part
        return self.lambdas * total / (len(self.y) * (2 if self.family == "gaussian" else 1)), self.l1_ratio / total

    def nbytes(self) -> int:
        X = self.X
        return X.data.nbytes + X.indices.nbytes + X.indptr.nbytes if scipy.sparse.issparse(X) else X.nbytes

    def save(self, folder: Path) -> None:
        """Write the arrays as NAME.bin, the rest as case.json, and what R needs as case.dcf."""
        settings = {item.name: getattr(self, item.name) for item in fields(self)}
        arrays = {name: settings.pop(name) for name in ("X", "y", "lambdas", "fold_of_row")}
        if scipy.sparse.issparse(self.X):
            layout = "csc"
            arrays |= {"X": self.X.data, "indices": self.X.indices, "indptr": self.X.indptr}
        else:
            layout = "C" if self.X.flags.c_contiguous else "F"
            arrays["X"] = self.X.ravel(layout)
        arrays["peer_lambdas"], alpha = self.peer_scale()
        for name, array in arrays.items():
            array.astype(np.int32 if name in INTEGERS else np.float64, copy=False).tofile(folder / f"{name}.bin")
        rows, columns = self.X.shape
        (folder / "case.json").write_text(json.dumps([settings, layout, self.X.shape, self.y.shape]))
        for_r = settings | {"layout": layout, "rows": rows, "columns": columns, "alpha": alpha}
        (folder / "case.dcf").write_text("".join(f"{name}: {value}\n" for name, value in for_r.items()))

    @classmethod
    def load(cls, folder: Path) -> "Case":
        def read(name: str) -> np.ndarray:
            return np.fromfile(folder / f"{name}.bin", np.int32 if name in INTEGERS else np.float64)

        settings, layout, shape, y_shape = json.loads((folder / "case.json").read_text())
        if layout == "csc":
            X = scipy.sparse.csc_matrix((read("X"), read("indices"), read("indptr")), shape)
        else:
            X = read("X").reshape(shape, order=layout)
        return cls(X, read("y").reshape(y_shape), lambdas=read("lambdas"), fold_of_row=read("fold_of_row"), **settings)


INTEGERS = ("indices", "indptr", "fold_of_row")
