"""A history run that is worse than the one before is measured again at once."""

from contextlib import closing

import pytest

from support import wait_until, write_json
from support.gated import HOST, Barrier, script, scripted_project, settle, times
from support.loopback import Loopback

STEADY_NIGHTS = 5


class Figures:
    """A shell expression that gives these figures in turn, and then the last for good."""

    def __init__(self, path):
        self.path = path
        self.next(1000)
        self.text = f"$(head -1 {path}; sed -i '1{{$!d}}' {path})"

    def next(self, *ns):
        self.path.write_text("".join(f"{value}\n" for value in ns))


@pytest.fixture
def figures(tmp_path):
    return Figures(tmp_path / "figures")


@pytest.fixture
def repo(tmp_path, figures):
    """`a` takes what `figures` says, at every commit."""
    repo = scripted_project(tmp_path / "lib")
    suite = {"benchmarks": [script("a"), script("b")]}
    repo.commit("Two scripts", {"suites/s.json": suite} | times(a=figures.text))
    return repo


@pytest.fixture
def slack():
    with closing(Loopback()) as server:
        yield server


@pytest.fixture
def service(serve, repo, slack, tmp_path):
    write_json(tmp_path / "url", slack.url + "\n")
    told = {"name": "team", "kind": "slack", "url": {"file": str(tmp_path / "url")}}
    service = serve(config={"devices": HOST, "projects": [repo.project()], "notifications": [told]})
    nights(service, repo, STEADY_NIGHTS)
    return service


def night(service, repo, subject="Nothing", files=None):
    commit = repo.commit(subject, files)
    assert service.run("s", project="lib")["state"] == "done"
    settle(service)
    return commit


def nights(service, repo, count):
    for _ in range(count):
        night(service, repo)


def news(service):
    return [(item["alert"], item["event"]) for item in service.items("alerts/news")]


def confirming_runs(service):
    return service.items("runs", purpose="confirm")[::-1]


def test_one_slow_commit_is_news_at_once_and_only_once(service, repo, slack):
    slow = night(service, repo, "Slow down", times(b=6000))
    (alert,) = settle(service)
    (run,) = confirming_runs(service)
    assert (alert["kind"], alert["state"], alert["commit"]) == ("regression", "open", slow)
    assert (alert["author"], alert["worst"][0]["ratio"]) == ("Test Author", 3)
    assert (alert["investigation"]["outcome"], alert["investigation"]["runs"]) == (
        "commit",
        [run["id"]],
    )
    assert (run["base"], run["commit"]) == (alert["last_good_commit"], slow)
    assert {result["operator"] for result in service.results(run["id"])} == {"b"}
    wait_until(lambda: len(slack.requests) == 2, "the messages")
    assert "opened" in slack.requests[0].json["text"]

    nights(service, repo, 5)
    assert settle(service) == [alert]
    assert news(service) == [(alert["id"], "opened"), (alert["id"], "investigated")]
    assert len(confirming_runs(service)) == 1


def test_a_slowdown_is_confirmed_after_a_single_earlier_run(serve, repo):
    service = serve(config={"devices": HOST, "projects": [repo.project()]})
    night(service, repo)
    slow = night(service, repo, "Slow down", times(b=6000))
    assert [alert["commit"] for alert in settle(service)] == [slow]


@pytest.mark.parametrize("odd_ns", [3000, 300])
def test_one_odd_figure_raises_nothing(service, repo, figures, odd_ns):
    figures.next(odd_ns, 1000)
    nights(service, repo, 2)
    assert (settle(service), news(service)) == ([], [])
    assert len(confirming_runs(service)) == 1


NEW_TIMER = '3000,"software":{"timer":"2"}'


def test_a_new_timer_raises_nothing_and_a_later_slowdown_does(service, repo, figures):
    figures.next(NEW_TIMER)
    nights(service, repo, 4)
    assert (settle(service), news(service)) == ([], [])
    slow = night(service, repo, "Slow down", times(a=f"'{NEW_TIMER.replace('3000', '6000')}'"))
    assert [alert["commit"] for alert in settle(service)] == [slow]


