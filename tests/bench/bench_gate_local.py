"""The inner loop: how long `gate --local` takes after a one-line edit to a Triton kernel."""

import argparse
import json
import re
import sys
import tempfile
import time
from collections import Counter
from datetime import datetime
from pathlib import Path

from support import has_gpu, kbenchd
from support.repository import Repository

TARGET_S = 20
OPERATOR = """import kbench

@kbench.operator(
    "softmax",
    params={"rows": 4096, "cols": 1024},
    tensors={"x": kbench.Input("rows", "cols"), "out": kbench.Output("rows", "cols")},
)
def softmax(x):
    return torch.softmax(x, -1)
"""
TRITON = f"""import torch
import triton
import triton.language as tl
{OPERATOR}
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
ON_HOST = f"""import torch
{OPERATOR}
@kbench.impl("softmax", "mine")
def mine(x):
    row = x.T
    e = torch.exp(row - row.amax(0))
    return (e / e.sum(0)).T
"""
# Each edit's verdict, and the text that it replaces with what. A change that is real takes the most
# attempts, and this one slows every case.
EDITS = {
    "cuda": [
        ("pass", "e / tl.sum(e)", "e * (1 / tl.sum(e))"),
        ("fail", "tl.exp(row - tl.max(row))", "tl.exp((row - tl.max(row)).to(tl.float64) / 3 * 3)"),
    ],
    "host": [
        ("pass", "e / e.sum(0)", "e / e.sum(dim=0)"),
        ("fail", "row = x.T", "row = [x.T.sort()[0], x.T][1]"),
    ],
}
# What has been going on, by the line of the run's log that ends it.
PHASES = {
    r"commit ": "taking the working tree, starting the queue",
    r"queued \d+ cases": "checking out, building, listing the cases",
    r"attempt \d+|job \d+ is done": "ending processes, judging",
    r"\S+ \[\d+/\d+\]": "the other cases",
}
ROUND_START = "starting processes, and each side's first case"


def make_project(folder: Path, kind: str) -> None:
    cols = [512, 1024, 2048, 4096, 8192] if kind == "cuda" else [16, 32, 48, 64, 80]
    cases = {"operator": "softmax", "params": {"rows": [2048, 4096], "cols": cols}}
    settings = {} if kind == "cuda" else {"min_change": "50%", "sample_time_s": 0.01}
    files = {
        "kbench.json": {"plugins": ["kernels.py"]},
        "suites/smoke.json": {"benchmarks": [cases | settings]},
        "kernels.py": TRITON if kind == "cuda" else ON_HOST,
    }
    Repository(folder).commit("Start", files)


def time_by_phase(log: str, start: float, end: float) -> dict[str, float]:
    spent: dict[str, float] = Counter()  # type: ignore[assignment]
    last, cases_in_round = start, 0
    for stamp, line in re.findall(r"^(\d{4}-\S+)Z (.*)", log, re.MULTILINE):
        phase = next((name for key, name in PHASES.items() if re.match(key, line)), None)
        if not phase:
            continue
        cases_in_round = cases_in_round + 1 if phase == "the other cases" else 0
        now = datetime.fromisoformat(f"{stamp}+00:00").timestamp()
        spent[ROUND_START if cases_in_round in (1, 2) else phase] += now - last
        last = now
    spent["reporting, stopping the queue"] = end - last
    return spent


def time_gate(title: str, scratch: Path, kind: str, logs: Path | None) -> tuple[str, float]:
    words = ["gate", "--local", "--base", "HEAD", "--format", "json"]
    start = time.time()
    done = kbenchd(
        *words,
        *(["--device", "host"] if kind == "host" else []),
        cwd=scratch / "lib",
        env={"XDG_CACHE_HOME": scratch / "cache"},
        timeout_s=1800,
    )
    end = time.time()
    if logs:
        with logs.open("a") as file:
            file.write(done.stderr)
    report = json.loads(done.stdout or "{}")
    if report.get("geomean_cases") != 10:
        sys.exit(f"the gate did not measure its cases:\n{done.stderr}{report.get('reasons')}")
    attempts = [item["attempts"] for item in report["items"]]
    ratios = [item["ratio"] for item in report["items"]]
    print(
        f"{title}: {report['gate']} in {end - start:.1f} s; {max(attempts)} rounds,"
        f" {sum(attempts)} attempts, ratios of {min(ratios):.3f} to {max(ratios):.3f}"
    )
    for phase, seconds in time_by_phase(done.stderr, start, end).items():
        print(f"  {seconds:5.1f} s  {phase}", flush=True)
    return report["gate"], end - start


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--host", action="store_true", help="PyTorch on the CPU, as a rehearsal")
    parser.add_argument("--logs", type=Path, help="append the gates' logs to this file")
    parser.add_argument("--keep", type=Path, help="work here, and go on from an earlier first gate")
    options = parser.parse_args()
    if not options.host and not has_gpu():
        print("skipped: no GPU; try --host")
        return 0
    kind, held = "host" if options.host else "cuda", True
    with tempfile.TemporaryDirectory() as temporary:
        scratch = options.keep or Path(temporary)
        if not (scratch / "lib").exists():
            make_project(scratch / "lib", kind)
            time_gate("the first gate", scratch, kind, options.logs)
        for expected, old, new in EDITS[kind]:
            source = ON_HOST if options.host else TRITON
            # Triton's cache goes by the text, so the comment makes this edit a new one.
            line = next(line for line in source.splitlines() if old in line)
            edited = source.replace(line, f"{line.replace(old, new)}  # {time.time()}")
            (scratch / "lib/kernels.py").write_text(edited)
            verdict, seconds = time_gate(f"after the edit `{new}`", scratch, kind, options.logs)
            held &= verdict == expected and seconds < TARGET_S
    print(f"target: a pass and then a fail, each in under {TARGET_S} s")
    return 0 if held or options.host else 1


if __name__ == "__main__":
    sys.exit(main())
