"""keep_logs and keep_distributions."""

import json

import pytest

from support import database, kbenchd, wait_until, write_json

SUITES = {"one": {"benchmarks": [{"operator": "spin", "sample_time_s": 0.001}]}}
QUANTILES = list(range(90, 111))
DAY_MS = 86_400_000


def age(service, run, days):
    database.query(
        service.data / "kbenchd.db",
        f"UPDATE runs SET finished_time_ms = finished_time_ms - {days * DAY_MS} WHERE id = {run}",
    )


def without_distributions(results):
    return [{key: value for key, value in r.items() if key != "quantiles_ns"} for r in results]


def test_logs_and_distributions_each_expire_at_their_own_age_and_results_stay(serve):
    service = serve(config={"keep_logs": "30d", "keep_distributions": "90d"}, suites=SUITES)
    old, middle, young = runs = [service.run("one", device="host")["id"] for _ in range(3)]
    for run, days in zip(runs, (91, 89, 29), strict=True):
        age(service, run, days)
    results, log = service.items("results"), service.run_log(young)
    assert all("quantiles_ns" in result for result in results)

    service.restart()
    wait_until(lambda: "quantiles_ns" not in service.results(old)[0], "the distribution to go")
    assert service.items("results") == without_distributions(results[:1]) + results[1:]
    assert service.run_log(young) == log
    for run in (old, middle):
        (line,) = service.run_log(run).splitlines(keepends=True)
        assert "keep_logs" in line
        assert service.get(f"runs/{run}")["log_bytes"] == len(line)


def test_a_large_old_import_loses_every_distribution_but_paired_results_keep_theirs(serve):
    service = serve(config={"keep_distributions": "1d"}, suites=SUITES)
    shared = {"operator": "add", "median_ns": 100, "quantiles_ns": QUANTILES}
    pair = {"run_uuid": "u", "purpose": "gate", "attempt": 1, "time": "2020-01-01T00:00:00Z"}
    rows = [pair | {"side": side, "commit": side} for side in ("base", "head")]
    rows += [{"params": {"n": n}, "time": "2021-01-01T00:00:00Z"} for n in range(2100)]
    service.post("imports", "".join(json.dumps(shared | row) + "\n" for row in rows))
    measured = service.run("one", device="host")["id"]
    age(service, measured, 2)
    log = service.run_log(measured)

    service.restart()
    wait_until(lambda: "quantiles_ns" not in service.results(measured)[0], "the newest to expire")
    results = service.items("results", limit=1000)
    assert len(results) == len(rows) + 1
    assert [r.get("side") for r in results if "quantiles_ns" in r] == ["base", "head"]
    assert service.run_log(measured) == log


@pytest.mark.parametrize(("value", "words"), [("0d", "above zero"), ("90", "not a duration")])
def test_a_bad_age_is_refused_by_its_name(tmp_path, value, words):
    config = write_json(tmp_path / "config.json", {"keep_logs": value})
    refusal = kbenchd("serve", "--config", config, "--data", tmp_path / "data", status=2).stderr
    assert "keep_logs" in refusal
    assert words in refusal
