"""Git projects, with real repositories, builds and a real service."""

import json
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from support import BINARY, BUILD, Service, json_lines, kbenchd, wait_until, write_json
from support.gated import HOST
from support.repository import Repository

# Reports the number in the file `ns` as its time.
REPORT = """echo '{"operator": "op", "median_ns": '$(cat ns)'}' >> "$KBENCH_RESULTS" """
SUITE = {"benchmarks": [{"name": "report", "command": ["sh", "-c", REPORT]}]}
FILES = {"kbench.json": {}, "suites/s.json": SUITE, "ns": "100"}


@pytest.fixture
def repo(tmp_path):
    return Repository(tmp_path / "lib")


def serve_project(serve, repo, env=None, **settings):
    return serve(config={"devices": HOST, "projects": [repo.project(**settings)]}, env=env)


def run(service, **fields):
    return service.run("s", project="lib", **fields)


def figures(service, a_run):
    return [result.get("median_ns") for result in service.results(a_run["id"])]


def trend(service):
    (series,) = service.items("series", project="lib")
    return [point.get("value") for point in service.items(f"series/{series['id']}/points")]


def ended_run_of(service, commit):
    runs = wait_until(
        lambda: service.items("runs", commit=commit, purpose="history"), f"a run of {commit}"
    )
    return service.wait(runs[0]["id"])


def queue(service, stage="measure", **fields):
    """Queues a run, and waits until it has got as far as `stage`."""
    queued = service.post("runs", {"suite": "s", "project": "lib", **fields})
    path = f"runs/{queued['id']}"
    wait_until(lambda: service.get(path)["jobs"][0]["stage"] == stage, f"the stage {stage}")
    return queued


def test_a_new_project_has_a_trend_and_its_slowdown_and_wrong_answer_are_reported(serve, tmp_path):
    advice = kbenchd("new", tmp_path / "lib", status=0).stdout
    repo = Repository(tmp_path / "lib")
    first = repo.commit("Start")
    config = json.loads(advice[advice.index("{") :])
    config["projects"][0] |= {"poll": "1s", "env": {"NVCC": ""}}
    service = serve(config=config | {"devices": HOST})
    ended = ended_run_of(service, first)
    assert (ended["state"], ended["subject"], ended["author"]) == ("done", "Start", "Test Author")
    assert [r["verdict"] for r in service.results(ended["id"])] == ["pass", "pass"]

    kernel = (repo.folder / "cpu.c").read_text()
    slowly = kernel.replace("    for (", "    for (volatile int k = 0; k < 100; k++)\n    for (")
    slow = repo.commit("Slow down", {"cpu.c": slowly})
    wrong = repo.commit("Go wrong", {"cpu.c": kernel.replace("+ y[i]", "- y[i]")})
    ended_run_of(service, slow)
    assert [r["verdict"] for r in service.results(ended_run_of(service, wrong)["id"])] == [
        "mismatch"
    ] * 2
    assert service.get("compare", base=first, head=slow)["counts"]["regressed"] == 2
    assert service.get("compare", base=first, head=wrong)["counts"]["broken"] == 2
    alerts = wait_until(lambda: service.items("alerts", kind="broken"), "an alert")
    assert [alert["commit"] for alert in alerts] == [wrong]
    for series in service.items("series"):
        points = service.items(f"series/{series['id']}/points")
        assert [point["commit"] for point in points] == [first, slow, wrong]


def test_new_leaves_a_folder_with_files_alone(tmp_path):
    write_json(tmp_path / "lib" / "Makefile", "mine")
    assert "not empty" in kbenchd("new", tmp_path / "lib", status=2).stderr
    assert (tmp_path / "lib" / "Makefile").read_text() == "mine"


