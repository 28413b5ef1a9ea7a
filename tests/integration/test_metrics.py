import contextlib
import os
import re
import shutil
import sqlite3
import subprocess
from pathlib import Path

import pytest

from support import nights
from support.command import BINARY, environment, write_json

ROOT = Path(__file__).parents[2]
RULES = ROOT / "configs/prometheus-rules.yml"
ODD_NAME = 'a "b" \\ ü'
BENCHMARKS = [{"operator": "faulty", "impls": ["correct", "wrong", "crash"]}]
SUITES = {"mixed": {"name": "mixed", "benchmarks": BENCHMARKS}}
HOST = {"id": "host", "kind": "host"}


def promtool(*args, text=None):
    program = shutil.which("promtool", path=f"{ROOT}/.unpacked:{os.environ['PATH']}")
    if not program:
        pytest.skip("promtool is not installed")
    done = subprocess.run([program, *args], input=text, text=True, capture_output=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr


def scrape(service):
    reply = service.request("GET", "/metrics").expect(200)
    assert reply.headers["Content-Type"].startswith("text/plain; version=0.0.4")
    return reply.text


def samples(service):
    lines = [line.rsplit(" ", 1) for line in scrape(service).splitlines() if line[0] != "#"]
    assert len(dict(lines)) == len(lines)
    return {name.removeprefix("kbenchd_"): float(value) for name, value in lines}


def with_scheduled_runs(serve, *suites):
    """A service whose schedules have each run once, by having missed their time."""
    schedules = [
        {"suite": suite, "cron": f"{minute} 0 1 1 *"} for minute, suite in enumerate(suites)
    ]
    service = serve(config={"devices": [HOST], "schedules": schedules}, suites=SUITES)
    service.stop()
    with contextlib.closing(sqlite3.connect(service.data / "kbenchd.db")) as db, db:
        db.execute("UPDATE schedules SET handled_time_ms = 1")
    for run in service.start().items("runs"):
        service.wait(run["id"])
    return service


def test_metrics_follow_runs_the_queue_and_devices(serve):
    service = serve(config={"devices": [HOST]}, suites=SUITES)
    service.run("mixed")
    service.post("devices/host/hold", {"for": "1h"})
    service.post("runs", {"suite": "mixed"})
    expected = {
        'runs{state="done"}': 1,
        'runs{state="queued"}': 1,
        'runs{state="failed"}': 0,
        'results{outcome="good"}': 1,
        'results{outcome="failed"}': 1,
        'results{outcome="error"}': 1,
        'jobs{state="queued"}': 1,
        "queue_cases": 3,
        'device_queued_jobs{device="host"}': 1,
        'device_state{device="host",state="held"}': 1,
        'device_state{device="host",state="idle"}': 0,
    }
    found = samples(service)
    assert {name: found[name] for name in expected} == expected


def test_what_is_imported_moves_values_and_adds_no_labels(service):
    before = samples(service)
    nights.load(service, nights.history(range(20), [1], lambda night, _: 1 + (night > 12)))
    nights.alerts(service)
    after = samples(service)
    assert after.keys() == before.keys()
    assert after['alerts{kind="regression",state="open"}'] == 1


def test_a_scheduled_suite_reports_its_last_run_once(serve):
    found = samples(with_scheduled_runs(serve, "mixed", "mixed", "gone"))
    mixed, gone = (f'{{project="builtin",suite="{name}"}}' for name in ("mixed", "gone"))
    assert found[f"schedule_last_run_failed{mixed}"] == 0
    assert found[f"schedule_last_run_bad_results{mixed}"] == 2
    assert found[f"schedule_last_done_timestamp_seconds{mixed}"] > 1e9
    assert found[f"schedule_last_run_failed{gone}"] == 1
    assert f"schedule_last_done_timestamp_seconds{gone}" not in found


def test_promtool_accepts_the_metrics_with_odd_names_in_them(serve):
    text = scrape(with_scheduled_runs(serve, "mixed", ODD_NAME))
    assert r'suite="a \"b\" \\ ü"' in text
    promtool("check", "metrics", text=text)


def test_the_rules_and_the_manual_name_real_metrics(service):
    real = set(re.findall(r"^# TYPE (\S+)", scrape(service), re.MULTILINE))
    assert set(re.findall(r"kbenchd_\w+", RULES.read_text())) <= real
    assert set(re.findall(r"kbenchd_\w+", (ROOT / "docs/how-to/monitoring.md").read_text())) == real


@pytest.mark.parametrize(("cases", "fires"), [("50+0x200", True), ("500-1x200", False)])
def test_the_rules_are_valid_and_tell_a_stalled_job_from_a_long_one(tmp_path, cases, fires):
    promtool("check", "rules", RULES)
    series = {'kbenchd_jobs{state="running"}': "1+0x200", "kbenchd_queue_cases": cases}
    firing = [{"labels": "{}", "value": 1}] if fires else []
    query = 'count(ALERTS{alertname="KbenchdJobStalled",alertstate="firing"})'
    test = {
        "interval": "1m",
        "input_series": [{"series": name, "values": values} for name, values in series.items()],
        "promql_expr_test": [{"expr": query, "eval_time": "3h", "exp_samples": firing}],
    }
    plan = {"rule_files": [str(RULES)], "tests": [test]}
    promtool("test", "rules", write_json(tmp_path / "plan.yml", plan))


def test_under_journald_a_line_has_a_priority_and_no_time(tmp_path):
    write_json(tmp_path / "typo.json", {"name": "typo", "two\nlines": 1})
    args = ["serve", "--data", tmp_path / "data", "--suites", tmp_path, "--listen", "127.0.0.1:0"]
    with open(tmp_path / "journal", "wb") as journal:
        status = os.fstat(journal.fileno())
        env = environment({"JOURNAL_STREAM": f"{status.st_dev}:{status.st_ino}"})
        with subprocess.Popen(
            [BINARY, *args], stdout=subprocess.PIPE, stderr=journal, env=env
        ) as p:
            p.stdout.readline()
            p.terminate()
    text = (tmp_path / "journal").read_text()
    assert {line[:3] for line in text.splitlines()} == {"<4>", "<6>"}
    assert re.search(r"^<6>device host: ", text, re.MULTILINE)
    assert (tmp_path / "data/token").read_text().strip() not in text