def test_a_new_timer_is_not_confirmed_by_measuring_one_commit_again(service, figures):
    figures.next(NEW_TIMER)
    service.run("s", project="lib")
    assert (settle(service), confirming_runs(service)) == ([], [])


def test_a_new_timer_does_not_resolve_a_confirmed_regression(service, repo):
    night(service, repo, "Slow down", times(a=3000))
    night(service, repo, "Upgrade", times(a=f"'{NEW_TIMER.replace('3000', '1000')}'"))
    nights(service, repo, 3)
    assert [(alert["kind"], alert["state"]) for alert in settle(service)] == [
        ("regression", "open")
    ]


def test_a_paired_run_finds_a_slow_commit_on_the_night_of_a_new_timer(service, repo, figures):
    figures.next(NEW_TIMER)
    slow = night(service, repo, "Slow down", times(a=f"'{NEW_TIMER.replace('3000', '6000')}'"))
    (alert,) = settle(service)
    assert (alert["commit"], alert["worst"][0]["ratio"]) == (slow, 2)


def test_a_slowdown_is_confirmed_although_its_script_was_renamed(service, repo):
    suite = {"benchmarks": [script("a") | {"name": "renamed"}, script("b")]}
    repo.commit("Rename and slow down", {"suites/s.json": suite} | times(a=3000))
    repo.commit("Nothing")
    service.run("s", project="lib")
    (alert,) = settle(service)
    assert (alert["kind"], alert["state"]) == ("regression", "open")
    assert alert["subject"] == "Rename and slow down"


def test_a_recheck_survives_a_crash(service, repo, tmp_path):
    barrier, seen = Barrier(tmp_path), tmp_path / "seen"
    held = f"$(if [ -e {seen} ]; then echo {barrier.then(6000)}; else : > {seen}; echo 6000; fi)"
    slow = repo.commit("Slow down", times(b=held))
    service.run("s", project="lib")
    barrier.await_arrival()
    service.kill()
    barrier.open()
    service.start()
    assert [alert["commit"] for alert in settle(service)] == [slow]
    assert len(confirming_runs(service)) == 1


def test_another_branch_is_not_rechecked(service, repo):
    repo.git("checkout", "-qb", "trial")
    repo.commit("Slow down", times(b=6000))
    service.run("s", project="lib", branch="trial")
    assert (settle(service), confirming_runs(service)) == ([], [])


def test_a_reverted_regression_resolves_although_detection_never_saw_it(service, repo):
    night(service, repo, "Slow down", times(b=6000))
    night(service, repo, "Revert", times(b=2000))
    nights(service, repo, 2)
    (alert,) = settle(service)
    assert (alert["state"], alert["resolution"]) == ("resolved", "returned")
    assert [event for _, event in news(service)] == ["opened", "investigated", "resolved"]


def test_measuring_older_commits_changes_nothing_that_paired_runs_showed(service, repo):
    older = [repo.commit("Good")]
    first = repo.commit("Slow down", times(b=6000))
    older += [first, repo.commit("Bad")]
    night(service, repo)
    older.append(repo.commit("Revert", times(b=2000)))
    night(service, repo)
    older.append(repo.commit("Good again"))
    second = repo.commit("Slow down again", times(b=6000))
    nights(service, repo, 3)

    def verdicts():
        return [(a["id"], a["commit"], a["state"], a.get("resolution")) for a in settle(service)]

    before, told = verdicts(), news(service)
    assert [each[1:] for each in before] == [
        (second, "open", None),
        (first, "resolved", "returned"),
    ]
    for commit in [*older, second, *older]:
        service.run("s", project="lib", commit=commit)
        assert (verdicts(), news(service)) == (before, told)


