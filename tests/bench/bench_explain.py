"""Gates planted regressions on the GPU: how often the true cause is ranked first, and whether equal
code is ever given one."""

import argparse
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
    " lost_overlap-cuda fusion_split-triton gap-triton",
}
MORE = {
    "transpose": "uncoalesced_stores-cuda",
    "invert": "divergence-cuda fp64-cuda",
    "sum_rows": "atomics-cuda",
    "square": "tensor_cores-cublas",
    "double": "idle_sms-cuda added_copy-triton",
}


def suite(*tables: dict[str, str]) -> dict[str, Any]:
    cases = [
        (op, impl) for table in tables for op, impls in table.items() for impl in impls.split()
    ]
    benchmarks = [
        # A graph cannot hold a wait of the CPU.
        {"operator": op, "impls": [impl], "sample_time_s": 0.02, "graph": impl != "gap-triton"}
        for op, impl in cases
    ]
    return {"benchmarks": benchmarks}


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


def causes_of_equal_code(results: list[Any], folder: Path) -> list[Any]:
    """Compares each case's attempts of one commit, with the later made 20% slower throughout."""
    found = []
    for side in ("base", "head"):
        for attempt in (1, 2):
            ours = [r for r in results if (r["side"], r["attempt"]) == (side, attempt)]
            ours = [{k: v for k, v in r.items() if k not in ("side", "attempt")} for r in ours]
            for result in ours if attempt == 2 else []:
                for key in ("median_ns", "ci_low_ns", "ci_high_ns"):
                    result[key] *= 1.2
            (folder / f"{attempt}.jsonl").write_text("".join(json.dumps(r) + "\n" for r in ours))
        compared = kbenchd("compare", folder / "1.jsonl", folder / "2.jsonl", "--format", "json")
        found += [causes_of(item) for item in json.loads(compared.stdout)["items"]]
    return found


def measure(service: Service, options: argparse.Namespace) -> bool:
    start = time.monotonic()
    run = service.run(options.suite, timeout_s=1800, commit="head", base="base")
    print(f"the gate took {time.monotonic() - start:.0f} s: {run.get('gate')}")
    items, results = service.get("compare", run=run["id"])["items"], service.results(run["id"])
    if options.results:
        options.results.write_text("".join(json.dumps(result) + "\n" for result in results))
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
    print(f"the true cause came first in {first} of {len(planted)} (target: 14)")
    print(f"and in {len(right) - first} of {len(items) - len(planted)} further kinds")
    equal = causes_of_equal_code(results, service.folder)
    print(f"equal code was given a cause in {sum(map(bool, equal))} of {len(equal)} (target: 0)")
    return first >= 14 and bool(equal) and not any(equal)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--suite", choices=["planted", "all"], default="all")
    parser.add_argument("--folder", type=Path, help="keep the project and its caches here")
    parser.add_argument("--results", type=Path, help="write every result here")
    options = parser.parse_args()
    if not has_gpu():
        print("skipped: no GPU")
        return 0
    with tempfile.TemporaryDirectory() as scratch:
        folder = (options.folder or Path(scratch)).resolve()
        if not (folder / "lib").exists():
            make_project(folder / "lib")
        project = {"name": "lib", "repository": str(folder / "lib"), "python": sys.executable}
        with Service(folder / "service", config={"projects": [project]}) as service:
            return 0 if measure(service, options) else 1


if __name__ == "__main__":
    sys.exit(main())
