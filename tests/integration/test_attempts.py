"""What a gate makes of noise, errors and interruptions among its attempts."""

from pathlib import Path

import pytest

from support import BUILD, fake_runner, wait_until
from support.fake_nvml import FakeNvml, Gpu
from support.gated import REPORT, Barrier, row, scripts, times

pytestmark = pytest.mark.usefixtures("repo")


def counted(counter: Path) -> str:
    """Shell that sets `n` to 1 the first time, then to 2, and so on."""
    return f"echo >> {counter}; n=$(wc -l < {counter})"


def suite(before: str = ":", after: str = ":", **settings: object) -> dict[str, object]:
    command = ["sh", "-c", f"{before}; {REPORT} {after}"]
    return {"suites/s.json": {"benchmarks": [{"name": "report", "command": command, **settings}]}}


def failing(counter: Path, attempts: str, how: str = "exit 1") -> str:
    return f"{counted(counter)}; case $n in {attempts}) {how};; esac"


def gate(service) -> tuple[str, dict[str, str], int]:
    """The outcome, each case's change, and the rounds that it took."""
    run = service.run("s", project="lib", merge_base=True)
    report = service.get("compare", run=run["id"])
    assert run["gate"] == report["gate"]
    rounds = max(result["attempt"] for result in service.results(run["id"]))
    return report["gate"], {item["operator"]: item["change"] for item in report["items"]}, rounds


@pytest.mark.parametrize(
    ("low", "high", "outcome"), [(900, 1300, "inconclusive"), (500, 1100, "pass")]
)
def test_a_noisy_head_passes_only_if_it_cannot_be_much_slower(
    service, repo, tmp_path, low, high, outcome
):
    noisy = f"$({counted(tmp_path / 'n')}; echo $((n % 2 ? {low} : {high})))"
    repo.commit("Add noise", times(a=noisy))
    assert gate(service) == (outcome, {"a": "unchanged", "b": "unchanged"}, 30)


def with_host_cost(host_ns: object, flag: str = "cpu_bound") -> dict[str, object]:
    """`a` takes the GPU 1000 ns. A shell expands `host_ns`."""
    more = f'"flags":[{{"code":"{flag}","message":"m"}}],"host_ns":'
    return times(a=f"'1000,{more}'{host_ns}")


def test_a_cpu_bound_case_regresses_when_its_cpu_time_rises(service, repo):
    repo.commit("Base", with_host_cost(40000))
    repo.commit("Head", with_host_cost(60000))
    outcome, changes, rounds = gate(service)
    assert (outcome, changes) == ("fail", {"a": "regressed", "b": "unchanged"})
    assert rounds >= 5
    query = {"run": service.items("runs")[0]["id"]}
    report = service.get("compare", **query)
    item = report["items"][0]
    assert report["reasons"] == ["1 case regressed in the CPU's time per call"]
    assert (item["host_regressed"], item["ratio"]) == (True, 1)
    assert "rose by 50%" in item["note"]
    assert item["differences"] == [{"what": "host_ns", "base": 40000, "head": 60000}]
    markdown = service.request("GET", f"compare?run={query['run']}&format=markdown").text
    assert "40.0 µs → 60.0 µs" in markdown


@pytest.mark.parametrize(
    ("flag", "first", "odd", "even", "outcome"),
    [
        ("leak", 60000, 60000, 60000, "pass"),
        ("cpu_bound", 43000, 43000, 43000, "pass"),
        ("cpu_bound", 20000, 20000, 20000, "pass"),
        ("cpu_bound", 90000, 40000, 40000, "pass"),
        ("cpu_bound", 60000, 30000, 70000, "inconclusive"),
    ],
)
def test_cpu_time_fails_no_gate_unless_the_case_is_cpu_bound_and_the_rise_is_confirmed(
    service, repo, tmp_path, flag, first, odd, even, outcome
):
    varying = tmp_path / "varying"
    varying.write_text(
        f"{counted(tmp_path / 'n')}; echo $((n == 1 ? {first} : n % 2 ? {odd} : {even}))"
    )
    repo.commit("Base", with_host_cost(40000, flag))
    repo.commit("Head", with_host_cost(f"$(sh {varying})", flag))
    assert gate(service)[:2] == (outcome, {"a": "unchanged", "b": "unchanged"})


