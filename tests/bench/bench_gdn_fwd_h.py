"""gdn_fwd_h beside flash-linear-attention."""

import sys

from support.cases import Result
from support.peer_table import bench, geomean_at_least, never_behind, report, rows_of


def summarise(results: list[Result]) -> bool:
    rows = rows_of(results, "gdn_fwd_h")
    return report(rows, [geomean_at_least(rows, 1.3), never_behind(rows, 0)])


if __name__ == "__main__":
    sys.exit(bench("gdn-fwd-h", summarise))
