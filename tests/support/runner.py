"""A real runner, spoken to directly in the protocol of docs/reference/protocol.md."""

import functools
import json
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from . import sanitizer
from .command import BUILD, PATIENCE_S, environment

RUNNER = BUILD / "lib/kbenchd/kbench-runner"
PYTHON_RUNNER = BUILD / "lib/kbenchd/python/kbench_runner.py"


@functools.cache
def torch_python() -> str:
    """The interpreter that has PyTorch: this one, or the system's, where set-up puts it."""
    probe = "import importlib.util as u; raise SystemExit(not u.find_spec('torch'))"
    lacks_torch = subprocess.call([sys.executable, "-c", probe])
    return sanitizer.python("/usr/bin/python3" if lacks_torch else sys.executable)


class Runner:
    """Greeted and opened on a device of `kind`, unless that is None. A plug-in may be a
    `.py` file, such as an operator's peers."""

    def __init__(self, kind: str | None, plugins: Sequence[Path] = (), **device: object) -> None:
        in_python = any(str(path).endswith(".py") for path in plugins)
        command = [torch_python(), str(PYTHON_RUNNER)] if in_python else [str(RUNNER)]
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment()
        )
        self.limits: Any = None
        if kind:
            self.expect("hello", protocol=1, plugins=[str(path) for path in plugins])
            self.device = self.expect("open", kind=kind, **device)["device"]

    def __enter__(self) -> "Runner":
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.communicate(timeout=PATIENCE_S)

    def send(self, request: str, **fields: object) -> None:
        assert self.process.stdin
        self.process.stdin.write(json.dumps({"request": request, **fields}).encode() + b"\n")
        self.process.stdin.flush()

    def ask(self, request: str, **fields: object) -> Any:
        assert self.process.stdout
        self.send(request, **fields)
        return json.loads(self.process.stdout.readline())

    def expect(self, request: str, **fields: object) -> Any:
        reply = self.ask(request, **fields)
        if "error" in reply:
            raise AssertionError(f"{request}: {reply['error']}")
        return reply

    def calibrate(self) -> Any:
        self.limits = self.expect("calibrate")["limits"]
        return self.limits

    def outcome(self, operator: str, impl: str, params: object = None, **settings: object) -> Any:
        case = {"operator": operator, "impl": impl, "params": params or {}, "settings": settings}
        reply = self.expect("prepare", **case, limits=self.limits)
        return self.expect("measure") if reply.get("ready") else reply

    def result(self, operator: str, impl: str, params: object = None, **settings: object) -> Any:
        return self.outcome(operator, impl, params, **settings)["result"]


def flags(result: Any) -> set[str]:
    return {flag["code"] for flag in result.get("flags", [])}
