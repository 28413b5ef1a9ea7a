"""A made-up history of 10,000 series, and databases that hold it.

`python3 -m support.large_history` prints as much of it as the dashboard's pages can show.
"""

import contextlib
import hashlib
import json
import math
import shutil
import sqlite3
import sys
import time
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from .command import BUILD, kbenchd
from .database import MIGRATIONS
from .service import Service

SERIES = 10_000
NIGHTS = 1000
SPARKLINE_NIGHTS = 31
IMPLS = ["tuned", "triton", "simple", "library"]
DEVICE = "NVIDIA H100 80GB HBM3"
LAST_NIGHT = datetime(2026, 1, 1, tzinfo=UTC)
MAX_IMPORT_S = 3600


def commit(ago: int) -> str:
    return f"{0x2000 + ago:x}" * 10


def names(series: int) -> dict[str, Any]:
    """The first operator has 1,000 series, and each of 225 others has 40."""
    shape = series // len(IMPLS)
    return {
        "project": "lib",
        "operator": "wide" if series < 1000 else f"op{series // 40}",
        "impl": IMPLS[series % len(IMPLS)],
        "params": {"batch": 1 + shape % 10, "heads": 1 + shape // 10, "dtype": "bf16"},
        "device": DEVICE,
        "timing": "cupti-cold-graph",
    }


def median_ns(series: int, ago: int) -> float:
    noise = 1 + math.sin(series * 12.9898 + ago * ago * 78.233) / 300
    return (10_000 + series) * noise * (1.3 if ago < 5 and series % 8 == 0 else 1)


def shown_in_trends(ns: float) -> dict[str, Any]:
    return {
        "baseline": "library",
        "ci_low_ns": ns * 0.997,
        "ci_high_ns": ns * 1.003,
        "tb_per_s": 1e4 / ns,
        "tflop_per_s": 3e5 / ns,
        "share_of_limit": 3e3 / ns,
        "accuracy": {"tolerance_used": ns / 1e5},
    }


def whole_detail(series: int, ns: float) -> dict[str, Any]:
    """As large as a GPU's result."""
    used = {"checked_share": 1, "tolerance_used": ns / 1e5}
    errors = ["max_abs_error", "max_rel_error", "norm_error", "block_error"]
    output = {"name": "y", "verdict": "pass", **used, **dict.fromkeys(errors, 1 / ns)} | {
        "tolerance": {"rtol": 0.01, "atol": 0.001, "norm": 0.005},
        "worst": {"index": [series, 7], "got": 0.5, "expected": 0.5 + 1 / ns},
    }
    kernel = {"kind": "kernel", "name": "gemm_warp_specialised", "median_ns": ns, "registers": 96}
    clocks = {"sm_clock_mhz": 1980, "memory_clock_mhz": 2619, "throttle_reasons": []}
    flag = {"code": "unconverged", "message": "sampling ended early"}
    return shown_in_trends(ns) | {
        "samples": 40,
        "tick_ns": 32,
        "host_ns": 4100,
        "quantiles_ns": [round(ns) + 32 * i for i in range(-10, 11)],
        "accuracy": used | {"outputs": [output]},
        "kernels": [kernel | {"grid": [series, 1, 1], "block": [256, 1, 1], "shared_bytes": 4096}],
        "conditions": clocks | {"power_w": ns / 50, "temperature_c": 40, "retaken_samples": 0},
        "software": {"driver": "580.178.04", "cuda": "13.0", "compiler": "nvcc 13.0"},
        **({"flags": [flag]} if series % 1000 == 998 else {}),
    }


def members(fields: dict[str, Any]) -> str:
    return json.dumps(fields)[1:-1]


NAMES = [members(names(series)) for series in range(SERIES)]


def night(ago: int, chosen: Iterable[int] = range(SERIES)) -> Iterator[str]:
    """An eighth of the series slow down five nights ago, and ten break in the last. Detail grows
    towards the present, since the old nights would else take ten gigabytes."""
    run = members({"commit": commit(ago), "time": (LAST_NIGHT - timedelta(days=ago)).isoformat()})
    for series in chosen:
        ns = median_ns(series, ago)
        outcome = f'"verdict":"pass","median_ns":{ns}'
        if ago <= 0 and series % 1000 == 999:
            outcome = '"status":"error","reason":"crash"'
        elif ago < 2:
            outcome += "," + members(whole_detail(series, ns))
        elif ago < SPARKLINE_NIGHTS or series < len(IMPLS):
            outcome += "," + members(shown_in_trends(ns))
        yield f"{{{NAMES[series]},{run},{outcome}}}\n"


def write(path: Path, agos: Iterable[int], chosen: Iterable[int] = range(SERIES)) -> Path:
    with path.open("w") as out:
        for ago in agos:
            out.writelines(night(ago, chosen))
    return path


def import_file(service: Service, path: Path) -> None:
    env = {"KBENCHD_URL": service.url, "KBENCHD_TOKEN": service.token}
    kbenchd("import", path, status=0, env=env, timeout_s=MAX_IMPORT_S)


def wait_for_analysis(service: Service) -> None:
    deadline = time.monotonic() + MAX_IMPORT_S
    while service.get("alerts", limit=1, wait=60)["pending"]:
        if time.monotonic() > deadline:
            raise AssertionError(f"the analysis did not catch up\n{service.stderr}")


def copy_rows(db: sqlite3.Connection, table: str, source: str, **changed: str) -> None:
    """Adds each row `t` of `source` again, with these columns changed."""
    columns = [row[1] for row in db.execute(f"PRAGMA table_info({table})")]
    values = ", ".join(changed.get(column, f"t.[{column}]") for column in columns)
    db.execute(f"INSERT INTO {table} SELECT {values} FROM {source}")


def repeat_first_night(path: Path, first_ago: int, last_ago: int) -> None:
    """Writes the rows of the following nights as an import would, several times faster. The next
    real import rewrites each summary, and has the whole history analysed."""
    with contextlib.closing(sqlite3.connect(path)) as db, db:
        db.create_function("median_ns", 2, median_ns)
        db.create_function("commit_id", 1, commit)
        db.executescript(f"""
            PRAGMA journal_mode = OFF; PRAGMA cache_size = -500000;
            CREATE TEMP TABLE later (days INTEGER PRIMARY KEY);
            WITH n(days) AS (SELECT 1 UNION ALL SELECT days + 1 FROM n LIMIT {first_ago - last_ago})
            INSERT INTO later SELECT days FROM n;
            CREATE TEMP TABLE first_results AS SELECT * FROM results;
            CREATE TEMP TABLE first_points AS SELECT * FROM points;
            UPDATE series SET points = points + {first_ago - last_ago};
            UPDATE imports SET results = results * {first_ago - last_ago + 1};
        """)
        value = f"median_ns(t.series - 1, {first_ago} - days)"
        shared = {"run": "1 + days", "value": value} | {
            bound: f"iif(t.{bound}, t.{bound} / t.value * {value}, NULL)"
            for bound in ("ci_low", "ci_high")
        }
        when, result = "t.history_time_ms + days * 86400000", f"t.series + days * {SERIES}"
        copy_rows(
            db,
            "runs",
            "later CROSS JOIN runs t",
            id="1 + days",
            uuid="t.uuid || days",
            commit_id=f"commit_id({first_ago} - days)",
            history_time_ms=when,
            time_ms=when,
        )
        copy_rows(db, "results", "later CROSS JOIN first_results t", id=result, **shared)
        copy_rows(
            db,
            "points",
            "first_points t CROSS JOIN later",
            result=result,
            history_time_ms=when,
            run_time_ms=when,
            **shared,
        )


def database(nights: int) -> Path:
    """Made once and kept in the build folder, until the schema or this file changes."""
    sources = b"".join(path.read_bytes() for path in [Path(__file__), *MIGRATIONS])
    path = BUILD / "bench" / f"{nights}-nights-{hashlib.sha256(sources).hexdigest()[:12]}.db"
    if path.exists():
        return path
    for outdated in path.parent.glob(f"{nights}-nights-*.db"):
        outdated.unlink()
    print(f"Putting {nights * SERIES:,} results into {path}", file=sys.stderr)
    folder = path.parent / f"{nights}-nights-partial"
    shutil.rmtree(folder, ignore_errors=True)
    with Service(folder) as service:
        if nights > SPARKLINE_NIGHTS:
            import_file(service, write(folder / "first.jsonl", [nights - 1]))
            service.close()
            repeat_first_night(service.data / "kbenchd.db", nights - 1, SPARKLINE_NIGHTS)
            service.start()
        last = reversed(range(min(nights, SPARKLINE_NIGHTS)))
        import_file(service, write(folder / "last.jsonl", last))
        wait_for_analysis(service)
    (service.data / "kbenchd.db").rename(path)
    shutil.rmtree(folder)
    return path


def copy_into(service: Service, nights: int) -> Service:
    """Gives the history to a service that has yet to start."""
    service.data.mkdir()
    shutil.copyfile(database(nights), service.data / "kbenchd.db")
    return service


def shown_on(ago: int) -> Iterable[int]:
    """The series of which a page shows that night, in a trend or a sparkline."""
    if ago < 2:
        return range(SERIES)
    return [*range(1000), *range(1000, SERIES, 40)] if ago < SPARKLINE_NIGHTS else range(len(IMPLS))


if __name__ == "__main__":
    for each in reversed(range(NIGHTS)):
        sys.stdout.writelines(night(each, shown_on(each)))
