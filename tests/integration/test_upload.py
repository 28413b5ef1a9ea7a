"""`--upload`: a run that was measured on one machine, kept by a service on another."""

import json
import re
import uuid

import pytest

from support import kbenchd
from support.command import wait_until, write_json
from support.gated import row, scripts, times


@pytest.fixture
def keeper(serve):
    return serve(config={"devices": []})


@pytest.fixture
def here(tmp_path, repo, keeper):
    def run(*args, status, **changed):
        env = {
            "XDG_CACHE_HOME": tmp_path / "cache",
            "KBENCHD_URL": keeper.url,
            "KBENCHD_TOKEN": keeper.token,
        }
        return kbenchd(*args, "--device", "host", cwd=repo.folder, env=env | changed, status=status)

    return run


def uploaded(keeper, done):
    return keeper.get("runs/" + re.search(rf"uploaded: {keeper.url}/#/runs/(\d+)", done.stderr)[1])


def without_ids(value):
    if isinstance(value, list):
        return [without_ids(item) for item in value]
    if not isinstance(value, dict):
        return value
    ids = ("id", "run", "runs", "series", "result", "job", "by")
    return {key: without_ids(item) for key, item in value.items() if key not in ids}


def test_an_uploaded_gate_has_the_report_that_it_had_where_it_ran(repo, keeper, here):
    repo.commit("Slower", times(a=1500, new=7))
    head = repo.commit("Print a secret", {"kbench.json": {"build": "printf hunter2; echo hunter2"}})
    words = ["gate", "--local", "--upload", "--base", "HEAD~2", "--format", "json"]
    done = here(*words, status=1, A_PASSWORD="hunter2hunter2")
    run = uploaded(keeper, done)
    assert (run["gate"], run["state"], run["purpose"]) == ("fail", "done", "gate")
    assert (run["project"], run["commit"], run["subject"]) == ("lib", head, "Print a secret")
    assert [job["device_id"] for job in run["jobs"]] == ["host"]
    report = keeper.get("compare", run=run["id"])
    assert without_ids(report) == without_ids(json.loads(done.stdout))
    assert max(item["attempts"] for item in report["items"]) >= 5
    log = keeper.run_log(run["id"])
    assert "attempt 2" in log
    assert "***" in log
    assert "hunter2hunter2" not in log
    assert keeper.get("overview")["total"] == 0
    assert not repo.git("status", "--porcelain")

    keeper.post(f"runs/{run['id']}/accept", {"reason": "exact, but slower"})
    assert keeper.get(f"runs/{run['id']}")["gate"] == "pass"
    again = uploaded(keeper, here(*words, status=1))
    assert keeper.get("compare", run=again["id"])["gate"] == "fail"
    accepted = uploaded(keeper, here(*words, "--accept", "worth it", status=0))
    assert keeper.get("compare", run=accepted["id"])["gate"] == accepted["gate"] == "pass"


def test_a_script_that_breaks_and_a_head_that_does_not_build_are_uploaded(repo, keeper, here):
    words = ["gate", "--local", "--upload", "--format", "json"]
    repo.commit("Crash", scripts(report="exit 139"))
    done = here(*words, status=1)
    report = keeper.get("compare", run=uploaded(keeper, done)["id"])
    assert without_ids(report) == without_ids(json.loads(done.stdout))

    repo.commit("Break", {"broken": ""})
    run = uploaded(keeper, here(*words, status=1))
    assert (run["gate"], run["progress"]["done"]) == ("fail", 0)
    assert "no such luck" in run["message"]


def test_uploaded_history_raises_alerts_and_serves_against(repo, keeper, here):
    for night in range(12):
        repo.commit(f"Night {night}", times(a=(1000 if night < 8 else 2000) + night))
        run = uploaded(keeper, here("run", "s", "--upload", status=0))
    assert (run["branch"], run["suite"], run["subject"]) == ("main", "s", "Night 11")
    assert run["previous_run"] == run["id"] - 1

    write_json(repo.folder / "times/b", "echo 9000")
    dirty = here("run", "s", "--against", "main", "--upload", status=1)
    assert uploaded(keeper, dirty)["branch"] == "(no branch)"

    repo.git("checkout", "-q", "--force", "--detach")
    repo.git("rm", "-q", "times/b")
    repo.commit("Retire b")
    named = uploaded(keeper, here("run", "s", "--upload", "--branch", "main", status=0))
    assert named["branch"] == "main"
    wait_until(lambda: keeper.get("alerts")["pending"] == 0, "the analysis")
    alerts = keeper.items("alerts")
    assert [(alert["kind"], alert["subject"]) for alert in alerts] == [("regression", "Night 8")]


