import random
from datetime import UTC, datetime, timedelta

import pytest

from support import BUILD, fake_runner, wait_until, write_json
from support.fake_nvml import FakeNvml, Gpu
from support.nights import alerts, commit, history, load, result


def step(at, by=1.2, until=10**6):
    return lambda night, _: by if at <= night < until else 1


def brief(found):
    return [(alert["kind"], alert["commit"], alert["state"], alert["series"]) for alert in found]


def patch(service, alert, **body):
    return service.request("PATCH", f"alerts/{alert['id']}", body)


def fleet(seed):
    """60 nights of 200 series with 0.2% to 1% of noise, of which 40 get 3% slower on night 37."""
    draw = random.Random(seed)
    noises = [draw.uniform(0.002, 0.01) for _ in range(200)]
    return [
        [
            result(night, n, 1e4 * (1.03 if n % 5 == 0 and night >= 37 else 1) * draw.gauss(1, sd))
            for n, sd in enumerate(noises)
        ]
        for night in range(60)
    ]


@pytest.mark.parametrize("seed", [1, 2])
def test_one_step_in_40_of_200_noisy_series_is_exactly_one_alert(service, seed):
    load(service, [each for night in fleet(seed) for each in night])
    [alert] = alerts(service)
    assert (alert["kind"], alert["state"]) == ("regression", "open")
    assert (alert["last_good_commit"], alert["commit"]) == (commit(36), commit(37))
    members = service.items(f"alerts/{alert['id']}/series", limit=15)
    # At three times its noise, a series alone does not always show the step.
    assert all(member["params"]["n"] % 5 == 0 for member in members)
    assert len({member["series"] for member in members}) == alert["series_count"] >= 38
    assert (alert["news"], service.items("alerts/news")) == (False, [])


def test_night_by_night_it_is_still_one_alert_with_one_id(service):
    nights = fleet(3)
    load(service, [each for night in nights[:34] for each in night])
    seen = set()
    for night in nights[34:48]:
        load(service, night)
        seen |= {alert["id"] for alert in alerts(service)}
    [alert] = alerts(service)
    assert (seen, alert["commit"], alert["series_count"]) == ({alert["id"]}, commit(37), 40)


def test_clean_steps_on_neighbouring_nights_are_two_alerts_across_devices(service):
    for device in "NVIDIA H200", "NVIDIA H100":
        level = lambda night, n: 1.2 if night >= (20 if n < 5 else 21) else 1  # noqa: E731
        load(service, history(range(40), range(6), level, device=device))
    found = alerts(service)
    assert [(a["commit"], a["series_count"]) for a in found] == [(commit(20), 10), (commit(21), 2)]


