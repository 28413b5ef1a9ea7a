"""Makes Triton's on-disk autotuning cache work for every kernel.

kbenchd turns that cache on, so that a fresh process does not tune again. Triton stores each config
as JSON: a dtype raises, a tuple comes back as a list, and configs with a pre_hook are not stored.
Here Triton is given a placeholder for each config that holds only its index and its description.
"""

from __future__ import annotations

import contextlib
import functools
import importlib
import re
import sys
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any

from kbench_hooks import after_import


def _describe(config: Any) -> str:
    """The same in every process, so without the addresses in the repr() of functions."""
    return re.sub(r" at 0x[0-9a-f]+", "", str(config))


def _as_floats(timing: Any) -> float | list[float]:
    return [float(each) for each in timing] if isinstance(timing, list | tuple) else float(timing)


def _patch(autotuner: Any) -> None:
    original = getattr(autotuner.Autotuner, "check_disk_cache", None)
    if not original or hasattr(original, "__wrapped__"):  # before Triton 3.4, or patched already
        return

    @functools.wraps(original)
    def check_disk_cache(
        tuner: Any, key: tuple[Any, ...], configs: Sequence[Any], benchmark: Callable[[], None]
    ) -> bool:
        config_of = {
            autotuner.Config({"index": index, "config": _describe(config)}): config
            for index, config in enumerate(configs)
        }
        proxy = SimpleNamespace(**(vars(tuner) | {"cache": {}}))
        text_key = (repr(key),)

        def benchmark_for_proxy() -> None:
            benchmark()
            proxy.configs_timings = {
                placeholder: _as_floats(tuner.configs_timings[config])
                for placeholder, config in config_of.items()
            }

        if not original(proxy, text_key, list(config_of), benchmark_for_proxy):
            return False
        tuner.cache[key] = config_of[proxy.cache[text_key]]
        tuner.configs_timings = {config_of[each]: ms for each, ms in proxy.configs_timings.items()}
        return True

    autotuner.Autotuner.check_disk_cache = check_disk_cache


def install() -> None:
    after_import("triton.runtime.autotuner", _patch)


def prepare_first_launch() -> None:
    """Before its first launch, Triton hashes its own files and imports Gluon: over half a second.

    Done while runners start side by side, that costs a gate one wait, not one for each process.
    """
    if triton_key := getattr(sys.modules.get("triton.runtime.cache"), "triton_key", None):
        triton_key()
        with contextlib.suppress(Exception):  # Where a launch needs it, it fails again there.
            importlib.import_module("triton.experimental.gluon")
