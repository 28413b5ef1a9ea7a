"""The inner loop: how long `gate --local` takes after a one-line edit to a Triton kernel.

Exits with 1 for a wrong verdict. The times depend too much on the machine's CPUs to be judged.
"""

import json
import re
import sys
import tempfile
import time
from collections import Counter
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from support import has_gpu, kbenchd
from support.repository import Repository

KERNELS = """import kbench
import torch
import triton
import triton.language as tl

@kbench.operator(
    "softmax",
    params={"rows": 4096, "cols": 1024},
    tensors={"x": kbench.Input("rows", "cols"), "out": kbench.Output("rows", "cols")},
)
def softmax(x):
    return torch.softmax(x, -1)

@triton.jit
def kernel(x, out, cols, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    at = tl.program_id(0) * cols + i
    row = tl.load(x + at, i < cols, other=-float("inf"))
    e = tl.exp(row - tl.max(row))
    tl.store(out + at, e / tl.sum(e), i < cols)

@kbench.impl("softmax", "mine")
def mine(x, out, rows, cols):
    kernel[(rows,)](x, out, cols, BLOCK=triton.next_power_of_2(cols))
"""
# The short kernels are `cpu_bound`, so that the gate also judges their time on the CPU.
SUITES = {
    "long": {"rows": [12288, 16384], "cols": [4096, 5120, 6144, 7168, 8192]},
    "short": {"rows": [2048, 4096], "cols": [512, 1024, 2048, 4096, 8192]},
}


class Edit(NamedTuple):
    title: str
    suite: str
    verdict: str
    new: str


# Each edit is new, so that its gate has to build it and compile its kernels.
EDITED = "row - tl.max(row)"
EDITS = [
    Edit("long kernels, as fast as before", "long", "pass", "row - (tl.max(row) + 1)"),
    Edit("short kernels, all slower", "short", "fail", f"({EDITED}).to(tl.float64) / 3 * 3"),
    Edit("short kernels, as fast as before", "short", "pass", "row - (tl.max(row) + 2)"),
]
# What has been going on, by the line of the run's log that ends it.
PHASES = {
    r"commit ": "taking the working tree, starting the queue",
    r"queued \d+ cases": "checking out, building, listing the cases",
    r"attempt \d+": "ending processes and judging, between rounds",
    r"job \d+ is done": "the same after the last round, with counters and SASS unless it passes",
    r"\S+ \[\d+/\d+\]": "the other cases",
}
FIRST_START = "starting the first round: imports, contexts, and each side's first case"
LATER_START = "starting the later rounds likewise, mostly from spare processes"


def make_project(folder: Path) -> None:
    suites = {
        f"suites/{name}.json": {"benchmarks": [{"operator": "softmax", "params": params}]}
        for name, params in SUITES.items()
    }
    files = {"kbench.json": {"plugins": ["kernels.py"]}, "kernels.py": KERNELS}
    Repository(folder).commit("Start", files | suites)


def time_by_phase(log: str, start: float, end: float) -> dict[str, float]:
    spent: dict[str, float] = Counter()  # type: ignore[assignment]
    last, cases_in_round = start, 0
    for stamp, line in re.findall(r"^(\d{4}-\S+)Z (.*)", log, re.MULTILINE):
        phase = next((name for key, name in PHASES.items() if re.match(key, line)), None)
        if not phase:
            continue
        cases_in_round = cases_in_round + 1 if phase == "the other cases" else 0
        now = datetime.fromisoformat(f"{stamp}+00:00").timestamp()
        starting = LATER_START if PHASES[r"attempt \d+"] in spent else FIRST_START
        spent[starting if cases_in_round in (1, 2) else phase] += now - last
        last = now
    spent["reporting, stopping the queue"] = end - last
    return spent


def time_gate(title: str, scratch: Path, suite: str) -> str:
    words = ["gate", "--local", suite, "--base", "HEAD", "--format", "json"]
    env = {"XDG_CACHE_HOME": scratch / "cache"}
    start = time.time()
    done = kbenchd(*words, cwd=scratch / "lib", env=env, timeout_s=1800)
    end = time.time()
    report = json.loads(done.stdout or "{}")
    if report.get("geomean_cases") != 10:
        sys.exit(f"the gate did not measure its cases:\n{done.stderr}{report.get('reasons')}")
    timed = [item for item in report["items"] if item.get("metric", "time") == "time"]
    attempts = [item["attempts"] for item in timed]
    ratios = [item["ratio"] for item in timed]
    print(
        f"{title}: {report['gate']} in {end - start:.1f} s; {max(attempts)} rounds,"
        f" {sum(attempts)} attempts, ratios of {min(ratios):.3f} to {max(ratios):.3f}"
    )
    for phase, seconds in time_by_phase(done.stderr, start, end).items():
        print(f"  {seconds:5.1f} s  {phase}", flush=True)
    return str(report["gate"])


def time_edit(scratch: Path, edit: Edit) -> bool:
    (scratch / "lib/kernels.py").write_text(KERNELS.replace(EDITED, edit.new))
    return time_gate(edit.title, scratch, edit.suite) == edit.verdict


def main() -> int:
    if not has_gpu():
        print("skipped: no GPU")
        return 0
    with tempfile.TemporaryDirectory() as temporary:
        scratch = Path(temporary)
        make_project(scratch / "lib")
        for suite in SUITES:
            time_gate(f"the first gate of the {suite} kernels", scratch, suite)
        held = [time_edit(scratch, edit) for edit in EDITS]
    print(f"{sum(held)} of {len(held)} edits got the right verdict")
    return 0 if all(held) else 1


if __name__ == "__main__":
    sys.exit(main())