def test_a_small_step_after_a_huge_one_is_seen(service):
    load(service, history(range(60), [1], lambda night, _: [1, 3, 3.1][night // 20]))
    assert [alert["commit"] for alert in alerts(service)] == [commit(20), commit(40)]


def test_late_history_moves_the_commit_and_keeps_the_id_and_what_was_written(service):
    load(service, history([*range(20), *range(40, 60)], [1, 2], step(28)))
    [alert] = alerts(service)
    assert (alert["last_good_commit"], alert["commit"]) == (commit(19), commit(40))
    patch(service, alert, state="acknowledged", note="<b>looking</b>").expect(200)
    load(service, history(reversed(range(20, 40)), [1, 2], step(28)))
    [moved] = alerts(service.restart())
    assert (moved["id"], moved["commit"]) == (alert["id"], commit(28))
    assert (moved["state"], moved["note"]) == ("acknowledged", "<b>looking</b>")


def test_alerts_that_turn_out_to_be_one_are_merged_with_both_notes(service):
    load(service, history(range(40), [1, 2], step(20)))
    load(service, history([*range(20), *range(30, 40)], [3, 4, 5], step(20)))
    exact, vague = sorted(alerts(service), key=lambda alert: alert["commit"])
    patch(service, exact, note="one", state="expected").expect(200)
    patch(service, vague, note="two").expect(200)
    load(service, history(range(20, 30), [3, 4, 5], step(20)))
    [alert] = alerts(service)
    assert (alert["commit"], alert["series_count"]) == (commit(20), 5)
    assert (alert["state"], alert["note"]) == ("expected", "two\n\none")
    assert service.get(f"alerts/{exact['id']}")["merged_into"] == alert["id"]


def test_a_revert_resolves_the_alert_and_is_no_improvement(service):
    start = datetime.now(UTC) - timedelta(days=25)
    level = step(20, until=26)
    load(service, history(range(26), [1], level, start=start))
    [alert] = alerts(service)
    for hours, night in enumerate(range(26, 36), 1):
        time = (datetime.now(UTC) + timedelta(hours=hours)).isoformat()
        load(service, history([night], [1], level, time=time))
    [after] = alerts(service)
    assert (after["id"], after["state"], after["resolution"]) == (
        alert["id"],
        "resolved",
        "returned",
    )
    assert [news["event"] for news in service.items("alerts/news")] == ["opened", "resolved"]
    patch(service, alert, state="open").expect(409)
    kinds = [change["kind"] for change in service.get("series/1/timeline")["changes"]]
    assert kinds == ["regression", "improvement"]


def test_half_a_recovery_leaves_the_alert_open(service):
    load(service, history(range(60), [1], lambda night, _: [1, 2, 1.2][night // 20]))
    assert [(a["kind"], a["state"]) for a in alerts(service)] == [
        ("regression", "open"),
        ("improvement", "open"),
    ]


def test_old_steps_in_a_history_that_ends_today_are_no_news(service):
    start = datetime.now(UTC) - timedelta(days=60)
    load(service, history(range(60), [1], step(20), start=start))
    assert len(alerts(service)) == 1
    load(service, history([60], [1], step(20), start=start))
    assert [alert["news"] for alert in alerts(service)] == [False]


def test_a_falling_throughput_is_a_regression(service):
    rate = {"metric": "throughput", "unit": "GB/s", "better": "higher"}
    values = history(range(40), [1], step(20, by=0.8))
    load(service, [result(i, 1, None, value=v["median_ns"], **rate) for i, v in enumerate(values)])
    assert brief(alerts(service)) == [("regression", commit(20), "open", [1])]


def test_branches_throttling_and_changes_under_min_change_are_no_regression(service):
    hot = {"flags": [{"code": "throttled", "message": "too hot"}]}
    load(service, history(range(40), [1], step(20), branch="pr"))
    load(service, history(range(20), [2], step(20)) + history(range(20, 40), [2], step(20), **hot))
    load(service, history(range(40), [3], step(20, by=1.05), min_change=0.1))
    assert brief(alerts(service)) == [("missing", commit(20), "open", [2])]
    points = service.items("series/2/points")
    assert [point.get("throttled", False) for point in points] == [False] * 20 + [True] * 20


@pytest.mark.parametrize("before", [{}, {"verdict": "mismatch"}, None])
def test_three_throttled_runs_are_a_missing_case_until_it_has_a_figure(service, before):
    hot = {"conditions": {"throttle_reasons": ["hardware_thermal"]}}
    first = [] if before is None else [result(0, 1, 10, **before)]
    load(service, first + [result(night, 1, 20, **hot) for night in (1, 2)])
    assert alerts(service, state="open") == []
    seen = set()
    for night in 3, 4:
        load(service, [result(night, 1, 20, **hot)])
        [alert] = alerts(service, state="open")
        assert brief([alert]) == [("missing", commit(1), "open", [1])]
        assert alert["worst"][0]["throttled"]
        seen.add(alert["id"])
    load(service, [result(5, 1, 10)])
    assert [(a["id"], a["resolution"]) for a in alerts(service, kind="missing")] == [
        (*seen, "returned")
    ]


@pytest.mark.parametrize("fresh", [True, False])
def test_a_case_that_was_never_good_is_broken_and_news_only_if_fresh(service, fresh):
    when = {"start": datetime.now(UTC) - timedelta(days=1)} if fresh else {}
    for night in 0, 1:
        load(service, [result(night, 1, 10, verdict="mismatch", **when)])
        [alert] = alerts(service)
        assert brief([alert]) == [("broken", commit(0), "open", [1])]
    assert "last_good_run" not in alert and "last_good_result" not in alert["worst"][0]
    assert [news["event"] for news in service.items("alerts/news")] == ["opened"] * fresh
    load(service, [result(2, 1, 10, **when)])
    assert brief(alerts(service)) == [("broken", commit(0), "resolved", [1])]


@pytest.mark.parametrize("commits", [True, False])
def test_a_new_wrong_case_joins_only_the_alert_of_its_own_night(service, commits):
    wrong = {"verdict": "mismatch"}
    results = [result(night, 1, 10, **wrong) for night in range(3)]
    results += [result(2, 2, 10, **wrong), result(1, 3, 10), result(2, 3, 10, **wrong)]
    for each in [] if commits else results:
        del each["commit"]
    for night in sorted({each["time"] for each in results}):
        load(service, [each for each in results if each["time"] == night])
    found = [(alert["series_count"], "last_good_run" in alert) for alert in alerts(service)]
    assert found == [(1, False), (2, True)]


def test_planted_faults_raise_nothing_and_are_not_counted_as_failing(service):
    builtin = {"project": "builtin", "verdict": "mismatch"}
    load(service, [result(0, 1, 10, operator="faulty", **builtin)])
    load(service, [result(0, 1, 10, run_details={"suite": "selftest"}, **builtin)])
    assert alerts(service) == []
    counts = service.get("overview")["counts"]
    assert (counts["planted"], counts["failed"]) == (2, 0)
    load(service, [result(0, 1, 10, operator="faulty", verdict="mismatch")])
    assert [(alert["project"], alert["kind"]) for alert in alerts(service)] == [("lib", "broken")]


def test_a_failing_verdict_alerts_at_once_and_resolves_when_it_passes(service):
    load(service, [*history(range(3), [1], step(99)), result(3, 1, 10, verdict="mismatch")])
    [alert] = alerts(service)
    assert brief([alert]) == [("broken", commit(3), "open", [1])]
    assert alert["worst"][0]["verdict"] == "mismatch"
    load(service, [result(4, 1, None, status="error", reason="crash"), result(5, 1, 1e4)])
    assert brief(alerts(service)) == [("broken", commit(3), "resolved", [1])]


def test_a_case_that_is_skipped_or_absent_is_missing_until_it_is_back(service):
    load(service, history(range(3), [1, 2, 3], step(99)))
    load(service, history(range(1, 9), [1], step(99), operator="uploaded_apart"))
    assert alerts(service) == []
    skip = {"status": "skipped", "reason": "memory"}
    for night in 3, 4:
        load(service, [result(night, 1, 1e4), result(night, 2, None, **skip)])
        assert brief(alerts(service)) == [("missing", commit(3), "open", [2, 3])]
    load(service, history([5], [1, 2, 3], step(99)))
    [alert] = alerts(service)
    assert (alert["state"], alert["resolution"]) == ("resolved", "returned")


def test_a_cancelled_run_or_one_busy_night_is_no_missing_case(service):
    skips = [("cancelled", 1), ("busy", 2), ("busy", 3)]
    load(
        service,
        [result(0, 1, 10), *(result(n, 1, None, status="skipped", reason=why) for why, n in skips)],
    )
    assert alerts(service) == []
    load(service, [result(4, 1, None, status="skipped", reason="busy")])
    assert brief(alerts(service)) == [("missing", commit(2), "open", [1])]


def test_a_live_run_is_news_and_retiring_its_case_resolves_the_alert(serve):
    def suite(*times, **settings):
        spin = {"operator": "spin", "params": {"ns": times}, "sample_time_s": 0.01}
        return {"name": "s", "benchmarks": [spin | settings]}

    service = serve(suites={"s": suite(1000, 2000)})
    service.run("s", device="host", commit="a")
    starved = [{"when": {"ns": 2000}, "min_free_memory": "900 TB", "why": "a test"}]
    write_json(service.suites_folder / "s.json", suite(1000, 2000, rules=starved))
    service.run("s", device="host", commit="b")
    [alert] = alerts(service)
    assert (alert["kind"], alert["commit"], alert["news"]) == ("missing", "b", True)
    write_json(service.suites_folder / "s.json", suite(1000))
    service.run("s", device="host", commit="c")
    assert [(a["id"], a["resolution"]) for a in alerts(service)] == [(alert["id"], "retired")]


@pytest.mark.parametrize("resolution", ["returned", "retired"])
def test_a_case_that_falls_back_from_its_graph_is_missing_not_retired(serve, tmp_path, resolution):
    def suite(**settings):
        spin = {"operator": "spin", "params": {"ns": fake_runner.NO_GRAPH}}
        return {"name": "s", "benchmarks": [spin | settings]}

    driver, works = FakeNvml(tmp_path), tmp_path / "works"
    driver.show(Gpu("GPU-a"))
    env = {**driver.env, "KBENCH_CAPTURE_WORKS_FILE": works}
    service = serve(suites={"s": suite()}, env=env, binary=fake_runner.install(tmp_path, BUILD))
    works.touch()
    service.run("s", commit="a")
    works.unlink()
    service.run("s", commit="b")
    assert brief(alerts(service)) == [("missing", "b", "open", [1])]
    if resolution == "returned":
        works.touch()
    else:
        write_json(service.suites_folder / "s.json", suite(graph=False))
    service.run("s", commit="c")
    assert [alert["resolution"] for alert in alerts(service)] == [resolution]


@pytest.mark.parametrize(("baseline_by", "cause"), [(1.2, "environment"), (1, None)])
def test_an_alert_says_what_else_changed(service, baseline_by, cause):
    results = history(range(40), [1, 2], step(20), baseline="cublas")
    results += history(range(40), [1, 2], step(20, baseline_by), impl="cublas", baseline="cublas")
    for each in results:
        each["software"] = {"driver": "580" if each["commit"] >= commit(20) else "570"}
    load(service, results)
    [alert] = alerts(service)
    driver = {"what": "driver", "base": "570", "head": "580"}
    assert alert.get("cause") == cause
    assert alert["differences"] == [driver | {"series_count": alert["series_count"]}]
    assert service.items(f"alerts/{alert['id']}/series")[0]["differences"] == [driver]
    [mark] = service.get("series/1/timeline")["software"]
    assert (mark["commit"], mark["differences"]) == (commit(20), [driver])


def test_triage_needs_a_token_and_known_words(service):
    load(service, history(range(40), [1], step(20)))
    [alert] = alerts(service)
    path = f"alerts/{alert['id']}"
    service.request("PATCH", path, {"state": "invalid"}, signed_in=False).expect(401)
    for body in {}, {"state": "closed"}, {"notes": "x"}, {"note": "x" * 10001}:
        service.request("PATCH", path, body).expect(400)
    service.request("PATCH", "alerts/99", {"note": "x"}).expect(404)
    patch(service, alert, state="expected", note="on purpose").expect(200)
    assert "note" not in patch(service, alert, note=None).expect(200).json
    assert alerts(service, state="open") == alerts(service, operator="other") == []
    assert len(alerts(service, state="expected", series=1, commit="c0020", operator="gemm")) == 1


def test_a_note_shows_on_the_series_that_it_is_about(service):
    load(service, history(range(5), [1], step(99)))
    load(service, history(range(5), [1], step(99), device="NVIDIA H100"))
    note = service.post("notes", {"text": "new fan", "commit": "c0002", "device": "NVIDIA H100"})
    everywhere = service.post("notes", {"text": "driver upgraded", "time": "2024-01-04"})
    assert note["time"] == "2024-01-03T03:00:00Z"
    assert service.get("series/1/timeline")["notes"] == [everywhere]
    assert service.get("series/2/timeline", to="2024-01-03")["notes"] == [note]
    service.request("POST", "notes", {"text": "x", "device": "H10O"}).expect(404)
    service.request("DELETE", f"notes/{note['id']}").expect(200)
    assert service.items("notes") == [everywhere]


def test_an_alias_joins_the_history_of_a_gpu_with_two_names(serve):
    service = serve(config={})
    load(service, history(range(20), [1], step(20)))
    load(service, history(range(20, 30), [1, 2], step(20), device="H200 SXM"))
    assert alerts(service) == []
    write_json(service.config_file, {"device_aliases": {"H200 SXM": "NVIDIA H200"}})
    load(service.restart(), history(range(30, 40), [1, 2], step(20), device="H200 SXM"))
    found = [(each["device"], each["summary"]["points"]) for each in service.items("series")]
    assert found == [("NVIDIA H200", 40), ("NVIDIA H200", 20)]
    assert brief(alerts(service)) == [("regression", commit(20), "open", [1])]


def test_deleting_a_mistaken_import_withdraws_its_alerts(service):
    load(service, history(range(20), [1, 2], step(20)))
    load(
        service, history(range(20, 30), [1], step(20)) + history(range(30), [3], step(10), impl="x")
    )
    assert sorted(alert["kind"] for alert in alerts(service)) == ["missing", *["regression"] * 2]
    service.request("DELETE", "imports/2").expect(200, 202, 204)
    wait_until(lambda: alerts(service) == [], "the alerts to be withdrawn")
    assert service.get("series/1/timeline")["changes"] == []