@pytest.mark.parametrize("when", ["before", "after"])
@pytest.mark.parametrize("side", ["base", "head"])
def test_one_hiccup_of_a_script_without_history_is_a_note(service, repo, tmp_path, side, when):
    hiccup = suite(**{when: failing(tmp_path / "n", "1")})
    repo.commit("Base", hiccup if side == "base" else suite())
    repo.commit("Head", hiccup if side == "head" else suite())
    assert gate(service) == ("pass", {"a": "unchanged", "b": "unchanged"}, 11)
    assert service.get("compare", run=service.items("runs")[0]["id"])["notes"]


@pytest.mark.parametrize(
    ("attempts", "how"),
    [("1|5|9", "exit 1"), ("2", "kill -SEGV $$"), ("2", "sh -c 'kill -SEGV $$'; exit")],
)
def test_a_head_that_fails_again_or_crashes_once_is_broken(service, repo, tmp_path, attempts, how):
    repo.commit("Fail at times", suite(failing(tmp_path / "n", attempts, how)))
    assert gate(service)[:2] == ("fail", {"a": "broken", "b": "broken"})


def test_a_head_that_crashes_once_after_it_has_reported_is_broken(service, repo, tmp_path):
    repo.commit("Crash on exit", suite(after=failing(tmp_path / "n", "1", "kill -SEGV $$")))
    assert gate(service)[:2] == ("fail", {"a": "unchanged", "b": "unchanged", "report": "broken"})


def test_errors_on_both_sides_are_inconclusive(service, repo, tmp_path):
    repo.commit("Base", suite(failing(tmp_path / "base", "1")))
    repo.commit("Head", suite(failing(tmp_path / "head", "4")))
    assert gate(service)[0] == "inconclusive"


@pytest.mark.parametrize("how", ["exit 1", "kill -SEGV $$"])
@pytest.mark.parametrize("attempt", ["1", "2"])
def test_one_hiccup_of_the_base_does_not_excuse_a_head_that_always_fails(
    service, repo, tmp_path, attempt, how
):
    repo.commit("Base", suite(failing(tmp_path / "n", attempt)))
    repo.commit("Head", suite(how))
    assert gate(service)[0] == "fail"


@pytest.mark.parametrize(("base", "head"), [(100, 1), (100, 0), (100, -5), (-10, -1000), (0, -1)])
def test_a_rate_that_falls_to_zero_or_below_reaches_any_min_change(service, repo, base, head):
    for value in (base, head):
        files = scripts(x=row("a", metric="rate", value=value, unit="TFLOP/s", better="higher"))
        files["suites/s.json"]["benchmarks"][0]["min_change"] = 0.9
        repo.commit("Change", files)
    assert gate(service)[:2] == ("fail", {"a": "regressed"})


def test_an_error_of_the_base_does_not_let_the_head_set_min_change(service, repo, tmp_path):
    repo.commit("Base", suite(failing(tmp_path / "n", "1|2")))
    repo.commit("Head", suite(min_change="90%") | times(a=1500))
    assert gate(service)[:2] == ("fail", {"a": "regressed", "b": "unchanged"})


def await_giving_way(service, run: int) -> None:
    wait_until(lambda: "pauses on" in service.run_log(run), "the log")


def hold_between_sides(service, barrier: Barrier) -> int:
    """Starts a gate, and holds its device once the base has been measured. Gives the run."""
    run = service.post("runs", {"suite": "s", "merge_base": True})["id"]
    barrier.await_arrival()
    service.post("devices/host/hold", {"for": "1h"})
    barrier.open()
    await_giving_way(service, run)
    assert {result["side"] for result in service.results(run)} == {"base"}
    return run


def figures_of_a(service, run: int) -> set[int]:
    return {result["median_ns"] for result in service.results(run) if result["operator"] == "a"}


