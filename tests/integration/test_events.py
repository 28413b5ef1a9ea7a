import contextlib
import sqlite3
from pathlib import Path

import pytest

from support import wait_until
from support.events import Event, Stream

CONFIG = {"devices": [{"id": "host", "kind": "host"}]}
SPINS = {"operator": "spin", "params": {"ns": [1000, 2000, 3000, 4000]}}
HANG = {"operator": "faulty", "impls": ["hang"], "timeout_s": 600}
SUITES = {
    "spins": {"name": "spins", "benchmarks": [SPINS]},
    "endless": {"name": "endless", "benchmarks": [SPINS, HANG]},
}


@pytest.fixture
def service(serve):
    return serve(config=CONFIG, suites=SUITES)


def result_ids(events):
    return [event.data["result"] for event in events if "result" in (event.data or {})]


def mark(service):
    """Causes a `queue` event that names no run."""
    service.post("devices/host/release")


def test_a_stream_tells_of_every_result_as_it_comes(service):
    with Stream(service) as stream:
        assert stream.response.headers["Content-Type"] == "text/event-stream"
        assert stream.next() == Event("ready", {"resumed": False})
        run = service.post("runs", {"suite": "endless"})["id"]
        stream.until("run", run=run)
        told = [stream.until("result", run=run)[-1] for _ in range(4)]
        assert result_ids(told) == [result["id"] for result in service.results(run)]
        service.post(f"runs/{run}/cancel")
        stream.until("run", run=run)
        assert service.get(f"runs/{run}")["state"] == "cancelled"


def test_a_client_that_comes_back_gets_what_it_missed_of_its_run(service):
    with Stream(service) as first:
        first.next()
    service.run("spins")
    wanted = service.run("spins")["id"]
    with Stream(service, f"run={wanted}&heartbeat=1", after=first.last_id) as second:
        events = second.until("heartbeat")
    assert events[0] == Event("ready", {"resumed": True})
    assert result_ids(events) == [result["id"] for result in service.results(wanted)]


def test_a_client_is_told_to_read_anew_where_events_are_lost(service):
    with Stream(service) as first:
        first.next()
    service.restart()
    mark(service)
    with Stream(service, after=first.last_id) as second:
        assert second.next() == Event("ready", {"resumed": False})
    name = second.last_id.split("-")[0]
    for unknown in (f"{name}-999999", f"{name}-", f"{name}--1", "x"):
        with Stream(service, after=unknown) as stream:
            assert stream.next() == Event("ready", {"resumed": False})


def test_an_idle_stream_has_heartbeats_and_sleeps_between_them(service):
    def busy_ticks():
        fields = Path(f"/proc/{service.process.pid}/stat").read_text().rpartition(")")[2].split()
        return int(fields[11]) + int(fields[12])

    with Stream(service, "heartbeat=1") as stream:
        stream.next()
        before = busy_ticks()
        stream.until("heartbeat")
        assert busy_ticks() - before < 10  # spinning would take up to 100


def test_streams_are_capped_and_give_their_places_back(service):
    with contextlib.ExitStack() as opened:
        streams = [opened.enter_context(Stream(service, "heartbeat=1")) for _ in range(128)]
        assert {stream.response.status for stream in streams} == {200}
        assert "128 event streams" in service.request("GET", "events").expect(503).text
        run = service.run("spins")["id"]
        assert all(stream.until("result", run=run) for stream in streams)
    wait_until(
        lambda: "\nkbenchd_event_streams 0\n" in service.request("GET", "/metrics").text,
        "the service to notice that its clients left",
    )


def test_stopping_ends_a_stream_properly(service):
    with Stream(service) as stream:
        stream.next()
        assert service.stop() == 0
        stream.response.read()  # raises if the last chunk is missing


def test_a_stream_ends_once_its_token_is_revoked(service):
    with Stream(service, "heartbeat=1") as stream:
        stream.next()
        with contextlib.closing(sqlite3.connect(service.data / "kbenchd.db")) as db, db:
            db.execute("UPDATE tokens SET revoked_time_ms = 1")
        assert None in (stream.next() for _ in range(10))


def test_time_left_is_estimated_only_while_results_are_coming(service):
    run = service.post("runs", {"suite": "endless"})["id"]
    wait_until(lambda: len(service.results(run)) == 4, "the case that hangs")
    first = wait_until(lambda: service.get(f"runs/{run}").get("remaining_s"), "an estimate")
    assert service.items("runs")[0]["remaining_s"] >= first >= 1
    waiting = service.post("runs", {"suite": "spins"})
    assert "remaining_s" not in waiting
    assert "remaining_s" not in service.post(f"runs/{run}/cancel")
