"""sdpa_fp8 beside cuDNN in bf16."""

import sys

from support.cases import Result
from support.peer_table import Row, Target, bench, report, rows_of

LONG = 16384
SPEEDUP = 1.4
# cuDNN's own figure for FP8 on an H200, unmasked at 32,768 tokens.
PUBLISHED_TFLOP_PER_S = 1060


def each_at_least(wanted: str, figures: list[float], least: float, unit: str) -> Target:
    if not figures:
        return Target(wanted, "no such shape", None)
    reached = sum(figure >= least for figure in figures)
    measured = f"least {min(figures):.4g} {unit}; reached at {reached} of {len(figures)} shapes"
    return Target(wanted, measured, reached == len(figures))


def targets(long: list[Row]) -> list[Target]:
    speedups = [row.speedup for row in long if row.speedup]
    rates = [row.tuned["tflop_per_s"] for row in long]
    return [
        each_at_least(f"{SPEEDUP} × the peer from {LONG} tokens up", speedups, SPEEDUP, "×"),
        each_at_least(
            f"{PUBLISHED_TFLOP_PER_S} TFLOP/s there", rates, PUBLISHED_TFLOP_PER_S, "TFLOP/s"
        ),
    ]


def summarise(results: list[Result]) -> bool:
    rows = rows_of(results, "sdpa_fp8", out_dtype="bf16", has_lse=False)
    return report(rows, targets([row for row in rows if row.params["sq"] >= LONG]))


if __name__ == "__main__":
    # A skip of `nine_stages` is expected, and is listed below the table.
    sys.exit(bench("sdpa-fp8", summarise))
