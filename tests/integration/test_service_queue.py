"""The queue, restarts and schedules, on several host devices."""

import contextlib
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support import json_lines, kbenchd, wait_until, write_json
from support.usage import children


def spins(*lengths, **settings):
    return {"operator": "spin", "params": {"ns": list(lengths)}, "sample_time_s": 0.01, **settings}


def faulty(impl, **settings):
    return {"operator": "faulty", "impls": [impl], "sample_time_s": 0.01, **settings}


SUITES = {
    "three": {"benchmarks": [spins(1000, 2000, 3000)]},
    "stuck": {"benchmarks": [spins(1000), faulty("hang", timeout_s=600), spins(2000)]},
    "wrong": {"benchmarks": [faulty("wrong")]},
}
YEARLY = {"schedules": [{"suite": "three", "cron": "0 0 1 1 *", "time_zone": "UTC"}]}


def hosts(*ids, **fields):
    return {"devices": [{"id": name, "kind": "host", **fields} for name in ids]}


def gated(gate):
    """A launcher that holds each runner back until the file exists."""
    return ["sh", "-c", 'while [ ! -e "$0" ]; do sleep 0.02; done; exec "$@"', str(gate)]


def queue(service, suite, **fields):
    return service.post("runs", {"suite": suite, **fields})["id"]


def until_hanging(service, run):
    def hanging():
        job = service.get(f"runs/{run}")["jobs"][0]
        return job if job.get("case", {}).get("impl") == "hang" else None

    return wait_until(hanging, f"run {run} to reach its hanging case")


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


def execute(service, sql):
    with contextlib.closing(sqlite3.connect(service.data / "kbenchd.db")) as db, db:
        return db.execute(sql).fetchall()


def test_jobs_for_a_model_spread_over_its_devices_one_at_a_time(serve):
    service = serve(config=hosts("a", "b"), suites=SUITES)
    model = service.items("devices")[0]["model"]
    stuck = [queue(service, "stuck", device=model) for _ in range(2)]
    used = [until_hanging(service, run)["device_id"] for run in stuck]
    assert sorted(used) == ["a", "b"]
    third = queue(service, "three", device=model)
    assert service.get(f"runs/{third}", wait=0.1)["state"] == "queued"
    assert [(d["state"], d["queue"]) for d in service.items("devices")] == [("running", 1)] * 2

    service.post(f"runs/{stuck[1]}/cancel")
    assert service.wait(third)["state"] == "done"
    assert {result["device_id"] for result in service.results(third)} == {used[1]}


def test_a_higher_priority_takes_over_between_two_cases(serve, tmp_path):
    service = serve(config=hosts("a", launcher=gated(tmp_path / "gate")), suites=SUITES)
    low = queue(service, "three")
    wait_until(lambda: children(service), "the first case to start")
    high = queue(service, "three", priority=5)
    (tmp_path / "gate").touch()
    service.wait(low)
    assert [r["run"] for r in service.items("results")] == [low, high, high, high, low, low]


def test_cancelling_skips_what_is_left_and_keeps_what_was_measured(serve):
    service = serve(suites=SUITES)
    running, waiting = queue(service, "stuck"), queue(service, "three")
    until_hanging(service, running)
    for run in waiting, running, running:
        assert service.post(f"runs/{run}/cancel")["state"] == "cancelled"
    assert [r.get("reason") for r in service.results(running)] == [None, "cancelled", "cancelled"]
    assert [r["reason"] for r in service.results(waiting)] == ["cancelled"] * 3
    done = service.run("three")
    assert done["counts"]["measured"] == 3
    service.request("POST", f"runs/{done['id']}/cancel").expect(409)


@pytest.mark.parametrize("ending", ["kill", "close"])
def test_a_job_goes_on_from_its_next_case_and_leaves_no_runner(serve, ending):
    service = serve(suites=SUITES)
    run = queue(service, "stuck")
    until_hanging(service, run)
    before, runners = service.results(run), wait_until(lambda: children(service), "a runner")
    getattr(service, ending)()
    wait_until(lambda: not any(map(is_alive, runners)), "the runner to end")
    execute(service, "UPDATE cases SET case_json = replace(case_json, '\"hang\"', '\"correct\"')")

    assert service.start().wait(run)["state"] == "done"
    after = service.results(run)
    assert after[:1] == before
    assert [result["verdict"] for result in after] == ["pass"] * 3


