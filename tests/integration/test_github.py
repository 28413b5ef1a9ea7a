"""Pull requests, with a real repository and a stand-in for GitHub on loopback."""

import hashlib
import hmac
import os
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

from support import BUILD, Service, kbenchd, wait_until, write_json
from support.fake_github import TOKEN, FakeGithub, stamp
from support.loopback import Answer, Loopback
from support.repository import Repository

HOOK_SECRET = "AlsoNeverToBeShown"
ENV = {"GITHUB_TOKEN": TOKEN, "HOOK_SECRET": HOOK_SECRET}
# Reports the number in the file `ns` as the time of as many cases as the file `cases` says.
REPORT = """ns=$(cat ns); for n in $(seq $(cat cases)); do
echo '{"operator": "op", "params": {"n": '$n'}, "median_ns": '$ns'}'; done >> "$KBENCH_RESULTS" """
SUITE = {"benchmarks": [{"name": "report", "command": ["sh", "-c", REPORT]}]}
FILES = {"kbench.json": {}, "suites/s.json": SUITE, "ns": "1000", "cases": "1"}


@pytest.fixture
def github():
    server = FakeGithub()
    yield server
    server.close()


@pytest.fixture
def repo(tmp_path):
    made = Repository(tmp_path / "lib")
    made.commit("Start", FILES)
    return made


def configure(github, repo, user=None, **settings):
    entry = {
        "repository": "team/lib",
        "api_url": f"{github.url}/api/v3",
        "token": {"env": "GITHUB_TOKEN"},
        "webhook_secret": {"env": "HOOK_SECRET"},
        "poll": False,
        "suite": "s",
    }
    project = repo.project(github=entry | settings) | ({"user": user} if user else {})
    devices = [{"id": "host", "kind": "host"}]
    return {"devices": devices, "public_url": "https://bench.example.org", "projects": [project]}


@pytest.fixture
def start(serve, github, repo):
    started = []

    def start(**settings):
        started.append(serve(config=configure(github, repo, **settings), env=ENV))
        return started[-1]

    yield start
    for service in started:
        assert "NeverToBeShown" not in service.stderr + service.request("GET", "deliveries").text


def push(github, repo, files, number=7, **more):
    """A commit that only the pull request's ref holds."""
    repo.git("checkout", "-q", "--detach", "main")
    head = repo.commit(f"Change {time.time()}", files)
    repo.git("update-ref", f"refs/pull/{number}/head", head)
    repo.git("checkout", "-q", "main")
    github.set_pull(number, head, **more)
    return head


def hint(service, secret=HOOK_SECRET):
    body = b'{"action": "synchronize"}'
    signature = "sha256=" + hmac.new(secret.encode(), body, hashlib.sha256).hexdigest()
    headers = {"X-Hub-Signature-256": signature, "X-GitHub-Delivery": "the-same-each-time"}
    return service.request("POST", "github/lib", body, headers=headers, signed_in=False)


def looks(github):
    return [
        each for each in github.requests if "/pulls?" in each.path and "&page=" not in each.path
    ]


def look_again(service, github):
    """Returns once a look that began after this call has been acted on."""
    for _ in range(3):
        count = len(looks(github))
        hint(service).expect(202)
        wait_until(lambda count=count: len(looks(github)) > count, "a look at GitHub")


def told(service, github, commit, state):
    wait_until(lambda: github.state(commit) == state, f"the status {state}")
    wait_until(lambda: not service.items("deliveries", state="pending"), "an empty outbox")
    assert service.items("deliveries", state="failed") == []


def test_polling_gates_a_pull_request_and_a_new_push_updates_the_one_comment(start, github, repo):
    slow = push(github, repo, {"ns": "2000"})
    service = start(poll="1s")
    told(service, github, slow, "failure")
    (comment,) = github.own_comments()
    (run,) = service.items("runs")
    assert "regressed" in comment["body"]
    assert (
        github.statuses[slow][-1]["target_url"] == f"https://bench.example.org/#/runs/{run['id']}"
    )
    assert (run["purpose"], run["commit"]) == ("gate", slow)

    service.post(f"runs/{run['id']}/accept", {"reason": "exact, but slower"})
    told(service, github, slow, "success")

    fine = push(github, repo, {"README": "words"})
    told(service, github, fine, "success")
    (updated,) = github.own_comments()
    assert updated["id"] == comment["id"]
    assert fine[:7] in updated["body"]


def test_a_webhook_needs_its_signature_and_a_redelivery_starts_nothing(start, github, repo):
    service = start()
    look_again(service, github)
    head = push(github, repo, {})
    hint(service, "wrong").expect(401)
    service.request("POST", "github/lib", "{}").expect(401)
    service.request("POST", "github/other", "{}").expect(404)
    look_again(service, github)
    told(service, github, head, "success")
    look_again(service.restart(), github)
    assert len(service.items("runs")) == 1


