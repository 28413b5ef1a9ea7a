"""A git project whose commits report whatever figures a test wants, through a script."""

import json
from pathlib import Path

from .command import wait_until
from .database import query
from .repository import Repository
from .service import Service

HOST = [{"id": "host", "kind": "host"}]
REPORT = """
for file in times/*; do
    echo '{"operator": "'${file#times/}'", "median_ns": '$(sh $file)'}' >> "$KBENCH_RESULTS"
done
"""
SUITE = {"benchmarks": [{"name": "report", "command": ["sh", "-c", REPORT]}]}


def times(**ns: object) -> dict[str, object]:
    """Files that make each operator take this long. A shell expands the values."""
    return {f"times/{name}": f"echo {value}" for name, value in ns.items()}


def scripted_project(folder: Path) -> Repository:
    """`a` takes 1000 ns and `b` 2000 ns. It builds unless it has a file `broken`."""
    repo = Repository(folder)
    (folder / "times").mkdir()
    manifest = {"build": "if [ -e broken ]; then echo error: no such luck; exit 1; fi"}
    repo.commit("Start", {"kbench.json": manifest, "suites/s.json": SUITE} | times(a=1000, b=2000))
    return repo


def script(name: str, **settings: object) -> dict[str, object]:
    """A benchmark that reports only this operator."""
    command = ["sh", "-c", REPORT.replace("times/*", f"times/{name}")]
    return {"name": name, "command": command, **settings}


class Barrier:
    """Holds a script up until the test lets it go on."""

    def __init__(self, folder: Path) -> None:
        self.arrived, self.opened = folder / "arrived", folder / "opened"

    def then(self, ns: int) -> str:
        return f"$(: > {self.arrived}; until [ -e {self.opened} ]; do sleep 0.02; done; echo {ns})"

    def await_arrival(self) -> None:
        wait_until(self.arrived.exists, "the script to start")

    def open(self) -> None:
        self.opened.touch()


def row(operator: str, **fields: object) -> str:
    """A line of shell that reports one result."""
    return f"echo '{json.dumps({'operator': operator, **fields})}' >> $KBENCH_RESULTS\n"


def many_rows(count: int) -> str:
    """A line of shell that reports a result for each of the operators op0, op1 and so on."""
    line = json.dumps({"operator": "op%.0f", "median_ns": 1000})
    return f"seq -f '{line}' 0 {count - 1} >> $KBENCH_RESULTS\n"


def scripts(file: str = "s", **lines: str) -> dict[str, object]:
    """A suite that has a script of each name, in this order."""
    benchmarks = [{"name": name, "command": ["sh", "-c", line]} for name, line in lines.items()]
    return {f"suites/{file}.json": {"benchmarks": benchmarks}}


def settle(service: Service) -> list[dict[str, object]]:
    """Waits until nothing is left to recheck, analyse or investigate, and gives the alerts."""
    busy = """SELECT (SELECT count(*) FROM rechecks) + (SELECT count(*) FROM changed_series)
        + (SELECT count(*) FROM changed_projects)
        + (SELECT count(*) FROM runs WHERE state IN ('queued', 'running'))
        + (SELECT count(*) FROM alerts WHERE kind = 'regression' AND state = 'open'
           AND project <> 'builtin' AND commit_id <> last_good_commit AND NOT EXISTS
           (SELECT 1 FROM investigations WHERE alert = alerts.id AND ended
            AND (good_commit, bad_commit) = (last_good_commit, commit_id)))"""
    file = next(service.data.glob("*.db"))
    wait_until(lambda: query(file, busy) == [(0,)], "the service to fall idle")
    return service.items("alerts")