def test_a_job_that_cannot_start_fails_with_a_result_for_each_case(serve):
    config = hosts("good", "bad")
    config["devices"][1]["launcher"] = ["/no/such/launcher"]
    service = serve(config=config, suites=SUITES)
    run = service.run("three", device="all")
    assert run["state"] == "failed"
    assert "/no/such/launcher" in run["message"]
    assert (run["counts"]["measured"], run["counts"]["skipped"]) == (3, 3)
    service.client("trigger", "three", "--device", "bad", "--wait", status=2)


def test_a_job_whose_device_is_gone_after_a_restart_fails(serve):
    service = serve(config=hosts("a"), suites=SUITES)
    run = queue(service, "stuck", device="a")
    until_hanging(service, run)
    write_json(service.config_file, hosts("b"))
    ended = service.restart().wait(run)
    assert (ended["state"], ended["progress"]) == ("failed", {"done": 3, "total": 3})
    assert '"a"' in ended["message"]


def test_a_case_that_wants_more_memory_is_skipped_and_the_rest_report(serve):
    rule = {"when": {"ns": 1000}, "min_free_memory": "1 GB", "why": "big"}
    suites = {"s": {"benchmarks": [spins(1000, 2000, rules=[rule])]}}
    service = serve(config=hosts("a", memory_limit="64 MiB"), suites=suites)
    skipped, measured = service.results(service.run("s")["id"])
    assert (skipped["reason"], measured["verdict"]) == ("memory", "pass")
    assert skipped["free_bytes"] < skipped["needed_bytes"] == 10**9


def test_one_idempotency_key_makes_one_run(serve):
    service = serve(suites=SUITES)

    def post(body):
        return service.request("POST", "runs", body, headers={"Idempotency-Key": "k"})

    with ThreadPoolExecutor(6) as pool:
        replies = list(pool.map(post, [{"suite": "three", "branch": "x"}] * 6))
    assert {reply.expect(202).json["id"] for reply in replies} == {1}
    service.restart()
    assert post({"branch": "x", "suite": "three"}).json["id"] == 1
    post({"suite": "three"}).expect(409)
    assert len(service.items("runs")) == 1


def miss_years(service):
    service.close()
    execute(service, "UPDATE schedules SET handled_time_ms = 1000000000000")
    return service.start()


def test_missed_times_run_once_and_none_piles_up(serve, tmp_path):
    service = serve(config=YEARLY | hosts("a", launcher=gated(tmp_path / "gate")), suites=SUITES)
    assert service.items("runs") == []
    assert [run["source"] for run in miss_years(service).items("runs")] == ["schedule"]
    assert len(miss_years(service).items("runs")) == 1
    (tmp_path / "gate").touch()
    service.wait(1)
    assert len(service.restart().items("runs")) == 1
    assert len(miss_years(service).items("runs")) == 2


def test_a_schedule_whose_suite_is_missing_leaves_a_failed_run(serve):
    (run,) = miss_years(serve(config=YEARLY, suites={})).items("runs")
    assert run["state"] == "failed"
    assert "three" in run["message"]


def test_a_bad_cron_stops_the_service_and_names_its_place(tmp_path):
    config = write_json(tmp_path / "c.json", {"schedules": [{"suite": "s", "cron": "0 25 * * *"}]})
    error = kbenchd("serve", "--config", config, "--data", tmp_path / "data", status=2).stderr
    assert "c.json:" in error
    assert "hour" in error


def test_a_folder_in_use_and_a_newer_database_are_refused_untouched(serve):
    service = serve(suites=SUITES)
    assert "already" in kbenchd("serve", *service.args, status=2).stderr
    service.close()
    execute(service, "PRAGMA user_version = 999999")
    before = (service.data / "kbenchd.db").read_bytes()
    assert "newer" in kbenchd("serve", *service.args, status=2).stderr
    assert (service.data / "kbenchd.db").read_bytes() == before


def test_the_first_run_is_queued_only_into_an_empty_database(serve):
    service = serve(suites=SUITES, args=["--first-run", "three"]).restart()
    assert [run["source"] for run in service.items("runs")] == ["first-run"]
    assert f"{service.url}/#token={service.token}" in service.stderr


def test_trigger_exits_by_what_the_run_found(serve):
    service = serve(suites=SUITES)
    good = service.client("trigger", "--suite", "three", "--wait", "--json", status=0)
    assert json_lines(good.stdout) == service.results(1)
    assert "mismatch" in service.client("trigger", "wrong", "--wait", status=1).stdout
    assert '"three"' in service.client("trigger", "--suite", "thre", status=2).stderr
