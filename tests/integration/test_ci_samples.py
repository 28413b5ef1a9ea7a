"""Runs the shell steps of the CI samples in configs/, with the variables that CI would set."""

import os
import re
import subprocess

import pytest
import yaml

from support import BUILD, ROOT
from support.command import PATIENCE_S, environment
from support.gated import SUITE, scripted_project, times


def sample(name):
    return yaml.safe_load((ROOT / "configs" / name).read_text())


def shell(script, folder, variables):
    env = {"PATH": f"{BUILD}:{os.environ['PATH']}", "XDG_CACHE_HOME": folder.parent / "cache"}
    return subprocess.run(
        ["bash", "-eo", "pipefail", "-c", script.replace("--device cuda", "--device host")],
        cwd=folder,
        env=environment(env | variables),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=PATIENCE_S,
        check=False,
    )


def run_workflow(name, folder, context):
    """Gives the last step that ran. The build under test stands in for the step `Install`."""

    def evaluate(expression):
        terms = re.fullmatch(r"\$\{\{ (.*) \}\}", expression)[1].split(" || ")
        values = (term.strip("'") if "'" in term else context.get(term) for term in terms)
        return next(filter(None, values), "")

    context = {"github.repository": "team/mylib", "github.run_attempt": "1"} | context
    defaults = {
        key.upper().replace(".", "_"): value
        for key, value in context.items()
        if re.fullmatch(r"github\.\w+", key)
    }
    workflow = sample(name)
    assert context["github.event_name"] in workflow[True]  # YAML reads `on` as true
    (job,) = workflow["jobs"].values()
    assert "if" not in job
    for step in job["steps"]:
        if "run" in step and step["name"] != "Install":
            env = job.get("env", {}) | step["env"]
            done = shell(step["run"], folder, defaults | {k: evaluate(v) for k, v in env.items()})
            if done.returncode:
                break
    return done


def pull_request(head, source="team/mylib"):
    return {
        "github.event_name": "pull_request",
        "github.event.pull_request.number": "7",
        "github.event.pull_request.head.sha": head,
        "github.event.pull_request.head.repo.full_name": source,
        "github.head_ref": "topic",
        "github.base_ref": "main",
    }


def merge_group(head, base):
    return {
        "github.event_name": "merge_group",
        "github.event.merge_group.base_sha": base,
        "github.sha": head,
        "github.ref_name": f"gh-readonly-queue/main/pr-7-{base}",
    }


def secrets_of(service):
    return {"vars.KBENCHD_URL": service.url, "secrets.KBENCHD_TOKEN": service.token}


@pytest.fixture
def repo(tmp_path):
    return scripted_project(tmp_path / "mylib")


@pytest.fixture
def commits(repo):
    """`a` is slower on `topic`, and `b` on `main` since they parted. Their merge is checked out."""
    parted = repo.commit("Add the suite", {"suites/smoke.json": SUITE})
    repo.git("checkout", "-q", "-B", "topic")
    head = repo.commit("Slow down a", times(a=1500))
    repo.git("checkout", "-q", "-B", "main", parted)
    target = repo.commit("Slow down b", times(b=3000))
    repo.git("checkout", "-q", "-b", f"gh-readonly-queue/main/pr-7-{target}")
    repo.git("merge", "-q", "--no-ff", "-m", "Merge", head)
    repo.git("checkout", "-q", "--detach")
    return {"parted": parted, "head": head, "target": target, "merge": repo.git("rev-parse", "@")}


def assert_a_alone_regressed(done, folder):
    assert done.returncode == 1, done.stdout
    assert (folder / "benchmarks.xml").read_text().count("<failure") == 2  # `a`, and the gate
    assert "1 regressed" in done.stdout
    (folder / "benchmarks.xml").unlink()


def test_on_a_service_a_merge_queue_inherits_what_was_accepted(commits, service):
    def run(event):
        return run_workflow("github-actions.yml", service.folder, event | secrets_of(service))

    refused = run(pull_request(commits["head"], "someone/mylib"))
    assert (refused.returncode, service.items("runs")) == (1, [])
    assert "needs approval" in refused.stdout
    assert_a_alone_regressed(run(pull_request(commits["head"])), service.folder)
    service.post(f"runs/{service.items('runs')[0]['id']}/accept", {"reason": "exact"})
    queued = run(merge_group(commits["merge"], commits["target"]))
    assert queued.returncode == 0, queued.stdout
    assert service.items("runs")[0]["base"] == commits["target"]


def test_a_github_runner_gates_uploads_and_runs_a_fork_only_when_run_again(repo, commits, serve):
    service = serve(config={"devices": []})

    def run(context):
        return run_workflow("github-actions-gpu.yml", repo.folder, context)

    for source in ("someone/mylib", ""):
        refused = run(pull_request(commits["head"], source))
        assert (refused.returncode, "needs approval" in refused.stdout) == (1, True)
        assert not (repo.folder / "benchmarks.xml").exists()
    approved = pull_request(commits["head"], "someone/mylib") | {"github.run_attempt": "2"}
    assert_a_alone_regressed(run(approved), repo.folder)
    queued = merge_group(commits["merge"], commits["target"]) | secrets_of(service)
    assert_a_alone_regressed(run(queued), repo.folder)
    pushed = run({"github.event_name": "push", "github.ref_name": "main"} | secrets_of(service))
    assert pushed.returncode == 0, pushed.stdout
    history, gate = service.items("runs")
    assert (history["purpose"], history["branch"], gate["gate"]) == ("history", "main", "fail")
    assert history["commit"] == gate["commit"] == commits["merge"]


def run_gitlab_job(folder, variables):
    """Runs the script of the one job whose rule holds."""

    def holds(rule):
        """These rules are valid in the shell's [[ ]] too."""
        return shell(f"[[ {rule['if']} ]]", folder, variables).returncode == 0

    variables = {"CI_PROJECT_ID": "1", "CI_DEFAULT_BRANCH": "main"} | variables
    jobs = sample("gitlab-ci.yml").values()
    (job,) = [job for job in jobs if any(map(holds, job.get("rules", [])))]
    return shell("\n".join(job["script"]), folder, variables)


def test_a_gitlab_runner_gates_each_kind_of_pipeline_and_fails_in_a_fork(repo, commits):
    request = {
        "CI_MERGE_REQUEST_PROJECT_ID": "1",
        "CI_MERGE_REQUEST_SOURCE_BRANCH_NAME": "topic",
        "CI_MERGE_REQUEST_DIFF_BASE_SHA": commits["parted"],
    }
    refused = run_gitlab_job(repo.folder, request | {"CI_PROJECT_ID": "2"})
    assert (refused.returncode, "needs approval" in refused.stdout) == (1, True)
    train = request | {"CI_MERGE_REQUEST_TARGET_BRANCH_SHA": commits["target"]}
    assert_a_alone_regressed(run_gitlab_job(repo.folder, train), repo.folder)
    repo.git("checkout", "-q", commits["head"])
    assert_a_alone_regressed(run_gitlab_job(repo.folder, request), repo.folder)
    assert run_gitlab_job(repo.folder, {"CI_COMMIT_BRANCH": "main"}).returncode == 0
