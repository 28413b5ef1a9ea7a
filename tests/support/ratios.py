"""The recorded ratios of an operator's benchmark, and what counts as a loss against them.

A ratio compares `tuned` with a yardstick of the same run: a peer's time, or the GPU's peak rate.
Higher is better. Ratios are kept for each GPU model and case, one case to a line of JSON.
"""

import json
import statistics
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

PEAK = "peak"
# One case. Between machines of one model, times differ by up to 3.5%, and by a few ticks.
CASE_MARGIN, CASE_MARGIN_NS = 0.05, 300
# An operator's geomean against one yardstick. A peer's autotuner does not always choose alike.
GEOMEAN_MARGIN = 0.1


class Case(NamedTuple):
    device: str
    operator: str
    params: str  # as JSON, with sorted keys


Ratios = Mapping[str, float]


@dataclass(frozen=True)
class Measured:
    time_ns: float
    ratios: Ratios


def read(path: Path) -> dict[Case, Ratios]:
    lines = path.read_text(encoding="utf-8").splitlines() if path.exists() else []
    return {case_of(line): line["ratios"] for line in map(json.loads, lines)}


def case_of(result: Mapping[str, object]) -> Case:
    params = json.dumps(result["params"], sort_keys=True)
    return Case(str(result["device"]), str(result["operator"]), params)


def record(path: Path, measured: Mapping[Case, Measured]) -> None:
    """Replaces the ratios of these cases, and keeps those of other cases and GPU models."""
    cases = read(path) | {case: now.ratios for case, now in measured.items()}
    lines = (
        case._asdict()
        | {
            "params": json.loads(case.params),
            "ratios": {name: float(f"{ratio:.3g}") for name, ratio in sorted(ratios.items())},
        }
        for case, ratios in sorted(cases.items())
    )
    path.write_text("".join(json.dumps(line) + "\n" for line in lines), encoding="utf-8")


def losses(measured: Mapping[Case, Measured], recorded: Mapping[Case, Ratios]) -> list[str]:
    """A line for each loss. A single case has lost only if it fell against all of its yardsticks,
    since one of them may simply have had a good run."""
    found = []
    by_yardstick: dict[tuple[str, str], list[float]] = defaultdict(list)
    for case, now in measured.items():
        before = recorded.get(case, {})
        kept = {name: now.ratios[name] / before[name] for name in before if name in now.ratios}
        if kept and max(kept.values()) < 1 - CASE_MARGIN - CASE_MARGIN_NS / now.time_ns:
            falls = (f"{name} {before[name]:.2f} → {now.ratios[name]:.2f}" for name in kept)
            found.append(f"{case.operator} {case.params}: {', '.join(falls)}")
        for name, share in kept.items():
            by_yardstick[case.operator, name].append(share)
    for (operator, name), shares in by_yardstick.items():
        if (mean := statistics.geometric_mean(shares)) < 1 - GEOMEAN_MARGIN:
            found.append(f"{operator}: the geomean against {name} fell by {1 - mean:.0%}")
    return found
