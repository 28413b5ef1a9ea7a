"""64 clients reading as fast as they can, while 100,000 results are imported and runs go on.

The service has 10,000 series of KBENCHD_NIGHTS points (default 10). Exits with 1 if a request or
a run fails, the service grows by 200 MB or keeps 20 MB of it, or a GPU's timings move by 0.5%.
"""

import http.client
import os
import random
import statistics
import sys
import tempfile
import threading
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from support import Service, has_gpu, large_history, usage
from support.command import PATIENCE_S
from support.large_history import SERIES, commit

CLIENTS = 64
IMPORTED_NIGHTS = 10
RUNS = 7
# Recorded: 146 MB, 10 MB and 0.1%. Counting from the start leaves out NVML, which takes 19 MB.
MAX_GAIN_MB, MAX_KEPT_MB, MAX_MOVE = 200, 20, 0.005

# Long enough that one tick of the timer is far below the bound.
ON_GPU = [
    {"operator": "spin", "params": {"ns": 50_000}},
    {"operator": "rewrite", "impls": ["tuned"], "params": {"bytes": [128 << 20, 256 << 20]}},
]
ON_HOST = [{"operator": "spin", "params": {"ns": [1000, 50_000]}}]

# What the dashboard's pages ask for.
REQUESTS = [
    "overview?limit=100",
    "overview/cases?operator=op{operator}&limit=500",
    f"compare?base={commit(1)}&head={commit(0)}&limit=100&cursor={{page}}",
    "results?order=desc&brief=true",
    "results?series={series}",
    "results/{series}",
    "series?q=op{operator}",
    "series/{series}/points?max_points=1200",
    "series/{series}/timeline",
    "alerts?limit=25",
    "runs?limit=50",
    "devices",
]

Timings = dict[str, list[float]]


def read_until(stop: threading.Event, service: Service, seed: int) -> list[tuple[str, float]]:
    """Gives each request's wall time. Any answer but 200 is raised."""
    draw, waits = random.Random(seed), []
    connection = http.client.HTTPConnection(urlsplit(service.url).netloc, timeout=PATIENCE_S)
    while not stop.is_set():
        request = draw.choice(REQUESTS)
        path = request.format(
            series=draw.randint(1, SERIES),
            operator=draw.randint(25, 249),
            page=draw.choice([100, 200, 300]),
        )
        start = time.monotonic()
        connection.request("GET", f"/api/v1/{path}")
        reply = connection.getresponse()
        body = reply.read()
        if reply.status != 200:
            raise AssertionError(f"client {seed}, {path}: {reply.status} {body!r}")
        waits.append((request.split("?")[0], time.monotonic() - start))
    connection.close()
    return waits


def measure(service: Service, timings: Timings) -> None:
    run = service.run("steady")
    results: list[Any] = service.results(run["id"])
    if run["state"] != "done" or any(result.get("verdict") != "pass" for result in results):
        raise AssertionError(f"a run went wrong: {run} {results}")
    for result in results:
        timings[f"{result['operator']} {result['params']}"].append(result["median_ns"])


def under_load(service: Service, loaded: Timings) -> None:
    file = large_history.write(service.folder / "new.jsonl", range(-1, -1 - IMPORTED_NIGHTS, -1))
    stop, start, runs = threading.Event(), time.monotonic(), 0
    with ThreadPoolExecutor(CLIENTS + 1) as pool:
        clients = [pool.submit(read_until, stop, service, seed) for seed in range(CLIENTS)]
        importing = pool.submit(large_history.import_file, service, file)
        try:
            while runs < RUNS or not importing.done():
                measure(service, loaded)
                runs += 1
        finally:
            stop.set()
    importing.result()
    waits: Timings = defaultdict(list)
    for route, seconds in (wait for client in clients for wait in client.result()):
        waits[route].append(seconds)
    print("| route | requests | median, ms | longest, ms |\n|---|--:|--:|--:|")
    for route, all_s in sorted(waits.items()):
        middle_ms, longest_ms = 1e3 * statistics.median(all_s), 1e3 * max(all_s)
        print(f"| `{route}` | {len(all_s)} | {middle_ms:.0f} | {longest_ms:.0f} |")
    total = sum(map(len, waits.values()))
    print(f"No error in {total:,} requests and {runs} runs, over {time.monotonic() - start:.0f} s.")


def timings_hold(quiet: Timings, loaded: Timings) -> bool:
    if not has_gpu():
        print("GPU timings skipped: there is no GPU, so the runs were on the host")
        return True
    moves = []
    for case, figures in quiet.items():
        alone, beside = statistics.median(figures), statistics.median(loaded[case])
        moves.append(beside / alone - 1)
        print(f"{case}: {alone:.0f} ns quiet, {beside:.0f} ns under load, {moves[-1]:+.2%}")
    return max(map(abs, moves)) < MAX_MOVE


def main() -> int:
    nights = int(os.environ.get("KBENCHD_NIGHTS", "10"))
    suites = {"steady": {"name": "steady", "benchmarks": ON_GPU if has_gpu() else ON_HOST}}
    quiet: Timings = defaultdict(list)
    loaded: Timings = defaultdict(list)
    with (
        tempfile.TemporaryDirectory() as folder,
        large_history.copy_into(Service(Path(folder), suites=suites), nights) as service,
    ):
        start_mb = usage.memory_mb(service)
        for _ in range(RUNS):
            measure(service, quiet)
        under_load(service, loaded)
        large_history.wait_for_analysis(service)
        # Quiet runs on both sides of the load, so that a drift is not taken for its effect.
        for _ in range(RUNS):
            measure(service, quiet)
        usage.come_to_rest(service)
        peak_mb, idle_mb = usage.memory_mb(service, "VmHWM"), usage.memory_mb(service)
    print(
        f"Memory, MB: {start_mb:.0f} at the start, {peak_mb:.0f} at most, {idle_mb:.0f} when idle."
    )
    memory_holds = peak_mb - start_mb < MAX_GAIN_MB and idle_mb - start_mb < MAX_KEPT_MB
    return not (timings_hold(quiet, loaded) and memory_holds)


if __name__ == "__main__":
    sys.exit(main())
