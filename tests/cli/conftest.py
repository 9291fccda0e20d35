import csv
import io
import json
import shlex
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest

from shrinkwise.cli import main

HOUSES = Path(__file__).parents[2] / "examples" / "houses.csv"


@dataclass
class Ran:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out, parse_constant=pytest.fail)

    @property
    def rows(self):
        assert self.status == 0, self.err
        return list(csv.DictReader(io.StringIO(self.out)))

    @property
    def refusal(self):
        """The one message of a command that was given bad input."""
        assert (self.status, self.out, self.err.count("\n")) == (2, "", 1), self.err
        return self.err


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs a command line in this process, in a folder that holds houses.csv."""
    monkeypatch.chdir(tmp_path)
    shutil.copy(HOUSES, tmp_path)

    def run(line, *words):
        return Ran(main([*shlex.split(line), *map(str, words)]), *capsys.readouterr())

    return run