def test_history_follows_first_parents_whatever_the_clocks_and_the_order_of_runs(serve, repo):
    commits = [
        repo.commit("a", FILES, date="2020-01-05T00:00:00Z"),
        repo.commit("b", {"ns": "200"}, date="2020-01-01T00:00:00Z"),
        repo.commit("c", {"ns": "300"}, date="2020-01-01T00:00:00Z"),
    ]
    repo.git("tag", "-a", "-m", "one", "v1", commits[1])
    repo.git("checkout", "-q", "-b", "side")
    unmerged = repo.commit("d", {"ns": "900"})
    service = serve_project(serve, repo)
    runs = [run(service, commit=ref) for ref in ("main", commits[0][:8], "v1", unmerged)]
    assert [r["branch"] for r in runs] == ["main", "main", "main", "side"]
    assert runs[0]["commit_time"] == "2020-01-01T00:00:00Z"
    assert trend(service) == [100, 200, 300]


def test_a_repository_without_main_has_its_own_default_branch(serve, tmp_path):
    repo = Repository(tmp_path / "lib", branch="trunk")
    repo.commit("a", FILES)
    service = serve_project(serve, repo)
    assert run(service)["branch"] == "trunk"
    assert trend(service) == [100]


def test_submodules_are_checked_out(serve, repo, tmp_path):
    Repository(tmp_path / "part").commit("a", {"ns": "77"})
    repo.git("submodule", "add", "../part", "part")
    repo.commit("a", FILES | {"kbench.json": {"build": ["cp", "part/ns", "ns"]}})
    service = serve_project(serve, repo)
    assert figures(service, run(service)) == [77]


def test_a_commit_is_built_once_and_old_builds_are_removed(serve, repo, tmp_path):
    tally = tmp_path / "tally"
    first = repo.commit("a", FILES | {"kbench.json": {"build": f"cat ns >> {tally}"}})
    # A run that confirms a slowdown would use the older builds again.
    service = serve_project(serve, repo, keep_builds=2, bisect=False)
    run(service)
    run(service.restart())
    assert tally.read_text() == "100"
    later = []
    for ns in ("200", "300"):
        later.append(repo.commit(ns, {"ns": ns}))
        run(service)
    builds = service.data / "projects" / "lib" / "builds"
    wait_until(lambda: {p.stem for p in builds.iterdir()} == set(later), "trimming")
    assert figures(service, run(service, commit=first)) == [100]


def test_a_failed_build_shows_the_compilers_message_breaks_its_series_and_the_queue_goes_on(
    serve, repo
):
    repo.commit("a", FILES | {"kbench.json": {"build": "cc -c a.c"}, "a.c": "int a;"})
    service = serve_project(serve, repo)
    run(service)
    repo.commit("b", {"a.c": "int a = nonesuch;"})
    failed = run(service)
    assert failed["state"] == "failed"
    assert "nonesuch" in failed["message"]
    assert "nonesuch" in service.run_log(failed["id"])
    assert [(r["operator"], r["reason"]) for r in service.results(failed["id"])] == [
        ("op", "build")
    ]
    repo.commit("c", {"a.c": "int a;"})
    assert run(service)["state"] == "done"
    assert trend(service) == [100, None, 100]


def test_a_build_holds_no_device_and_ends_at_a_cancel_or_its_time_limit(serve, repo):
    repo.commit("a", FILES | {"kbench.json": {"build": "echo begun; sleep 600"}})
    service = serve_project(serve, repo)
    stuck = queue(service, stage="build")
    wait_until(lambda: "\nbegun\n" in service.run_log(stuck["id"]), "the build")
    assert service.run("smoke", filter="spin")["state"] == "done"
    assert service.post(f"runs/{stuck['id']}/cancel")["state"] == "cancelled"
    repo.commit("b", {"kbench.json": {"build": "sleep 600", "build_timeout_s": 0.1}})
    assert "time limit of 0.1 s" in run(service)["message"]


