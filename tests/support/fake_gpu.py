"""An installation of kbenchd whose runner takes the CPU for whichever fake GPU it is given. A case
of `spin` whose `ns` is one of STALLING hangs, deaf to its streams, until the test lets it go. A
file `replies.json` in the runner's folder has, by request, fields to put in the reply's result."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

STALLING = (7001, 7002)
MODEL = "NVIDIA Fake"


class Installation:
    def __init__(self, folder: Path, build: Path) -> None:
        self.stalls = folder / "stalls"
        for part in ("stalls", "bin", "lib/kbenchd", "share/kbenchd"):
            (folder / part).mkdir(parents=True)
        real = build / "lib/kbenchd/kbench-runner"
        runner = folder / "lib/kbenchd/kbench-runner"
        command = shlex.join([sys.executable, "-IS", __file__, str(real), str(self.stalls)])
        runner.write_text(f"#!/bin/sh\nexec {command}\n")
        runner.chmod(0o755)
        for part in ("share/kbenchd/include", "lib/kbenchd/python"):
            shutil.copytree(build / part, folder / part)
        for name in ("kbench-supervisor", "libkbench-cache-guard.so"):
            shutil.copy(build / "lib/kbenchd" / name, runner.parent)
        self.binary = Path(shutil.copy(build / "kbenchd", folder / "bin"))

    def stalled(self) -> list[int]:
        """The living runners that hang."""
        return [pid for path in self.stalls.iterdir() if is_alive(pid := int(path.name))]

    def let_go(self) -> None:
        """Those that hang now go on."""
        for path in self.stalls.iterdir():
            path.unlink()


def is_alive(pid: int) -> bool:
    try:
        return Path(f"/proc/{pid}/stat").read_text().rsplit(") ", 1)[1][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def stall(stalls: Path) -> None:
    sign = stalls / str(os.getpid())
    sign.touch()
    while sign.exists():
        time.sleep(0.02)


def disguise(request: dict[str, Any], reply: dict[str, Any]) -> None:
    if "kinds" in reply:
        reply["kinds"] = ["host", "cuda"]
    for operator in reply.get("operators", []):
        for impl in operator["impls"]:
            impl["kinds"] = ["host", "cuda"] if "host" in impl["kinds"] else []
    if request["request"] == "open" and request["kind"] == "cuda":
        visible = os.environ["CUDA_VISIBLE_DEVICES"]
        uuid = visible if visible.startswith("GPU-") else f"GPU-{visible}"
        reply["device"] |= {"kind": "cuda", "uuid": uuid, "model": MODEL}
    if "result" in reply and Path("replies.json").exists():
        reply["result"] |= json.loads(Path("replies.json").read_text())[request["request"]]


def main() -> None:
    real = subprocess.Popen([sys.argv[1]], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    assert real.stdin and real.stdout
    for line in sys.stdin:
        request = json.loads(line)
        if request["request"] == "calibrate":
            print(json.dumps({"limits": {"copy_tb_per_s": 1}}), flush=True)
            continue
        if request.get("params", {}).get("ns") in STALLING:
            stall(Path(sys.argv[2]))
        sent = request | {"kind": "host"} if request["request"] == "open" else request
        print(json.dumps(sent), file=real.stdin, flush=True)
        if not (answer := real.stdout.readline()):
            os.kill(os.getpid(), -real.wait())
        reply = json.loads(answer)
        disguise(request, reply)
        print(json.dumps(reply), flush=True)


if __name__ == "__main__":
    main()
