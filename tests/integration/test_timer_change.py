"""An upgrade that changes `software.timer` moves figures, and no commit is blamed for that."""

import pytest

from support.nights import alerts, commit, history, load

UPGRADE = 20


def upgraded(nights, level, cases=range(5), noise=0.002, software=None):
    """The night of the upgrade is the first with a `timer`."""
    old = {"software": software} if software else {}
    new = {"software": (software or {}) | {"timer": "2"}}
    return [
        *history(range(UPGRADE), cases, level, noise, **old),
        *history(range(UPGRADE, nights), cases, level, noise, **new),
    ]


def steps(*factors):
    """Each of these is a night, and the factor that applies from that night on."""

    def level(night, _):
        product = 1
        for first, factor in factors:
            product *= factor if night >= first else 1
        return product

    return level


def brief(service):
    return [(alert["kind"], alert["commit"], alert["state"]) for alert in alerts(service)]


@pytest.mark.parametrize("noise", [0.002, 0.03])
def test_the_upgrades_steps_raise_no_alert(service, noise):
    def level(night, n):
        return 0.7 + n / 50 if night >= UPGRADE else 1

    load(service, upgraded(50, level, range(60), noise))
    assert alerts(service) == []


@pytest.mark.parametrize("software", [None, {"driver": "580"}])
def test_the_upgrade_is_marked_and_the_overview_does_not_fail(service, software):
    load(service, upgraded(UPGRADE + 1, steps((UPGRADE, 1.3)), software=software))
    timeline = service.get(f"series/{service.items('series')[0]['id']}/timeline")
    (mark,) = timeline["software"]
    assert mark["commit"] == commit(UPGRADE)
    assert mark["differences"] == [{"what": "timer", "base": None, "head": "2"}]
    overview = service.get("overview")
    ((run,), (row,)) = overview["runs"], overview["items"]
    assert (run["gate"], run["counts"]["regressed"]) == ("inconclusive", 0)
    assert not {"regressed", "change", "trend_change"} & set(row)


def test_a_commit_that_spans_the_upgrade_passes_again_the_night_after(service):
    results = upgraded(UPGRADE + 2, steps((UPGRADE, 1.3)))
    for each in results:
        each["commit"] = min(each["commit"], commit(UPGRADE - 2))
    load(service, results)
    assert [run["gate"] for run in service.get("overview")["runs"]] == ["pass"]


@pytest.mark.parametrize("moved", [0.8, 1, 1.15])
@pytest.mark.parametrize("later", [1, 2, 3, 10])
def test_a_regression_after_the_upgrade_alerts_at_its_own_commit(service, moved, later):
    load(service, upgraded(UPGRADE + later + 4, steps((UPGRADE, moved), (UPGRADE + later, 1.2))))
    (alert,) = alerts(service)
    assert (alert["kind"], alert["commit"]) == ("regression", commit(UPGRADE + later))
    assert alert["worst"][0]["ratio"] == pytest.approx(1.2, rel=0.02)


@pytest.mark.parametrize("moved", [0.8, 1.15])
@pytest.mark.parametrize(("fix", "state"), [(1, "open"), (1 / 1.2, "resolved")])
def test_an_earlier_regression_is_resolved_by_its_fix_alone(service, moved, fix, state):
    load(service, upgraded(40, steps((10, 1.2), (UPGRADE, moved), (30, fix))))
    assert brief(service) == [("regression", commit(10), state)]


def test_two_timers_that_take_turns_still_show_a_regression(service):
    for first, timer, moved in (0, "1", 1), (1, "2", 1.3):
        level = steps((0, moved), (UPGRADE, 1.1))
        load(service, history(range(first, 40, 2), [1], level, software={"timer": timer}))
    assert {alert["kind"] for alert in alerts(service)} == {"regression"}
    assert alerts(service)[0]["commit"] in (commit(UPGRADE), commit(UPGRADE + 1))
