"""gdn_prefill_channelwise beside the faster of flash-linear-attention's two KDA kernels."""

import sys

from support.cases import Result
from support.peer_table import Row, bench, geomean_at_least, never_behind, report, rows_of


def path_of(row: Row) -> str:
    return "chunks" if "chunks" in row.tuned["kernels"][0]["name"] else "tokens"


def summarise(results: list[Result]) -> bool:
    rows = rows_of(results, "gdn_prefill_channelwise", dk=128, dv=128)
    rows.sort(key=lambda row: (row.params["batch"], row.params["t"]))
    prompts = [row for row in rows if row.params["t"] >= 128]
    scope = "t from 128"
    targets = [geomean_at_least(prompts, 1.3, scope), never_behind(prompts, 0, scope)]
    return report(rows, targets, {"path": path_of})


if __name__ == "__main__":
    sys.exit(bench("gdn-prefill", summarise))
