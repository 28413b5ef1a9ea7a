"""What the integration tests, GPU tests and benchmarks share. Standard library only."""

from .command import BINARY, BUILD, ROOT, SHARED, json_lines, kbenchd, wait_until, write_json
from .gpu import has_gpu
from .service import Reply, Service

__all__ = [
    "BINARY",
    "BUILD",
    "ROOT",
    "SHARED",
    "Reply",
    "Service",
    "has_gpu",
    "json_lines",
    "kbenchd",
    "wait_until",
    "write_json",
]
