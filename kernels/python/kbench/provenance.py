"""What a result records of how its kernels came about: tuned configurations and versions."""

import contextlib
import functools
import inspect
import math
import platform
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from types import FunctionType, ModuleType
from typing import Any

_LAUNCH_OPTIONS = ("num_warps", "num_stages", "num_ctas", "maxnreg")


def plain(value: object) -> Any:
    """As JSON can hold it."""
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if value is None or isinstance(value, int | str):
        return value
    return value if isinstance(value, float) and math.isfinite(value) else str(value)


def _triton_choice(tuner: Any) -> tuple[str, Any]:
    return tuner.base_fn.__name__, tuner.best_config


def _inductor_choice(tuner: Any) -> tuple[str, Any]:
    return tuner.inductor_meta["kernel_name"], tuner.launchers[0].config


_TUNERS = (
    ("triton.runtime.autotuner", "Autotuner", _triton_choice),
    ("torch._inductor.runtime.triton_heuristics", "CachingAutotuner", _inductor_choice),
)


def _watched(run: Any, choice: Callable[[Any], tuple[str, Any]], into: dict[str, Any]) -> Any:
    def watched_run(tuner: Any, *args: Any, **kwargs: Any) -> Any:
        returned = run(tuner, *args, **kwargs)
        # These are internals: a release that moves them must not fail the measurement.
        with contextlib.suppress(AttributeError, LookupError):
            name, config = choice(tuner)
            options = {key: getattr(config, key, None) for key in _LAUNCH_OPTIONS}
            into[name] = config.kwargs | {k: v for k, v in options.items() if v is not None}
        return returned

    return watched_run


@contextlib.contextmanager
def tuned_configs(into: dict[str, Any]) -> Iterator[None]:
    """Notes, by kernel, the configuration of each autotuned kernel that is launched meanwhile."""
    with contextlib.ExitStack() as undo:
        for module, name, choice in _TUNERS:
            if tuner := getattr(sys.modules.get(module), name, None):
                undo.callback(setattr, tuner, "run", tuner.run)
                tuner.run = _watched(tuner.run, choice, into)
        yield


@functools.cache
def _version(package: str) -> str | None:
    stated = getattr(sys.modules.get(package), "__dict__", {}).get("__version__")
    if isinstance(stated, str):
        return str(stated)
    import importlib.metadata

    try:
        return importlib.metadata.version(package)
    except (importlib.metadata.PackageNotFoundError, ValueError):
        return None


def _modules_used_by(function: Callable[..., Any]) -> set[str]:
    """What its file imported, and what it imports itself."""
    function = inspect.unwrap(function)
    modules = set(getattr(getattr(function, "__code__", None), "co_names", ()))
    for value in list(getattr(function, "__globals__", {}).values()):
        # By type, since isinstance() asks a proxy for its class, which may raise.
        if issubclass(type(value), ModuleType):
            modules.add(value.__name__)
        elif issubclass(type(value), FunctionType | type):
            modules.add(str(value.__module__))
    return modules & sys.modules.keys()


def versions(function: Callable[..., Any], requires: Sequence[str], kind: str) -> dict[str, str]:
    """Not every loaded package, since that would depend on the cases that came before."""
    modules = {*requires, *_modules_used_by(function)}
    torch = sys.modules.get("torch")
    if torch:
        modules |= {"torch", "triton"} if kind == "cuda" else {"torch"}
    packages = {name.partition(".")[0] for name in modules} - {"kbench", *sys.stdlib_module_names}
    found = {"python": platform.python_version()}
    found |= {name: version for name in sorted(packages) if (version := _version(name))}
    if torch and kind == "cuda":
        with contextlib.suppress(RuntimeError):  # a cuDNN that does not match, and is not in use
            if cudnn := torch.backends.cudnn.version():
                found["cudnn"] = str(cudnn)
    return found
