import multiprocessing
import os
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from numpy.testing import assert_allclose
from oracle import Case
from threadpoolctl import threadpool_info, threadpool_limits

import shrinkwise as sw

SHAPES = [("gaussian", "l2", 6000, 100), ("gaussian", "l1", 6000, 100), ("gaussian", "l1", 80, 2000)]
SHAPES += [("binomial", "l1", 6000, 50), ("binomial", "l1", 80, 2000)]


def curve(shape, threads=2):
    return Case.draw(0, *shape, plain=True).fit(threads=threads).validation.mean


def test_threads_and_concurrent_calls_change_nothing():
    alone = [curve(shape, threads=1) for shape in SHAPES]
    with threadpool_limits(2, "blas"), ThreadPoolExecutor(5) as pool:
        before = threadpool_info()
        together = list(pool.map(curve, SHAPES, [3] * 5))
        assert threadpool_info()[: len(before)] == before
    for first, second in zip(alone, together, strict=True):
        assert_allclose(first, second, rtol=1e-8)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_fit_after_a_fork():
    expected = curve(SHAPES[1])
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_allclose(pool.apply_async(curve, [SHAPES[1]]).get(60), expected)


LONG_FIT = """
import numpy as np, shrinkwise as sw
rng = np.random.default_rng(0)
X, y = rng.standard_normal(({shape})), rng.integers(0, 2, ({shape})[0])
sw.fit(X[:60, :400], y[:60], cv=2, {arguments})
print("ready", flush=True)
sw.fit(X, y, cv=1000, {arguments})
"""


@pytest.mark.skipif(os.name != "posix", reason="sends SIGINT")
@pytest.mark.parametrize(("shape", "arguments"), [("1500, 3000", "penalty='l1'"), ("4000, 300", "family='binomial'")])
def test_ctrl_c_ends_a_long_fit(shape, arguments):
    script = LONG_FIT.format(shape=shape, arguments=arguments)
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        try:
            assert process.stdout.readline() == b"ready\n"
            time.sleep(1)
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=20)[1].endswith(b"KeyboardInterrupt\n")
        finally:
            process.kill()


def run(script, **variables):
    done = subprocess.run([sys.executable, "-c", script], env=os.environ | variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def test_ridge_compiles_nothing_and_loads_no_front_end():
    script = "import sys, shrinkwise as sw; sw.fit([1, 2, 4], [1, 3, 4]); print(*sys.modules)"
    assert not {"numba", "polars", "matplotlib", "sklearn", "typer", "rich"} & set(run(script).split())


def test_an_install_with_nowhere_to_cache(tmp_path):
    """Files stand where each cache folder would go, which stops even root."""
    package = shutil.copytree(Path(sw.__file__).parent, tmp_path / "shrinkwise", ignore=lambda *_: ["__pycache__"])
    (blocked := package / "kernels" / "__pycache__").touch()
    script = "import shrinkwise as sw; print(sw.__file__, sw.fit([-1, 1], [-3, 3], penalty='l1', lam=4).coef)"
    nowhere = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(blocked))
    assert run(script, PYTHONPATH=str(tmp_path), **nowhere) == f"{package / '__init__.py'} [2.]"
