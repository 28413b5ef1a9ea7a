"""Faults that the service must get over by itself, or name: clocks, pauses, damage and limits."""

import json
import os
import resource
import signal
import subprocess
import time
from datetime import datetime, timedelta, timezone

import pytest

from support import BINARY, ROOT, Service, database, kbenchd, wait_until, write_json

DAY_MS = 86_400_000
SPINS = {"spins": {"benchmarks": [{"operator": "spin", "params": {"ns": 1000}}]}}
REPORT = """echo '{"operator": "op", "median_ns": 5}' >> "$KBENCH_RESULTS" """


def script(line, **settings):
    return {"s": {"benchmarks": [{"name": "mine", "command": ["sh", "-c", line], **settings}]}}


def result(median_ns=100, **fields):
    return json.dumps({"operator": "op", "median_ns": median_ns, **fields}) + "\n"


def from_now(**span):
    return (datetime.now(timezone.utc) + timedelta(**span)).strftime("%Y-%m-%dT%H:%M:%SZ")


def sql(service, statement):
    return database.query(service.data / "kbenchd.db", statement)


def move_ahead(service, run, days):
    by = days * DAY_MS
    for table, key, own in (("runs", "id", "time_ms"), ("points", "run", "run_time_ms")):
        sql(
            service,
            f"UPDATE {table} SET {own} = {own} + {by}, history_time_ms = history_time_ms"
            f" + {by} * (history_time_ms = {own}) WHERE {key} = {run}",
        )


@pytest.mark.parametrize("field", ["time", "commit_time"])
def test_a_time_over_a_day_ahead_is_refused(service, field):
    late = result(commit="c", **{field: from_now(hours=25)})
    assert "over a day ahead" in service.request("POST", "imports", late).expect(400).text
    service.post("imports", result(commit="c", **{field: from_now(hours=23)}))


@pytest.mark.parametrize("imported", [True, False])
def test_a_stored_run_from_the_future_returns_to_its_place(serve, imported):
    def add_run(number):
        if imported:
            service.post("imports", result(100 + number))
        else:
            service.run("spins", device="host")

    service = serve(suites=SPINS)
    add_run(1)
    service.stop()
    move_ahead(service, 1, 36 * 365)
    service.start()
    add_run(2)
    assert service.get("overview")["time"] < from_now(minutes=1)
    (series,) = service.items("series")
    assert series["summary"]["points"] == 2
    assert [point["run"] for point in service.items(f"series/{series['id']}/points")] == [1, 2]
    assert "over a day ahead" in service.run_log(1)


def test_a_clock_that_is_behind_changes_no_date(serve):
    service = serve(suites=SPINS)
    for _ in range(2):
        service.run("spins", device="host")
    service.stop()
    move_ahead(service, 1, 3)
    move_ahead(service, 2, 60)
    before = sql(service, "SELECT time_ms FROM runs")
    assert sql(service.start(), "SELECT time_ms FROM runs") == before


def test_a_schedule_that_last_ran_in_the_future_goes_on_from_now(serve):
    service = serve(config={"schedules": [{"suite": "spins", "cron": "@yearly"}]}, suites=SPINS)
    service.stop()
    sql(service, f"UPDATE schedules SET handled_time_ms = handled_time_ms + {365 * DAY_MS}")
    [(handled_ms,)] = sql(service.start(), "SELECT handled_time_ms FROM schedules")
    assert handled_ms <= 1000 * time.time()


def test_a_pause_of_the_service_is_not_a_scripts_time_out(serve, tmp_path):
    """The script prints more than a pipe holds, so it cannot end until the service goes on."""
    gate = tmp_path / "gate"
    os.mkfifo(gate)
    line = f"read word < {gate}; seq 100000; {REPORT}"
    service = serve(suites=script(line, timeout_s=4))
    run = service.post("runs", {"suite": "s", "device": "host"})["id"]
    with gate.open("w"):
        service.process.send_signal(signal.SIGSTOP)
    time.sleep(4.5)
    service.process.send_signal(signal.SIGCONT)
    service.wait(run)
    assert [result["status"] for result in service.results(run)] == ["measured"]


