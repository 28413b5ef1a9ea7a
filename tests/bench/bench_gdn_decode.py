"""gdn_decode beside its floor, a kernel that only rewrites the state in place, in one run.

Prints a Markdown table. Exits with 1 if a verdict fails or a time is over the limit.
"""

import sys

from support import has_gpu
from support.cases import Result, benchmark, failures, measure

BATCHES = [1, 2, 4, 8, 16, 32, 64, 128, 256]
LAYOUTS = ["vk", "kv"]
STATE_BYTES = 32 * 128 * 128 * 4
SETTINGS = {"cache": "cold", "graph": True, "sample_time_s": 0.25}


def within(result: Result, floor: Result, slack_ns: float, share: float) -> bool:
    over_ns = result["median_ns"] - floor["median_ns"]
    return bool(over_ns <= max(slack_ns, share * floor["median_ns"]))


def beats(result: Result, floor: Result) -> bool:
    return bool(result["ci_high_ns"] < floor["ci_low_ns"])


def cells(result: Result, floor: Result) -> str:
    over_ns = result["median_ns"] - floor["median_ns"]
    mark = "" if within(result, floor, 1000, 0.02) else " *"
    return (
        f"{result['median_ns'] / 1000:.2f} | {over_ns / 1000:+.2f} "
        f"({over_ns / floor['median_ns']:+.1%}){mark} | {result['tb_per_s']:.2f}"
    )


def main() -> int:
    if not has_gpu():
        print("gdn_decode: skipped, as there is no GPU")
        return 0
    # Each floor is measured next to its cases, so that drift touches both alike.
    benchmarks = []
    for batch in BATCHES:
        shapes = [{"batch": batch, "layout": layout} for layout in LAYOUTS]
        benchmarks.append(
            benchmark("rewrite", "tuned", [{"bytes": batch * STATE_BYTES}], **SETTINGS)
        )
        benchmarks.append(benchmark("gdn_decode", "tuned", shapes, **SETTINGS))
    results = measure("cuda", *benchmarks)
    if failed := failures(results):
        print("\n".join(failed))
        return 1

    print(f"gdn_decode on {results[0]['device']}, {results[0]['timing']}, medians in µs\n")
    print("| batch | floor | vk | over the floor | TB/s | kv | over the floor | TB/s |")
    print("|---|---|---|---|---|---|---|---|")
    rows = list(zip(BATCHES, results[0::3], results[1::3], results[2::3], strict=True))
    for batch, floor, vk, kv in rows:
        floor_us = floor["median_ns"] / 1000
        print(f"| {batch} | {floor_us:.2f} | {cells(vk, floor)} | {cells(kv, floor)} |")
    held = all(within(case, floor, 2000, 0.08) for _, floor, *cases in rows for case in cases)
    print("\n* over the goal of 1 µs or 2%, whichever is more")
    if beaten := [batch for batch, floor, *cases in rows if any(beats(c, floor) for c in cases)]:
        print(f"The floor is not tight on this GPU: the step beats it at batches {beaten}.")
    print(f"The limit of 2 µs or 8% {'holds' if held else 'is exceeded'}.")
    return 0 if held else 1


if __name__ == "__main__":
    sys.exit(main())
