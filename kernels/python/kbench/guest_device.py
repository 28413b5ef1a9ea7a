"""The one device that the runner opens inside the user's own process."""

import contextlib
import os
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from . import framework, library
from .errors import Error

opened: dict[str, Any] = {}
_kinds_built: list[str] = []


def _default_kind() -> str:
    if assigned := os.environ.get("KBENCH_DEVICE"):
        return assigned
    if "torch" in sys.modules:
        return "cuda" if framework.torch_on_gpu() else "host"
    visible = os.environ.get("CUDA_VISIBLE_DEVICES") != "" and Path("/dev/nvidiactl").exists()
    return "cuda" if visible else "host"


def _open(kind: str | None, needs_torch: bool) -> dict[str, Any]:
    if not _kinds_built:
        hello = library.ask({"request": "hello", "protocol": library.PROTOCOL})
        if hello["version"] != library.VERSION:
            raise Error(f"this is kbench {library.VERSION}, but kbenchd is {hello['version']}")
        _kinds_built.extend(hello["kinds"])
    kind = kind or opened.get("kind") or _default_kind()
    if needs_torch:
        framework.torch()  # It must load its CUPTI before the timer looks for one.
    torch = framework.torch_on_gpu() if kind == "cuda" else None
    if torch:
        if torch.autograd._profiler_enabled():
            raise Error("torch.profiler is using CUPTI: call kbench.bench before or after it")
        torch.cuda.synchronize()  # It also makes PyTorch's GPU this thread's.
    index = torch.cuda.current_device() if torch else 0
    if not opened:
        opened.update(library.ask({"request": "open", "kind": kind, "use": "guest"})["device"])
        opened["index"] = index
    if (kind, index) != (opened["kind"], opened["index"]):
        raise Error(f"a process can use only one device, and this one uses {opened['model']}")
    return opened


def device_and_timing(
    settings: Mapping[str, Any], kind: str | None = None, needs_torch: bool = False
) -> dict[str, str]:
    """Opens the device, if this is the first case."""
    device = _open(kind, needs_torch)
    timing = f"cupti-{settings['cache']}{'-graph' if settings['graph'] else ''}"
    timing += "-sustained" if settings.get("pace") == "sustained" else ""
    return {"device": device["model"], "timing": "wall" if device["kind"] == "host" else timing}


def wait_for_device() -> None:
    """Another library may use the tensors on a stream of its own."""
    if opened["kind"] == "cuda" and (torch := framework.torch_on_gpu()):
        torch.cuda.synchronize()


@contextlib.contextmanager
def own_stream_afterwards() -> Iterator[None]:
    torch = framework.torch_on_gpu() if opened["kind"] == "cuda" else None
    with contextlib.ExitStack() as undo:
        if torch:
            undo.callback(torch.cuda.set_stream, torch.cuda.current_stream())
            torch.cuda.synchronize()
        yield
