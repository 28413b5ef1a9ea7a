"""Asks the CUDA driver whether a kernel has faulted. Libraries word that in many ways.

Every Python of a script loads this file by itself, so it imports nothing of kbench and runs on
Python 3.7.
"""

from __future__ import annotations

import ctypes
import os

# After one of these the driver returns it from every call. The names are the runtime's.
_STICKY_ERRORS = {
    700: "cudaErrorIllegalAddress",
    702: "cudaErrorLaunchTimeout",
    710: "cudaErrorAssert",
    714: "cudaErrorHardwareStackError",
    715: "cudaErrorIllegalInstruction",
    716: "cudaErrorMisalignedAddress",
    717: "cudaErrorInvalidAddressSpace",
    718: "cudaErrorInvalidPc",
    719: "cudaErrorLaunchFailure",
    721: "cudaErrorTensorMemoryLeak",
}


def sticky_error() -> str | None:
    """It neither loads the driver nor waits for the GPU."""
    try:
        driver = ctypes.CDLL("libcuda.so.1", mode=os.RTLD_NOLOAD)
    except OSError:
        return None
    return _STICKY_ERRORS.get(driver.cuStreamQuery(None))