def test_files_that_git_does_not_watch_keep_a_run_out_of_history(repo, keeper, here):
    def place(*args):
        run = uploaded(keeper, here("run", "s", "--upload", *args, status=0))
        return run["branch"], run["commit"].endswith("-dirty")

    write_json(repo.folder / "kbenchd-upload-12345678.jsonl", "")
    assert place() == ("main", False)
    stray = write_json(repo.folder / "times/new", "echo 5")
    assert place() == ("(no branch)", True)
    assert place("--branch", "main") == ("main", False)
    stray.unlink()
    repo.git("update-index", "--assume-unchanged", "times/a")
    assert place() == ("main", False)
    write_json(repo.folder / "times/a", "echo 5")
    assert place() == ("(no branch)", True)


def test_two_scripts_cannot_give_one_case_two_figures(repo, keeper, here):
    first = row("op", impl="a", median_ns=1000) + row("op", impl="b", median_ns=2000)
    repo.commit("Clash", scripts(x=first, y=row("op", impl="a", median_ns=3000)))
    run = uploaded(keeper, here("run", "s", "--upload", status=1))
    a, b, refused = keeper.results(run["id"])
    assert (a["median_ns"], b["median_ns"]) == (1000, 2000)
    assert 'also a case of the benchmark "x"' in refused["message"]
    assert "winner: a" in here("run", "s", "--rank", status=1).stdout


def test_a_failed_upload_leaves_a_file_that_adds_the_run_once(tmp_path, repo, keeper, here):
    failed = here("run", "s", "--upload", status=2, KBENCHD_TOKEN="wrong")
    file = repo.folder / re.search(r"kbenchd import (\S+)", failed.stderr)[1]
    lines = file.read_text().splitlines(keepends=True)

    def refusal(text):
        return keeper.request("POST", "imports", text).expect(400).json["error"]["message"]

    assert "has 2 results, but the file holds 1" in refusal("".join(lines[:-1]))
    assert "second run" in refusal("".join(lines * 2))
    assert "no such job" in refusal("".join(lines).replace('"job":1', '"job":2'))
    assert "state" in refusal("".join(lines).replace('"done"', '"queued"'))
    assert keeper.items("runs") == []

    saved_again = write_json(tmp_path / "crlf", "\ufeff" + "".join(lines).replace("\n", "\r\n"))
    keeper.client("import", saved_again, file, file, status=0)
    [run] = keeper.items("runs")
    assert [result["median_ns"] for result in keeper.results(run["id"])] == [1000, 2000]
    keeper.request("DELETE", f"runs/{run['id']}").expect(200)
    moved = keeper.client("import", file, "--branch", "other", status=0)
    assert "`branch` was not used" in moved.stderr
    assert len(keeper.items("results")) == 2


def test_a_service_without_devices_measures_nothing(tmp_path, keeper):
    assert keeper.get("devices")["items"] == []
    for device in ({}, {"device": "all"}, {"device": "host"}):
        refused = keeper.request("POST", "runs", {"suite": "smoke", **device}).expect(400)
        assert "only keeps results" in refused.text
    project = {"name": "lib", "repository": "/lib", "follow": [{"suite": "s"}]}
    for needs in ({"schedules": [{"suite": "s", "cron": "0 3 * * *"}]}, {"projects": [project]}):
        file = write_json(tmp_path / "config.json", {"devices": [], **needs})
        assert "needs a device" in kbenchd("check", file, status=2).stderr


def test_the_service_judges_an_uploaded_gate_itself(repo, keeper, here):
    repo.commit("Slower", times(a=1500))
    failed = here("gate", "--local", "--upload", status=1, KBENCHD_TOKEN="wrong")
    text = (repo.folder / re.search(r"kbenchd import (\S+)", failed.stderr)[1]).read_text()
    assert '"gate":"fail"' in text
    [run] = keeper.post("imports", text.replace('"gate":"fail"', '"gate":"pass"'))["runs"]
    assert keeper.get(f"runs/{run}")["gate"] == keeper.get("compare", run=run)["gate"] == "fail"


def test_a_series_takes_the_name_that_it_has_at_its_latest_commit(keeper):
    def send(day, impl, branch="main", results=1):
        time, ended = f"2025-01-0{day}T00:00:00Z", {"state": "done"}
        job = ended | {"id": 1, "device": "cpu", "device_kind": "host"}
        run = ended | {"uuid": str(uuid.uuid4()), "purpose": "history", "project": "lib"}
        run |= {"suite": "s", "branch": branch, "commit": f"c{day}", "commit_time": time}
        run |= {"time": time, "results": results, "jobs": [job]}
        result = {"operator": "op", "impl": impl, "median_ns": 5, "in_job": {"job": 1}}
        result["identity"] = {"operator": "op", "impl": "old"}
        text = f"{json.dumps({'upload': run})}\n{json.dumps(result)}\n"
        keeper.request("POST", "imports", text).expect(201 if results == 1 else 400)
        return [series["impl"] for series in keeper.items("series")]

    assert send(1, "old") == send(3, "new", branch="topic") == send(3, "new", results=2) == ["old"]
    assert send(3, "new") == send(2, "old") == ["new"]