def test_a_huge_report_is_cut_to_fit_and_a_failed_build_fails(start, github, repo):
    repo.commit("Many cases", {"cases": "2500"})
    slow = push(github, repo, {"ns": "2000"})
    broken = push(github, repo, {"kbench.json": {"build": ["sh", "-c", "echo @all 🔥; exit 1"]}}, 8)
    service = start()
    told(service, github, slow, "failure")
    told(service, github, broken, "failure")
    failure, report = sorted((each["body"] for each in github.own_comments()), key=len)
    assert "nothing was compared" in failure
    assert "https://bench.example.org/#/runs/1" in report
    assert len(report) > 30000


def test_a_submodule_that_cannot_be_fetched_is_an_error_and_no_failure(start, github, repo):
    part = Repository(repo.folder.parent / "part")
    part.commit("Start")
    repo.git("submodule", "add", "../part", "part")
    repo.commit("Add a submodule")
    head = push(github, repo, {})
    part.folder.rename(part.folder.with_name("away"))
    told(start(), github, head, "error")
    assert "git submodule" in github.own_comments()[0]["body"]


def test_drafts_and_stale_pull_requests_wait_and_every_page_is_read(start, github, repo):
    push(github, repo, {}, 1, draft=True)
    push(github, repo, {}, 2, updated_at=stamp(-30 * 86400))
    ready = push(github, repo, {}, 3)
    service = start()
    told(service, github, ready, "success")
    assert list(github.statuses) == [ready]
    github.comment(2, "maintainer", "/kbench run", at=stamp(2))
    hint(service)
    told(service, github, github.pulls[2]["head"]["sha"], "success")


def test_closing_or_pushing_cancels_the_run_and_reopening_starts_it_again(start, github, repo):
    service = start()
    service.post("devices/host/hold", {"for": "1h"})
    old = push(github, repo, {})
    look_again(service, github)
    new = push(github, repo, {})
    look_again(service, github)
    github.pulls.clear()
    look_again(service, github)
    told(service, github, old, "error")
    assert [run["state"] for run in service.items("runs")] == ["cancelled"] * 2

    github.set_pull(7, new)
    service.client("hold", "host", "--release", status=0)
    look_again(service, github)
    told(service, github, new, "success")


def test_a_lost_reply_does_not_double_the_comment_nor_a_forged_marker_take_it(start, github, repo):
    for _ in range(3):
        forged = github.comment(7, "stranger", "<!-- kbenchd lib kbenchd -->\nmine")
    github.lose_next_post_reply = True
    service = start()
    head = push(github, repo, {})
    hint(service)
    told(service, github, head, "success")
    assert len(github.own_comments()) == 1
    assert forged["body"].endswith("mine")

    github.comments.remove(github.own_comments()[0])
    head = push(github, repo, {})
    hint(service)
    told(service, github, head, "success")
    assert len(github.own_comments()) == 1


@pytest.mark.parametrize("limit", ["retry-after", "reset"])
def test_a_rate_limit_is_waited_out_and_shown(start, github, limit):
    reset = int(time.time()) + 3
    used_up = {"x-ratelimit-remaining": "0", "x-ratelimit-reset": str(reset)}
    refusal = (429, {"Retry-After": "3"}) if limit == "retry-after" else (403, used_up)
    github.scripted.append(Answer(refusal[0], {"message": "rate limit exceeded"}, refusal[1]))
    service = start()
    wait_until(lambda: "rate limit exceeded" in service.stderr, "the refusal")
    hint(service)
    wait_until(lambda: len(github.requests) > 1, "another try")
    assert github.requests[1].time >= reset
    wait_until(lambda: "problem" not in service.get("deliveries")["destinations"][0], "recovery")


def test_a_renamed_repository_is_followed_but_the_token_goes_to_no_other_host(start, github, repo):
    elsewhere = Loopback()
    github.scripted.append(Answer(200, [], {"Link": f'<{elsewhere.url}/x>; rel="next"'}))
    github.scripted.append(Answer(307, {}, {"Location": f"{elsewhere.url}/x"}))
    github.name = "team/renamed"
    head = push(github, repo, {})
    service = start()
    told(service, github, head, "success")
    elsewhere.close()
    assert elsewhere.requests == []
    assert service.stderr.count("a host other than api_url") == 2


needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="running as another user needs root")


@pytest.mark.parametrize("user", [None, pytest.param("root", marks=needs_root)])
def test_a_fork_never_runs_as_the_services_own_user(start, github, repo, user):
    head = push(github, repo, {}, fork=True)
    service = start(user=user)
    told(service, github, head, "error")
    github.comment(7, "maintainer", f"/kbench run {head}", at=stamp(2))
    look_again(service, github)
    assert service.items("runs") == []


def skip_unless_nobody_reaches_the_build():
    if subprocess.run(["ls", BUILD / "lib"], user="nobody", capture_output=True).returncode:
        pytest.skip("the user nobody cannot reach the build folder")


