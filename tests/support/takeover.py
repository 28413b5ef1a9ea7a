"""For scripts in the style of kernel libraries' own, with stand-ins for Triton and FlashInfer."""

import sys
from pathlib import Path

from . import sanitizer

ENV = {
    "PYTHONPATH": str(Path(__file__).parent / "standins"),
    "KBENCHD_PYTHON": sanitizer.python(sys.executable),
}

PRELUDE = """
import time
import triton
from triton.testing import do_bench

def work(ms):
    time.sleep(ms / 1000)
"""
