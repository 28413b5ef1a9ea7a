"""kbenchd puts this folder first on PYTHONPATH, so that every Python that a project starts runs it.

It hides any other sitecustomize, and therefore runs that one too.
"""

import atexit
import os
import sys
from importlib import import_module
from importlib.machinery import PathFinder
from importlib.util import module_from_spec


def _run(name: str, folders: "list[str]") -> None:
    spec = PathFinder.find_spec(name, folders)
    if spec and spec.loader:
        sys.modules[name] = module_from_spec(spec)
        spec.loader.exec_module(sys.modules[name])


def _report_cuda_fault(package: str, report: str) -> None:
    _run("sticky_error", [package])
    fault = sys.modules["sticky_error"].sticky_error()
    if fault:
        with open(report, "a", encoding="utf-8") as file:
            print(fault, file=file)


def _start() -> None:
    here = os.path.dirname(__file__)
    report = os.environ.get("KBENCH_CUDA_FAULTS")
    if report:
        atexit.register(_report_cuda_fault, os.path.join(os.path.dirname(here), "kbench"), report)
    sys.path[:] = others = [folder for folder in sys.path if folder != here]
    _run("kbench_imports", [os.path.dirname(here)])
    _run("kbench_hooks", [os.path.dirname(here)])
    _run("kbench_triton", [os.path.dirname(here)])
    sys.modules["kbench_triton"].install()
    guard = sys.modules["kbench_imports"].install()
    if "KBENCH_SCRIPT" in os.environ:
        _run("kbench", [os.path.dirname(here)])
        import_module("kbench.takeover").install()
    try:
        _run("sitecustomize", others)
    finally:
        if guard:
            guard.go_first()


_start()
