"""gdn_fwd_h beside flash-linear-attention."""

import sys

from support.cases import Result
from support.peer_table import bench, report, rows_of


def summarise(results: list[Result]) -> None:
    report(rows_of(results, "gdn_fwd_h"))


if __name__ == "__main__":
    sys.exit(bench("gdn-fwd-h", summarise))
