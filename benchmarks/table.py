"""The Markdown report."""

import os
import platform
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from peers import variables

HEADER = """\
| workload | shrinkwise, s | fastest peer | peer, s | ratio | target | result | extra memory / X (peer's) |
|---|--:|---|--:|--:|--:|---|--:|"""

NOTES = """\
Ratio: the peer's time over ours. CV is 10 folds and the full-data fit; the peers hold λ/N fixed across folds and \
shrinkwise holds λ. Extra memory is the growth of the resident peak in one call, without forked workers."""

DESCRIBE = """
import numpy, scipy.linalg, threadpoolctl, importlib.metadata as m
print(*(f"{name} {m.version(name)}" for name in ("shrinkwise", "numpy", "scipy", "numba")), sep=", ", end="; BLAS: ")
pools = [pool for pool in threadpoolctl.threadpool_info() if pool["user_api"] == "blas"]
print(*sorted({f"{p['internal_api']} {p['version']} ({p.get('architecture')} kernel)" for p in pools}), sep=", ")
"""


@dataclass
class Row:
    name: str
    target: float
    seconds: float | None = None
    peer: str = ""
    peer_seconds: float | None = None
    fault: str = ""  # a failure, a wrong answer or a broken budget, which no speed makes up for
    memory: str = ""
    skipped: str = ""

    def ratio(self) -> float | None:
        return self.peer_seconds / self.seconds if self.seconds and self.peer_seconds else None

    def missed(self) -> bool:
        ratio = self.ratio()
        return bool(self.fault) or (ratio is not None and ratio < self.target)

    def __str__(self) -> str:
        if self.skipped or self.fault:
            result = f"skipped: {self.skipped}" if self.skipped else f"**{self.fault}**"
        else:
            result = "not compared" if self.ratio() is None else "**missed**" if self.missed() else "met"
        ours, theirs = number(self.seconds), number(self.peer_seconds)
        ratios = number(self.ratio(), "×"), number(self.target, "×")
        cells = self.name, ours, self.peer, theirs, *ratios, result.replace("|", "\\|"), self.memory
        return f"| {' | '.join(cells)} |"


def number(value: float | None, unit: str = "") -> str:
    return "" if value is None else f"{float(f'{value:.3g}'):g}{unit}"


def machine() -> str:
    processor = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()) or [platform.machine()]
    software = subprocess.run([sys.executable, "-c", DESCRIBE], env=variables(), capture_output=True, text=True).stdout
    cores = len(os.sched_getaffinity(0))
    return f"{processor[0]}, {cores} cores used; Python {platform.python_version()}, {software.strip()}"
