"""Rows that two scripts share, that move or are dropped, and that change their unit."""

import pytest

from support.command import wait_until
from support.gated import many_rows, row, scripts, settle

pytestmark = pytest.mark.usefixtures("repo")

STEADY, A = row("steady", median_ns=500), row("a", median_ns=1000)


def night(service, repo, files):
    repo.commit("Night", files)
    return service.results(service.run("s", project="lib")["id"])


def gate(service, status, *options, head="main"):
    return service.client("gate", "--suite", "s", "--head", head, *options, status=status).stdout


def test_a_script_does_not_hide_the_slowdown_of_another_with_the_same_case(service, repo):
    repo.commit("Base", scripts(x=A, y=row("a", median_ns=5000)))
    repo.commit("Head", scripts(x=row("a", median_ns=3000), y=row("a", median_ns=5000)))
    assert "regressed" in gate(service, 1)


def test_a_script_does_not_hide_the_wrong_answer_of_another_with_the_same_case(service, repo):
    night(service, repo, scripts(x=A, y=A))
    wrong = row("a", median_ns=1000, verdict="mismatch")
    first, second = night(service, repo, scripts(x=wrong, y=A))
    assert first["verdict"] == "mismatch"
    assert (second["operator"], second["status"]) == ("y", "error")
    assert 'also a case of the benchmark "x"' in second["message"]
    assert ("broken", "open") in [(alert["kind"], alert["state"]) for alert in settle(service)]


@pytest.mark.parametrize("step", [1, -1], ids=["script first", "operator first"])
def test_a_script_does_not_share_a_series_with_an_operator(service, repo, step):
    spin = {"operator": "spin", "params": {"ns": 1000}}
    [own] = night(service, repo, {"suites/s.json": {"benchmarks": [spin]}})
    same = row("spin", median_ns=1, **{key: own[key] for key in ("impl", "params", "timing")})
    benchmarks = [*scripts(x=same)["suites/s.json"]["benchmarks"], spin][::step]
    results = night(service, repo, {"suites/s.json": {"benchmarks": benchmarks}})
    assert len({result["series"] for result in results}) == 2
    assert {r["operator"]: r["status"] for r in results} == {"x": "error", "spin": "measured"}


@pytest.mark.parametrize("moved", [scripts(x=STEADY, y=A), scripts(y=A, x=STEADY)])
def test_a_row_that_moved_to_another_script_passes_and_raises_nothing(service, repo, moved):
    night(service, repo, scripts(x=STEADY + A))
    repo.commit("Move it", moved)
    gate(service, 0)
    assert [result["status"] for result in night(service, repo, {})] == ["measured"] * 2
    assert settle(service) == []


def test_a_row_that_an_earlier_script_drops_is_still_missed(service, repo):
    other = row("b", median_ns=1)
    night(service, repo, scripts(x=STEADY + A, y=other))
    results = night(service, repo, scripts(x=STEADY, y=other))
    assert [(r["operator"], r["script"]) for r in results if r["status"] == "skipped"] == [
        ("a", "x")
    ]


def rate(better):
    return STEADY + row("a", metric="rate", value=5, unit="TFLOP/s", better=better)


def test_an_unmerged_commit_does_not_fix_a_metrics_direction_for_good(service, repo):
    night(service, repo, scripts(x=STEADY))
    repo.git("checkout", "-qb", "pr")
    first = repo.commit("Add a metric", scripts(x=rate("lower")))
    gate(service, 0, head="pr")
    first_gate = service.items("runs")[0]["id"]
    repo.commit("Correct it", scripts(x=rate("higher")))
    gate(service, 0, head="pr")
    assert "different units" in gate(service, 3, "--base", first, head="pr")
    rates = [r for r in service.results(first_gate) if r["operator"] == "a"]
    assert {(r["value"], r["better"]) for r in rates} == {(5, "lower")}
    assert len(service.items("series", operator="a")) == 2

    repo.git("checkout", "-q", "main")
    night(service, repo, scripts(x=rate("higher")))
    repo.commit("Turn it round", scripts(x=rate("lower")))
    assert "with higher being better" in gate(service, 1)


def test_a_branch_whose_metric_lost_to_the_default_branchs_can_still_fail(service, repo):
    repo.git("checkout", "-qb", "topic")
    repo.commit("Add a metric", scripts(x=rate("lower")))
    service.run("s", project="lib", branch="topic")
    repo.commit("Break it", scripts(x="false"))
    repo.git("checkout", "-q", "main")
    night(service, repo, scripts(x=rate("higher")))
    run = service.run("s", project="lib", branch="topic")
    assert (run["state"], run["counts"]["error"]) == ("done", 2)


@pytest.mark.parametrize("has_history", [False, True])
def test_a_row_that_was_dropped_on_purpose_can_be_accepted(service, repo, has_history):
    repo.commit("Base", scripts(x=STEADY + A))
    if has_history:
        night(service, repo, {})
    repo.commit("Drop it", scripts(x=STEADY))
    assert "no longer reports it" in gate(service, 3)
    gate(service, 0, "--accept", "we no longer support a")
    gate(service, 0)


@pytest.mark.parametrize(
    ("rest", "status"), [("exit 1", 1), (row("a", status="skipped", reason="memory"), 3)]
)
def test_a_row_that_was_lost_otherwise_cannot_be_accepted(service, repo, rest, status):
    repo.commit("Base", scripts(x=STEADY + A))
    repo.commit("Lose it", scripts(x=STEADY + rest))
    gate(service, status, "--accept", "never mind")


MANY = 2000


@pytest.mark.parametrize("how", ["kill", "cancel"])
def test_a_script_whose_results_are_being_stored_keeps_them_all(service, repo, how):
    repo.commit("Many", scripts(x=many_rows(MANY)))
    run = service.post("runs", {"suite": "s", "project": "lib"})["id"]
    wait_until(lambda: service.get(f"runs/{run}")["counts"]["measured"], "the first results")
    if how == "kill":
        service.kill()
        service.start()
    else:
        service.request("POST", f"runs/{run}/cancel").expect(200, 409)
    assert service.get(f"runs/{run}")["counts"]["measured"] == MANY
    assert service.wait(run)["counts"]["cases"] == MANY
    assert sorted(r["operator"] for r in service.results(run)) == sorted(
        f"op{n}" for n in range(MANY)
    )


def test_a_refused_row_is_still_an_error_after_many_good_ones(service, repo):
    *_, last = results = night(service, repo, scripts(x=A, y=A + many_rows(MANY)))
    assert len(results) == MANY + 2
    assert 'also a case of the benchmark "x"' in last["message"]
