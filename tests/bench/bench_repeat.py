"""Whether the same code reads the same: nights through the service, and a sustained figure.

Exits with 1 if a case fails, equal code does not pass, or a figure is clearly worse than recorded.
"""

import argparse
import itertools
import json
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from support import BINARY, Service, has_gpu
from support.cases import failures
from support.runner import Runner

MIN_CASE_NS = 20_000
LARGE_GEMM = ("grouped_gemm", "tuned", {"groups": 1, "rows": [8192], "n": 8192, "k": 8192})
COOL_DOWN_S = 10
# Recorded over five nights on an H200: a widest span of 1.8%, and 2.4% of the cases over 1%.
MAX_SPAN, MAX_SHARE_OVER_1_PERCENT = 0.03, 0.06
MAX_SUSTAINED_SPAN = 0.02  # recorded: 0.4%
MAX_SHARE_OF_LIMIT = 1.02  # above it, the time or the limit is wrong


def spread(figures: list[float]) -> float:
    return max(figures) / min(figures) - 1


def judge(what: str, held: bool) -> bool:
    print(f"{what}: {'ok' if held else 'FAILED'}")
    return held


def case_name(result: Any) -> str:
    return f"{result['operator']}/{result['impl']} {json.dumps(result['params'])}"


class Nights:
    """Runs of one suite by one build. `cases` has each measured case's result of every run."""

    def __init__(self, binary: Path, options: argparse.Namespace, count: int) -> None:
        self.seconds: list[float] = []
        self.cases: dict[str, list[Any]] = {}
        self.failed: list[str] = []
        with (
            tempfile.TemporaryDirectory() as folder,
            Service(Path(folder), binary=binary) as service,
        ):
            gpus = [dev["id"] for dev in service.items("devices") if dev["kind"] == "cuda"]
            device = options.device or gpus[0]
            runs = [self.run(service, options.suite, device) for _ in range(count)]
            self.comparisons = [
                service.get("compare", base_run=base, head_run=head)
                for base, head in itertools.pairwise(runs)
            ]

    def run(self, service: Service, suite: str, device: str) -> int:
        start = time.monotonic()
        run = service.run(suite, timeout_s=1800, device=device)
        self.seconds.append(time.monotonic() - start)
        print(f"{suite}: {run['state']} in {self.seconds[-1]:.1f} s", flush=True)
        for result in service.results(run["id"]):
            if result["status"] != "skipped":
                self.failed += failures([result])
            if "median_ns" in result:
                self.cases.setdefault(case_name(result), []).append(result)
        return int(run["id"])

    def with_a_share(self) -> set[str]:
        return {name for name, runs in self.cases.items() if "share_of_limit" in runs[-1]}


def judge_nights(nights: Nights) -> list[bool]:
    spreads = {
        name: spread([result["median_ns"] for result in runs])
        for name, runs in nights.cases.items()
        if runs[0]["median_ns"] >= MIN_CASE_NS
    }
    wide = sorted((name for name in spreads if spreads[name] > 0.01), key=spreads.__getitem__)
    for name in wide:
        print(f"  {spreads[name]:.2%} {nights.cases[name][0]['median_ns'] / 1e3:.0f} µs {name}")
    worst = max(spreads.values())
    gates = [report["gate"] for report in nights.comparisons]
    share = max(r.get("share_of_limit", 0) for runs in nights.cases.values() for r in runs)
    for line in nights.failed:
        print(f"  {line}")
    return [
        judge(f"{len(nights.failed)} cases failed", not nights.failed),
        judge(f"cases of 20 µs or more span at most {worst:.2%}", worst <= MAX_SPAN),
        judge(
            f"{len(wide)} of {len(spreads)} span over 1%",
            len(wide) <= MAX_SHARE_OVER_1_PERCENT * len(spreads),
        ),
        judge(f"consecutive runs compare as {', '.join(gates)}", set(gates) == {"pass"}),
        judge(f"the highest share of the roofline is {share:.1%}", share <= MAX_SHARE_OF_LIMIT),
    ]


def judge_against(nights: Nights, other: Nights) -> bool:
    print(f"the longest run takes {max(nights.seconds) / other.seconds[0]:.2f} of the other's time")
    lost = other.with_a_share() - nights.with_a_share()
    return judge(f"{len(lost)} cases lost their share of the roofline", not lost)


def judge_sustained(rounds: int) -> bool:
    figures = []
    with Runner("cuda") as runner:
        for _ in range(rounds):
            time.sleep(COOL_DOWN_S)
            for start in ("idle", "hot"):
                result = runner.result(*LARGE_GEMM, pace="sustained")
                if failed := failures([result | {"impl": LARGE_GEMM[1], "params": LARGE_GEMM[2]}]):
                    return judge(failed[0], False)
                figures.append(result["median_ns"])
                print(f"sustained, from {start}: {figures[-1] / 1e3:.1f} µs {result['conditions']}")
        print(f"rested: {runner.result(*LARGE_GEMM)['median_ns'] / 1e3:.1f} µs")
    apart = spread(figures)
    return judge(f"the sustained figures span {apart:.2%}", apart <= MAX_SUSTAINED_SPAN)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--suite", default="nightly")
    parser.add_argument("--device", help="by default the first GPU")
    parser.add_argument("--nights", type=int, default=5)
    parser.add_argument("--sustained", type=int, default=2, help="rounds from idle and from hot")
    parser.add_argument("--against", type=Path, help="another build's kbenchd, to time one run of")
    parser.add_argument("--save", type=Path, help="write the nights' results here, as JSON")
    options = parser.parse_args()
    if not options.device and not has_gpu():
        print("skipped: no GPU; try --device host --suite smoke --sustained 0")
        return 0
    held = []
    if options.nights:
        nights = Nights(BINARY, options, options.nights)
        if options.save:
            options.save.write_text(json.dumps(nights.cases))
        held += judge_nights(nights)
        if options.against:
            held.append(judge_against(nights, Nights(options.against, options, 1)))
    if options.sustained:
        held.append(judge_sustained(options.sustained))
    return 0 if all(held) else 1


if __name__ == "__main__":
    sys.exit(main())
