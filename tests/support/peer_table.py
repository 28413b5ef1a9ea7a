"""What every operator's benchmark prints: `tuned` beside its peers, and which targets hold.

    def summarise(results):
        rows = rows_of(results, "rope")
        return report(rows, [share_at_least(rows, 0.95), never_behind(rows, 0.02)])

    sys.exit(bench("rope", summarise))

Such a script measures the suite on the GPU. Given files from `kbenchd run --json`, it reads those.
"""

import json
import statistics
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .cases import Result, failures
from .command import json_lines, kbenchd
from .gpu import has_gpu

OWN_IMPLS = ("simple", "tuned")
# Below this much traffic, start-up and L2 decide the time, not the memory's bandwidth.
LARGE_BYTES = 64e6
# Peers compile and tune for each shape.
SUITE_TIMEOUT_S = 4 * 3600.0


@dataclass(frozen=True)
class Row:
    """One shape: the result of `tuned`, and that of each peer whose verdict is `pass`."""

    tuned: Result
    peers: Sequence[Result]

    @property
    def params(self) -> Mapping[str, Any]:
        return dict(self.tuned["params"])

    @property
    def best_peer(self) -> Result | None:
        return min(self.peers, key=lambda peer: peer["median_ns"], default=None)

    @property
    def speedup(self) -> float | None:
        """The best peer's time over that of `tuned`."""
        best = self.best_peer
        return best["median_ns"] / self.tuned["median_ns"] if best else None


@dataclass(frozen=True)
class Target:
    wanted: str
    measured: str
    holds: bool | None  # None where there was nothing to judge it by


Column = Callable[[Row], str]


def rows_of(results: Iterable[Result], operator: str, **params: object) -> list[Row]:
    """A row for each shape of `operator` that has these params and at which `tuned` passed."""
    shapes: dict[str, list[Result]] = {}
    for result in results:
        wanted = result["operator"] == operator and params.items() <= result["params"].items()
        if wanted and result.get("verdict") == "pass":
            shapes.setdefault(json.dumps(result["params"], sort_keys=True), []).append(result)
    return [
        Row(tuned, [peer for peer in passed if peer["impl"] not in OWN_IMPLS])
        for passed in shapes.values()
        for tuned in passed
        if tuned["impl"] == "tuned"
    ]


def _speedups(rows: Iterable[Row]) -> list[float]:
    return [row.speedup for row in rows if row.speedup]


def _scoped(scope: str, wanted: str) -> str:
    return f"{scope}: {wanted}" if scope else wanted


def each_at_least(wanted: str, figures: Sequence[float], least: float, shown: str) -> Target:
    """`shown` is the format of one figure."""
    if not figures:
        return Target(wanted, "no such shape", None)
    reached = sum(figure >= least for figure in figures)
    measured = f"least {shown.format(min(figures))}; reached at {reached} of {len(figures)} shapes"
    return Target(wanted, measured, reached == len(figures))


def speedup_at_least(rows: Iterable[Row], speedup: float, scope: str = "") -> Target:
    wanted = _scoped(scope, f"{speedup:g} × the best peer at each shape")
    if not (speedups := _speedups(rows)):
        return Target(wanted, "no peer ran", None)
    return each_at_least(wanted, speedups, speedup, "{:.2f} ×")


def share_of_peak(result: Result) -> float:
    """Of the copy rate or of the arithmetic rate, whichever is nearer. Unlike `share_of_limit` it
    charges for stores that stay in L2, so that sizes compare, and it can exceed 1."""
    of_compute = result["share_of_limit"] if result["bound"] == "compute" else 0
    return float(max(of_compute, result["tb_per_s"] / result["limits"]["copy_tb_per_s"]))


def share_at_least(
    rows: Iterable[Row], share: float, scope: str = "", min_bytes: float = LARGE_BYTES
) -> Target:
    """Of peak, at every shape that moves `min_bytes` or more."""
    where = f" from {min_bytes / 1e6:g} MB up" if min_bytes else ""
    wanted = _scoped(scope, f"{share:.0%} of peak{where}")
    shares = [share_of_peak(row.tuned) for row in rows if row.tuned["bytes"] >= min_bytes]
    return each_at_least(wanted, shares, share, "{:.1%}")


def geomean_at_least(rows: Sequence[Row], speedup: float, scope: str = "") -> Target:
    wanted = _scoped(scope, f"geomean {speedup:g} × the best peer")
    if not (speedups := _speedups(rows)):
        return Target(wanted, "no peer ran", None)
    mean = statistics.geometric_mean(speedups)
    return Target(
        wanted, f"{mean:.2f} × over {len(speedups)} of {len(rows)} shapes", mean >= speedup
    )


def never_behind(rows: Sequence[Row], slack: float, scope: str = "") -> Target:
    wanted = _scoped(scope, f"never more than {slack:.0%} behind the best peer")
    if not (speedups := _speedups(rows)):
        return Target(wanted, "no peer ran", None)
    measured = f"least {min(speedups):.3f} × over {len(speedups)} of {len(rows)} shapes"
    return Target(wanted, measured, 1 / min(speedups) <= 1 + slack)


