"""How the time of a comparison grows with its cases, from files and on a service."""

import random
import statistics
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from support import Service, kbenchd, usage
from support.nights import Result, alerts, lines, load, result

NIGHTS = 10
REPEATS = 7
MOST_GROWTH = 12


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


def median_ms(action: Callable[[], object], cpu_s: Callable[[], float]) -> float:
    """CPU time, since on a busy machine only the short runs escape being interrupted."""
    times = []
    for _ in range(REPEATS):
        start = cpu_s()
        action()
        times.append(1e3 * (cpu_s() - start))
    return statistics.median(times)


def measure(folder: Path, cases: int) -> dict[str, float]:
    draw = random.Random(1)
    nights = [night_of(night, cases, draw) for night in range(NIGHTS)]
    with Service(folder) as service:
        *_, base, head = (load(service, night)[0] for night in nights)
        alerts(service)

        def ask(query: str) -> None:
            service.request("GET", f"compare?base_run={base}&head_run={head}{query}").expect(200)

        times = {
            name: median_ms(partial(ask, query), partial(usage.cpu_s, service))
            for name, query in [("service, every case", ""), ("service, worst 100", "&limit=100")]
        }
    files = [folder / "base.jsonl", folder / "head.jsonl"]
    for file, night in zip(files, nights[-2:], strict=True):
        file.write_text(lines(night))
    from_files = median_ms(lambda: kbenchd("compare", *files, status=0), usage.children_cpu_s)
    return times | {"two files": from_files}


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        small, large = (measure(Path(folder, str(cases)), cases) for cases in (1000, 10000))
    print("| compare, CPU time | 1,000 cases | 10,000 cases | growth |\n|---|--:|--:|--:|")
    for name, ms in small.items():
        print(f"| {name} | {ms:.0f} ms | {large[name]:.0f} ms | {large[name] / ms:.1f} |")
    return any(large[name] > MOST_GROWTH * ms for name, ms in small.items())


if __name__ == "__main__":
    sys.exit(main())
