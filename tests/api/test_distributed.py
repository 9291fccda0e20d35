import os
import pickle

import numpy as np
import pytest
from known import base
from numpy.testing import assert_allclose, assert_array_equal
from scale_checks import FAMILY_CASES, GAUSSIAN, GRID, UNTIDY_CASES, assert_same_fit, only, table, untidy

import shrinkwise as sw

distributed = pytest.importorskip("distributed")
da, dd = pytest.importorskip("dask.array"), pytest.importorskip("dask.dataframe")
FEW_PASSES = {"lambdas": GRID[:2]}  # each takes a round trip


@pytest.fixture(scope="module")
def cluster():
    settings = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 60}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **settings) as cluster:
        yield cluster


@pytest.fixture
def client(cluster):
    with distributed.Client(cluster) as client:
        yield client


def arrays(X, y, rows=(1, 0, 32, 167, 200)):
    return da.from_array(X, chunks=(rows, 2)), da.from_array(y, chunks=70)


@pytest.mark.parametrize("case", GAUSSIAN)
def test_gaussian_arrays_with_no_client(case):
    X, y, _ = base(2, 400, 6)
    assert_same_fit(sw.fit(*arrays(X, y), **GAUSSIAN[case]), sw.fit(X, y, **GAUSSIAN[case]))


@pytest.mark.parametrize("arguments", [{}, {"penalty": "l1"}, {"basis": sw.Legendre(2), "cv": 3}])
def test_arrays_with_weights_and_an_offset(client, arguments):
    X, y, rng = base(2, 400, 6)
    weights, offset = rng.integers(0, 3, 400) * (np.arange(400) > 32), rng.random(400)
    model = sw.fit(*arrays(X, y), sample_weight=da.from_array(weights, chunks=150), offset=offset, **arguments)
    assert_same_fit(model, sw.fit(X, y, sample_weight=weights, offset=offset, **arguments))


def test_chunks_of_1_32_and_67_rows(client):
    X, y, _ = base(25, 100, 3)
    model = sw.fit(*arrays(X, y + 1000, (1, 32, 67)), lam=1e4, standardize=False)
    assert_allclose([*model.coef, model.intercept], [0.017818, -0.013258, 0.010480, 1002.950863], atol=1e-6)


@pytest.mark.parametrize("case", FAMILY_CASES)
def test_other_families(client, case):
    target, arguments = FAMILY_CASES[case]
    arguments = arguments | FEW_PASSES
    frame = only(target, table()).sort_values(target, ignore_index=True)
    assert_same_fit(sw.fit(dd.from_pandas(frame, 3), target, **arguments), sw.fit(frame, target, **arguments))


@pytest.mark.parametrize("case", ["leave-one-out", "basis", "grouped classes"])
def test_untidy_frames_with_an_empty_partition(client, case):
    target, arguments = UNTIDY_CASES[case]
    arguments = arguments | FEW_PASSES if target == "two" else arguments
    frame = only(target, untidy()).assign(keep=lambda frame: frame.index >= 150)
    lazy = dd.from_pandas(frame, 4)
    model = sw.fit(lazy[lazy.keep].drop(columns="keep"), target, **arguments)
    assert_same_fit(model, sw.fit(frame[150:].drop(columns="keep"), target, **arguments))


def test_targets_beside_a_frame_and_arrays_of_unknown_length():
    frame = only("y", table())
    lazy, expected = dd.from_pandas(frame, 5), sw.fit(frame, "y", penalty="l1")
    X = lazy.drop(columns="y")
    for y in (lazy.y, frame.y.to_numpy(), dd.from_pandas(frame.y, 2)):
        assert_same_fit(sw.fit(X, y, penalty="l1"), expected)
    assert_allclose(sw.fit(X.values, lazy.y.values, penalty="l1").validation.mean, expected.validation.mean)


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_a_path_is_read_by_the_workers(client, tmp_path, monkeypatch, kind):
    frame = only("y", untidy())
    for number, part in enumerate([frame[:77], frame[:0], frame[77:]]):
        getattr(part, f"to_{kind}")(tmp_path / f"part{number}.{kind}", index=False)
    expected = sw.fit(frame, "y", penalty="l1", lambdas=GRID)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("shrinkwise.tables.sources._pieces", None)  # this process can read no table
    assert_same_fit(sw.fit(f"*.{kind}", "y", penalty="l1", lambdas=GRID), expected)


