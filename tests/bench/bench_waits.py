"""How long urgent work waits behind bulk work, as a share of how long the bulk work takes.

Times are by the clock, since waiting costs no CPU. Exits with 1 if a share is over a fifth.
"""

import contextlib
import sqlite3
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from support import Service, large_history
from support.command import wait_until
from support.gated import HOST, many_rows, scripted_project, scripts
from support.nights import history, load

SCRIPT_RESULTS = 25_000
MAX_SHARE = 0.2
MAX_S = 1800


def seconds(work: Callable[[], object]) -> float:
    start = time.monotonic()
    work()
    return time.monotonic() - start


def holds(name: str, bulk: Callable[[], object], urgent: Callable[[], object]) -> bool:
    waits = []
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(seconds, bulk)
        while not waits or not running.done():
            time.sleep(0.02)
            waits.append(seconds(urgent))
    share = max(waits) / running.result()
    print(f"| {name} | {running.result():.2f} s | {max(waits):.2f} s | {share:.2f} |")
    return share <= MAX_SHARE


def report_beside_overview(folder: Path) -> bool:
    with Service(folder) as service:
        large_history.import_file(service, large_history.write(folder / "nights.jsonl", [1, 0]))
        base, head = load(service, history([0, 1], [0], lambda *_: 1, project="small"))
        large_history.wait_for_analysis(service)
        service.get("overview")
        with contextlib.closing(sqlite3.connect(service.data / "kbenchd.db")) as db, db:
            db.execute("UPDATE overview_epoch SET epoch = epoch + 1")
        return holds(
            "a comparison, while the whole overview is computed",
            lambda: service.get("overview"),
            lambda: service.get("compare", base_run=base, head_run=head),
        )


def write_beside_script(folder: Path) -> bool:
    repo = scripted_project(folder / "lib")
    repo.commit("Many", scripts(x=many_rows(SCRIPT_RESULTS)))
    with Service(folder / "service", {"devices": HOST, "projects": [repo.project()]}) as service:
        run = service.post("runs", {"suite": "s", "project": "lib"})["id"]
        wait_until(lambda: service.get(f"runs/{run}")["state"] == "running", "the run to start")
        held = holds(
            f"a write, while a script's {SCRIPT_RESULTS:,} results are stored",
            lambda: service.wait(run, MAX_S),
            lambda: service.post("devices/host/release"),
        )
        assert service.wait(run)["counts"]["measured"] == SCRIPT_RESULTS
        return held


def main() -> int:
    print("| | the bulk work | the longest wait | share |\n|---|--:|--:|--:|")
    held = []
    for measure in (report_beside_overview, write_beside_script):
        with tempfile.TemporaryDirectory() as folder:
            held.append(measure(Path(folder)))
    return not all(held)


if __name__ == "__main__":
    sys.exit(main())
