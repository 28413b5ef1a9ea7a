"""A git project whose commits report whatever figures a test wants, through a script."""

from pathlib import Path

from .repository import Repository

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
    """It starts with `a` at 1000 ns and `b` at 2000 ns, and builds unless it has a file `broken`."""
    repo = Repository(folder)
    (folder / "times").mkdir()
    manifest = {"build": "if [ -e broken ]; then echo error: no such luck; exit 1; fi"}
    repo.commit("Start", {"kbench.json": manifest, "suites/s.json": SUITE} | times(a=1000, b=2000))
    return repo
