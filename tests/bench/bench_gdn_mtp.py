"""gdn_mtp beside its peers and the copy bandwidth: a table for each setting of the switches."""

import itertools
import json
import sys

from support.cases import Result
from support.peer_table import (
    Row,
    bench,
    geomean_at_least,
    markdown,
    microseconds,
    report_targets,
    rows_of,
    share_at_least,
    share_of_peak,
)


def cell(row: Row) -> str:
    speedup = f", {row.speedup:.2f} ×" if row.speedup else ""
    return f"{microseconds(row.tuned)} ({share_of_peak(row.tuned):.0%}{speedup})"


def batches_by_tokens(rows: list[Row]) -> str:
    cells = {(row.params["batch"], row.params["t"]): cell(row) for row in rows}
    batches, tokens = (sorted({key[i] for key in cells}) for i in range(2))
    lines = ([str(batch), *(cells.get((batch, t), "") for t in tokens)] for batch in batches)
    return markdown(["batch", *(f"t = {t}" for t in tokens)], lines)


def summarise(results: list[Result]) -> bool:
    print("A cell is the time in µs (the share of peak, the speed-up over the best peer).\n")
    for cache, update in itertools.product([True, False], repeat=2):
        rows = rows_of(results, "gdn_mtp", cache_states=cache, update_state=update)
        setting = f"`cache_states` {json.dumps(cache)}, `update_state` {json.dumps(update)}"
        print(f"{setting}:\n\n{batches_by_tokens(rows)}\n")
    cached, uncached = (rows_of(results, "gdn_mtp", cache_states=on) for on in [True, False])
    targets = [
        share_at_least(cached, 0.9, "cache on"),
        geomean_at_least(cached, 1.25, "cache on"),
        geomean_at_least(uncached, 1.25, "cache off"),
    ]
    return report_targets(targets) and bool(cached and uncached)


if __name__ == "__main__":
    sys.exit(bench("gdn-mtp", summarise))
