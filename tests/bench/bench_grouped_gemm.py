"""grouped_gemm beside PyTorch's grouped kernel and a loop over cuBLAS."""

import sys

from support.cases import Result
from support.peer_table import bench, geomean_at_least, never_behind, report, rows_of

MAX_SMALL_N = 1024


def summarise(results: list[Result]) -> bool:
    rows = rows_of(results, "grouped_gemm")
    small = [row for row in rows if row.params["n"] <= MAX_SMALL_N]
    large = [row for row in rows if row.params["n"] > MAX_SMALL_N]
    targets = [
        geomean_at_least(small, 1.5, "small shapes"),
        geomean_at_least(large, 0.95, "large shapes"),
        never_behind(large, 0.05, "large shapes"),
    ]
    return report(rows, targets)


if __name__ == "__main__":
    sys.exit(bench("grouped-gemm", summarise))
