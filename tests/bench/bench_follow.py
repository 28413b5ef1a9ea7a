"""How long a gate waits for its checkout while 5,000 followed branches wait for theirs.

The yardstick is the same gate on the same repository with nothing followed. Exits with 1 if the
gate takes over 5 times as long, either while their runs are being queued or afterwards.
"""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from support import Service, wait_until
from support.repository import Repository

BRANCHES, GATES, MAX_RATIO = 5000, 3, 5
FILES = {"kbench.json": {}, "suites/s.json": {"benchmarks": [{"name": "n", "command": ["true"]}]}}


def gate_checkout_s(service: Service, base: str, head: str) -> float:
    def once() -> float:
        start = time.monotonic()
        request = {"suite": "s", "project": "lib", "commit": head, "base": base}
        path = f"runs/{service.post('runs', request)['id']}"
        wait_until(lambda: service.get(path).get("subject"), "the gate's checkout", 3600)
        return time.monotonic() - start

    return statistics.median(once() for _ in range(GATES))


def await_runs(service: Service, count: int) -> None:
    def has_them() -> bool:
        return any(run["id"] >= count for run in service.get("runs", limit=1)["items"])

    wait_until(has_them, f"{count} runs", 3600)


def main() -> int:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        repo = Repository(folder / "lib")
        base, head = repo.commit("a", FILES), repo.commit("b")
        refs = "".join(f"create refs/heads/b{n} {base}\n" for n in range(BRANCHES)).encode()
        subprocess.run(["git", "update-ref", "--stdin"], cwd=repo.folder, input=refs, check=True)
        host = {"devices": [{"id": "host", "kind": "host"}]}
        with Service(folder / "alone", host | {"projects": [repo.project()]}) as service:
            service.run("s", project="lib")  # the first fetch
            times = {"nothing followed": gate_checkout_s(service, base, head)}
        following = repo.project(follow=[{"suite": "s", "branch": "b*"}])
        with Service(folder / "following", host | {"projects": [following]}) as service:
            await_runs(service, 1)
            times["their runs being queued"] = gate_checkout_s(service, base, head)
            await_runs(service, BRANCHES + GATES)
            times["their runs being checked out"] = gate_checkout_s(service, base, head)
    alone_s = times["nothing followed"]
    print(f"| with {BRANCHES:,} branches | a gate's checkout, s | ratio |\n|---|--:|--:|")
    for label, seconds in times.items():
        print(f"| {label} | {seconds:.2f} | {seconds / alone_s:.1f} |")
    return int(max(times.values()) > MAX_RATIO * alone_s)


if __name__ == "__main__":
    sys.exit(main())