def test_a_hold_between_the_sides_voids_the_attempt(service, repo, tmp_path):
    barrier, speed = Barrier(tmp_path), tmp_path / "ns"
    speed.write_text("1000")
    repo.commit("Base", suite(after=f": {barrier.then(0)}") | times(a=f"$(cat {speed})"))
    repo.commit("Head", suite())
    run = hold_between_sides(service, barrier)
    speed.write_text("700")
    service.post("devices/host/release")
    assert service.wait(run)["gate"] == "pass"
    assert figures_of_a(service, run) == {700}


def test_a_restart_between_the_sides_voids_the_attempt(service, repo, tmp_path):
    barrier, speed = Barrier(tmp_path), tmp_path / "ns"
    speed.write_text("1000")
    repo.commit("Base", times(a=f"$(cat {speed})"))
    repo.commit("Head", suite(before=f": {barrier.then(0)}"))
    run = service.post("runs", {"suite": "s", "merge_base": True})["id"]
    barrier.await_arrival()
    service.kill()
    speed.write_text("700")
    barrier.open()
    service.start()
    assert service.wait(run)["gate"] == "pass"
    assert figures_of_a(service, run) == {700}


def test_another_user_between_the_sides_voids_the_attempt(serve, repo, tmp_path):
    driver, barrier, speed = FakeNvml(tmp_path), Barrier(tmp_path), tmp_path / "ns"
    driver.show(Gpu("GPU-a"))
    binary = fake_runner.install(tmp_path / "kbenchd", BUILD)
    (tmp_path / "kbenchd/lib/kbenchd/python").symlink_to(BUILD / "lib/kbenchd/python")
    config, builtin = {"projects": [repo.project()]}, {"s": {"benchmarks": [{"operator": "spin"}]}}
    service = serve(config=config, suites=builtin, env=driver.env, binary=binary)
    speed.write_text("1000")
    repo.commit("Base", times(a=f"$(cat {speed})"))
    repo.commit("Head", suite(before=f": {barrier.then(0)}"))
    run = service.post("runs", {"suite": "s", "project": "lib", "merge_base": True})["id"]
    barrier.await_arrival()
    driver.show(Gpu("GPU-a", processes=1))
    barrier.open()
    await_giving_way(service, run)
    speed.write_text("700")
    driver.show(Gpu("GPU-a"))
    assert service.wait(run)["gate"] == "pass"
    assert figures_of_a(service, run) == {700}


def test_a_voided_attempt_keeps_its_failure(service, repo, tmp_path):
    barrier = Barrier(tmp_path)
    repo.commit("Base", suite(after=f": {barrier.then(0)}; {failing(tmp_path / 'n', '1')}"))
    repo.commit("Head", suite())
    run = hold_between_sides(service, barrier)
    service.post("devices/host/release")
    assert service.wait(run)["gate"] == "pass"
    assert [r["attempt"] for r in service.results(run) if r["status"] == "error"] == [1]


@pytest.mark.parametrize(("side", "attempt"), [("base", 2), ("head", 3)])
def test_a_side_that_awaits_its_turn_or_was_cancelled_has_not_failed(
    service, repo, tmp_path, side, attempt
):
    barrier = Barrier(tmp_path)
    for name, ns in (("base", 1000), ("head", 1100)):
        pause = f"[ {name}$n = {side}{attempt} ] && echo {barrier.then(ns)} || echo {ns}"
        repo.commit(name, {"times/a": f"{counted(tmp_path / name)}; {pause}"})
    run = service.post("runs", {"suite": "s", "project": "lib", "merge_base": True})["id"]
    barrier.await_arrival()
    running = service.get("compare", run=run)
    service.post(f"runs/{run}/cancel")
    for report in (running, service.get("compare", run=run)):
        assert report["gate"] == "inconclusive"
        assert "failed" not in str(report)
        (a,) = (item for item in report["items"] if item["operator"] == "a")
        assert (a["ratio"], a["attempts"]) == (1.1, attempt - 1)