def microseconds(result: Result) -> str:
    time_us = result["median_ns"] / 1000
    return f"{time_us:.2f}" if time_us < 100 else f"{time_us:.1f}"


def markdown(header: Iterable[str], lines: Iterable[Iterable[str]]) -> str:
    header = list(header)
    body = (f"| {' | '.join(line)} |" for line in lines)
    return "\n".join([f"| {' | '.join(header)} |", "|---" * len(header) + "|", *body])


def _param_column(name: str) -> Column:
    return lambda row: json.dumps(row.params.get(name, "")).strip('"')


def _rate(row: Row) -> str:
    if row.tuned.get("bound") == "compute":
        return f"{row.tuned['tflop_per_s']:.0f} TFLOP/s"
    return f"{row.tuned['tb_per_s']:.2f} TB/s"


def _best_peer(row: Row) -> str:
    return f"{microseconds(best)} `{best['impl']}`" if (best := row.best_peer) else "none"


def table(rows: Sequence[Row], extra: Mapping[str, Column] | None = None) -> str:
    """It has a column for each param that varies, and `extra` ones after the time."""
    columns: dict[str, Column] = {}
    if len({row.tuned["operator"] for row in rows}) > 1:
        columns["operator"] = lambda row: str(row.tuned["operator"])
    for name in dict.fromkeys(name for row in rows for name in row.params):
        if len(set(map(_param_column(name), rows))) > 1:
            columns[name] = _param_column(name)
    columns["`tuned`, µs"] = lambda row: microseconds(row.tuned)
    columns |= extra or {}
    columns["rate"] = _rate
    columns["of peak"] = lambda row: f"{share_of_peak(row.tuned):.0%}"
    columns["best peer, µs"] = _best_peer
    columns["speed-up"] = lambda row: f"{row.speedup:.2f}" if row.speedup else ""
    return markdown(columns, ([cell(row) for cell in columns.values()] for row in rows))


def report_targets(targets: Sequence[Target]) -> bool:
    """Prints them. False if one is missed."""
    words = {True: "holds", False: "**missed**", None: "not judged"}
    if targets:
        lines = ([target.wanted, target.measured, words[target.holds]] for target in targets)
        print(markdown(["target", "measured", ""], lines), end="\n\n")
    return all(target.holds is not False for target in targets)


def report(
    rows: Sequence[Row], targets: Sequence[Target], extra: Mapping[str, Column] | None = None
) -> bool:
    """Prints the table, its geomeans and the targets. False if one is missed, or with no rows."""
    if not rows:
        print("`tuned` passed at no shape.\n")
        return False
    share = statistics.geometric_mean(share_of_peak(row.tuned) for row in rows)
    means = f"Geomeans: {share:.0%} of peak"
    if speedups := _speedups(rows):
        means += f", {statistics.geometric_mean(speedups):.2f} × the best peer"
    print(f"{table(rows, extra)}\n\n{means}.\n")
    return report_targets(targets)


def _describe_run(results: Sequence[Result]) -> None:
    """Says how the figures were taken, and accounts for each peer's result that is in no table."""
    if first := next((result for result in results if result["status"] == "measured"), None):
        software = first["software"]
        print(
            f"Medians on an {first['device']} (driver {software['driver']}, CUDA "
            f"{software['cuda']}), timed as `{first['timing']}`."
        )
    peers = [result for result in results if result["impl"] not in OWN_IMPLS]
    for impl in dict.fromkeys(result["impl"] for result in peers):
        own = [result for result in peers if result["impl"] == impl]
        others = [result for result in own if result.get("verdict") != "pass"]
        line = f"- `{impl}` passed at {len(own) - len(others)} of {len(own)} shapes"
        if others:
            other = others[0]
            line += (
                f"; first other: {other.get('verdict') or other['reason']}: {other.get('message')}"
            )
        print(line)


def bench(suite: str, summarise: Callable[[list[Result]], bool]) -> int:
    """A benchmark's exit status: 1 if one of our own impls failed or `summarise` returns False."""
    if saved := sys.argv[1:]:
        results = json_lines("\n".join(Path(path).read_text(encoding="utf-8") for path in saved))
    elif has_gpu():
        done = kbenchd("run", suite, "--json", timeout_s=SUITE_TIMEOUT_S)
        if done.returncode not in (0, 1):
            print(done.stderr)
            return 1
        results = json_lines(done.stdout)
    else:
        print(f"{suite}: skipped, as there is no GPU")
        return 0
    held = summarise(results)
    _describe_run(results)
    own = [result for result in results if result["impl"] in OWN_IMPLS]
    for line in failures(own):
        print(f"- {line}")
    broken = failures([result for result in own if result["status"] != "skipped"])
    return 0 if held and not broken else 1
