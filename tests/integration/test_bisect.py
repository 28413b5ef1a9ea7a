"""From a regression in a git project's history to its cause."""

import json
import math
import shutil

import pytest

from support import database, wait_until, write_json
from support.gated import HOST, script, times
from support.loopback import Loopback
from support.repository import Repository

NIGHTS = 12


@pytest.fixture
def weather(tmp_path):
    """Adds to the time of `a` at every commit."""
    path = tmp_path / "weather"
    path.write_text("0")
    return path


@pytest.fixture
def service(serve, repo, weather):
    """With a steady history."""
    suite = {"benchmarks": [script("a"), script("b")]}
    repo.commit("Two scripts", {"suites/s.json": suite} | times(a=f"$((1000 + $(cat {weather})))"))
    service = serve(config={"devices": HOST, "projects": [repo.project(keep_builds=2)]})
    nights(service, repo, NIGHTS)
    return service


def nights(service, repo, count):
    for _ in range(count):
        repo.commit("Nothing")
        assert service.run("s", project="lib")["state"] == "done"


def alert_after_nights(service, repo):
    for _ in range(6):
        assert service.run("s", project="lib")["state"] == "done"
        if alerts := service.get("alerts", wait=25, kind="regression")["items"]:
            return alerts[0]["id"]
        repo.commit("Nothing")
    raise AssertionError("no alert was raised")


def investigated(service, alert_id):
    def done():
        alert = service.get(f"alerts/{alert_id}")
        return alert if alert.get("investigation", {}).get("state") == "done" else None

    return wait_until(done, "the investigation")


def sixteen_commits(repo, slow, broken):
    commits = []
    for i in range(16):
        (repo.folder / "broken").unlink(missing_ok=True)
        files = (times(a=1200) if i == slow else {}) | ({"broken": ""} if i == broken else {})
        commits.append(repo.commit(f"Change {i}", files))
    return commits


@pytest.mark.parametrize("slow", [0, 10, 15])
def test_the_alert_names_the_slow_commit_of_16_although_one_does_not_build(service, repo, slow):
    commits = sixteen_commits(repo, slow, broken=7)
    alert_id = alert_after_nights(service, repo)
    service.kill()
    service.start()
    investigated(service, alert_id)
    nights(service, repo, 2)  # Enough for detection to find the same change.
    assert [a["id"] for a in service.get("alerts", wait=25)["items"]] == [alert_id]
    alert = investigated(service, alert_id)
    found = alert["investigation"]
    assert (found["outcome"], found["skipped"]) == ("commit", [commits[7]])
    assert (alert["commit"], alert["subject"]) == (commits[slow], f"Change {slow}")
    assert (alert["first_measured_commit"], found["commit_ratio"]) == (commits[15], 1.2)
    assert [a["id"] for a in service.items("alerts", commit=commits[slow])] == [alert_id]
    runs = [service.get(f"runs/{run}") for run in found["runs"]]
    assert [run["purpose"] for run in runs] == ["confirm"] + ["bisect"] * (len(runs) - 1)
    assert len(runs) == len(service.items("runs")) - len(service.items("runs", purpose="history"))
    assert len(runs) <= 8
    seeds = {r["seed"] for run in runs for r in service.results(run["id"])}
    assert len(seeds) == 1
    assert all(run["jobs"][0]["priority"] < -100 for run in runs)
    assert {r["operator"] for run in runs for r in service.results(run["id"])} == {"a"}
    if slow < 15:
        report = service.get("compare", base=alert["last_good_commit"], head=alert["commit"])
        assert (report["counts"]["regressed"], report["total"], report["left_out"]) == (1, 1, 1)


