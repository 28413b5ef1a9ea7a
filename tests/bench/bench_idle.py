"""What an idle service holds and does, after 100 runs and after 1,000 more.

Exits with 1 if it holds 30 MB, gains 1 MB, a descriptor or a thread, or wakes when nothing happens.
"""

import sys
import tempfile
import time
from pathlib import Path

from support import Service, usage

FIRST_RUNS, RUNS = 100, 1000
WATCH_S = 65  # a timer of a minute would be seen
MOST_MB, MOST_GAIN_MB = 30, 1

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
        rows = [after_runs(service, runs) for runs in (0, FIRST_RUNS, RUNS)]
        before = usage.wakeups(service)
        time.sleep(WATCH_S)
        wakeups = usage.wakeups(service) - before
    print("| runs | memory, MB | descriptors | threads |\n|--:|--:|--:|--:|")
    for runs, row in zip((0, FIRST_RUNS, FIRST_RUNS + RUNS), rows, strict=True):
        print(f"| {runs:,} | {row[0]:.1f} | {row[1]} | {row[2]} |")
    print(f"It woke {wakeups} times in {WATCH_S} idle seconds.")
    gain_mb, *gains = (late - early for early, late in zip(rows[1], rows[2], strict=True))
    return rows[2][0] >= MOST_MB or gain_mb >= MOST_GAIN_MB or max(gains) > 0 or wakeups > 0


if __name__ == "__main__":
    sys.exit(main())
