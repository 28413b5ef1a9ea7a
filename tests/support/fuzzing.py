"""Running `kbenchd fuzz`, and the rows that it prints."""

import shutil
from pathlib import Path
from typing import Any

from .command import ROOT, json_lines, kbenchd, write_json
from .runner import torch_python

KERNELS = ROOT / "tests/support/python"


def python_project(folder: Path, *files: str) -> None:
    for name in files:
        shutil.copy(KERNELS / name, folder)
    write_json(folder / "kbench.json", {"plugins": list(files)})


def on_suite(command: str, folder: Path, benchmarks: list[Any], *args: object, status: int) -> Any:
    """The JSON lines of `run` or `fuzz`."""
    suite = write_json(folder / "suite.json", {"benchmarks": benchmarks})
    env = {"XDG_CACHE_HOME": folder / "cache"}
    python = ["--python", torch_python()]
    return json_lines(
        kbenchd(command, suite, "--json", *python, *args, status=status, env=env).stdout
    )