def test_healthz_fails_once_the_database_is_damaged(service):
    service.post("imports", result())
    service.restart().request("GET", "/healthz").expect(200)
    [(page,)] = sql(service, "SELECT rootpage FROM sqlite_schema WHERE name = 'results'")
    [(size,)] = sql(service, "PRAGMA page_size")
    with open(service.data / "kbenchd.db", "r+b") as file:
        file.seek((page - 1) * size)
        file.write(b"\xff" * size)
    assert "damaged" in service.request("GET", "/healthz").expect(503).text


@pytest.mark.parametrize("replaced", [False, True])
def test_healthz_fails_once_the_database_is_deleted_or_replaced(service, replaced):
    """The service would go on writing to a file that its next start cannot find."""
    service.request("GET", "/healthz").expect(200)
    path = service.data / "kbenchd.db"
    content = path.read_bytes()
    path.unlink()
    if replaced:
        path.write_bytes(content)
    assert "deleted or replaced" in service.request("GET", "/healthz").expect(503).text


def test_a_shared_part_goes_with_its_last_result(service):
    def parts():
        return sorted(row[0] for row in sql(service, "SELECT part_json FROM shared_parts"))

    software = {"driver": "1"}
    for name in "ab":
        service.post("imports", result(commit=name, software=software, kernels=[{"name": name}]))
    service.request("DELETE", "runs/1").expect(200, 204)
    wait_until(lambda: len(parts()) == 2, "one part to go")
    assert parts() == ['[{"name":"b"}]', '{"driver":"1"}']
    service.request("DELETE", "runs/2").expect(200, 204)
    wait_until(lambda: not parts(), "the others to go")


def test_a_full_log_keeps_its_end_and_only_ever_grows(serve):
    service = serve(suites=script(f"seq -f '%0100.0f' 60000; echo the last words; {REPORT}"))
    run = service.post("runs", {"suite": "s", "device": "host"})["id"]
    followed, ended = b"", False
    while not ended:
        ended = service.get(f"runs/{run}")["state"] == "done"
        followed += service.request("GET", f"runs/{run}/log?offset={len(followed)}").body
        time.sleep(0.02)
    log = service.request("GET", f"runs/{run}/log").body
    assert log == followed
    assert 3.8 * 2**20 < len(log) == service.get(f"runs/{run}")["log_bytes"] < 4.2 * 2**20
    head, tail = log.split(b"reached its limit")
    assert b"%0100d\n" % 1 in head
    assert b"%0100d\nthe last words\n" % 60000 in tail


def test_the_soft_limit_on_descriptors_is_raised(tmp_path):
    wrapper = write_json(tmp_path / "limited", f'#!/bin/sh\nulimit -Sn 256\nexec {BINARY} "$@"\n')
    wrapper.chmod(0o755)
    with Service(tmp_path, binary=wrapper) as service:
        soft, hard = resource.prlimit(service.process.pid, resource.RLIMIT_NOFILE)
    assert soft == min(hard, 65536)


def test_a_data_folder_on_nfs_is_refused(service, tmp_path):
    library = tmp_path / "nfs.so"
    subprocess.run(
        ["cc", "-shared", "-fPIC", ROOT / "tests/support/nfs.c", "-o", library], check=True
    )
    env = {
        "LD_PRELOAD": library,
        "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0",
    }
    fresh = tmp_path / "fresh"
    for words in (
        ("serve", "--data", fresh, "--listen", "127.0.0.1:0"),
        ("backup", tmp_path / "copy.db", "--data", service.data),
    ):
        assert "is on NFS" in kbenchd(*words, env=env, status=2).stderr
    assert not list(fresh.iterdir())
