"""Runs the named kinds of test against a finished build, and adds up their outcomes."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree import ElementTree

from support import BUILD, ROOT, sanitizer

TESTS = ROOT / "tests"
CORES = min(len(os.sched_getaffinity(0)), 8)
UNIT_TIMEOUT_S = 300
# Ubuntu 22.04 ships an older one.
MIN_NODE = (18, 18)
# pytest's status when a folder has no tests.
NO_TESTS = 5
# A test file that has this calls operators in its own process.
LOADS_OPERATORS = "from support.reference import"


@dataclass
class Tally:
    passed: int = 0
    failed: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)

    def add(self, other: "Tally") -> None:
        self.passed += other.passed
        self.failed += other.failed
        self.skipped += other.skipped

    def ended_with(self, status: int, name: str) -> "Tally":
        """A program that died, or that ran nothing, has failed whatever it reported."""
        if status != 0 and not self.failed:
            self.failed.append(f"{name} exited with {status}")
        elif not (self.passed or self.failed or self.skipped):
            self.failed.append(f"{name} ran no test")
        return self


def read_tap(text: str, prefix: str) -> Tally:
    tally = Tally()
    for failed, name in re.findall(r"^\s*(not )?ok \d+ (?:- )?(.*)$", text, re.MULTILINE):
        if "# SKIP" in name:
            tally.skipped.append(f"{prefix}: {name.replace('# SKIP', '-').strip('- ')}")
        elif failed:
            tally.failed.append(f"{prefix}: {name}")
        else:
            tally.passed += 1
    return tally


def read_junit(report: Path) -> Tally:
    tally = Tally()
    for case in ElementTree.parse(report).iter("testcase") if report.exists() else ():
        name = f"{case.get('classname')}: {case.get('name')}"
        if case.find("failure") is not None or case.find("error") is not None:
            tally.failed.append(name)
        elif (skip := case.find("skipped")) is not None:
            tally.skipped.append(f"{name} - {skip.get('message')}")
        else:
            tally.passed += 1
    return tally


def run_unit_program(name: str, env: dict[str, str]) -> Tally:
    done = subprocess.run(
        ["timeout", str(UNIT_TIMEOUT_S), BUILD / "tests" / name],
        env=os.environ | env,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
        check=False,
    )
    tally = read_tap(done.stdout, name).ended_with(done.returncode, name)
    print(done.stdout if tally.failed else f"{name}: {tally.passed} ok")
    return tally


def run_unit(_scratch: Path) -> Tally:
    total = Tally()
    names = sorted(source.stem for source in (TESTS / "unit").rglob("test_*.c"))
    names += sorted(f"replay_{folder.name}" for folder in (TESTS / "fuzz/inputs").iterdir())
    env = {"CMOCKA_MESSAGE_OUTPUT": "TAP"}
    if sanitizer.name():
        env["KBENCHD_PYTHON"] = sanitizer.python(sys.executable)
    with ThreadPoolExecutor(CORES) as pool:
        for tally in pool.map(lambda name: run_unit_program(name, env), names):
            total.add(tally)
    return total


def python_with(modules: str) -> str | None:
    """A version manager's Python often hides the system's, which is the one that apt fills."""
    for python in (sys.executable, "/usr/bin/python3"):
        probe = [python, "-c", f"import {modules}"]
        if shutil.which(python) and not subprocess.call(probe, stderr=subprocess.DEVNULL):
            return python
    return None


def pytest_sessions(python: str, folder: str) -> list[tuple[str, list[str]]]:
    """An interpreter and its paths for each. Only tests that need it run inside a sanitizer."""
    whole = f"tests/{folder}"
    files = sorted(Path(whole).glob("test_*.py"))
    inside = [str(path) for path in files if LOADS_OPERATORS in path.read_text("utf-8")]
    if not (inside and sanitizer.name()):
        return [(python, [whole])]
    outside = [whole, *(f"--ignore={path}" for path in inside)]
    return [(python, outside), (sanitizer.python(python), inside)]


def run_pytest(folder: str, scratch: Path, *, parallel: bool) -> Tally:
    with_xdist = python_with("xdist, jsonschema, yaml") if parallel else None
    python = with_xdist or python_with("pytest")
    if not python:
        return Tally(failed=[f"{folder}: pytest is not installed"])
    total, failure = Tally(), 0
    for number, (interpreter, paths) in enumerate(pytest_sessions(python, folder)):
        report = scratch / f"{folder}-{number}.xml"
        command = [interpreter, "-m", "pytest", "-q", "-rN", f"--junitxml={report}", *paths]
        # A test spends about a third of its time waiting, so there are more workers than cores.
        status = subprocess.call(command + (["-n", str(CORES + 1)] if with_xdist else []))
        failure = failure or (0 if status == NO_TESTS else status)
        total.add(read_junit(report))
    return total.ended_with(failure, folder)


def run_browser(scratch: Path) -> Tally:
    version = subprocess.check_output(["node", "--version"], text=True).strip()
    if tuple(map(int, re.findall(r"\d+", version))) < MIN_NODE:
        why = f"tests/browser - needs Node.js {MIN_NODE[0]}.{MIN_NODE[1]}, and this is {version}"
        return Tally(failed=[why]) if os.environ.get("CI") else Tally(skipped=[why])
    report = scratch / "browser.tap"
    report.touch()
    command = ["node", "--test", "--test-reporter=spec", "--test-reporter-destination=stdout"]
    command += ["--test-reporter=tap", f"--test-reporter-destination={report}"]
    status = subprocess.call(command + sorted(map(str, (TESTS / "browser").glob("*.test.mjs"))))
    return read_tap(report.read_text(), "browser").ended_with(status, "browser")


# GPU tests go one at a time: two at once would disturb each other's timings.
KINDS: dict[str, Callable[[Path], Tally]] = {
    "unit": run_unit,
    "integration": lambda scratch: run_pytest("integration", scratch, parallel=True),
    "browser": run_browser,
    "gpu": lambda scratch: run_pytest("gpu", scratch, parallel=False),
}


def main(kinds: list[str]) -> int:
    if not kinds or not set(kinds) <= KINDS.keys():
        print(f"usage: run.py KIND…, each one of: {', '.join(KINDS)}", file=sys.stderr)
        return 2
    os.chdir(ROOT)
    total = Tally()
    with tempfile.TemporaryDirectory() as scratch:
        for kind in kinds:
            print(f"== {kind} tests", flush=True)
            total.add(KINDS[kind](Path(scratch)))
            sys.stdout.flush()
    if "gpu" not in kinds:
        total.skipped.append("tests/gpu - needs a GPU: `make test-gpu`")
    for name in sorted(total.skipped):
        print(f"skipped: {name}")
    for name in total.failed:
        print(f"FAILED: {name}")
    print(f"{total.passed} passed, {len(total.failed)} failed")
    return 1 if total.failed else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
