"""rope beside its peers and the copy bandwidth."""

import sys

from support.cases import Result
from support.peer_table import Row, bench, report, rows_of


def on_the_same_tensors(row: Row) -> str:
    """`liger_in_place` has another layout, rewrites it in place, and reads half of each table."""
    speedup = Row(row.tuned, [p for p in row.peers if p["impl"] != "liger_in_place"]).speedup
    return f"{speedup:.2f}" if speedup else ""


def summarise(results: list[Result]) -> None:
    report(rows_of(results, "rope"), {"speed-up on the same tensors": on_the_same_tensors})


if __name__ == "__main__":
    sys.exit(bench("rope", summarise))
