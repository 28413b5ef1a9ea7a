"""Writes tests/fixtures/schema-N.sql, a database of this version as SQL, and schema-N.json, what
the API said of it. Later versions must open every one, so add a pair for each release:

    PYTHONPATH=tests python3 -m support.old_database
"""

import json
import tempfile
from pathlib import Path

from . import database
from .command import ROOT, wait_until
from .service import Service

FOLDER = ROOT / "tests/fixtures"
DEVICE = {"id": "cpu", "kind": "host", "model": "Test CPU"}
SPIN = {"operator": "spin", "params": {"ns": [1000, 2000]}, "sample_time_s": 0.001}
NIGHTS, SLOWER_FROM = 20, 14


def history() -> str:
    """Nights with a regression among them, then a skip and a rate."""
    rows: list[dict[str, object]] = [
        {
            "operator": "add",
            "commit": f"c{day:02}",
            "time": f"2026-01-{day:02}T03:00:00Z",
            "median_ns": (1500 if day >= SLOWER_FROM else 1000) + day % 3,
        }
        for day in range(1, NIGHTS + 1)
    ]
    rows.append({"operator": "big", "status": "skipped", "reason": "memory"})
    rows.append({"operator": "copy", "metric": "bandwidth", "value": 0.1 + 0.2, "unit": "GB/s"})
    return "".join(json.dumps(row | {"project": "lib"}) + "\n" for row in rows)


def fill(service: Service) -> dict[str, object]:
    """Leaves a finished run, an import, an alert, a note, and a run that waits behind a hold."""
    service.run("spins", device="cpu")
    service.post("imports", history())
    wait_until(lambda: service.items("alerts"), "an alert")
    service.post("notes", {"text": "driver upgraded"})
    service.client("hold", "cpu", "--for", "1h", status=0)
    service.post("runs", {"suite": "spins", "device": "cpu"})
    return {
        "results": service.items("results"),
        "notes": service.items("notes"),
        "log": service.request("GET", "runs/1/log").text,
    }


def main() -> None:
    suites = {"spins": {"benchmarks": [SPIN]}}
    with tempfile.TemporaryDirectory() as scratch:
        with Service(Path(scratch), {"devices": [DEVICE]}, suites) as service:
            replies = fill(service)
        path = service.data / "kbenchd.db"
        name = f"schema-{database.query(path, 'PRAGMA user_version')[0][0]}"
        texts = {"sql": database.dump(path), "json": json.dumps(replies, indent=2) + "\n"}
        for suffix, text in texts.items():
            (FOLDER / f"{name}.{suffix}").write_text(text.replace(scratch, "/srv/kbenchd"))


if __name__ == "__main__":
    main()