def test_a_bisection_that_release_0_1_0_left_half_way_goes_on(service, repo):
    commits = sixteen_commits(repo, slow=10, broken=7)
    alert_id = alert_after_nights(service, repo)
    alert = investigated(service, alert_id)
    confirming, unbuilt = alert["investigation"]["runs"][:2]
    service.stop()
    path = service.data / "kbenchd.db"
    ((keys,),) = database.query(path, f"SELECT only_json FROM runs WHERE id = {confirming}")
    (series,), only = alert["series"], json.loads(keys)
    finding = {"state": "bisecting", "cases": 1, "summary": "A paired run confirmed it."}
    finding |= {"runs": [confirming, unbuilt], "ratio": 1.2, "commits_left": 16}
    search = {
        "suite": "s",
        "device": "host",
        "device_id": "host",
        "subjects": [{"series": series, "before": 1000, "after": 1200, "key": only[0]}],
        "next": {"purpose": "bisect", "commit": commits[7], "only": only},
        "retries": 0,
        "lead": series,
        "worsening": math.log(1.2),
        "commits": commits,
        "first_bad": 15,
        "tried": 7,
    }
    database.query(
        path,
        f"UPDATE investigations SET ended = 0, run = {unbuilt},"
        f" finding_json = '{json.dumps(finding)}', search_json = '{json.dumps(search)}'",
    )
    service.start()
    found = investigated(service, alert_id)["investigation"]
    assert found["runs"][:2] == [confirming, unbuilt]
    assert found["runs"][2] > max(alert["investigation"]["runs"])
    assert found | {"runs": []} == alert["investigation"] | {"runs": []}


def test_no_one_commit_is_blamed_where_the_one_before_it_does_not_build(service, repo):
    commits = sixteen_commits(repo, slow=5, broken=4)
    alert = investigated(service, alert_after_nights(service, repo))
    found = alert["investigation"]
    assert (found["outcome"], found["candidates"]) == ("range", commits[4:6])
    assert alert["commit"] == commits[15]


def test_a_slowdown_that_both_commits_now_have_is_the_environment(service, repo, weather):
    repo.commit("Innocent")
    weather.write_text("200")
    found = investigated(service, alert_after_nights(service, repo))["investigation"]
    assert (found["outcome"], len(found["runs"])) == ("environment", 1)


def test_slack_is_told_the_commit(service, repo, tmp_path):
    slack = Loopback()
    told = {"name": "team", "kind": "slack", "url": {"file": str(tmp_path / "url")}}
    write_json(tmp_path / "url", slack.url + "\n")
    config = json.loads(service.config_file.read_text())
    write_json(service.config_file, config | {"notifications": [told]})
    service.restart()
    slow = repo.commit("Slow down", times(b=4000))
    repo.commit("Nothing")
    investigated(service, alert_after_nights(service, repo))
    wait_until(lambda: len(slack.requests) > 1, "two messages")
    slack.close()
    assert f"investigated, 1 series at {slow[:12]}" in slack.requests[1].json["text"]


def test_a_project_can_do_without(service, repo):
    write_json(service.config_file, {"devices": HOST, "projects": [repo.project(bisect=False)]})
    service.restart()
    repo.commit("Slow down", times(a=1200))
    alert_id = alert_after_nights(service, repo)
    nights(service, repo, 2)
    assert "investigation" not in service.get(f"alerts/{alert_id}")
    assert service.items("runs", purpose="confirm") == []


def test_a_slowdown_that_neither_commit_has_any_more_was_noise(service, repo, tmp_path):
    # Only the first run of each commit is slow, so no recheck confirms it, but detection sees it.
    mark = tmp_path / "seen"
    once = f"$(f={mark}$(git rev-parse HEAD); [ -e $f ] && echo 1000 || echo 1200; : > $f)"
    repo.commit("Unlucky", times(a=once))
    found = investigated(service, alert_after_nights(service, repo))["investigation"]
    assert found["outcome"] == "noise"


def test_a_commit_that_the_machine_cannot_check_out_is_not_stepped_over(service, repo, tmp_path):
    part = Repository(tmp_path / "part")
    part.commit("Start")
    repo.git("submodule", "add", "../part", "part")
    repo.commit("Add a submodule")
    repo.git("rm", "-qf", "part")
    repo.commit("Slow down", times(a=1200))
    shutil.rmtree(part.folder)
    found = investigated(service, alert_after_nights(service, repo))["investigation"]
    assert (found["outcome"], found.get("skipped")) == ("failed", None)
    assert "git submodule" in found["summary"]
