"""Finding and running the built binary."""

import json
import os
import subprocess
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("KBENCHD_BUILD", "build")
BINARY = BUILD / "kbenchd"
# Reference data kept beside the checkout. A test that reads it skips where it is absent.
SHARED = ROOT.parent / "shared"

# A folder with the libsqlite3.so.0 that kbenchd is to use in place of the system's.
OTHER_SQLITE = os.environ.get("KBENCHD_SQLITE")

# Only a hang should reach this, however loaded the machine is. tests/sanitized raises it.
PATIENCE_S = float(os.environ.get("KBENCHD_PATIENCE_S", "120"))

T = TypeVar("T")


def environment(extra: Mapping[str, object] | None = None) -> dict[str, str]:
    """The caller's environment, less whatever would send a test to another service."""
    unwanted = {"kbenchd_url", "kbenchd_token", "http_proxy", "https_proxy", "all_proxy"}
    kept = {name: value for name, value in os.environ.items() if name.lower() not in unwanted}
    env = kept | {name: str(value) for name, value in (extra or {}).items()}
    if OTHER_SQLITE:
        env["LD_LIBRARY_PATH"] = ":".join(filter(None, [OTHER_SQLITE, env.get("LD_LIBRARY_PATH")]))
    return env


def kbenchd(
    *args: object,
    status: int | None = None,
    stdin: str = "",
    env: Mapping[str, object] | None = None,
    cwd: Path | None = None,
    timeout_s: float = PATIENCE_S,
) -> subprocess.CompletedProcess[str]:
    """Runs a command to its end. With `status`, any other exit status fails the test."""
    done = subprocess.run(
        [str(BINARY), *map(str, args)],
        input=stdin,
        capture_output=True,
        encoding="utf-8",
        env=environment(env),
        cwd=cwd,
        timeout=timeout_s,
        check=False,
    )
    if status is not None and done.returncode != status:
        raise AssertionError(
            f"kbenchd {' '.join(map(str, args))} exited with {done.returncode}, not {status}\n"
            f"{done.stdout}{done.stderr}"
        )
    return done


def json_lines(text: str) -> list[Any]:
    return [json.loads(line) for line in text.split("\n") if line]


def write_json(path: Path, content: object) -> Path:
    """Writes a value as JSON. Text and bytes go as they are, so that a file can be broken."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if not isinstance(content, str | bytes):
        content = json.dumps(content, indent=2)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def wait_until(probe: Callable[[], T | None], what: str, timeout_s: float = PATIENCE_S) -> T:
    """Calls `probe` until it returns something true, and returns that."""
    deadline = time.monotonic() + timeout_s
    while not (found := probe()):
        if time.monotonic() > deadline:
            raise AssertionError(f"gave up after {timeout_s:g} s waiting for {what}")
        time.sleep(0.02)
    return found
