"""The two Mamba-2 operators beside the Triton kernels of state-spaces/mamba, in one run."""

import sys

from support.cases import Result
from support.peer_table import bench, report, rows_of


def summarise(results: list[Result]) -> None:
    for operator in ("mamba2_chunk_state", "mamba2_chunk_scan"):
        print(f"`{operator}`:\n")
        report(rows_of(results, operator))


if __name__ == "__main__":
    sys.exit(bench("mamba2", summarise))