def test_what_a_person_wrote_stands(service, repo):
    night(service, repo, "Slow down", times(b=6000))
    (alert,) = settle(service)
    written = {"state": "invalid", "note": "the old figure skipped half the work"}
    service.request("PATCH", f"alerts/{alert['id']}", written).expect(200)
    told = news(service)
    nights(service, repo, 4)
    assert [{key: each[key] for key in written} for each in settle(service)] == [written]
    assert news(service) == told


def test_a_slower_machine_is_called_that_everywhere_and_blames_nobody(
    service, repo, figures, slack
):
    figures.next(3000)
    night(service, repo, "Innocent")
    (listed,) = settle(service)
    for alert in (listed, service.get(f"alerts/{listed['id']}")):
        assert (alert["cause"], alert["investigation"]["outcome"]) == ("environment",) * 2
        assert "author" not in alert
    (mark,) = service.get(f"series/{listed['series'][0]}/timeline")["changes"]
    assert (mark["alert"], mark["cause"]) == (listed["id"], "environment")
    assert len(confirming_runs(service)) == 1
    figures.next(1000)
    nights(service, repo, 3)
    wait_until(lambda: len(slack.requests) == 3, "the messages")
    assert all("(environment)" in sent.json["text"].split("\n")[0] for sent in slack.requests)


def test_a_slower_repeat_of_one_commit_is_measured_again_without_a_base(service, figures):
    figures.next(3000)
    service.run("s", project="lib")
    (alert,) = settle(service)
    assert (alert["cause"], "author" in alert) == ("environment", False)
    runs = confirming_runs(service)
    assert [[r["operator"] for r in service.results(run["id"])] for run in runs] == [["a"], ["a"]]


class TestBuiltInProject:
    @pytest.fixture
    def timing(self):
        return "kernel"

    @pytest.fixture
    def service(self, serve, figures, timing):
        def benchmark(name, ns):
            line = f"""'{{"operator": "{name}", "timing": "{timing}", "median_ns": '{ns}'}}'"""
            return {"name": name, "command": ["sh", "-c", f'echo {line} >> "$KBENCH_RESULTS"']}

        suite = {"benchmarks": [benchmark("a", figures.text), benchmark("b", 2000)]}
        service = serve(config={"devices": HOST}, suites={"s": suite})
        self.nights(service, STEADY_NIGHTS)
        return service

    @staticmethod
    def nights(service, count):
        for _ in range(count):
            assert service.run("s")["state"] == "done"
            settle(service)

    def test_a_slowdown_that_repeats_twice_is_news_at_once(self, service, figures):
        figures.next(3000)
        self.nights(service, 1)
        (alert,) = settle(service)
        assert (alert["state"], alert["worst"][0]["ratio"]) == ("open", 3)
        runs = confirming_runs(service)
        assert [[r["operator"] for r in service.results(run["id"])] for run in runs] == [["a"]] * 2
        assert not any("gate" in run for run in runs)
        assert len(service.items(f"series/{alert['series'][0]}/points")) == STEADY_NIGHTS + 1

        figures.next(1000, 3000)
        self.nights(service, 5)
        assert [each["id"] for each in settle(service)] == [alert["id"]]
        assert news(service) == [(alert["id"], "opened")]

    @pytest.mark.parametrize(
        ("odd_ns", "runs"), [([3000], 1), ([3000, 3000], 2), ([300], 0)], ids=str
    )
    def test_noise_raises_nothing(self, service, figures, odd_ns, runs):
        figures.next(*odd_ns, 1000)
        self.nights(service, 2)
        assert (settle(service), len(confirming_runs(service))) == ([], runs)

    @pytest.mark.parametrize(
        ("timing", "ns", "alerts"), [("kernel", 1300, 1), ("wall", 1300, 0), ("wall", 3000, 1)]
    )
    def test_repeats_on_a_wall_clock_confirm_only_a_large_slowdown(
        self, service, figures, ns, alerts
    ):
        figures.next(ns)
        self.nights(service, 1)
        assert (len(settle(service)), len(confirming_runs(service))) == (alerts, 2 * alerts)