def test_a_newer_push_replaces_a_queued_run_but_not_a_chosen_commit_of_the_default_branch(
    serve, repo
):
    first = repo.commit("a", FILES)
    service = serve_project(serve, repo)
    service.client("hold", "host", "--for", "1h", status=0)
    by_branch, by_commit = queue(service), queue(service, commit=first)
    repo.commit("b", {"ns": "200"})
    newer = queue(service)
    replaced = service.wait(by_branch["id"])
    assert replaced["state"] == "cancelled"
    assert f"replaced by run {newer['id']}" in replaced["message"]
    # Queued runs outlive a restart, and even the loss of their builds.
    service.stop()
    shutil.rmtree(service.data / "projects" / "lib" / "builds")
    service.start().client("hold", "host", "--release", status=0)
    assert [figures(service, service.wait(r["id"])) for r in (by_commit, newer)] == [[100], [200]]


@pytest.mark.parametrize(
    ("commits", "expected"), [("each", [100, 200, 300]), ("newest", [100, 300])]
)
def test_following_takes_up_where_it_stopped(serve, repo, commits, expected):
    first = repo.commit("a", FILES)
    service = serve_project(serve, repo, follow=[{"suite": "s", "commits": commits}])
    ended_run_of(service, first)
    service.stop()
    repo.commit("b", {"ns": "200"})
    last = repo.commit("c", {"ns": "300"})
    ended_run_of(service.start(), last)
    assert trend(service) == expected


def test_a_followed_repository_that_is_out_of_reach_is_one_failed_run(serve, repo, tmp_path):
    first = repo.commit("a", FILES)
    shutil.move(repo.folder, tmp_path / "moved")
    service = serve_project(serve, repo, follow=[{"suite": "s"}], poll="1s")
    wait_until(lambda: service.items("runs"), "the outage to be reported")
    shutil.move(tmp_path / "moved", repo.folder)
    ended_run_of(service, first)
    measured, outage = service.items("runs")
    assert (measured["state"], outage["state"], outage["project"]) == ("done", "failed", "lib")
    assert "git fetch" in outage["message"]


def test_a_ref_is_only_a_name(serve, repo, tmp_path):
    repo.commit("a", FILES)
    repo.git("branch", "a;b$(c)'d")
    service = serve_project(serve, repo)
    for ref in ("--help", "main~1", "main@{1}", ":/a", "a..b", "a b"):
        body = {"suite": "s", "project": "lib", "commit": ref}
        service.request("POST", "runs", body).expect(400)
    assert run(service, branch="a;b$(c)'d")["state"] == "done"
    assert "not a branch or tag" in run(service, commit="nope")["message"]
    assert 'did you mean "s"' in service.run("ss", project="lib")["message"]
    shutil.move(repo.folder, tmp_path / "moved")
    assert "git fetch" in run(service)["message"]


def test_builds_get_the_projects_environment_and_launcher_and_no_secret(serve, repo):
    repo.commit("a", FILES | {"kbench.json": {"build": "env"}})
    secrets = {"KBENCHD_TOKEN": "hush", "CUDA_KEY": "hush", "SSH_AUTH_SOCK": "hush"}
    passed_on = {"SLURM_CONF_SERVER": "controller", "TRITON_INTERPRET": "1"}
    project = repo.project(launcher=["env", "BEHIND=launcher"]) | {"env": {"MINE": "set"}}
    service = serve(config={"devices": HOST, "projects": [project]}, env=secrets | passed_on)
    log = service.run_log(run(service)["id"])
    assert "SLURM_CONF_SERVER=controller" in log
    assert "TRITON_INTERPRET=1" in log
    assert "hush" not in log
    assert "BEHIND=launcher" in log
    assert "MINE=set" in log


@pytest.mark.skipif(os.geteuid() != 0, reason="changing user takes root")
def test_a_project_with_a_user_builds_and_runs_as_that_user(repo):
    probe = {
        "name": "probe",
        "command": ["sh", "-c", 'echo "script: $(id -un)"; cat ../../../../token'],
    }
    suite = {"benchmarks": [*SUITE["benchmarks"], probe, {"operator": "spin"}]}
    repo.commit(
        "a", FILES | {"kbench.json": {"build": 'echo "build: $(id -un)"'}, "suites/s.json": suite}
    )
    if subprocess.run(
        ["ls", BUILD / "lib"], user="nobody", capture_output=True, check=False
    ).returncode:
        pytest.skip("the user nobody cannot reach the build folder")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        config = {"devices": HOST, "projects": [repo.project(user="nobody")]}
        with Service(Path(folder), config=config) as service:
            ended = run(service)
            log = service.run_log(ended["id"])
            assert [r["status"] for r in service.results(ended["id"])] == [
                "measured",
                "error",
                "measured",
            ]
            assert "build: nobody" in log
            assert "script: nobody" in log
            assert re.search("token: (Permission denied|No such file)", log)


