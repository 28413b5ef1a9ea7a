"""For the peers that kbenchd ships, and no part of the package's interface."""

import functools
from typing import Any


@functools.lru_cache(maxsize=1)
def tune_for(kernel: Any, shape: tuple[int, ...]) -> None:
    """Has a Triton kernel use the configuration that is best at `shape`. Where its own key leaves
    out the batch or the length, its time would otherwise depend on which shape came first."""
    tuner = kernel
    while not hasattr(tuner, "configs"):
        tuner = tuner.fn
    tuner.cache.clear()

    def check_disk_cache(key: tuple[object, ...], *rest: object) -> object:
        found = type(tuner).check_disk_cache(tuner, key + shape, *rest)
        if found:
            tuner.cache[key] = tuner.cache[key + shape]
        return found

    tuner.check_disk_cache = check_disk_cache
