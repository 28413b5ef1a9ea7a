"""Runs every CUDA impl under Compute Sanitizer, and checks the answers that it gives there."""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from support import has_gpu, json_lines
from support.runner import RUNNER, Runner
from support.selftest import ON_A_GPU
from support.small_cases import Params, small_cases

# Without padding, a stray access could land in the next tensor and be legal.
TOOLS = {"memcheck": ["--padding", "4096"], "racecheck": []}
# The impl of `faulty` that each tool must object to, and how. Silence means that it is not looking.
PLANTED = {
    "memcheck": ("overrun", "Invalid __global__ write"),
    "racecheck": ("shared_race", "Race reported"),
}
# An impl that is there to show the skip for want of shared memory.
TOO_LARGE = "nine_stages"
# The runner's own kernels would take most of the time, so they are watched under one operator.
RUNNER_KERNELS = [
    "fill_elements",
    "draw_elements",
    "scan_elements",
    "copy_spot_elements",
    "compare_block",
]
WATCHES_THE_RUNNER = "rewrite"
CLEAN = re.compile(r"ERROR SUMMARY: 0 errors|RACECHECK SUMMARY: 0 hazards")
# Such as that the tool has lost track of barriers, which its summary may not count.
DOUBT = re.compile(r"^=+ (Warning|Error)", re.MULTILINE)


@dataclass
class Findings:
    outcomes: list[Any] = field(default_factory=list)  # of the first cases, in order
    complaints: list[str] = field(default_factory=list)


@dataclass
class Sanitizer:
    tool: str
    kind: str
    timeout_s: int
    more_options: list[str]

    def command(self) -> list[str]:
        # The runner reports failed calls itself, and expects some.
        options = ["--tool", self.tool, *TOOLS[self.tool], "--report-api-errors", "no"]
        options += ["--print-limit", "10", "--show-backtrace", "device"]
        options += ["--max-connections", "64"]  # each job takes a port
        options += ["--target-processes", "all", *self.more_options]
        runner = ["/bin/sh", "-c", '"$0" <requests >replies', str(RUNNER)]
        limit = ["timeout", "--kill-after=5", str(self.timeout_s)]
        return [*limit, "compute-sanitizer", *options, *runner]

    def converse(self, requests: list[Any], found: Findings) -> list[Any]:
        """Through files, which keeps the protocol apart from what the tool prints."""
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "requests").write_text("".join(json.dumps(r) + "\n" for r in requests))
            Path(folder, "replies").touch()
            done = subprocess.run(
                self.command(),
                cwd=folder,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                errors="replace",
                check=False,
            )
            replies = json_lines(Path(folder, "replies").read_text())
        if done.returncode != 0 or not CLEAN.search(done.stdout) or DOUBT.search(done.stdout):
            ending = "ran out of time" if done.returncode == 124 else f"exited {done.returncode}"
            found.complaints.append(f"{self.tool} {ending}:\n{done.stdout}{done.stderr}")
        return replies

    def run(self, cases: list[Params]) -> Findings:
        """It stops at a case that spoils the runner, which is a failure in any event."""
        found = Findings()
        requests: list[Any] = [
            {"request": "hello", "protocol": 1},
            {"request": "open", "kind": self.kind, "use": "sanitizing"},
        ]
        for case in cases:
            requests += [{"request": "prepare", **case}, {"request": "check"}]
        replies = self.converse(requests, found)
        found.complaints += [reply["error"] for reply in replies[:2] if "error" in reply]
        for prepared, checked in zip(replies[2::2], replies[3::2], strict=False):
            outcome = checked if prepared.get("ready") else prepared
            found.outcomes.append(outcome.get("result") or {"message": outcome["error"]})
            if "result" not in outcome or outcome.get("restart"):
                break
        if len(found.outcomes) < len(cases):
            left = cases[len(found.outcomes) :]
            found.complaints.append(f"{len(left)} cases did not end, the first being {left[0]}")
        return found