@pytest.mark.parametrize("arguments", [{}, {"penalty": "l1"}, {"family": "binomial", "lam": 3000}])
def test_what_reaches_the_client_is_small_and_holds_no_row(client, monkeypatch, arguments):
    X = da.random.default_rng(0).standard_normal((20_000, 5), chunks=(2000, 5))
    X[:, 4] = 1.0 * (da.arange(20_000) == 3)  # leave-one-out sets a row of leverage 1 aside
    received, result = [], distributed.Future.result

    def recording(future, timeout=None):
        received.append(pickle.dumps(value := result(future, timeout)))
        return value

    monkeypatch.setattr(distributed.Future, "result", recording)
    sw.fit(X, 1.0 * (X[:, 0] + X[:, 1] ** 3 > 0), **arguments)
    assert 0 < max(map(len, received)) < 12_000  # one block has 80,000 bytes
    monkeypatch.undo()
    assert not any(row.tobytes() in message for row in X[:2000].compute() for message in received)


def test_predictions_stay_lazy(client, tmp_path):
    frame = only("two", untidy())
    model, X = sw.fit(frame, "two", lam=1), table()[["a", "b"]].to_numpy()
    lazy = dd.from_pandas(frame, 3)
    assert_array_equal(model.predict(lazy).compute(), model.predict(frame))
    assert_allclose(model.predict_proba(lazy).compute(), model.predict_proba(frame))

    def marked(block):
        (tmp_path / "computed").touch()
        return block

    model = sw.fit(X, X @ [[1, 2, 3], [4, 5, 6]], lam=1)
    predictions = model.predict(da.from_array(X, chunks=(250, 1)).map_blocks(marked, meta=X[:0]))
    assert (predictions.chunks, (tmp_path / "computed").exists()) == (((250, 250, 100), (3,)), False)
    assert_allclose(predictions.compute(), model.predict(X))
    with pytest.raises(sw.InputError, match="3 columns"):
        model.predict(da.zeros((10, 3)))


def test_bad_cells_are_placed(client):
    X, y, _ = base(2, 400, 6)
    X[321, 4] = np.nan
    with pytest.raises(sw.InputError, match="NaN at row 321, column 4"):
        sw.fit(*arrays(X, y))
    frame = only("y", table())
    frame.loc[450, "c"] = np.inf
    with pytest.raises(sw.InputError, match=r"'c' has inf in row 50 \(counting from 0\) of partition 2"):
        sw.fit(dd.from_pandas(frame, 3), "y")


@pytest.mark.parametrize(
    ("shape", "arguments", "message"),
    [
        ((10**7, 200_000), {"penalty": "l1"}, r"200,000 terms in 10 folds need 14,080.1 GB"),
        ((10**7, 3), {"basis": sw.Orthonormal(2)}, "needs all rows"),
        ((10**7, 3), {"family": "binomial", "metric": "auc"}, "ranks all rows"),
        ((10**7, 3), {"family": "binomial", "cv": "loo"}, "closed form only"),
        ((10**7, 3), {"family": "binomial", "penalty": sw.L2(matrix=np.eye(3) + 1)}, "penalty matrix"),
        ((10**7, 3), {"family": "poisson", "penalty": "l0"}, "gaussian family only"),
        ((10**7 + 1, 3), {}, "but X has 10,000,001 rows"),
    ],
)
def test_refusals_come_before_any_block_is_computed(shape, arguments, message):
    X = da.zeros(shape, chunks=(10**6, -1)).map_blocks(lambda block: 1 / 0, meta=np.zeros((0, 0)))
    with pytest.raises(sw.InputError, match=message):
        sw.fit(X, da.zeros(10**7), **arguments)


def test_a_killed_worker_does_not_change_the_answer(client, monkeypatch):
    from shrinkwise.api.distributed import DaskParts

    frame, arguments = only("two", table()), {"penalty": "l1", "cv": 3, **FEW_PASSES}
    passes, reduce, killed = [], DaskParts.reduce, []

    def killing(parts, work, workers):
        passes.append(work)
        if len(passes) == 5:  # by now the workers hold the encoded rows
            victim = max(client.has_what().items(), key=lambda held: len(held[1]))[0]
            killed.append(client.run(os.getpid, workers=[victim])[victim])
            os.kill(killed[0], 9)
        return reduce(parts, work, workers)

    monkeypatch.setattr(DaskParts, "reduce", killing)
    assert_same_fit(sw.fit(dd.from_pandas(frame, 6), "two", **arguments), sw.fit(frame, "two", **arguments))
    assert killed[0] not in client.run(os.getpid).values()
