"""What only a whole process shows: pipes, signals, encodings and imports."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from shrinkwise.tables.delimited import BLOCK_BYTES

COMMAND = [sys.executable, "-m", "shrinkwise"]
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}


def test_help_imports_no_heavy_library():
    ran = subprocess.run([sys.executable, "-X", "importtime", *COMMAND[1:], "fit", "--help"], capture_output=True)
    imported = {line.rpartition("|")[2].strip() for line in ran.stderr.decode().splitlines()}
    assert b"--target COL" in ran.stdout
    assert "typer" in imported
    assert not imported & {"numpy", "polars", "rich"}


def test_standard_input_in_an_ascii_locale_and_with_no_needless_import(run):
    environment = os.environ | {"PYTHONPROFILEIMPORTTIME": "1", "PYTHONIOENCODING": "ascii", "LC_ALL": "C"}
    table = Path("houses.csv").read_bytes()
    ran = subprocess.run([*COMMAND, "fit", "-", "--target", "price"], input=table, capture_output=True, env=environment)
    assert (ran.returncode, ran.stdout.decode()) == (0, run("fit houses.csv --target price").out)
    assert b"scipy.linalg" in ran.stderr
    assert not [name for name in (b"pydantic", b"f2py", b"numba", b"matplotlib") if name in ran.stderr]


def test_redirected_input_is_not_overwritten(run):
    with open("houses.csv") as file:
        words = ["fit", "-", "--target", "price", "--out", "houses.csv"]
        ran = subprocess.run([*COMMAND, *words], stdin=file, capture_output=True)
    assert (ran.returncode, b"would overwrite an input" in ran.stderr) == (2, True)


def test_a_closed_pipe_is_quiet(run):
    run("fit houses.csv --target price --out model.json")
    with subprocess.Popen([*COMMAND, "predict", "model.json", "houses.csv"], **PIPES) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait(60)) == (b"", 141)


@pytest.mark.parametrize(("stop", "said"), [(signal.SIGINT, b"Interrupted.\n"), (signal.SIGTERM, b"")])
def test_a_signal_leaves_no_file(run, stop, said):
    run("fit houses.csv --target price --out model.json")
    with subprocess.Popen(
        [*COMMAND, "predict", "model.json", "-", "--out", "out.csv"],
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job inherits "ignore"
        **PIPES,
    ) as process:
        header, _, body = Path("houses.csv").read_bytes().partition(b"\n")
        process.stdin.write(header + b"\n" + body * (BLOCK_BYTES // 2 // len(body)))  # returns once it is reading
        assert len(os.listdir()) == 3
        time.sleep(0.2)
        process.send_signal(stop)
        assert (process.wait(20), process.stderr.read()) == (128 + stop, said)
    assert sorted(os.listdir()) == ["houses.csv", "model.json"]
