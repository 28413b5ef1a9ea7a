"""Native import and export, deletion, and what a crash leaves."""

import contextlib
import json
import random
import sqlite3
import threading

import pytest

from support.command import json_lines, kbenchd, wait_until
from support.repository import Repository
from support.runner import torch_python


def lines(*results):
    return "".join(json.dumps(result) + "\n" for result in results)


def night(day, **fields):
    when = {"commit": f"c{day:03}", "time": f"2026-01-{day:02}T03:00:00Z"}
    return {"project": "lib", "operator": "add", "median_ns": 100 + day} | when | fields


def without(items, *keys):
    return [{key: value for key, value in item.items() if key not in keys} for item in items]


def count_rows(service, table):
    with contextlib.closing(sqlite3.connect(service.data / "kbenchd.db")) as db:
        return db.execute(f"SELECT count(*) FROM {table}").fetchone()[0]


def test_an_export_makes_the_same_results_runs_and_series_elsewhere(serve, tmp_path):
    first, second = serve(), serve()
    first.run("smoke", device="host")
    paired = {"run_uuid": "u", "purpose": "gate", "attempt": 1, "branch": "topic"}
    head = night(3, side="head", commit_time="2026-01-01T00:00:00Z", **paired)
    rate = {"operator": "copy", "metric": "bandwidth", "value": 0.1 + 0.2, "unit": "GB/s"}
    skip = {"operator": "big", "status": "skipped", "reason": "memory", "needed_bytes": 2**40}
    first.post("imports", lines(night(3, side="base", commit="b0", **paired), head, rate, skip))
    (tmp_path / "all.jsonl").write_text(first.client("export", status=0).stdout)
    second.client("import", tmp_path / "all.jsonl", status=0)

    assert second.items("results") == first.items("results")
    assert second.items("series") == first.items("series")
    local = ("source", "requested_by", "jobs", "started_time", "finished_time", "log_bytes")
    assert without(second.items("runs"), *local) == without(first.items("runs"), *local)
    assert [(run["base"], run["commit"]) for run in second.items("runs", purpose="gate")] == [
        ("b0", "c003")
    ]


def test_the_exported_csv_imports_again(serve, tmp_path):
    first, second = serve(), serve()
    first.post("imports", lines(night(1, impl="=cmd()", params={"n": 1, "s": "a,b"})))
    (tmp_path / "all.csv").write_text(first.client("export", "--format", "csv", status=0).stdout)
    second.client("import", tmp_path / "all.csv", status=0)
    assert without(second.items("results"), "run_uuid") == without(
        first.items("results"), "run_uuid"
    )


def test_history_is_in_order_however_it_arrives(service):
    days = random.Random(1).sample(range(1, 29), 28)
    for start in range(0, 28, 7):
        service.post("imports", lines(*map(night, days[start : start + 7])))
    (series,) = service.items("series")
    assert series["summary"]["points"] == 28
    assert series["summary"]["recent"] == list(range(101, 129))


def test_the_same_file_twice_adds_nothing(service):
    body = lines(night(1), night(1, impl="b"), night(2))
    made = service.request("POST", "imports", body).expect(201).json
    assert (len(made["runs"]), made["results"]) == (2, 3)
    assert service.request("POST", "imports?name=copy", body).expect(200).json == made
    service.request("POST", "imports", service.client("export").stdout).expect(200)
    assert len(service.items("results")) == 3


def test_a_run_that_arrives_in_parts_loses_nothing(service):
    a, b = night(1, run_uuid="u"), night(1, run_uuid="u", impl="b")
    assert [
        service.post("imports", body)["results"] for body in (lines(a), lines(a, b), lines(b))
    ] == [1, 1, 0]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ('{"operator": "a", "median_ns": 1', "not closed"),
        ('{"median_ns": 1}', "operator"),
        ('{"operator": "a"}', "needs a median_ns"),
        ('{"operator": "a", "median_ns": -1}', "above 0"),
        ('{"operator": "a", "median_ns": 1e999}', "must be a number"),
        ('{"operator": "a", "value": 1}', "`unit`"),
        ('{"operator": "a", "status": "fine"}', "status"),
        ('{"operator": "a", "median_ns": 1, "time": "01/02/2026"}', "day or the month"),
    ],
)
def test_a_bad_line_is_named_and_nothing_is_kept(service, line, words):
    body = lines(night(1)) + line + "\n" + lines(night(2))
    message = service.request("POST", "imports", body).expect(400).json["error"]["message"]
    assert message.startswith("line 2: ")
    assert words in message
    assert [count_rows(service, table) for table in ("runs", "results", "series")] == [0, 0, 0]


