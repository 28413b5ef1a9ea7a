"""`kbenchd gate`, and the samples that do its job in CI."""

import json
import re
import shutil
import signal
import subprocess
from urllib.parse import urlsplit
from xml.etree import ElementTree

import pytest

from support import BINARY, ROOT
from support.command import PATIENCE_S, environment
from support.gated import Barrier, row, script, scripted_project, scripts, times

pytestmark = pytest.mark.usefixtures("repo")

GATE = [BINARY, "gate", "--suite", "s", "--head"]
SCRIPT = ["sh", ROOT / "configs/gate.sh", "mylib", "s"]
CLIENTS = [
    pytest.param(GATE, id="kbenchd"),
    pytest.param(
        SCRIPT,
        id="curl",
        marks=pytest.mark.skipif(
            not (shutil.which("jq") and shutil.which("curl")), reason="needs curl and jq"
        ),
    ),
]


@pytest.fixture
def repo(tmp_path):
    repo = scripted_project(tmp_path / "mylib")
    repo.git("checkout", "-q", "-b", "topic")
    return repo


def start(service, command, **env):
    env |= {"KBENCHD_URL": service.url, "KBENCHD_TOKEN": service.token}
    env["GITHUB_STEP_SUMMARY"] = service.folder / "summary.md"
    return subprocess.Popen(
        list(map(str, command)),
        env=environment(env),
        cwd=service.folder,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def finish(process, status):
    output = process.communicate(timeout=PATIENCE_S)[0]
    assert process.returncode == status, output
    return output


def junit(path):
    cases = ElementTree.parse(path).iter("testcase")
    return {case.get("name").split()[0]: [child.tag for child in case] for case in cases}


@pytest.mark.parametrize("client", CLIENTS)
def test_the_exit_status_and_the_step_summary_follow_the_verdict(service, repo, client):
    same = repo.commit("Nothing")
    slow = repo.commit("Slow down", times(a=1100))
    repo.git("rm", "-q", "times/a")
    gone = repo.commit("Lose a case")
    broken = repo.commit("Break the build", {"broken": ""})
    for head, status, text in [
        (same, 0, "2 unchanged"),
        (slow, 1, "+10.0%"),
        (gone, 3, "1 case went missing"),
        (broken, 1, "no such luck"),
        ("nowhere", 2, "is not a branch or tag"),
    ]:
        assert text in finish(start(service, [*client, head]), status)
    verdicts = re.findall(r"### Benchmarks: (\w+)", (service.folder / "summary.md").read_text())
    assert verdicts == ["pass", "fail", "inconclusive", "fail", "inconclusive"]
    assert "expression" in finish(start(service, [*client, "main~1"]), 2)


@pytest.mark.parametrize("client", CLIENTS)
def test_a_restart_of_the_service_starts_no_second_run(service, repo, tmp_path, client):
    barrier = Barrier(tmp_path)
    process = start(service, [*client, repo.commit("Slow down", times(a=barrier.then(1100)))])
    barrier.await_arrival()
    service.kill()
    barrier.open()
    service.args[service.args.index("--listen") + 1] = urlsplit(service.url).netloc
    service.start()
    assert "1 case regressed" in finish(process, 1)
    assert len(service.items("runs")) == 1


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_cancels_the_run(service, repo, tmp_path, number):
    barrier = Barrier(tmp_path)
    process = start(service, [*GATE, repo.commit("Hang", times(a=barrier.then(1000)))])
    barrier.await_arrival()
    process.send_signal(number)
    assert "the run was cancelled" in finish(process, 3)
    assert [run["state"] for run in service.items("runs")] == ["cancelled"]


def test_a_signal_ends_the_wait_for_a_service_that_is_gone(service, repo, tmp_path):
    barrier = Barrier(tmp_path)
    process = start(service, [*GATE, repo.commit("Hang", times(a=barrier.then(1000)))])
    barrier.await_arrival()
    assert process.stdout.readline().startswith("run ")
    service.kill()
    barrier.open()
    process.terminate()
    assert "could not be cancelled" in finish(process, 2)


def test_an_accepted_slowdown_passes_with_its_reason_and_only_at_that_commit(service, repo):
    reason = 'exact <now> & "slower" | @all \x1b[2J'
    repo.commit("Slow both down", times(a=1100, b=3000))
    command = [*GATE, "topic", "--junit", "j.xml", "--markdown", "m.md"]
    finish(start(service, [*command, "--accept", reason, "--accept-filter", "operator=a"]), 1)
    assert junit(service.folder / "j.xml") == {"gate": ["failure"], "a": [], "b": ["failure"]}
    assert "regressed, accepted" in (service.folder / "m.md").read_text()
    run = service.items("runs")[0]["id"]
    for body, status in ({"reason": " "}, 400), ({"reason": "x", "filter": "operator=c"}, 409):
        service.request("POST", f"runs/{run}/accept", body).expect(status)
    assert (
        service.post(f"runs/{run}/accept", {"reason": "b too", "filter": "operator=b"})["gate"]
        == "pass"
    )

    report = json.loads(service.client(*GATE[1:], "topic", "--format", "json", status=0).stdout)
    assert {item["accepted"]["reason"] for item in report["items"]} == {reason, "b too"}
    repo.commit("More")
    finish(start(service, command), 1)


def test_an_acceptance_covers_only_the_cases_that_its_gate_had(service, repo):
    suites = {"s": [script("a"), script("b")], "t": [script("c")]}
    files = {f"suites/{name}.json": {"benchmarks": each} for name, each in suites.items()}
    base = repo.commit("Two suites", files | times(c=1000))
    repo.commit("Slow all down", times(a=1100, b=2200, c=1100))
    command = [*GATE, "topic", "--base", base]
    finish(start(service, [*command, "--filter", "operator=a", "--accept", "a is slower"]), 0)
    finish(start(service, [*command, "--junit", "j.xml"]), 1)
    assert junit(service.folder / "j.xml") == {"gate": ["failure"], "a": [], "b": ["failure"]}
    service.client("gate", "--suite", "t", "--head", "topic", "--base", base, status=1)


def test_an_acceptance_does_not_cover_a_much_worse_result_against_another_base(service, repo):
    def commit(ns, **fields):
        return repo.commit("Change", scripts(x=row("a", median_ns=ns, **fields)))

    fast, checked, near, base = commit(100), commit(1000, verdict="pass"), commit(980), commit(1000)
    commit(1100)
    finish(start(service, [*GATE, "topic", "--base", base, "--accept", "10% slower"]), 0)
    for other, status in (near, 0), (fast, 1), (checked, 1):
        finish(start(service, [*GATE, "topic", "--base", other]), status)


def test_a_loosened_tolerance_is_shown_and_passes_only_once_accepted(service, repo):
    def suite(**settings):
        benchmark = {"operator": "faulty", "impls": ["correct"], "min_change": "90%", **settings}
        return {"suites/s.json": {"benchmarks": [benchmark | {"sample_time_s": 0.01}]}}

    base = repo.commit("Strict", suite())
    repo.commit("Lax", suite(tolerance={"rtol": 0.4}))
    output = finish(start(service, [*GATE, "topic", "--base", base, "--junit", "j.xml"]), 3)
    assert "loosened" in output
    assert "0.4" in output
    assert junit(service.folder / "j.xml") == {"gate": ["error"], "faulty/correct": ["error"]}
    accept = ["--accept", "bf16 sums now"]
    assert "bf16 sums" in finish(start(service, [*GATE, "topic", "--base", base, *accept]), 0)


def test_bad_usage_is_refused_before_a_run_starts(service):
    for more, text in [
        ([], "--head"),
        (["--head", "topic", "--junit", "/no/such/folder/j.xml"], "cannot write"),
        (["--head", "topic", "--accept-filter", "a"], "needs --accept"),
        (["--head", "topic", "--project", "builtin"], "git project"),
    ]:
        assert text in service.client("gate", "--suite", "s", *more, status=2).stderr
    assert service.items("runs") == []
