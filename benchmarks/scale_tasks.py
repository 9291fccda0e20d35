"""The processes that scale.py measures. Each prints one JSON object, and imports only what it needs."""

import json
import re
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

WORKERS, BLOCKS = 2, 2  # a block for each worker suits the peer best
PEER_SECONDS = 20  # for one λ


def best_of(count: int, work: Callable[[], Any]) -> tuple[float, Any]:
    times = []
    for _ in range(count):
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return min(times), result


def write(folder: str, files: str, rows: str, columns: str) -> dict:
    import polars as pl
    from generators import ar

    rng = np.random.default_rng(0)
    weights = rng.standard_normal(int(columns)) * (np.arange(int(columns)) % 3 == 0)
    for number in range(int(files)):
        X = ar(0.7)(rng, int(rows), int(columns))
        frame = pl.DataFrame({f"x{j}": column for j, column in enumerate(X.T)})
        frame.with_columns(y=X @ weights + 2 * rng.standard_normal(len(X))).write_parquet(f"{folder}/{number}.parquet")
    return {}


def read(pattern: str) -> dict:
    """Polars decodes every cell on all cores, and keeps none."""
    import polars as pl

    return {"seconds": best_of(3, lambda: sum(frame.height for frame in pl.scan_parquet(pattern).collect_batches()))[0]}


def stream(pattern: str) -> dict:
    import shrinkwise as sw

    seconds, model = best_of(3, lambda: sw.fit(pattern, "y", penalty="l1"))
    peak = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return {"seconds": seconds, "rows": model.rows, "peak": 1024 * int(peak[0])}


@contextmanager
def on_cluster(data: Any) -> Iterator[tuple[Any, Any]]:
    """X and y, held by the workers before any clock starts."""
    import dask.array as da
    from distributed import Client, LocalCluster

    settings = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 40}
    with LocalCluster(n_workers=WORKERS, threads_per_worker=1, **settings) as cluster, Client(cluster) as client:
        homes, arrays = list(client.nthreads()), []
        for name in ("X", "y"):
            blocks = [
                da.from_delayed(client.scatter(block, workers=[homes[at % WORKERS]]), block.shape, float)
                for at, block in enumerate(np.array_split(data[name], BLOCKS))
            ]
            arrays.append(da.concatenate(blocks).map_blocks(np.array).persist())  # scattered blocks are unaligned
        yield arrays[0], arrays[1]


def cluster(path: str, family: str) -> dict:
    import shrinkwise as sw

    data = np.load(path)
    settings = {"family": family, "penalty": "l1", "intercept": False, "standardize": False}
    with on_cluster(data) as (X, y):
        sw.fit(X, y, lam=data["lambdas"][5], **settings)  # imports and compiling
        seconds, model = best_of(2, lambda: sw.fit(X, y, lambdas=data["lambdas"], cv=10, **settings))
    return {"seconds": seconds, "coefs": model.path.coefs.tolist()}


def peer(path: str, family: str, solver: str) -> dict:
    """Its objectives are the sum of the losses plus λ·Σ|w|, which is the scale of λ here."""
    from dask_glm import algorithms, families

    data, solve = np.load(path), getattr(algorithms, solver)
    settings = {"family": families.Normal if family == "gaussian" else families.Logistic, "normalize": False}

    def path_or_none() -> list | None:
        coefs = []
        try:
            for lam in data["some"]:
                signal.alarm(PEER_SECONDS)
                coefs.append(solve(X, y, lamduh=lam, **settings).tolist())
        except KeyboardInterrupt:
            return None
        signal.alarm(0)
        return coefs

    signal.signal(signal.SIGALRM, signal.default_int_handler)
    with on_cluster(data) as (X, y):
        solve(X, y, lamduh=1.0, max_iter=1, **settings)
        seconds, coefs = best_of(1, path_or_none)
    return {"seconds": seconds, "coefs": coefs}


if __name__ == "__main__":
    print(
        json.dumps({task.__name__: task for task in (write, read, stream, cluster, peer)}[sys.argv[1]](*sys.argv[2:]))
    )