def is_acceptable(impl: str, result: Any) -> bool:
    """An impl that is shipped as a warning may give any verdict."""
    if "verdict" not in result:
        too_large = impl == TOO_LARGE and result.get("reason") == "shared_memory"
        return bool(too_large or result.get("reason") == "unsupported")
    return result["verdict"] in ("pass", "unchecked") or impl in ON_A_GPU


def check_operator(sanitizer: Sanitizer, operator: Any) -> tuple[str, list[str]]:
    impls = [impl["name"] for impl in operator["impls"] if sanitizer.kind in impl["kinds"]]
    prefetched = sanitizer.tool == "memcheck"
    cases = [case for impl in impls for case in small_cases(operator, impl, prefetched=prefetched)]
    found = sanitizer.run(cases)
    launched = dict.fromkeys(impls, 0)
    for case, result in zip(cases, found.outcomes, strict=False):
        launched[case["impl"]] += "verdict" in result
        if not is_acceptable(case["impl"], result):
            found.complaints.append(f"{case['impl']} {case['params']}: {result.get('message')}")
    found.complaints += [
        f"{impl} was never launched" for impl in impls if not launched[impl] and impl != TOO_LARGE
    ]
    counts = ", ".join(f"{count} of {impl}" for impl, count in launched.items())
    unsupported = sum(result.get("reason") == "unsupported" for result in found.outcomes)
    return f"launched {counts}; {unsupported} unsupported", found.complaints


def check_planted(sanitizer: Sanitizer, operator: Any) -> tuple[str, list[str]]:
    impl, objection = PLANTED[sanitizer.tool]
    complaints = sanitizer.run([{"operator": operator["name"], "impl": impl}]).complaints
    if any(objection in complaint for complaint in complaints):
        return f"found the fault planted in {impl}", []
    return f"missed the fault planted in {impl}", complaints or ["it reported nothing"]


def check(sanitizer: Sanitizer, operator: Any) -> bool:
    started = time.monotonic()
    if operator["name"] != WATCHES_THE_RUNNER:
        skips = [
            word for name in RUNNER_KERNELS for word in ("--kernel-name-exclude", f"kns={name}")
        ]
        sanitizer = replace(sanitizer, more_options=sanitizer.more_options + skips)
    how = check_planted if operator["name"] == "faulty" else check_operator
    summary, complaints = how(sanitizer, operator)
    heading = f"{'FAILED' if complaints else 'ok'}: {sanitizer.tool} {operator['name']}: {summary}"
    lines = [f"{heading} ({time.monotonic() - started:.0f} s)", *complaints]
    print("".join(f"{line}\n" for line in lines), end="", flush=True)
    return not complaints


def main() -> int:
    with Runner(None) as runner:
        runner.expect("hello", protocol=1)
        operators = {each["name"]: each for each in runner.expect("describe")["operators"]}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("operators", nargs="*", metavar="OPERATOR", help="default: all")
    parser.add_argument("--tool", choices=TOOLS, help="default: both")
    parser.add_argument("--jobs", type=int, default=min(len(os.sched_getaffinity(0)), 8))
    parser.add_argument("--timeout", type=int, default=900, help="seconds for each operator")
    parser.add_argument("--options", default="", help="more for compute-sanitizer, after a =")
    args = parser.parse_args()
    if unknown := set(args.operators) - operators.keys():
        parser.error(f"unknown operator {min(unknown)}; there are {', '.join(operators)}")
    if not has_gpu() or not shutil.which("compute-sanitizer"):
        parser.error("this needs a GPU, and compute-sanitizer on PATH")
    tools = [args.tool] if args.tool else TOOLS
    sanitizers = [Sanitizer(tool, "cuda", args.timeout, args.options.split()) for tool in tools]
    with ThreadPoolExecutor(args.jobs) as pool:
        checks = [
            pool.submit(check, sanitizer, operators[name])
            for sanitizer in sanitizers
            for name in args.operators or operators
        ]
        passed = sum(each.result() for each in as_completed(checks))
    print(f"{passed} passed, {len(checks) - passed} failed")
    return 0 if passed == len(checks) else 1


if __name__ == "__main__":
    sys.exit(main())
