"""Run the contestants of one workload, each in a process of its own, and judge the outcome."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from dataclasses import asdict, dataclass, field
from pathlib import Path

import agreement
import numpy as np
import peers
from case import Case
from table import Row
from workloads import WORKLOADS

LONGEST_SECONDS = 300.0
SEARCH_LIMIT_SECONDS = 10.0  # the default time limit of a subset search


@dataclass
class Result:
    name: str
    mode: str
    failure: str = ""
    seconds: float = np.inf
    memory: float = 0.0  # as a multiple of X
    gap: float = 0.0
    scores: dict[str, float] = field(default_factory=dict)


def supervise(command: list[str], mode: peers.Mode, cap: float) -> str:
    """Run a contestant, and cut it off if its first timed call takes over `cap` seconds. Returns any failure."""
    cores = sorted(os.sched_getaffinity(0))[: mode.workers * mode.blas_threads]
    with subprocess.Popen(
        command,
        env=peers.variables(mode.blas_threads),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: os.sched_setaffinity(0, cores),
    ) as process:

        def stop() -> None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)

        timer, output = threading.Timer(cap, stop), [""]
        try:
            for line in map(str.strip, process.stdout):
                if line == "ready":
                    timer.start()
                elif line == "timed":
                    timer.cancel()
                elif line and line != "Execution halted":
                    output.append(line)
            process.wait()
        finally:
            expired = timer.finished.is_set()
            timer.cancel()
            stop()
            if timer.is_alive():
                timer.join()
    if process.returncode == -signal.SIGKILL and expired:
        return f"cut off at {cap:.3g} s"
    return f"failed: {output[-1][:160] or f'exit status {process.returncode}'}" if process.returncode else ""


def attempt(name: str, mode: peers.Mode, case: Case, folder: Path, cap: float = LONGEST_SECONDS) -> Result:
    shutil.rmtree(folder / "answer", ignore_errors=True)
    (folder / "answer").mkdir()
    result = Result(name, mode.label, supervise([*peers.command(name), str(folder), str(mode.workers)], mode, cap))
    if not result.failure:
        answer = {file.name: np.fromfile(file) for file in (folder / "answer").iterdir()}
        try:
            result.scores = agreement.scores(case, answer)
        except ValueError as error:
            result.failure = f"failed: unusable answer: {error}"
        else:
            result.seconds = answer["seconds"].item()
            result.memory = max(answer["memory"].item(), 0) / case.nbytes()
            result.gap = answer["gap"].item() if "gap" in answer else 0.0
    outcome = result.failure or f"{result.seconds:.3g} s, mean objective {np.mean(list(result.scores.values())):.7f}"
    print(f"    {name}, {mode.label}: {outcome}", file=sys.stderr)
    return result


def race_peers(name: str, case: Case, folder: Path) -> list[Result]:
    """Time every peer in every mode, and remember those that finish."""
    results: list[Result] = []
    for peer in filter(peers.command, WORKLOADS[name].peers.split()):
        for mode in peers.modes(peer, case.task):
            best = min((result.seconds for result in results), default=np.inf)
            results.append(attempt(peer, mode, case, folder, min(1.2 * best + 0.5, LONGEST_SECONDS)))
    finished = [result for result in results if not result.failure]
    if finished:
        record(name).parent.mkdir(parents=True, exist_ok=True)
        record(name).write_text(json.dumps([asdict(result) for result in finished]))
    return results


def record(name: str) -> Path:
    return peers.HOME / "remembered" / f"{name}.json"


def remembered(name: str) -> list[Result]:
    return [Result(**saved) for saved in json.loads(record(name).read_text())] if record(name).exists() else []


def fault(name: str, task: str, ours: Result, rivals: list[Result]) -> str:
    if ours.failure:
        return ours.failure
    if not ours.gap <= agreement.TOLERANCE:
        return f"gap {ours.gap:.1e}"
    for rival in rivals:
        if difference := agreement.disagreement(task, ours.scores, rival.scores):
            return f"differs from {rival.name}: {difference}"
    allowed = WORKLOADS[name].memory
    return f"memory over {allowed:g}× X" if allowed and ours.memory > allowed else ""


def race(name: str, time_ours: bool, time_peers: bool) -> Row:
    workload = WORKLOADS[name]
    row = Row(name, workload.target)
    try:
        case = workload.case()
    except FileNotFoundError as error:
        row.skipped = f"no {Path(error.filename).name}"
        return row
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        case.save(folder)
        results = race_peers(name, case, folder) if time_peers else remembered(name)
        ours = attempt("shrinkwise", peers.BLAS, case, folder) if time_ours else None
    rivals = [result for result in results if not result.failure]
    yardsticks = remembered(workload.peers_from) if workload.peers_from else rivals
    if best := min(yardsticks, key=lambda result: result.seconds, default=None):
        row.peer = f"{best.name} on {workload.peers_from}" if workload.peers_from else f"{best.name}, {best.mode}"
        row.peer_seconds = best.seconds
    elif not workload.peers and not workload.peers_from:
        row.peer, row.peer_seconds = "the time limit", SEARCH_LIMIT_SECONDS
    if broken := sorted({result.name for result in results if result.failure.startswith("failed")}):
        row.peer += f" ({', '.join(broken)} failed)"
    if ours:
        row.fault = fault(name, case.task, ours, rivals)
    if ours and not ours.failure:
        row.seconds, row.memory = ours.seconds, f"{ours.memory:.2f}"
    if best and not workload.peers_from:
        row.memory += f" ({best.memory:.2f})"
    return row
