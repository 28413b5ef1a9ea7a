"""kbenchd keeps to SQLite 3.37, which Ubuntu 22.04 has. `make test-oldest-sqlite` runs it there."""

import re
from pathlib import Path

import pytest

from support import ROOT, Service, database, kbenchd
from support.command import OTHER_SQLITE

NEWER_SQL = re.compile(
    r"->|\b(?:RIGHT|FULL)(?: OUTER)? JOIN\b|\bDISTINCT FROM\b"
    r"|\b(?:unixepoch|timediff|unhex|unistr|if"
    r"|format|concat|concat_ws|string_agg|octet_length|jsonb\w*|json_pretty|json_error_position)\(",
)
C_TOKENS = re.compile(r"""/\*.*?\*/|//[^\n]*|'(?:\\.|[^'\\])*'|"((?:\\.|[^"\\])*)\"""", re.DOTALL)
LAST_RELEASED_MIGRATION = 9
on_the_oldest = pytest.mark.skipif(not OTHER_SQLITE, reason="`make test-oldest-sqlite` runs it")


def test_no_query_or_unreleased_migration_needs_a_newer_sqlite():
    texts = [
        (path.name, literal)
        for path in (ROOT / "daemon/store").rglob("*.[ch]")
        for literal in C_TOKENS.findall(path.read_text())
        if (path.name, literal) != ("migrate.c", "->")
    ] + [
        (path.name, line.split("--")[0])
        for path in database.MIGRATIONS
        if int(path.name[:3]) > LAST_RELEASED_MIGRATION
        for line in path.read_text().splitlines()
    ]
    assert any("json_extract(" in text for _, text in texts)
    newer = [(name, text) for name, text in texts if NEWER_SQL.search(text)]
    assert not newer, "for -> and ->>, use json_extract() or json_type()"


def test_each_materialized_table_is_made_once_on_the_oldest_sqlite_too():
    for path in (ROOT / "daemon/store").rglob("*.c"):
        source = path.read_text()
        assert source.count("AS MATERIALIZED") == source.count("RUN_ONCE"), f"{path}: see db.h"


def test_no_table_has_both_a_generated_and_a_real_column(service):
    """SQLite 3.37 cannot store a whole number in the REAL one."""
    both = """SELECT t.name FROM sqlite_schema t, pragma_table_xinfo(t.name) c
              WHERE t.type = 'table' GROUP BY t.name
              HAVING max(c.hidden > 1) AND max(c.type = 'REAL')"""
    assert database.query(service.data / "kbenchd.db", both) == []


@on_the_oldest
def test_the_service_has_loaded_the_oldest_sqlite(service):
    library = Path(OTHER_SQLITE, "libsqlite3.so.0").resolve()
    assert str(library) in Path(f"/proc/{service.process.pid}/maps").read_text()


@on_the_oldest
def test_a_database_that_it_cannot_parse_is_refused_with_the_way_out(tmp_path):
    service = Service(tmp_path, suites={})
    path = database.load(
        service.data / "kbenchd.db", (ROOT / "tests/fixtures/schema-9.sql").read_text()
    )
    before = database.dump(path)
    assert "SQLite 3.38 or later" in kbenchd("serve", *service.args, status=2).stderr
    assert database.dump(path) == before
