"""Gates planted regressions on the GPU: how often the true cause is ranked first, and whether equal
code is ever given one."""

import argparse
import itertools
import json
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from support import ROOT, Service, has_gpu, kbenchd
from support.repository import Repository

SOURCES = ROOT / "tests/support/regressions"
PLANTED = {
    "normalize": "spills-cuda",
    "softmax": "spills-triton",
    "double16": "narrow_loads-cuda narrow_loads-triton",
    "transpose": "bank_conflicts-cuda",
    "invert": "barriers-cuda instructions-cuda",
    "square": "tensor_cores-triton config-triton",
    "double": "uncoalesced-cuda uncoalesced-triton occupancy-cuda added_copy-cuda"
    " lost_overlap-cuda fusion_split-triton synchronization-triton",
}
MORE = {
    "transpose": "uncoalesced_stores-cuda",
    "invert": "divergence-cuda fp64-cuda",
    "sum_rows": "atomics-cuda",
    "square": "tensor_cores-cublas",
    "double": "idle_sms-cuda added_copy-triton",
}
WAITING = {"synchronization-triton"}  # A graph cannot hold a wait of the CPU.


def suite(*tables: dict[str, str]) -> dict[str, Any]:
    cases = [
        (op, impl) for table in tables for op, impls in table.items() for impl in impls.split()
    ]
    benchmarks = [
        {"operator": op, "impls": [impl], "graph": impl not in WAITING} for op, impl in cases
    ]
    return {"benchmarks": [one | {"sample_time_s": 0.01} for one in benchmarks]}


def make_project(folder: Path) -> None:
    """Each commit has its library, so measuring needs no compiler."""
    repo = Repository(folder)
    shutil.copy(SOURCES / "regressions.py", folder)
    files = {
        "kbench.json": {"plugins": ["regressions.py"]},
        "suites/planted.json": suite(PLANTED),
        "suites/all.json": suite(PLANTED, MORE),
    }
    for head, tag in enumerate(["base", "head"]):
        flags = f"-O3 -arch=native -shared -Xcompiler -fPIC -DHEAD={head} -o kernels.so".split()
        subprocess.run(["nvcc", *flags, SOURCES / "kernels.cu"], cwd=folder, check=True)
        repo.commit(tag, files | ({"head": ""} if head else {}))
        repo.git("tag", tag)


def causes_of(item: Any) -> list[Any]:
    return list(item.get("explanation", {}).get("causes", []))


def as_if_slower(result: Any) -> Any:
    """20% slower throughout, as a machine could make it."""
    times = ("median_ns", "ci_low_ns", "ci_high_ns", "start_ns")
    slower = {key: 1.2 * value if key in times else value for key, value in result.items()}
    return slower | {"kernels": [as_if_slower(k) for k in result.get("kernels", [])]}


def causes_of_equal_code(results: list[Any], folder: Path) -> list[Any]:
    """Compares each attempt of a side with the next, which is made to regress. The commit is
    taken out, since the rules would go by that."""
    found = []
    for side, attempt in itertools.product(("base", "head"), range(1, 5)):
        for later in (0, 1):
            ours = [r for r in results if (r["side"], r["attempt"]) == (side, attempt + later)]
            ours = [{k: r[k] for k in r.keys() - {"side", "attempt", "commit"}} for r in ours]
            lines = [json.dumps(as_if_slower(r) if later else r) + "\n" for r in ours]
            (folder / f"{later}.jsonl").write_text("".join(lines))
        compared = kbenchd("compare", folder / "0.jsonl", folder / "1.jsonl", "--format", "json")
        items = json.loads(compared.stdout)["items"]
        found += [causes_of(item) for item in items if "explanation" in item]
    return found


def judge(service: Service, run: int) -> bool:
    items = [item for item in service.get("compare", run=run)["items"] if "metric" not in item]
    right = set()
    for item in items:
        causes = causes_of(item)
        if causes and causes[0]["cause"] == item["impl"].split("-")[0]:
            right.add(item["impl"])
        mark = "right" if item["impl"] in right else "WRONG"
        print(f"{mark} {item['impl']}: {item['change']}, {item['ratio'] or 0:.2f} times as long")
        for cause in causes:
            print(f"      {cause['sentence']}")
    planted = " ".join(PLANTED.values()).split()
    first = len(right.intersection(planted))
    print(f"the true cause came first in {first} of {len(planted)} (recorded: 16, needed: 14)")
    print(f"and in {len(right) - first} of {len(items) - len(planted)} further kinds")
    equal = causes_of_equal_code(service.results(run), service.folder)
    print(f"equal code was given a cause in {sum(map(bool, equal))} of {len(equal)}")
    return first >= 14 and bool(equal) and not any(equal)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--suite", choices=["planted", "all"], default="all")
    options = parser.parse_args()
    if not has_gpu():
        print("skipped: no GPU")
        return 0
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        make_project(folder / "lib")
        project = {"name": "lib", "repository": str(folder / "lib"), "python": sys.executable}
        with Service(folder / "service", config={"projects": [project]}) as service:
            start = time.monotonic()
            run = service.run(options.suite, 1800, project="lib", commit="head", base="base")
            print(f"the gate took {time.monotonic() - start:.0f} s: {run.get('gate')}")
            return 0 if judge(service, run["id"]) else 1


if __name__ == "__main__":
    sys.exit(main())
