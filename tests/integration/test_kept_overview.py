"""The overview that the service keeps, held against one that is computed from nothing."""

import contextlib
import json
import random
import sqlite3
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import pytest

from support import Service
from support.nights import alerts, load, result

START = datetime(2024, 1, 1, tzinfo=UTC)
OPERATORS = ["gemm", "norm", "rope"]
STEPS = 30
SUITES = {
    name: {"name": name, "benchmarks": [{"operator": "spin", "params": {"ns": sizes}}]}
    for name, sizes in {"one": [1000], "two": [1000, 2000]}.items()
}


def execute(service: Service, sql: str) -> list[Any]:
    path = service.data / "kbenchd.db"
    with contextlib.closing(sqlite3.connect(path, timeout=60)) as db, db:
        return db.execute(sql).fetchall()


def overviews(service: Service) -> list[Any]:
    return [service.get("overview", **query) for query in ({}, {"project": "lib"})]


class History:
    """Changes a service's history at random, in each of the ways that its users can."""

    def __init__(self, service: Service, seed: int) -> None:
        self.service, self.draw = service, random.Random(seed)
        self.hour = 0
        self.levels = dict.fromkeys(OPERATORS, 1e4)
        self.runs: list[int] = []

    def measure(self, hour: int, operators: list[str], device: str = "H200") -> None:
        draw, results = self.draw, []
        when = {"time": (START + timedelta(hours=hour)).isoformat(), "commit": f"{hour:08d}"}
        for operator in operators:
            for n, impl in [(n, impl) for n in range(2) for impl in ("tuned", "library")]:
                names = {"operator": operator, "impl": impl, "device": device}
                ns = self.levels[operator] * draw.gauss(1, 0.002) if impl == "tuned" else 2e4
                each = result(0, n, ns, baseline="library", **names, **when)
                if draw.random() < 0.02:
                    each["verdict"] = "mismatch"
                if draw.random() > 0.02:
                    results.append(each)
        self.runs += load(self.service, results)

    def night(self) -> None:
        self.hour += self.draw.choice([4, 8, 30])
        if self.draw.random() < 0.3:
            self.levels[self.draw.choice(OPERATORS)] *= self.draw.choice([1.3, 1.08, 0.7])
        self.measure(self.hour, OPERATORS)

    def partial_run(self) -> None:
        self.hour += 1
        self.measure(self.hour, [self.draw.choice(OPERATORS)], self.draw.choice(["H200", "h200"]))

    def backfill(self) -> None:
        self.measure(max(0, self.hour - self.draw.randint(1, 20)), OPERATORS)

    def live_run(self) -> None:
        self.service.run(self.draw.choice(list(SUITES)), device="host")

    def delete(self) -> None:
        if self.runs:
            run = self.runs.pop(-self.draw.randint(1, min(3, len(self.runs))))
            self.service.request("DELETE", f"runs/{run}").expect(200, 204)

    def triage(self) -> None:
        for alert in alerts(self.service)[-2:]:
            body = {"state": self.draw.choice(["open", "acknowledged", "expected"])}
            self.service.request("PATCH", f"alerts/{alert['id']}", body).expect(200, 409)

    def restart(self, **config: object) -> None:
        self.service.kill()
        path = self.service.config_file
        path.write_text(json.dumps(json.loads(path.read_text()) | config))
        self.service.start()

    def alias(self) -> None:
        self.restart(device_aliases={"h200": "H200"})

    def step(self) -> str:
        rare = [self.backfill, self.delete, self.triage, self.restart, self.alias]
        choices: list[Callable[[], None]] = [self.partial_run, self.live_run] * 2 + rare
        chosen = self.draw.choice(choices + [self.night] * 6)
        chosen()
        return chosen.__name__


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_the_kept_overview_equals_a_fresh_one_after_any_change(tmp_path: Path, seed: int) -> None:
    with Service(tmp_path, {}, SUITES) as service:
        history, gates = History(service, seed), set()
        for _ in range(8):
            history.night()
        for step in range(STEPS):
            what = history.step()
            alerts(service)
            kept = overviews(service)
            execute(service, "UPDATE overview_epoch SET epoch = epoch + 1")
            assert kept == overviews(service), f"seed {seed}, step {step}: {what}"
            shown = sum(kept[0]["counts"].values())
            assert [(shown,)] == execute(
                service,
                "SELECT count(*) FROM series s WHERE latest_result AND NOT EXISTS (SELECT 1 FROM"
                " absences WHERE series = s.id AND last_result = s.latest_result AND retired)",
            )
            gates |= {run["gate"] for run in kept[1]["runs"]}
        assert {"pass", "fail"} <= gates


def test_a_small_run_leaves_the_other_rows_and_verdicts_as_they_are(tmp_path: Path) -> None:
    kept = [
        "SELECT operator, revision, stamp FROM overview_rows WHERE operator <> 'gemm'",
        "SELECT run, revision, stamp FROM overview_runs WHERE run = 2",
    ]
    with Service(tmp_path) as service:
        history = History(service, 1)
        for hour in (0, 30):
            history.measure(hour, OPERATORS)
        alerts(service)
        overviews(service)
        before = [execute(service, sql) for sql in kept]
        assert all(rows and all(stamp for *_, stamp in rows) for rows in before)
        load(service, [result(1, 9, 1e4, START + timedelta(hours=7), commit="00000030")])
        alerts(service)
        overviews(service)
        assert [execute(service, sql) for sql in kept] == before


def test_a_comparison_is_answered_while_an_overview_is_held_up(tmp_path: Path) -> None:
    with Service(tmp_path) as service, ThreadPoolExecutor(1) as pool:
        history = History(service, 1)
        history.night()
        history.night()
        alerts(service)
        overviews(service)
        execute(service, "UPDATE overview_epoch SET epoch = epoch + 1")
        with contextlib.closing(sqlite3.connect(service.data / "kbenchd.db")) as db:
            db.execute("BEGIN IMMEDIATE")  # the overview waits for this, to keep its rows
            overview = pool.submit(service.get, "overview")
            for _ in range(3):
                assert service.get("compare", base_run=1, head_run=2)["total"]
            assert not overview.done()
        assert overview.result()["runs"]
