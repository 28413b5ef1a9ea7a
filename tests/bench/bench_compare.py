"""How the time of a comparison grows with its cases, from files and on a service.

With KBENCHD_BASELINE set to the `kbenchd` of release 0.1.0, also how it stands against that.
"""

import os
import random
import statistics
import sys
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from support import Service, kbenchd, usage
from support.command import BINARY
from support.nights import Result, alerts, lines, load, result

NIGHTS = 10
SIZES = (1000, 10000)
REPEATS = 15
# Recorded: a growth of up to 10.3, and up to 0.57 of the baseline's time.
MAX_GROWTH = 14
MAX_SHARE_OF_BASELINE = 0.75

Timing = Callable[[], float]


def night_of(night: int, cases: int, draw: random.Random) -> list[Result]:
    """The last two nights, which are compared, have the detail of a real result."""
    results = [result(night, n, 1e4 * draw.gauss(1, 0.005)) for n in range(cases)]
    for n, each in enumerate(results if night >= NIGHTS - 2 else []):
        ns = each["median_ns"]
        each |= {
            "ci_low_ns": ns * 0.999,
            "ci_high_ns": ns * 1.001,
            "tick_ns": 32,
            "quantiles_ns": [round(ns) + 32 * i for i in range(21)],
            "accuracy": {"outputs": [{"name": "y", "tolerance": {"rtol": 0.01, "atol": 0.001}}]},
            "kernels": [{"name": "gemm", "grid": [n, 1, 1], "registers": 96, "median_ns": ns}],
            "conditions": {"sm_clock_mhz": 1980, "temperature_c": 40},
            "software": {"driver": "580", "cuda": "13.0"},
        }
    return results


def command_cpu_ms(files: list[Path]) -> float:
    """CPU time, since on a busy machine only the short runs escape being interrupted."""
    start = usage.children_cpu_s()
    kbenchd("compare", *files, status=0)
    return 1e3 * (usage.children_cpu_s() - start)


def prepare(stack: ExitStack, cases: int, binary: Path = BINARY) -> dict[str, Timing]:
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    service = stack.enter_context(Service(folder / "service", binary=binary))
    draw = random.Random(1)
    nights = [night_of(night, cases, draw) for night in range(NIGHTS)]
    *_, base, head = (load(service, night)[0] for night in nights)
    alerts(service)
    files = [folder / "base.jsonl", folder / "head.jsonl"]
    for file, night in zip(files, nights[-2:], strict=True):
        file.write_text(lines(night))
    path = f"compare?base_run={base}&head_run={head}"
    return {
        "service, every case": partial(usage.request_cpu_ms, service, path),
        "service, worst 100": partial(usage.request_cpu_ms, service, f"{path}&limit=100"),
        "two files": partial(command_cpu_ms, files),
    }


def ratio_holds(name: str, first: Timing, second: Timing, limit: float) -> bool:
    """The two take turns, so that a machine whose speed wanders slows both alike."""
    pairs = [(first(), second()) for _ in range(REPEATS)]
    first_ms, second_ms = map(statistics.median, zip(*pairs, strict=True))
    ratio = statistics.median(after / before for before, after in pairs)
    mark = "" if ratio <= limit else " LOSS"
    print(f"| {name} | {first_ms:.0f} ms | {second_ms:.0f} ms | {ratio:.2f}{mark} |")
    return ratio <= limit


def main() -> int:
    with ExitStack() as stack:
        small, large = (prepare(stack, cases) for cases in SIZES)
        print("| compare, CPU time | 1,000 cases | 10,000 cases | growth |\n|---|--:|--:|--:|")
        held = [ratio_holds(name, small[name], large[name], MAX_GROWTH) for name in small]
        if baseline := os.environ.get("KBENCHD_BASELINE"):
            old = prepare(stack, SIZES[-1], Path(baseline))
            print("\n| 10,000 cases | baseline | this build | share |\n|---|--:|--:|--:|")
            held += [
                ratio_holds(name, old[name], large[name], MAX_SHARE_OF_BASELINE)
                for name in old
                if name.startswith("service")
            ]
    return not all(held)


if __name__ == "__main__":
    sys.exit(main())
