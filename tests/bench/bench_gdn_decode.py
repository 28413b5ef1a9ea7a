"""gdn_decode beside its peers and its floor, a kernel that only rewrites the state in place."""

import math
import sys

from support.cases import Result
from support.peer_table import Row, bench, microseconds, report, rows_of


def summarise(results: list[Result]) -> None:
    floors = {row.params["bytes"]: row.tuned for row in rows_of(results, "rewrite")}

    def over_the_floor(row: Row) -> str:
        state_bytes = 4 * math.prod(row.params[name] for name in ["batch", "hv", "dk", "dv"])
        if not (floor := floors.get(state_bytes)):
            return ""
        over_ns = row.tuned["median_ns"] - floor["median_ns"]
        return f"{microseconds(floor)} + {over_ns / 1000:.2f} ({over_ns / floor['median_ns']:.1%})"

    report(rows_of(results, "gdn_decode"), {"floor + the rest, µs": over_the_floor})


if __name__ == "__main__":
    sys.exit(bench("gdn-decode", summarise))
