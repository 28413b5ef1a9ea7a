"""Looking into a service's database, and making one as an older version would have left it."""

import contextlib
import sqlite3
from pathlib import Path
from typing import Any

from .command import PATIENCE_S, ROOT

APPLICATION_ID = 0x6B626E64
MIGRATIONS = sorted((ROOT / "migrations").glob("*.sql"))


def query(path: Path, sql: str) -> list[Any]:
    """Runs one statement on a file that must exist."""
    uri = f"{path.as_uri()}?mode=rw"
    with contextlib.closing(sqlite3.connect(uri, PATIENCE_S, uri=True)) as db, db:
        return db.execute(sql).fetchall()


def dump(path: Path) -> str:
    """SQL that makes the same database."""
    header = [
        f"PRAGMA {name} = {query(path, f'PRAGMA {name}')[0][0]};"
        for name in ("application_id", "user_version")
    ]
    with contextlib.closing(sqlite3.connect(path)) as db:
        return "\n".join([*header, *db.iterdump(), ""])


def load(path: Path, sql: str) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    with contextlib.closing(sqlite3.connect(path)) as db:
        db.executescript(sql)
    return path


def first_schema() -> str:
    """SQL for an empty database that lacks every migration but the first."""
    return f"""
        BEGIN;
        PRAGMA application_id = {APPLICATION_ID};
        PRAGMA user_version = 1;
        CREATE TABLE migrations (name TEXT PRIMARY KEY) STRICT;
        INSERT INTO migrations VALUES ('{MIGRATIONS[0].name}');
        {MIGRATIONS[0].read_text()}
        COMMIT;
    """


def assert_sound(path: Path) -> None:
    faults = query(path, "PRAGMA integrity_check") + query(path, "PRAGMA foreign_key_check")
    if faults != [("ok",)]:
        raise AssertionError(f"{path} is damaged: {faults}")
