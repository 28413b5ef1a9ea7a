"""A made-up history of nightly runs, as native results. No figure in it was measured.

    python3 web/demo/history.py NIGHTS > history.jsonl

Times come from a roofline with noise, the same on every call. Events are placed by how many nights
ago they happened, so a short history has the recent ones.
"""

import hashlib
import json
import math
import random
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from typing import Any

from story import DEVICES, DRIVER_NIGHT, EVENTS, OPERATORS, OUTAGE, Device, Operator, Params

Result = dict[str, Any]

NOW = datetime.now(timezone.utc).replace(microsecond=0)
CHORES = ["Tidy the launchers", "Add a test for odd sizes", "Update the build", "Fix a typo"]


@dataclass(frozen=True)
class Case:
    operator: Operator
    impl: str
    params: Params
    device: Device

    def draw(self, *purpose: object) -> random.Random:
        return random.Random(f"{self.operator.name}{self.impl}{self.device.name}{purpose}")


def commit_of(night: int) -> str:
    return hashlib.sha256(f"demo {night}".encode()).hexdigest()[:40]


def time_of(night: int) -> datetime:
    return NOW - timedelta(days=night, hours=4)


def run_fields(night: int) -> Result:
    subjects = [event.subject for event in EVENTS if event.night == night]
    subjects += [event.undone_by for event in EVENTS if event.until == night]
    subject = next(filter(None, subjects), CHORES[night % len(CHORES)])
    return {
        "project": "demo",
        "commit": commit_of(night),
        "commit_time": (time_of(night) - timedelta(hours=6)).isoformat(),
        "time": time_of(night).isoformat(),
        "run_details": {"suite": "nightly", "subject": subject, "author": "generator"},
    }


def roofline(case: Case) -> tuple[float, float, str]:
    """The least possible time, the impl's usual time, and what bounds them."""
    size_bytes, flops = case.operator.cost(**case.params)
    memory_ns = size_bytes / case.device.tb_per_s / 1e3
    compute_ns = flops / case.device.tflop_per_s / 1e3
    share, launch_ns = case.operator.impls[case.impl]
    min_ns = max(memory_ns, compute_ns)
    usual_ns = (min_ns / share + launch_ns) * case.draw(case.params).uniform(1, 1.07)
    return min_ns, usual_ns, "memory" if memory_ns > compute_ns else "compute"


def accuracy(used: float) -> Result:
    output: Result = {
        "name": "out",
        "verdict": "pass" if used <= 1 else "mismatch",
        "tolerance": {"rtol": 0.016, "atol": 0.001},
        "tolerance_used": round(used, 3),
        "max_abs_error": round(used * 0.017, 5),
        "norm_error": round(used * 0.004, 6),
        "checked_share": 1,
    }
    if used > 1:
        output["worst"] = {"index": 4095, "got": round(1 + used * 0.017, 4), "expected": 1}
    return {"checked_share": 1, "tolerance_used": round(used, 3), "outputs": [output]}


def figures(case: Case, median_ns: float, min_ns: float, spread: float) -> Result:
    size_bytes, flops = case.operator.cost(**case.params)
    places = [-2.2, *(0.55 * math.log(k / (20 - k)) for k in range(1, 20)), 4.5]
    return {
        "median_ns": round(median_ns),
        "ci_low_ns": round(median_ns * (1 - spread)),
        "ci_high_ns": round(median_ns * (1 + spread)),
        "samples": 120,
        "quantiles_ns": [round(median_ns * (1 + 3 * spread * place)) for place in places],
        "tb_per_s": round(size_bytes / median_ns / 1e3, 4),
        "tflop_per_s": round(flops / median_ns / 1e3, 4),
        "share_of_limit": round(min_ns / median_ns, 4),
    }


def measure(
    case: Case, night: int, usual: tuple[float, float, str], noise: random.Random
) -> Result:
    min_ns, median_ns, bound = usual
    kernel = {"registers": 64, "shared_bytes": 16384, "local_bytes": 0}
    used = 0.18
    notes: Result = {}
    for event in EVENTS:
        if event.applies(case.operator.name, case.impl, case.params, case.device.name, night):
            median_ns *= event.factor ** min(1, (event.night - night + 1) / event.over_nights)
            used *= event.error_factor
            kernel |= event.kernel
            notes |= event.fields
    if "status" in notes:
        return notes
    throttled = noise.random() < 0.002 and night > 0
    if throttled:
        notes["flags"] = [{"code": "throttled", "message": "the GPU stayed throttled"}]
    median_ns *= 1.045 if night <= DRIVER_NIGHT and case.device is DEVICES[1] else 1
    median_ns *= noise.gauss(1.09 if throttled else 1, 0.004)
    used *= noise.uniform(0.93, 1.07)
    name = f"{case.operator.name}_{case.impl}"
    launch = {"kind": "kernel", "name": name, "grid": [528, 1, 1], "block": [256, 1, 1]}
    return {
        "verdict": "pass" if used <= 1 else "mismatch",
        **figures(case, median_ns, min_ns, noise.uniform(0.003, 0.006)),
        "bound": bound,
        "accuracy": accuracy(used),
        "kernels": [launch | kernel | {"median_ns": round(median_ns)}],
        "conditions": {
            "sm_clock_mhz": 1755 if throttled else 1980,
            "temperature_c": 86 if throttled else noise.randint(41, 58),
            "throttle_reasons": ["thermal"] if throttled else [],
        },
        "software": {"driver": "2.0" if night <= DRIVER_NIGHT else "1.4"},
        **notes,
    }


def results(newest: int, oldest: int) -> Iterator[Result]:
    """Those of the nights from `oldest` to `newest` nights ago."""
    cases = [
        Case(operator, impl, params, device)
        for operator in OPERATORS
        for device in DEVICES
        for params in operator.shapes
        for impl in operator.impls
    ]
    usual = [roofline(case) for case in cases]
    for night in range(oldest, newest - 1, -1):
        if night in OUTAGE:
            continue
        run, noise = run_fields(night), random.Random(night)
        for case, times in zip(cases, usual, strict=True):
            yield {
                **run,
                "operator": case.operator.name,
                "impl": case.impl,
                "params": case.params,
                "device": case.device.name,
                "timing": "generated",
                "baseline": "library",
                **measure(case, night, times, noise),
            }


def lines(newest: int, oldest: int) -> bytes:
    rows = (json.dumps(row, separators=(",", ":")) for row in results(newest, oldest))
    return "".join(f"{row}\n" for row in rows).encode()


if __name__ == "__main__":
    sys.stdout.buffer.write(lines(0, int(sys.argv[1]) - 1))