@needs_root
def test_the_service_does_not_start_while_a_projects_user_can_read_a_secret(github, repo):
    skip_unless_nobody_reaches_the_build()
    with tempfile.TemporaryDirectory() as name:
        folder, token = Path(name), Path(name) / "github-token"
        folder.chmod(0o755)
        token.write_text(TOKEN)
        token.chmod(0o644)
        config = configure(github, repo, "nobody", token={"file": str(token)})
        options = ["--data", folder / "refused", "--listen", "127.0.0.1:0"]
        options += ["--config", write_json(folder / "refused.json", config)]
        refusal = kbenchd("serve", *options, status=2, env=ENV).stderr
        assert f'{token} can be read by "nobody"' in refusal

        token.chmod(0o600)
        with Service(folder, config=config, env=ENV):
            wait_until(lambda: looks(github), "a look at GitHub")


@needs_root
def test_a_fork_runs_only_at_the_commit_that_a_writer_has_seen(github, repo):
    skip_unless_nobody_reaches_the_build()
    read = push(github, repo, {}, fork=True)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        with Service(Path(folder), config=configure(github, repo, "nobody"), env=ENV) as service:
            told(service, github, read, "pending")
            assert f"/kbench run {read}" in github.own_comments()[0]["body"]

            github.comment(7, "maintainer", "/kbench run")
            github.comment(7, "maintainer", f"/kbench run {read}")
            swapped = push(github, repo, {"ns": "1001"}, fork=True)
            look_again(service, github)
            later = stamp(5)
            github.comment(7, "reader", f"/kbench run {swapped}", at=later)
            github.comment(7, "stranger", "/kbench run", at=later)
            github.comment(7, "maintainer", f"/kbench run {swapped[:12]}", at=later)
            github.comment(7, "maintainer", "/kbench run", at=later, updated_at=stamp(9))
            github.comment(7, "maintainer", "Do not say\n/kbench run", at=later)
            look_again(service, github)
            assert service.items("runs") == []
            wait_until(lambda: "full hash" in github.own_comments()[0]["body"], "the reason")

            github.comment(7, "maintainer", f"/kbench run {swapped}\r\nThanks!", at=later)
            look_again(service, github)
            told(service, github, swapped, "success")
            (run,) = service.items("runs")
            assert (run["commit"], run["requested_by"]) == (swapped, "maintainer")

            unread = push(github, repo, {"ns": "1002"}, fork=True)
            look_again(service, github)
            told(service, github, unread, "pending")
            assert len(service.items("runs")) == 1


def enqueue(github, repo, number, head, parent):
    """As GitHub does it: a merge onto the entry ahead, on a branch of its own."""
    parent = repo.git("rev-parse", parent)
    branch = f"gh-readonly-queue/main/pr-{number}-{parent}"
    repo.git("checkout", "-q", "-B", branch, parent)
    repo.git("merge", "-q", "--no-ff", "-m", f"Merge #{number} {time.time()}", head)
    merged = repo.git("rev-parse", "HEAD")
    repo.git("checkout", "-q", "main")
    github.queue[branch] = merged
    return merged


def test_each_entry_of_a_merge_queue_answers_for_its_own_change(start, github, repo):
    main = repo.git("rev-parse", "main")
    first = enqueue(github, repo, 7, push(github, repo, {"ns": "2000"}, draft=True), main)
    second = enqueue(github, repo, 8, push(github, repo, {"a": "b"}, 8, draft=True), first)
    github.queue |= {"gh-readonly-queue/odd": main, "gh-readonly-queue/main/pr-x": main}
    service = start()
    told(service, github, first, "failure")
    told(service, github, second, "success")
    look_again(service, github)
    gated = sorted((run["commit"], run["base"]) for run in service.items("runs"))
    assert gated == sorted([(first, main), (second, first)])
    assert github.own_comments() == []


def test_a_merge_queue_keeps_what_was_accepted_of_its_pull_request_alone(start, github, repo):
    slow = push(github, repo, {"ns": "2000"})
    service = start()
    told(service, github, slow, "failure")
    service.post(f"runs/{service.items('runs')[0]['id']}/accept", {"reason": "exact, but slower"})
    accepted, other = (enqueue(github, repo, number, slow, "main") for number in (7, 77))
    hint(service)
    told(service, github, accepted, "success")
    told(service, github, other, "failure")


def test_leaving_the_merge_queue_cancels_the_run_but_being_merged_does_not(start, github, repo):
    never_ends = {"benchmarks": [{"name": "report", "command": ["sleep", "1000"]}]}
    head = push(github, repo, {"suites/s.json": never_ends}, draft=True)
    merged, taken_out = (enqueue(github, repo, number, head, "main") for number in (6, 7))
    service = start()
    told(service, github, merged, "pending")
    told(service, github, taken_out, "pending")
    github.queue.clear()
    hint(service)
    told(service, github, taken_out, "error")
    cancelled = [run["commit"] for run in service.items("runs") if run["state"] == "cancelled"]
    assert cancelled == [taken_out]


def test_a_token_that_cannot_list_merge_queues_still_serves_pull_requests(start, github, repo):
    github.queue = None
    head = push(github, repo, {})
    service = start()
    told(service, github, head, "success")
    look_again(service, github)
    assert service.stderr.count("merge queues get no status") == 1
