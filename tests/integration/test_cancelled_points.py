"""A cancelled case is kept as a result, and changes nothing else."""

import json

from support import database, wait_until
from support.old_database import DEVICE, FOLDER, NIGHTS
from support.service import Service

CANCELLED = {"status": "skipped", "reason": "cancelled"}


def test_an_import_that_was_cancelled_half_way_leaves_the_rest_as_it_was(serve):
    service = serve()
    for day, second in enumerate([{"median_ns": 20}, CANCELLED], start=1):
        night = {"commit": f"c{day}", "time": f"2026-01-0{day}T03:00:00Z"}
        rows = [night | {"operator": "a", "median_ns": 10}, night | {"operator": "b"} | second]
        service.post("imports", "\n".join(map(json.dumps, rows)))
    assert service.get("alerts", wait=25)["items"] == []
    assert len(service.items("results", operator="b")) == 2
    (case,) = service.items("overview/cases", operator="b")
    assert case["value"] == 20


def test_a_cancelled_point_from_before_the_upgrade_is_dropped(tmp_path):
    service = Service(tmp_path, {"devices": [DEVICE]}, suites={})
    path = database.load(service.data / "kbenchd.db", (FOLDER / "schema-9.sql").read_text())
    ((last,),) = database.query(path, "SELECT latest_result FROM series WHERE id = 3")
    cancel = "SET status = 'skipped', reason = 'cancelled', verdict = NULL, value = NULL"
    database.query(path, f"UPDATE results {cancel} WHERE id = {last}")
    database.query(path, f"UPDATE points {cancel} WHERE result = {last}")
    with service:
        wait_until(lambda: service.get("series/3")["summary"]["points"] == NIGHTS - 1, "a recount")
        assert service.get("series/3")["summary"]["latest"]["status"] == "measured"
        assert service.get(f"results/{last}")["reason"] == "cancelled"
