"""A case that still passes, but uses far more of its tolerance than before."""

import json
import random
from datetime import UTC, datetime, timedelta

import pytest

from support import wait_until
from support.nights import alerts, commit, load, result
from support.repository import Repository

LOW, HIGH = 0.005, 0.9


def nights(shares, first=0, n=1, **more):
    """One result a night, at a steady time. A share of None is a result that gives none."""
    return [
        result(night, n, 1e4, **({} if share is None else used(share)), **more)
        for night, share in enumerate(shares, first)
    ]


def used(share):
    return {"accuracy": {"tolerance_used": share}}


def brief(service):
    return [(alert["kind"], alert["commit"], alert["state"]) for alert in alerts(service)]


def test_a_rise_is_one_alert_at_once_and_resolves_when_it_falls_back(service):
    start = datetime.now(UTC) - timedelta(days=11)
    for n, shares in enumerate([[LOW] * 10 + [0.6], [0] * 10 + [HIGH], [LOW] * 11]):
        load(service, nights(shares, n=n, start=start))
    [alert] = alerts(service, kind="accuracy")
    assert (alert["last_good_commit"], alert["commit"]) == (commit(9), commit(10))
    assert (alert["state"], alert["news"], alert["series"]) == ("open", True, [2, 1])
    worst = alert["worst"][0]
    assert (worst["tolerance_used_before"], worst["tolerance_used_after"]) == (0, HIGH)
    assert not {"before", "after", "ratio"} & set(alert["worst"][1])
    assert service.get("overview")["open_alerts"]["accuracy"] == 1
    assert [c["kind"] for c in service.get("series/1/timeline")["changes"]] == ["accuracy"]

    load(service, [each for n in range(3) for each in nights([LOW], 11, n, start=start)])
    [after] = alerts(service)
    assert (after["id"], after["resolution"]) == (alert["id"], "returned")
    assert [news["event"] for news in service.items("alerts/news")] == ["opened", "resolved"]


@pytest.mark.parametrize(
    ("shares", "expected"),
    [
        pytest.param([LOW, HIGH], [(1, "open")], id="one result before"),
        pytest.param([LOW] * 5 + [HIGH] * 40, [(5, "open")], id="stays high"),
        pytest.param([LOW] * 5 + [None, HIGH, None], [(6, "open")], id="gaps"),
        pytest.param([LOW] * 5 + [0.4, LOW, HIGH], [(7, "open")], id="an earlier outlier"),
        pytest.param([LOW] * 5 + [0.52, 0.49] * 5, [(5, "open")], id="hovers at half"),
        pytest.param([0.6] * 20 + [LOW] * 3 + [0.6], [(23, "open")], id="a gain is lost"),
        pytest.param(
            [LOW] * 5 + [HIGH] * 9 + [LOW, HIGH], [(5, "resolved"), (15, "open")], id="twice"
        ),
        pytest.param([LOW] * 5 + [0.45] * 5, [], id="under half"),
        pytest.param([0.4] * 5 + [HIGH] * 5, [], id="under threefold"),
        pytest.param([None] * 5 + [HIGH] * 5, [], id="unknown before"),
        pytest.param([0.6] * 10 + [LOW] + [0.6] * 5, [], id="one low outlier"),
    ],
)
def test_which_histories_raise_an_alert(service, shares, expected):
    load(service, nights(shares))
    assert brief(service) == [("accuracy", commit(night), state) for night, state in expected]


def test_a_share_that_creeps_up_is_a_drift(service):
    load(service, nights([0.05] * 10 + [0.1, 0.2, 0.4, 0.8]))
    [alert] = alerts(service)
    assert (alert["kind"], alert["commit"], alert["drift"]) == ("accuracy", commit(13), True)


def test_a_share_that_varies_with_the_inputs_raises_nothing(service):
    draw = random.Random(1)
    shares = [[min(1, draw.lognormvariate(-1, 0.2)) for _ in range(100)] for _ in range(20)]
    load(service, [each for n, series in enumerate(shares) for each in nights(series, n=n)])
    assert brief(service) == []


def test_a_case_that_fails_is_broken_instead(service):
    load(service, nights([LOW] * 5) + nights([3], 5, verdict="mismatch"))
    assert brief(service) == [("broken", commit(5), "open")]


def test_an_import_may_give_the_share_only_for_its_outputs(service):
    outputs = {"outputs": [{"name": "a", "tolerance_used": LOW}, {"tolerance_used": HIGH}]}
    load(service, [*nights([LOW] * 5), result(5, 1, 1e4, accuracy=outputs)])
    assert brief(service) == [("accuracy", commit(5), "open")]


def test_measured_results_raise_it_too(serve, tmp_path):
    repo = Repository(tmp_path / "lib")
    suite = {"benchmarks": [{"name": "r", "command": ["sh", "-c", 'cat r >> "$KBENCH_RESULTS"']}]}
    files = {"kbench.json": {}, "suites/s.json": suite}
    host = [{"id": "host", "kind": "host"}]
    service = serve(config={"devices": host, "projects": [repo.project()]})
    for share in LOW, HIGH:
        report = {"operator": "op", "median_ns": 100, "verdict": "pass", **used(share)}
        last = repo.commit(f"Use {share}", files | {"r": json.dumps(report) + "\n"})
        service.run("s", project="lib")
    [alert] = wait_until(lambda: alerts(service), "an alert")
    assert (alert["kind"], alert["commit"], alert["news"]) == ("accuracy", last, True)