def test_uncommitted_work_is_compared_with_the_services_figures(serve, repo):
    repo.commit("a", FILES)
    service = serve_project(serve, repo)
    run(service)
    against = ["run", "s", "--device", "host", "--url", service.url, "--against"]
    kbenchd(*against, "main", cwd=repo.folder / "suites", status=0)
    with_spin = {"benchmarks": [*SUITE["benchmarks"], {"operator": "spin", "sample_time_s": 0.01}]}
    repo.commit("Only part of this one is measured", {"suites/s.json": with_spin})
    run(service, filter="spin")
    repo.git("reset", "-q", "--hard", "HEAD~")
    write_json(repo.folder / "ns", "300")
    report = json.loads(kbenchd(*against, "main", "--json", cwd=repo.folder, status=1).stdout)
    assert [(item["change"], item["ratio"]) for item in report["items"]] == [("regressed", 3)]
    repo.git("branch", "other", repo.git("commit-tree", "-m", "Unmeasured", "HEAD^{tree}"))
    assert "no finished run" in kbenchd(*against, "other", cwd=repo.folder, status=2).stderr
    assert "no branch or tag" in kbenchd(*against, "typo", cwd=repo.folder, status=2).stderr
    (result,) = json_lines(
        kbenchd("run", "s", "--device", "host", "--json", cwd=repo.folder).stdout
    )
    assert result["commit"].endswith("-dirty")


def test_a_results_command_repeats_that_case_at_that_commit(serve, repo):
    def spins(*ns):
        return {"suites/s.json": {"benchmarks": [{"operator": "spin", "params": {"ns": ns}}]}}

    first = repo.commit("a", FILES | spins(1000, 10000))
    service = serve_project(serve, repo)
    command = service.results(run(service)["id"])[0]["repeat_command"]
    repo.commit("b", spins(5))
    env = os.environ | {"PATH": f"{BINARY.parent}:{os.environ['PATH']}"}
    output = subprocess.check_output(
        f"{command} --json", shell=True, cwd=repo.folder, env=env, text=True
    )
    assert [(r["commit"], r["params"]) for r in json_lines(output)] == [(first, {"ns": 1000})]


def test_profiling_launches_one_case_behind_the_profiler(tmp_path):
    suite = write_json(
        tmp_path / "s.json", {"benchmarks": [{"operator": "spin", "params": {"ns": [1, 2]}}]}
    )
    profiler = write_json(tmp_path / "profiler.sh", '"$@"; echo "report of $1"')
    command = ["run", suite, "--device", "host", "--profiler", f"sh {profiler}"]
    assert "one case" in kbenchd(*command, status=2).stderr
    assert "report of" in kbenchd(*command, "--filter", "ns=2", status=0).stderr


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"repository": "lib"}, "absolute path"),
        ({"repository": "https://me:word@example.org/lib"}, "credentials"),
        ({"poll": "5s"}, "no effect"),
        ({"follow": [{"suite": "s", "commits": "all"}]}, "commits"),
        ({"follow": [{"suite": "s", "device": "nope"}]}, "nope"),
        ({"env": {"A": 1}}, "env.A"),
    ],
)
def test_a_bad_project_is_refused_with_its_place(tmp_path, settings, cause):
    project = {"name": "lib", "repository": "/srv/lib"} | settings
    path = write_json(tmp_path / "config.json", {"projects": [project]})
    message = kbenchd("check", path, status=2).stderr
    assert "projects[0]" in message
    assert cause in message
