"""What the overview costs at 10,000 and 100,000 series, in pages of 100 results. All is CPU time.

Exits with 1 if an overview right after a run costs over 10 pages, the service takes over 150 MB to
compute all of it, or an open tab adds over 10 pages to a small run.
"""

import contextlib
import sqlite3
import statistics
import sys
import tempfile
from collections.abc import Callable
from datetime import timedelta
from itertools import count
from pathlib import Path

from support import Service, large_history, usage
from support.large_history import LAST_NIGHT, commit, median_ns, names, whole_detail
from support.nights import Result, lines, load

SIZES = (10_000, 100_000)
NIGHTS = 2
REPEATS = 9
MAX_PAGES, MAX_MB = 10, 150  # Recorded: 6.5 pages and 95 MB, to which NVML would add 19.


def result(series: int, ago: int, minute: int = 0) -> Result:
    ns = median_ns(series, ago)
    time = LAST_NIGHT - timedelta(days=ago, minutes=-minute)
    run = {"commit": commit(ago), "time": time.isoformat(), "verdict": "pass", "median_ns": ns}
    return names(series) | run | whole_detail(series, ns)


def import_night(service: Service, size: int, ago: int) -> None:
    file = service.folder / "night.jsonl"
    file.write_text(lines(result(series, ago) for series in range(size)))
    large_history.import_file(service, file)
    large_history.wait_for_analysis(service)


def cpu_ms(service: Service, work: Callable[[], object]) -> float:
    start = usage.cpu_s(service)
    work()
    usage.wait_until_idle(service)
    return 1e3 * (usage.cpu_s(service) - start)


def holds(service: Service, size: int) -> bool:
    for ago in reversed(range(NIGHTS)):
        import_night(service, size, ago)
    usage.wait_until_idle(service)
    after_night = usage.request_cpu_ms(service, "overview")
    (night,) = service.get("overview")["runs"]
    assert night["geomean_cases"] == size
    page = statistics.median(
        usage.request_cpu_ms(service, f"results?run={night['run']}") for _ in range(REPEATS)
    )
    minutes = count(1)

    def small_run() -> None:
        load(service, [result(1000, 0, next(minutes)) | {"params": {"small": True}}])

    def small_run_with_tab() -> None:
        small_run()
        service.get("overview")

    rounds = [
        (cpu_ms(service, small_run), cpu_ms(service, small_run_with_tab)) for _ in range(REPEATS)
    ]
    alone, with_tab = map(statistics.median, zip(*rounds, strict=True))

    # A new process, so that its peak memory is the overview's and not the import's.
    service.stop()
    with contextlib.closing(sqlite3.connect(service.data / "kbenchd.db")) as db, db:
        db.execute("UPDATE overview_epoch SET epoch = epoch + 1")
    service.start().get("overview")
    whole_s, peak_mb = usage.cpu_s(service), usage.memory_mb(service, "VmHWM")
    pages = after_night / page, (with_tab - alone) / page
    print(
        f"| {size:,} | {page:.1f} ms | {pages[0]:.1f} | {alone / page:.1f} | {pages[1]:.1f} "
        f"| {whole_s:.1f} s | {peak_mb:.0f} MB |"
    )
    return max(pages) <= MAX_PAGES and peak_mb <= MAX_MB


def main() -> int:
    print(
        "| series | a page | overview after a whole night, pages | a small run, pages "
        "| added by an overview at once, pages | computing all of it | peak memory |"
        "\n|--:|--:|--:|--:|--:|--:|--:|"
    )
    held = []
    for size in SIZES:
        with tempfile.TemporaryDirectory() as folder, Service(Path(folder)) as service:
            held.append(holds(service, size))
    return not all(held)


if __name__ == "__main__":
    sys.exit(main())
