"""Measuring earlier commits in idle time."""

import shutil

from support import wait_until
from support.database import query
from support.gated import HOST, SUITE, Barrier, settle, times
from support.repository import Repository


def serve_project(serve, repo, devices=HOST):
    return serve(config={"devices": devices, "projects": [repo.project(bisect=False)]})


def backfill(service, *args, status=0):
    return service.client("backfill", "--suite", "s", *args, status=status)


def trend(service):
    (series,) = service.items("series", operator="a")
    return [(p["commit"], p.get("value")) for p in service.items(f"series/{series['id']}/points")]


def test_a_library_has_its_history_on_the_first_day_and_nobody_is_notified(serve, tmp_path):
    repo = Repository(tmp_path / "lib")
    repo.commit("Too old", times(a=1))
    unbuildable = repo.commit("Does not build", {"broken": ""})
    repo.git("rm", "-q", "broken")
    levels = [1000] * 5 + [2000] * 4
    commits = [repo.commit("Work", times(a=ns)) for ns in levels[:-1]]
    commits.append(
        repo.commit("Adopt", {"kbench.json": {"build": "[ ! -e broken ]"}, "suites/s.json": SUITE})
    )
    service = serve_project(serve, repo)
    lines = backfill(service, "--last", 10, "--wait", status=2).stdout.splitlines()
    assert [line[:12] for line in lines[:10]] == [c[:12] for c in [unbuildable, *commits][::-1]]
    assert "1 measured" in lines[0] and "failed" in lines[9]
    assert trend(service) == list(zip(commits, levels, strict=True))

    (alert,) = wait_until(lambda: service.get("alerts", wait=30)["items"], "an alert")
    assert (alert["kind"], alert["commit"], alert["news"]) == ("regression", commits[5], False)
    database = next(service.data.glob("*.db"))
    assert query(database, "SELECT * FROM failed_run_news") == []

    again = service.post("backfills", {"suite": "s", "last": 10})["commits"]
    assert [item["commit"] for item in again if item["queued"]] == [unbuildable]


def test_tags_are_measured_once_on_each_device(serve, repo):
    repo.git("tag", "v1")
    repo.git("tag", "-a", "-m", "final", "v1.0")
    repo.commit("Untagged")
    repo.git("tag", "nightly")
    repo.git("checkout", "-q", "-b", "release")
    repo.commit("Fix")
    repo.git("tag", "v2")
    service = serve_project(serve, repo, [*HOST, {"id": "other", "kind": "host"}])
    assert " v1 v1.0: run" in backfill(service, "--tags", "v*", "--device", "host", "--wait").stdout
    backfill(service, "--tags", "v[!2]", "--device", "host", "--device", "other", "--wait")
    runs = service.items("runs")
    assert [(run["branch"], [job["device_id"] for job in run["jobs"]]) for run in runs] == [
        ("main", ["other"]),
        ("main", ["host"]),
        ("release", ["host"]),
    ]


def test_a_backfill_gives_way_to_every_other_run(serve, repo, tmp_path):
    barrier = Barrier(tmp_path)
    repo.commit("Second")
    repo.commit("Third", times(a=barrier.then(1000)))
    service = serve_project(serve, repo)
    backfill(service, "--last", 3)
    assert backfill(service, "--last", 3).stdout.count("already") == 3
    barrier.await_arrival()
    request = {"suite": "s", "project": "lib"}
    others = [
        service.post("runs", request | fields)["id"]
        for fields in ({"merge_base": True}, {"priority": -100})
    ]
    wait_until(lambda: all(run["progress"]["total"] for run in service.items("runs")), "builds")
    barrier.open()
    settle(service)
    order = list(dict.fromkeys(r["run"] for r in service.items("results")))
    assert order[0] == 1 and set(order[1:3]) == set(others) and order[3:] == [2, 3]


def test_cancel_drops_only_the_backfill(serve, repo):
    repo.commit("Second")
    service = serve_project(serve, repo)
    service.client("hold", "host", "--for", "1h", status=0)
    service.post("runs", {"suite": "s", "project": "lib", "filter": "report"})
    backfill(service, "--last", 5)
    assert "cancelled: 2" in backfill(service, "--cancel").stdout
    assert [run["state"] for run in service.items("runs")] == ["cancelled", "cancelled", "queued"]


def test_bad_requests_queue_nothing(serve, repo):
    service = serve_project(serve, repo)
    for args, complaint in [
        ((), "--last N or --tags"),
        (("--last", 1, "--tags", "v*"), "--last N or --tags"),
        (("--last", "many"), "whole number"),
        (("--last", 0), "from 1 to 1000"),
        (("--last", 1001), "from 1 to 1000"),
        (("--tags", "v*"), 'matches "v*"'),
        (("--last", 1, "--project", "lid"), "lid"),
        (("--last", 1, "--project", "builtin"), "no repository"),
        (("--last", 1, "--device", "gpu9"), "gpu9"),
        (("--last", 1, "--cancel"), "goes only with"),
    ]:
        assert complaint in backfill(service, *args, status=2).stderr
    service.request("POST", "backfills", {"suite": "s", "last": 1}, signed_in=False).expect(401)
    shutil.rmtree(repo.folder)
    assert "git fetch" in backfill(service, "--last", 1, status=2).stderr
    assert service.items("runs") == []
