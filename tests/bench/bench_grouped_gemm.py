"""grouped_gemm beside DeepGEMM, PyTorch's grouped kernel and a loop over cuBLAS."""

import sys

from support.cases import Result
from support.peer_table import bench, report, rows_of

MAX_SMALL_N = 1024


def summarise(results: list[Result]) -> None:
    rows = rows_of(results, "grouped_gemm")
    print("Small shapes:\n")
    report([row for row in rows if row.params["n"] <= MAX_SMALL_N])
    print("Large shapes:\n")
    report([row for row in rows if row.params["n"] > MAX_SMALL_N])


if __name__ == "__main__":
    sys.exit(bench("grouped-gemm", summarise))
