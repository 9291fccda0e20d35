"""Time one Python contestant in this process: contestant.py MODULE FOLDER WORKERS.

It prints "ready" and "timed" around its first timed run, so that the parent can cut it off, and leaves its results
in FOLDER/answer as raw float64 arrays. contestant.R does the same for the R peers.
"""

import ctypes
import gc
import importlib
import re
import sys
import time
from pathlib import Path

import numpy as np
from case import Case

REPEAT_SECONDS = 1.0


def memory(field: str) -> int:
    return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024


def reset_peak_memory() -> int:
    """Hand freed memory back, so that reusing it counts, and restart the high-water mark from what remains."""
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    return memory("VmRSS")


def main(module: str, folder: Path, workers: int) -> None:
    contestant = importlib.import_module(f"contestants.{module}")
    case = Case.load(folder)
    call = contestant.call(case, workers)

    def timed() -> tuple[float, object]:
        start = time.perf_counter()
        result = call()
        return time.perf_counter() - start, result

    if module.startswith("ours"):  # compiles or loads the kernels
        call()
    before = reset_peak_memory()
    print("ready", flush=True)
    first, result = timed()
    print("timed", flush=True)
    extra = memory("VmHWM") - before
    times = [first]
    while sum(times) < REPEAT_SECONDS:
        times.append(timed()[0])
    for name, value in (contestant.answer(case, result) | {"seconds": min(times), "memory": extra}).items():
        np.asarray(value, np.float64).tofile(folder / "answer" / name)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), int(sys.argv[3]))
