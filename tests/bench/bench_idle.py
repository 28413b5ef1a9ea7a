"""What an idle service holds and does, at its start and after each of two thousands of runs.

The first thousand also brings every thread and database connection into use. Exits with 1 if the
second adds 2 MB, descriptors or threads, if both add 15 MB, or if the service wakes while idle.
"""

import sys
import tempfile
import time
from pathlib import Path

from support import Service, usage

RUNS = 1000
WATCH_S = 65  # a timer of a minute would be seen
# Recorded: 5.6 MB and 0.7 MB. Counting from the start leaves out NVML, which takes 19 MB.
MAX_TOTAL_GAIN_MB, MAX_GAIN_MB = 15, 2
MAX_NEW_DESCRIPTORS = 14  # two for each reader that may yet connect; a leak would be 1,000

CONFIG = {"schedules": [{"suite": "spins", "device": "host", "cron": "0 3 29 2 *"}]}
SUITE = {"name": "spins", "benchmarks": [{"operator": "spin", "params": {"ns": [1000, 2000]}}]}


def after_runs(service: Service, runs: int) -> tuple[float, int, int]:
    for _ in range(runs):
        run = service.run("spins", device="host")
        assert [result["verdict"] for result in service.results(run["id"])] == ["pass", "pass"]
    usage.come_to_rest(service)
    return usage.memory_mb(service), usage.count(service, "fd"), usage.count(service, "task")


def main() -> int:
    with (
        tempfile.TemporaryDirectory() as folder,
        Service(Path(folder), CONFIG, {"spins": SUITE}) as service,
    ):
        rows = [after_runs(service, runs) for runs in (0, RUNS, RUNS)]
        before = usage.wakeups(service)
        time.sleep(WATCH_S)
        wakeups = usage.wakeups(service) - before
    print("| runs | memory, MB | descriptors | threads |\n|--:|--:|--:|--:|")
    for runs, row in zip((0, RUNS, 2 * RUNS), rows, strict=True):
        print(f"| {runs:,} | {row[0]:.1f} | {row[1]} | {row[2]} |")
    print(f"It woke {wakeups} times in {WATCH_S} idle seconds.")
    gain_mb, descriptors, threads = (
        late - early for early, late in zip(rows[1], rows[2], strict=True)
    )
    grew = gain_mb >= MAX_GAIN_MB or descriptors > MAX_NEW_DESCRIPTORS or threads > 0
    return grew or rows[2][0] - rows[0][0] >= MAX_TOTAL_GAIN_MB or wakeups > 0


if __name__ == "__main__":
    sys.exit(main())
