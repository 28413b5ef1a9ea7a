"""The two Mamba-2 operators beside the Triton kernels of state-spaces/mamba, in one run."""

import sys

from support.cases import Result
from support.peer_table import bench, geomean_at_least, never_behind, report, rows_of

SPEEDUPS = {"mamba2_chunk_state": 1.8, "mamba2_chunk_scan": 2.0}


def summarise(results: list[Result]) -> bool:
    held = True
    for operator, speedup in SPEEDUPS.items():
        print(f"`{operator}`\n")
        rows = rows_of(results, operator)
        held &= report(rows, [geomean_at_least(rows, speedup), never_behind(rows, 0)])
    return held


if __name__ == "__main__":
    sys.exit(bench("mamba2", summarise))
