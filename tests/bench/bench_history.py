"""Requests to a service with 10 million results, beside one with 100,000 in the same series.

Prints a Markdown table, and exits with 1 if any takes over twice as long. The two are asked in
turn, and judged by their own CPU time, which a busy machine disturbs far less than the clock.
"""

import statistics
import sys
import tempfile
from pathlib import Path
from urllib.parse import quote

from support import Service, large_history, usage
from support.large_history import DEVICE, NIGHTS, commit

FEW_NIGHTS = 10
MIN_ROUNDS, MIN_MS = 7, 200  # a quick request is repeated more often
MAX_GROWTH = 2

# {head} and {base} are the last two runs, and {middle} a result halfway through the history.
REQUESTS = [
    "overview",
    "overview/cases?operator=wide",
    "compare?base_run={base}&head_run={head}&limit=100",
    f"compare?base={commit(1)[:7]}&head={commit(0)[:7]}&limit=100",
    "results",
    "results?order=desc",
    "results?cursor={middle}",
    "results?run={head}",
    f"results?commit={commit(0)[:7]}",
    "results?operator=op200",
    "results?operator=wide&order=desc",
    "results?project=lib",
    "results?project=lib&order=desc",
    f"results?device={quote(DEVICE)}",
    "results?branch=main",
    "results?branch=main&operator=op200",
    "results?branch=none&operator=wide",
    "results?verdict=unchecked&operator=wide",
    "results?device=host&operator=wide",
    "results?status=error",
    "results?only=bad",
    "results?only=flagged",
    "series?q=op200",
    "runs?limit=10",
    "alerts",
]
TREND = "series/1/points?max_points=1200"


def target(service: Service, request: str) -> str:
    head, base = service.get("runs", limit=2)["items"]
    last = service.get("results", order="desc", limit=1)["items"][0]
    return request.format(head=head["id"], base=base["id"], middle=last["id"] // 2)


def holds(small: Service, large: Service, request: str) -> bool:
    asked = [(service, target(service, request)) for service in (small, large)]
    rounds: list[list[float]] = []
    while len(rounds) < MIN_ROUNDS or sum(map(sum, rounds)) < MIN_MS:
        rounds.append([usage.request_cpu_ms(*each) for each in asked])
    few, many = map(statistics.median, zip(*rounds, strict=True))
    held = many <= MAX_GROWTH * few
    print(f"| `{request}` | {few:.2f} | {many:.2f} | {many / few:.2f}{'' if held else ' LOSS'} |")
    return held


def lengthen_first_series(service: Service) -> None:
    older = large_history.write(service.folder / "older.jsonl", range(FEW_NIGHTS, NIGHTS), [0])
    large_history.import_file(service, older)
    large_history.wait_for_analysis(service)


def main() -> int:
    with (
        tempfile.TemporaryDirectory() as folder,
        large_history.copy_into(Service(Path(folder, "small")), FEW_NIGHTS) as small,
        large_history.copy_into(Service(Path(folder, "large")), NIGHTS) as large,
    ):
        print("| CPU time, ms | 100,000 results | 10 million | ratio |\n|---|--:|--:|--:|")
        held = [holds(small, large, request) for request in REQUESTS]
        lengthen_first_series(small)
        assert len(small.get(TREND)["items"]) == len(large.get(TREND)["items"]) == NIGHTS
        held.append(holds(small, large, TREND))
    return not all(held)


if __name__ == "__main__":
    sys.exit(main())
