"""rope beside its peers and the copy bandwidth."""

import sys

from support.cases import Result
from support.peer_table import Row, bench, never_behind, report, rows_of, share_at_least

# It times other work: another layout, rewritten in place, and half of each table.
IN_PLACE = "liger_in_place"


def summarise(results: list[Result]) -> bool:
    rows = rows_of(results, "rope")
    alike = [Row(row.tuned, [p for p in row.peers if p["impl"] != IN_PLACE]) for row in rows]
    targets = [
        share_at_least(rows, 0.95),
        never_behind(alike, 0.02, "on the same tensors"),
        never_behind(rows, 0.02, f"counting `{IN_PLACE}`"),
    ]
    return report(rows, targets)


if __name__ == "__main__":
    sys.exit(bench("rope", summarise))
