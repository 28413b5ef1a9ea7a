"""attention_bwd beside PyTorch's deterministic flash attention, and beside cuDNN in free order."""

import statistics
import sys

from support.cases import Result
from support.peer_table import Row, bench, report, rows_of, speedup_at_least

SCOPE = "deterministic, d = 128, 4096 tokens and up"


def ratios_to_cudnn(rows: list[Row], results: list[Result]) -> list[float]:
    """cuDNN runs only where the order is free, which is another case."""
    return [
        result["median_ns"] / row.tuned["median_ns"]
        for row in rows
        for result in results
        if (result["impl"], result.get("verdict")) == ("cudnn", "pass")
        and result["params"] == {**row.params, "deterministic": False}
    ]


def summarise(results: list[Result]) -> bool:
    ordered = rows_of(results, "attention_bwd", deterministic=True)
    long = [
        row for row in ordered if row.peers and row.params["d"] == 128 and row.params["sq"] >= 4096
    ]
    print("Deterministic:\n")
    held = report(ordered, [speedup_at_least(long, 2.0, SCOPE)])
    if ratios := ratios_to_cudnn(long, results):
        mean = statistics.geometric_mean(ratios)
        print(f"Geomean, {SCOPE}: {mean:.2f} × cuDNN without determinism.\n")
    print("In free order:\n")
    return report(rows_of(results, "attention_bwd", deterministic=False), []) and held


if __name__ == "__main__":
    sys.exit(bench("attention-bwd", summarise))
