"""sdpa_fp8 beside cuDNN in bf16."""

import sys

from support.cases import Result
from support.peer_table import Row, Target, bench, each_at_least, report, rows_of, speedup_at_least

LONG = 16384
SPEEDUP = 1.4
# cuDNN's own figure for FP8 on an H200, unmasked at 32,768 tokens.
PUBLISHED_TFLOP_PER_S = 1060


def targets(long: list[Row]) -> list[Target]:
    rates = [row.tuned["tflop_per_s"] for row in long]
    return [
        speedup_at_least(long, SPEEDUP, f"{LONG} tokens and up"),
        each_at_least(
            f"{PUBLISHED_TFLOP_PER_S} TFLOP/s there", rates, PUBLISHED_TFLOP_PER_S, "{:.0f} TFLOP/s"
        ),
    ]


def summarise(results: list[Result]) -> bool:
    rows = rows_of(results, "sdpa_fp8", out_dtype="bf16", has_lse=False)
    return report(rows, targets([row for row in rows if row.params["sq"] >= LONG]))


if __name__ == "__main__":
    # A skip of `nine_stages` is expected, and is listed below the table.
    sys.exit(bench("sdpa-fp8", summarise))
