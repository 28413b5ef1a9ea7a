import math
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.nights import alerts, history, load, result


def overview_of(service, results):
    load(service, results)
    alerts(service)
    return service.get("overview")


def test_overviews_that_are_asked_for_at_once_each_get_their_own_answer(service):
    sizes = {"a": 300, "b": 200, "a&limit=1": 0}
    for project in "ab":
        load(service, history(range(2), range(sizes[project]), lambda *_: 1, project=project))
    asked = list(sizes) * 10
    with ThreadPoolExecutor(len(asked)) as pool:
        answers = list(pool.map(lambda project: service.get("overview", project=project), asked))
    assert [answer["counts"]["good"] for answer in answers] == [sizes[name] for name in asked]


@pytest.mark.parametrize("seed", range(3))
def test_cases_that_fail_or_come_late_never_move_the_trend(serve, seed):
    draw = random.Random(seed)
    outcomes = [
        {"ns": None, "status": "error", "reason": "crash"},
        {"ns": None, "status": "skipped", "reason": "memory"},
        {"ns": 1.0, "verdict": "mismatch"},
    ]
    results = []
    for n in range(8):
        for night in range(draw.randrange(10) if n else 0, 20):
            good = n == 0 or draw.random() < 0.7
            results.append(result(night, n, **({"ns": 10.0**n} if good else draw.choice(outcomes))))
    (row,) = overview_of(serve(), results)["items"]
    assert row["trend"] == [1] * 20
    assert row["change"]["ratio"] == row["trend_change"]["ratio"] == 1
    assert row["change"]["cases"] <= row["counts"]["good"]


def test_throttled_results_never_move_the_trend(serve):
    hot = {"conditions": {"throttle_reasons": ["hardware_thermal"]}}
    results = [result(night, n, 1000) for night in range(4) for n in (1, 2)]
    results += [result(4, 1, 1000), result(4, 2, 2000, **hot)]
    (row,) = overview_of(serve(), results)["items"]
    assert row["trend"] == [1] * 5
    assert (row["counts"]["good"], row["counts"]["throttled"]) == (1, 1)
    assert row["change"] == row["trend_change"] == {"ratio": 1, "cases": 1}


def test_a_small_shape_that_the_mean_would_hide_is_named(serve):
    service = serve()
    results = history(range(12), range(50), lambda night, n: 5 if (night, n) == (11, 3) else 1, 0)
    overview = overview_of(service, results)
    (row,), (run,) = overview["items"], overview["runs"]
    assert row["change"] == {"ratio": pytest.approx(5 ** (1 / 50)), "cases": 50}
    assert (row["regressed"], row["worst"]["ratio"]) == (1, 5)
    assert service.get(f"series/{row['worst']['series']}")["params"] == {"n": 3}
    assert (run["gate"], run["run"], run["previous_run"]) == ("fail", 12, 11)
    assert run["previous_commit"] == results[10 * 50]["commit"]


def test_a_baseline_does_not_dilute_a_change(serve):
    ours = history(range(2), [1], lambda night, _: 1 + night, 0, baseline="peer")
    theirs = history(range(2), [1], lambda *_: 4, 0, baseline="peer", impl="peer")
    (row,) = overview_of(serve(), ours + theirs)["items"]
    assert row["change"] == {"ratio": pytest.approx(2), "cases": 1}
    assert math.isclose(row["speedup"]["geomean"], 2)


def test_a_case_that_stopped_reporting_has_no_figure(serve):
    service = serve()
    overview = overview_of(service, [result(0, 1, 10), result(0, 2, 20), result(1, 1, 10)])
    assert (overview["counts"]["good"], overview["counts"]["absent"]) == (1, 1)
    assert overview["runs"][0]["gate"] == "inconclusive"
    (gone,) = service.items("overview/cases", operator="gemm", q="n=2")
    assert gone["absent"] and "value" not in gone


def test_rows_in_trouble_come_first_and_counts_cover_every_page(serve):
    service = serve()
    results = [result(0, 1, 10, operator=f"op{index}") for index in range(12)]
    overview_of(service, [*results, result(0, 1, None, operator="z", status="error")])
    names = [row["operator"] for row in service.items("overview", limit=5)]
    assert names == ["z", *(f"op{index}" for index in range(12))]
    assert service.get("overview", limit=1)["counts"]["good"] == 12
    assert service.get("overview", project="other")["items"] == []
    assert "operator" in service.request("GET", "overview/cases").expect(400).text
