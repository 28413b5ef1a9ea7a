"""Databases as this and earlier versions wrote them, from tests/fixtures/."""

import json

import pytest

from support import Service, database
from support.gated import HOST, scripted_project, times
from support.old_database import DEVICE, FOLDER, NIGHTS, SLOWER_FROM
from support.old_gates import slowed_project


def as_far_as_known(now, then):
    """`now`, less the fields that have been added since."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {key: as_far_as_known(now[key], then[key]) for key in then.keys() & now.keys()}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return list(map(as_far_as_known, now, then))
    return now


@pytest.mark.parametrize("fixture", sorted(FOLDER.glob("schema-*.sql")), ids=lambda path: path.stem)
def test_an_old_database_reads_the_same_and_its_queue_goes_on(tmp_path, fixture):
    then = json.loads(fixture.with_suffix(".json").read_text())
    service = Service(tmp_path, {"devices": [DEVICE]}, suites={})
    path = database.load(service.data / "kbenchd.db", fixture.read_text())
    database.query(path, "DELETE FROM holds")  # whether it has ended depends on today's date
    with service:
        waiting = max(run["id"] for run in service.items("runs"))
        assert service.wait(waiting)["counts"]["measured"] == 2
        now = {
            "results": [result for result in service.items("results") if result["run"] != waiting],
            "notes": service.items("notes"),
            "log": service.run_log(1),
        }
        assert as_far_as_known(now, then) == then
        assert [r["series"] for r in service.results(waiting)] == [
            r["series"] for r in service.results(1)
        ]
        (series,) = service.items("series", operator="add")
        assert series["summary"]["points"] == NIGHTS
        (alert,) = service.items("alerts")
        assert f"c{SLOWER_FROM}" in json.dumps(alert)
    database.assert_sound(path)


def test_a_regression_that_was_confirmed_before_the_upgrade_is_not_withdrawn(tmp_path):
    service = Service(tmp_path, {"devices": [DEVICE]}, suites={})
    path = database.load(service.data / "kbenchd.db", (FOLDER / "schema-9.sql").read_text())
    finding = json.dumps({"state": "done", "outcome": "gradual", "ratio": 1.5, "runs": []})
    for sql in (
        f"INSERT INTO investigations VALUES (1, 'c13', 'c14', NULL, 1, '{finding}', '{{}}')",
        # Only the first slow point stays slow, which is too few for detection.
        "UPDATE points SET value = 1001 WHERE series = 3 AND run > 15",
        "REPLACE INTO changed_series VALUES (3, 1)",
    ):
        database.query(path, sql)
    with service:
        (alert,) = service.get("alerts", wait=25)["items"]
        assert (alert["commit"], alert["resolution"]) == ("c14", "returned")


def test_flags_and_throttling_from_before_the_upgrade_are_still_found(tmp_path):
    service = Service(tmp_path, {"devices": [DEVICE]}, suites={})
    path = database.load(service.data / "kbenchd.db", (FOLDER / "schema-9.sql").read_text())
    details = [
        {"flags": [{"code": "leak", "message": "m"}, {"code": "throttled", "message": "m"}]},
        {"flags": [{"code": "graph_fallback", "message": "throttled"}]},
        {"flags": [{"code": "unguarded_outputs", "message": "m"}]},
        {"flags": [], "conditions": {"throttle_reasons": ["power_cap", "hardware_thermal"]}},
        {"flags": ["odd"], "conditions": {"throttle_reasons": ["power_cap"]}},
    ]
    rows = database.query(path, "SELECT id FROM results WHERE series = 3 ORDER BY id")
    ids = [row[0] for row in rows]
    for at, detail in enumerate(details):
        text = json.dumps(detail, separators=(",", ":"))
        database.query(path, f"UPDATE results SET detail_json = '{text}' WHERE id = {ids[at]}")
    with service:
        flagged = service.items("results", series=3, only="flagged")
        assert [result["id"] for result in flagged] == [ids[0], ids[1], ids[4]]
        points = service.items("series/3/points")
        assert [point["result"] for point in points if point.get("throttled")] == [ids[0], ids[3]]


def test_an_acceptance_from_before_the_upgrade_holds_for_the_gates_that_had_it(serve, tmp_path):
    repo = scripted_project(tmp_path / "lib")
    repo.commit("Slow down", times(a=1100))
    service = serve(config={"devices": HOST, "projects": [repo.project()]})

    def gate():
        return service.run("s", project="lib", merge_base=True)["id"]

    before, own = gate(), gate()
    service.post(f"runs/{own}/accept", {"reason": "exact, but slower"})
    later = gate()
    service.stop()
    for sql in (
        "DROP TABLE accepted_cases",
        "DELETE FROM migrations WHERE name LIKE '%accepted_c%'",
    ):
        database.query(service.data / "kbenchd.db", sql)
    service.start()
    gates = [service.get("compare", run=run)["gate"] for run in (before, own, later, gate())]
    assert gates == ["fail", "pass", "pass", "fail"]


@pytest.mark.parametrize("fixture", sorted(FOLDER.glob("gates-*.sql")), ids=lambda path: path.stem)
def test_an_old_gate_keeps_its_evidence_and_one_that_was_killed_goes_on(tmp_path, fixture):
    project = slowed_project(tmp_path / "lib").project()
    service = Service(tmp_path, {"devices": [DEVICE], "projects": [project]})
    path = database.load(service.data / "kbenchd.db", fixture.read_text())
    series = database.query(path, "SELECT * FROM series")
    with service:
        for run in (1, 2):
            assert service.wait(run)["gate"] == "fail"
            report = service.get("compare", run=run)
            assert report["reasons"] == ["1 case regressed"]
            assert [(i["operator"], i["ratio"], i["attempts"]) for i in report["items"]] == [
                ("a", 1.1, 5),
                ("b", 1, 2),
            ]
        sides = [(r["attempt"], r["side"]) for r in service.results(2) if r["operator"] == "a"]
        assert sorted(sides) == [(n, side) for n in range(1, 6) for side in ("base", "head")]
    assert database.query(path, "SELECT * FROM series") == series
    database.assert_sound(path)
