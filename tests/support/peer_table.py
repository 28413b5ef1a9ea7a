"""An operator's benchmark: it prints `tuned` beside its peers, and judges the recorded ratios.

    sys.exit(bench("rope", lambda results: report(rows_of(results, "rope"))))

Such a script measures the suite on the GPU. Given files from `kbenchd run --json`, it reads those.
"""

import argparse
import json
import statistics
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import ratios
from .cases import Result, failures
from .command import ROOT, json_lines, kbenchd
from .gpu import has_gpu

OWN_IMPLS = ("simple", "tuned")
RECORDED = ROOT / "tests/bench/ratios"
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


Column = Callable[[Row], str]


def rows_of(results: Iterable[Result], operator: str, **params: object) -> list[Row]:
    """A row for each shape of `operator` that has these params and at which `tuned` passed."""
    shapes: dict[ratios.Case, list[Result]] = {}
    for result in results:
        wanted = result["operator"] == operator and params.items() <= result["params"].items()
        if wanted and result.get("verdict") == "pass":
            shapes.setdefault(ratios.case_of(result), []).append(result)
    return [
        Row(tuned, [peer for peer in passed if peer["impl"] not in OWN_IMPLS])
        for passed in shapes.values()
        for tuned in passed
        if tuned["impl"] == "tuned"
    ]


def share_of_peak(result: Result) -> float:
    """Of the copy rate or of the arithmetic rate, whichever is nearer. Unlike `share_of_limit` it
    charges for stores that stay in L2, so that sizes compare, and it can exceed 1."""
    of_compute = result["share_of_limit"] if result["bound"] == "compute" else 0
    return float(max(of_compute, result["tb_per_s"] / result["limits"]["copy_tb_per_s"]))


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


def report(rows: Sequence[Row], extra: Mapping[str, Column] | None = None) -> None:
    """Prints the table and its geomeans."""
    if not rows:
        print("`tuned` passed at no such shape.\n")
        return
    share = statistics.geometric_mean(share_of_peak(row.tuned) for row in rows)
    means = f"Geomeans: {share:.0%} of peak"
    if speedups := [row.speedup for row in rows if row.speedup]:
        means += f", {statistics.geometric_mean(speedups):.2f} × the best peer"
    print(f"{table(rows, extra)}\n\n{means}.\n")


def _describe_run(results: Sequence[Result]) -> None:
    """Says how the figures were taken, and accounts for each result that is in no table."""
    if first := next((result for result in results if result["status"] == "measured"), None):
        software = first["software"]
        print(
            f"Medians on an {first['device']} (driver {software['driver']}, CUDA "
            f"{software['cuda']}), timed as `{first['timing']}`."
        )
    for impl in dict.fromkeys(result["impl"] for result in results):
        own = [result for result in results if result["impl"] == impl]
        others = [result for result in own if result.get("verdict") != "pass"]
        line = f"- `{impl}` passed at {len(own) - len(others)} of {len(own)} shapes"
        if others:
            other = others[0]
            line += (
                f"; first other: {other.get('verdict') or other['reason']}: {other.get('message')}"
            )
        print(line)


def _measured(results: Sequence[Result]) -> dict[ratios.Case, ratios.Measured]:
    measured = {}
    for operator in dict.fromkeys(result["operator"] for result in results):
        for row in rows_of(results, operator):
            time_ns = row.tuned["median_ns"]
            each = {peer["impl"]: peer["median_ns"] / time_ns for peer in row.peers}
            each[ratios.PEAK] = share_of_peak(row.tuned)
            measured[ratios.case_of(row.tuned)] = ratios.Measured(time_ns, each)
    return measured


def _failed(results: Sequence[Result], recorded: Mapping[ratios.Case, ratios.Ratios]) -> list[str]:
    """A peer's failure counts where it used to pass. Elsewhere it is the other library's own."""
    judged = [
        result
        for result in results
        if result["status"] != "skipped"
        and result["impl"] in (*OWN_IMPLS, *recorded.get(ratios.case_of(result), ()))
    ]
    return failures(judged)


def _options(suite: str) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=f"`tuned` beside its peers in the suite {suite}")
    parser.add_argument("saved", nargs="*", type=Path, help="results to read instead of measuring")
    parser.add_argument("--record", action="store_true", help="make these the recorded ratios")
    parser.add_argument("--ratios", type=Path, default=RECORDED / f"{suite}.jsonl")
    return parser.parse_args()


def bench(suite: str, summarise: Callable[[list[Result]], None]) -> int:
    """A benchmark's exit status: 1 for a failed case, or for a loss against the recorded ratios."""
    options = _options(suite)
    if options.saved:
        results = json_lines("\n".join(path.read_text(encoding="utf-8") for path in options.saved))
    elif has_gpu():
        done = kbenchd("run", suite, "--json", timeout_s=SUITE_TIMEOUT_S)
        if done.returncode not in (0, 1):
            print(done.stderr)
            return 1
        results = json_lines(done.stdout)
    else:
        print(f"{suite}: skipped, as there is no GPU")
        return 0
    if not results:
        print(f"FAILED: {suite} gave no results")
        return 1
    summarise(results)
    _describe_run(results)

    measured, recorded = _measured(results), ratios.read(options.ratios)
    faults = [f"FAILED: {line}" for line in _failed(results, recorded)]
    if options.record and not faults:
        ratios.record(options.ratios, measured)
        print(f"Recorded the ratios of {len(measured)} shapes in {options.ratios}.")
        return 0
    faults += [f"LOSS: {line}" for line in ratios.losses(measured, recorded)]
    judged = len(measured.keys() & recorded.keys())
    print(f"{judged} of {len(measured)} shapes have recorded ratios for this GPU model.")
    for line in faults:
        print(line)
    return 1 if faults else 0
