"""The rules that every unpaired verdict keeps, over made-up histories."""

import itertools
import random

import pytest

from support.nights import alerts, commit, history, load, result

RANK = {"pass": 0, "inconclusive": 1, "fail": 2}
SLOWDOWNS = [1.1, 1.2, 1.5, 2, 3, 10, 100]
BASE, HEAD = 61, 62


def measured(night, params, ns, width, **more):
    interval = {"ci_low_ns": ns * (1 - width), "ci_high_ns": ns * (1 + width)} if width else {}
    return result(night, 0, ns, params=params, **interval, **more)


def ranks(service, **sides):
    items = service.get("compare", **sides)["items"]
    return {tuple(item["params"].values()): RANK[item.get("gate", "pass")] for item in items}


class Story:
    """One history, which is followed by each of the slowdowns in a series of its own."""

    def __init__(self, number, draw):
        self.number = number
        self.width = draw.choice([0, 0.002, 0.002, 0.03])
        self.noise = draw.choice([0, 0.001, 0.003, 0.05])
        self.points = [draw.gauss(1, self.noise) for _ in range(draw.randrange(61))]
        self.outliers = min(draw.choice([0, 1, 1, 2, 4]), len(self.points))
        for at in draw.sample(range(len(self.points)), self.outliers):
            self.points[at] *= draw.choice([0.5, 1.3, 3, 50])
        self.excuse = draw.choice([{}, {"min_change": 0.9}, {"tick_ns": 1e9}])

    @property
    def is_quiet(self):
        rare = self.outliers <= 1 or self.outliers <= len(self.points) / 10
        return self.noise <= 0.003 and self.width <= 0.002 and rare

    def up_to_the_base(self):
        levels = enumerate([*self.points, 1], BASE - len(self.points))
        return [
            measured(night, {"a": self.number, "b": by}, 1e4 * level, self.width)
            for night, level in levels
            for by in [1, *SLOWDOWNS]
        ]

    def head(self, night):
        more = {"commit": commit(HEAD), **self.excuse}
        return [
            measured(night, {"a": self.number, "b": by}, 1e4 * by, self.width, **more)
            for by in [1, *SLOWDOWNS]
        ]


@pytest.mark.parametrize("seed", range(2))
def test_worse_is_never_judged_more_kindly(service, seed):
    draw = random.Random(seed)
    stories = [Story(number, draw) for number in range(40)]
    load(service, itertools.chain(*(story.up_to_the_base() for story in stories)))
    before = None
    for rerun in range(5):
        load(service, itertools.chain(*(story.head(HEAD + rerun) for story in stories)))
        now = ranks(service, base=commit(BASE), head=commit(HEAD))
        assert now == (before or now), "measuring the head again changed a verdict"
        before = now
    for story in stories:
        verdicts = [before[story.number, by] for by in SLOWDOWNS]
        assert before[story.number, 1] == RANK["pass"], vars(story)
        assert verdicts == sorted(verdicts), vars(story)
        assert verdicts[0] >= RANK["fail" if story.is_quiet else "inconclusive"], vars(story)
        assert verdicts[SLOWDOWNS.index(3)] == RANK["fail"], vars(story)
    assert sum(story.is_quiet for story in stories) >= 10


@pytest.mark.parametrize("slowdown", [1.1, 3])
@pytest.mark.parametrize("commits", [True, False])
def test_the_overview_and_a_comparison_fail_however_often_the_head_is_measured(
    service, slowdown, commits
):
    def night(number, ns):
        name = commit(min(number, 12)) if commits else None
        return measured(number, {"n": 1}, ns, 0.002, commit=name)

    steady = load(service, [night(number, 1000 + number % 3) for number in range(12)])
    for number in range(12, 16):
        [head] = load(service, [night(number, 1000 * slowdown)])
        assert service.get("compare", base_run=steady[-1], head_run=head)["gate"] == "fail"
        if commits:
            [judged] = service.get("overview")["runs"]
            assert (judged["gate"], judged["previous_run"]) == ("fail", steady[-1])


def test_intervals_a_factor_of_two_apart_are_a_change_at_any_length_of_history(service):
    wide = {"ci_low_ns": 95e3, "ci_high_ns": 500e3}
    lengths = range(20)
    past = [each for n in lengths for each in history(range(19 - n, 20), [n], lambda *_: 1)]
    load(service, past + [result(20, n, 1e5, **wide) for n in lengths])
    counts = service.get("compare", base=commit(19), head=commit(20))["counts"]
    assert counts["regressed"] == len(lengths)


def test_a_series_with_two_modes_does_not_fail_for_visiting_the_slower(service):
    draw = random.Random(3)
    levels = [draw.choice([1, 1.03]) for _ in range(29)] + [1]
    past = history(range(30), [1, 2], lambda night, _: levels[night], noise=0.001)
    load(service, [*past, result(30, 1, 1.03e4), result(30, 2, 1.2e4)])
    assert ranks(service, base=commit(29), head=commit(30)) == {(1,): 0, (2,): 2}


@pytest.mark.parametrize("nights", [9, 30])
def test_equal_code_passes_a_large_comparison(service, nights):
    load(service, history(range(nights + 3), range(300), lambda *_: 1, noise=0.005))
    for night in range(nights, nights + 3):
        found = service.get("compare", base=commit(night - 1), head=commit(night), limit=1)
        assert found["gate"] == "pass", found


@pytest.mark.parametrize("factors", [[3, 3], [None, 3], [None, 3, 3]])
def test_the_overview_fails_until_a_slowdown_has_its_alert(service, factors):
    def night(number, factor):
        failure = {} if factor else {"status": "error", "reason": "crash"}
        return [result(number, 1, factor and factor * 1e4, **failure), result(number, 2, 1e4)]

    for number, factor in enumerate([1] * 10 + factors):
        load(service, night(number, factor))
    assert alerts(service, state="open") == []
    [judged] = service.get("overview")["runs"]
    assert (judged["gate"], judged["previous_commit"]) == ("fail", commit(9))
    for number in range(10 + len(factors), 13 + factors.count(None)):
        load(service, night(number, 3))
    assert [alert["kind"] for alert in alerts(service, state="open")] == ["regression"]
    assert [judged["gate"] for judged in service.get("overview")["runs"]] == ["pass"]


def test_one_fast_night_does_not_fail_the_overview_after_the_next(service):
    load(service, history(range(13), [1], lambda night, _: 0.5 if night == 10 else 1))
    assert [judged["gate"] for judged in service.get("overview")["runs"]] == ["pass"]
