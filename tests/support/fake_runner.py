"""A runner for what the real one cannot do without a GPU, or never does. A case of `spin` chooses
its behaviour by `ns`. Each measured result tells what this process was given."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

PLAIN, GARBAGE, TWO_REPLIES, INCOMPLETE, DIE, RESTART, NO_GRAPH, ALWAYS_RETRY, REFUSE = range(
    1001, 1010
)
LEAK = 1010


def install(folder: Path, build: Path) -> Path:
    """A copy of kbenchd in folder/bin whose runner is this one, which claims to know CUDA."""
    runner = folder / "lib/kbenchd/kbench-runner"
    runner.parent.mkdir(parents=True)
    real = build / "lib/kbenchd/kbench-runner"
    runner.write_text(f'#!/bin/sh\nexec "{sys.executable}" -S "{__file__}" "{real}"\n')
    runner.chmod(0o755)
    for name in ("kbench-visible-gpus", "kbench-supervisor", "libkbench-cache-guard.so"):
        shutil.copy(build / "lib/kbenchd" / name, runner.parent)
    (folder / "bin").mkdir()
    return Path(shutil.copy(build / "kbenchd", folder / "bin"))


def capture_works() -> bool:
    return os.path.exists(os.environ.get("KBENCH_CAPTURE_WORKS_FILE", ""))


def measure(case: dict[str, Any]) -> str:
    ns = case["params"].get("ns", PLAIN)
    seen = {"pid": os.getpid(), "env": dict(os.environ), "limits": case.get("limits")}
    seen["settings"] = case["settings"]
    outcome: dict[str, Any] = {
        "result": {"status": "measured", "verdict": "pass", "median_ns": ns, "seen": seen}
    }
    if ns == DIE:
        os.write(2, b"last words \xff\n")
        os.abort()
    elif ns == GARBAGE:
        return "not json"
    elif ns == TWO_REPLIES:
        return json.dumps(outcome) + "\n" + json.dumps(outcome)
    elif ns == INCOMPLETE:
        del outcome["result"]["median_ns"]
    elif ns == REFUSE:
        outcome = {"error": "not today"}
    elif ns == LEAK:
        outcome["result"]["flags"] = [{"code": "leak", "message": "1 GB was not freed"}]
    elif ns == RESTART:
        outcome["restart"] = True
    elif ns == NO_GRAPH and case["settings"]["graph"] and not capture_works():
        result = {"status": "error", "reason": "cuda_error", "message": "it synchronised"}
        outcome = {"result": result, "retry": "no_graph"}
    elif ns == ALWAYS_RETRY:
        print("an attempt", file=sys.stderr, flush=True)
        outcome = {"result": {"status": "skipped", "reason": "memory"}, "retry": "same"}
    return json.dumps(outcome)


def main() -> None:
    asked, case = "", {}
    for line in sys.stdin:
        request = json.loads(line)
        reply: dict[str, Any] = {"device": {}, "software": {}}
        if request["request"] in ("hello", "describe"):
            asked += line
            real = subprocess.run(sys.argv[1:], input=asked, text=True, capture_output=True)
            reply = json.loads(real.stdout.splitlines()[-1]) | {"kinds": ["host", "cuda"]}
            for operator in reply.get("operators", []):
                for impl in operator["impls"]:
                    impl["kinds"] = sorted({"cuda", *impl["kinds"]})
        elif request["request"] == "open" and request.get("uuid") == "GPU-dead":
            reply = {"error": "it fell off the bus"}
        elif request["request"] == "calibrate":
            reply = {"limits": {"measured_by": os.getpid()}}
        elif request["request"] == "prepare":
            case, reply = request, {"ready": True}
        text = measure(case) if request["request"] == "measure" else json.dumps(reply)
        sys.stdout.write(text + "\n")
        sys.stdout.flush()


if __name__ == "__main__":
    main()
