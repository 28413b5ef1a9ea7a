"""gdn_decode beside its peers and its floor, a kernel that only rewrites the state in place."""

import math
import sys

from support.cases import Result
from support.peer_table import Row, Target, bench, microseconds, never_behind, report, rows_of


def summarise(results: list[Result]) -> bool:
    floors = {row.params["bytes"]: row.tuned for row in rows_of(results, "rewrite")}

    def floor_of(row: Row) -> Result | None:
        return floors.get(4 * math.prod(row.params[name] for name in ["batch", "hv", "dk", "dv"]))

    def over_the_floor(row: Row) -> str:
        if not (floor := floor_of(row)):
            return ""
        over_ns = row.tuned["median_ns"] - floor["median_ns"]
        return f"{microseconds(floor)} + {over_ns / 1000:.2f} ({over_ns / floor['median_ns']:.1%})"

    rows = rows_of(results, "gdn_decode")
    close = [
        row.tuned["median_ns"] <= max(floor["median_ns"] + 1000, 1.02 * floor["median_ns"])
        for row in rows
        if (floor := floor_of(row))
    ]
    near_the_floor = Target(
        "within 1 µs or 2% of the floor",
        f"reached at {sum(close)} of {len(close)} shapes",
        all(close) if close else None,
    )
    targets = [near_the_floor, never_behind(rows, 0.01)]
    return report(rows, targets, {"floor + the rest, µs": over_the_floor})


if __name__ == "__main__":
    sys.exit(bench("gdn-decode", summarise))
