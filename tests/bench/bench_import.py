"""Import beside the sqlite3 shell loading the same rows into the same tables, at two sizes.

Prints a Markdown table. Exits with 1 if the rate is under a quarter of the shell's, ten times the
size takes over 12 times as long, or the service grows past 200 MB. Times are CPU time, since on a
busy machine the clock measures the other work.
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from support import Service, usage

SERIES = 2000
SIZES = [50_000, 500_000]
TABLES = ["projects", "runs", "series", "results", "points"]


def write_history(path: Path, count: int) -> None:
    with path.open("w") as out:
        for index in range(count):
            night, case = divmod(index, SERIES)
            out.write(
                f'{{"project":"lib","operator":"op{case % 20}","impl":"tuned",'
                f'"params":{{"n":{case}}},"device":"GPU","timing":"cupti-cold",'
                f'"commit":"{night:040x}","time":{1700000000 + night * 86400},'
                f'"verdict":"pass","median_ns":{1000 + case + index * 7 % 11 / 10}}}\n'
            )


def sqlite(database: Path, *commands: str) -> str:
    return subprocess.check_output(["sqlite3", "-bail", str(database), *commands], text=True)


def drop_generated_columns(database: Path, table: str) -> None:
    """The shell cannot import into a table that has one. Without it the shell has less to do."""
    generated = f"SELECT name FROM pragma_table_xinfo('{table}') WHERE hidden"
    for column in sqlite(database, generated).split():
        using = f"SELECT name FROM sqlite_schema WHERE type = 'index' AND instr(sql, '{column}')"
        drops = [f"DROP INDEX {index}" for index in sqlite(database, using).split()]
        sqlite(database, *drops, f"ALTER TABLE {table} DROP COLUMN {column}")


def time_shell(source: Path, folder: Path) -> float:
    """Rows go in as the service received them: points in the order of their results."""
    with Service(folder) as empty:
        target = empty.data / "kbenchd.db"
    loads = []
    for table in TABLES:
        rows = folder / f"{table}.csv"
        order = " ORDER BY result" if table == "points" else ""
        names = sqlite(source, f"SELECT group_concat(name) FROM pragma_table_info('{table}')")
        # CSV has no NULL, and a STRICT table refuses an empty text in its place.
        columns = ",".join(f"coalesce([{name}], 0)" for name in names.strip().split(","))
        sqlite(source, ".mode csv", f".output {rows}", f"SELECT {columns} FROM {table}{order}")
        sqlite(target, f"DELETE FROM {table}")
        drop_generated_columns(target, table)
        loads.append(f".import --csv {rows} {table}")
    start = usage.children_cpu_s()
    sqlite(target, *loads)
    seconds = usage.children_cpu_s() - start
    count = "SELECT count(*) FROM results UNION ALL SELECT count(*) FROM points"
    if sqlite(target, count) != sqlite(source, count):
        raise RuntimeError("the shell did not load every row")
    return seconds


def measure(count: int) -> tuple[float, float, float]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_history(folder / "history.jsonl", count)
        with Service(folder / "service") as service:
            start = usage.cpu_s(service) + usage.children_cpu_s()
            service.client("import", folder / "history.jsonl", status=0)
            seconds = usage.cpu_s(service) + usage.children_cpu_s() - start
            peak_mb = usage.memory_mb(service, "VmHWM")
        return seconds, time_shell(service.data / "kbenchd.db", folder / "shell"), peak_mb


def main() -> int:
    if not shutil.which("sqlite3"):
        print("skipped: there is no sqlite3 shell")
        return 0
    print(
        "| results | import, CPU s | shell, CPU s | share of the shell's rate | peak memory, MB |"
    )
    print("|---|---|---|---|---|")
    rows = [measure(count) for count in SIZES]
    for count, (ours, shell, peak_mb) in zip(SIZES, rows, strict=True):
        print(f"| {count:,} | {ours:.2f} | {shell:.2f} | {shell / ours:.2f} | {peak_mb:.0f} |")
    growth = rows[1][0] / rows[0][0]
    print(f"Ten times the size takes {growth:.1f} times as long.")
    return int(growth > 12 or any(shell / ours < 0.25 or peak > 200 for ours, shell, peak in rows))


if __name__ == "__main__":
    sys.exit(main())