def test_other_spellings_of_a_time_are_one_run(service):
    times = ["2026-03-14T12:00:00Z", "14.03.2026 13:00 +01:00", "Mar 14, 2026 12:00 PM", 1773489600]
    times += ["Sat, 14 Mar 2026 12:00:00 GMT", "2026/03/14 12:00:00 UTC", "20260314T120000Z"]
    assert (
        len(service.post("imports", lines(*(night(1, time=time) for time in times)))["runs"]) == 1
    )


def test_deleting_takes_a_token_and_puts_the_summary_right(service):
    kept = service.post("imports", lines(night(1), night(2)))
    bad = service.post(
        "imports", lines(night(3), {"operator": "x", "value": 1, "unit": "GB/s", "metric": "m"})
    )
    service.request("DELETE", f"imports/{bad['id']}", signed_in=False).expect(401)
    service.request("DELETE", f"imports/{bad['id']}").expect(200)
    service.request("DELETE", f"runs/{kept['runs'][0]}").expect(200)
    service.request("DELETE", f"runs/{kept['runs'][0]}").expect(404)
    (series,) = service.items("series")
    assert (series["summary"]["points"], series["summary"]["recent"]) == (1, [102])
    assert service.post("imports", lines(night(1), night(2)))["results"] == 1


def test_an_import_that_is_killed_is_whole_or_absent(service):
    total = 60000
    body = lines(*(night(1 + i % 28, params={"n": i // 28}) for i in range(total)))

    def send():
        with contextlib.suppress(OSError):
            service.request("POST", "imports", body)

    sender = threading.Thread(target=send)
    sender.start()
    wait_until(lambda: count_rows(service, "results"), "the first transaction")
    service.kill()
    sender.join()
    service.start()
    assert sum(run["counts"]["measured"] for run in service.items("runs")) in {0, total}
    service.post("imports", body)
    assert count_rows(service, "results") == count_rows(service, "points") == total
    assert (
        sum(series["summary"]["points"] for series in service.items("series", limit=1000)) == total
    )
    assert len(json_lines(service.client("export", "--commit", "c001").stdout)) == 2143


RENAMED = """
import kbench


@kbench.operator("twice", renamed_from="double", params={"n": 8},
                 tensors={"x": kbench.Input("n"), "out": kbench.Output("n")})
def twice(x):
    return x * 2


@kbench.impl("twice", "torch", kinds=["host"])
def twice_torch(x):
    return x * 2
"""


def test_what_run_prints_is_imported_as_the_service_stores_it(serve, tmp_path):
    python = str(torch_python())
    repo = Repository(tmp_path / "lib")
    suite = {"benchmarks": [{"operator": "twice"}]}
    files = {"kbench.json": {"plugins": ["ops.py"]}, "suites/s.json": suite, "ops.py": RENAMED}
    repo.commit("Rename it", files)
    devices = [{"id": "host", "kind": "host"}]
    service = serve(config={"devices": devices, "projects": [repo.project(python=python)]})
    stored = service.run("s", project="lib")
    repo.git("checkout", "-q", "--detach")
    words = ["run", "s", "--device", "host", "--python", python, "--json"]
    printed = kbenchd(*words, cwd=repo.folder, status=0).stdout
    for query, branch in (("", "(no branch)"), ("?branch=main", "main")):
        (run,) = service.post("imports" + query, printed)["runs"]
        imported = service.get(f"runs/{run}")
        assert imported["branch"] == branch
        for field in ("suite", "author", "subject", "commit"):
            assert imported[field] == stored[field]
        assert service.results(run)[0]["series"] == service.results(stored["id"])[0]["series"]
