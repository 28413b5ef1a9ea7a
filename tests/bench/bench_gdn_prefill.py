"""gdn_prefill_channelwise beside FlashKDA and flash-linear-attention's KDA kernels."""

import sys

from support.cases import Result
from support.peer_table import bench, report, rows_of


def summarise(results: list[Result]) -> None:
    for dtype in ("bf16", "fp32"):
        print(f"In {dtype}:\n")
        rows = rows_of(results, "gdn_prefill_channelwise", dtype=dtype, dk=128, dv=128)
        report(sorted(rows, key=lambda row: (row.params["batch"], row.params["t"])))


if __name__ == "__main__":
    sys.exit(bench("gdn-prefill", summarise))
