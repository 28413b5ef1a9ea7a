"""sdpa_fp8 beside FlashAttention 3 and cuDNN."""

import sys

from support.cases import Result
from support.peer_table import bench, report, rows_of


def summarise(results: list[Result]) -> None:
    report(rows_of(results, "sdpa_fp8"))


if __name__ == "__main__":
    sys.exit(bench("sdpa-fp8", summarise))
