"""The GPU memory that one call takes from PyTorch's allocator, above what was taken before it."""

import gc
from collections.abc import Callable

from . import framework

_BLOCK_BYTES = 512  # the allocator's unit


def during(call: Callable[[], object]) -> int | None:
    """Makes the call. None where PyTorch's own allocator is not in use."""
    torch = framework.torch_on_gpu()
    if (
        not torch
        or not torch.cuda.is_initialized()
        or torch.cuda.get_allocator_backend() != "native"
    ):
        call()
        return None
    # Collecting an earlier call's garbage would offset this one's allocations, by chance.
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        torch.cuda.reset_peak_memory_stats()
        # `allocated_bytes` would depend on which cached blocks happen to be free.
        before: int = torch.cuda.memory_stats()["requested_bytes.all.current"]
        call()
        peak: int = torch.cuda.memory_stats()["requested_bytes.all.peak"]
    finally:
        if was_collecting:
            gc.enable()
    return -((before - peak) // _BLOCK_BYTES) * _BLOCK_BYTES
