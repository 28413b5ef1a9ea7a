"""Python impls and operators for kbenchd, and its timer and checks for any script."""

from .bench import bench
from .case import Case
from .declare import InPlace, Input, Output, Param, Tolerance, impl, operator, peer
from .errors import Error, Unsupported
from .library import VERSION as __version__

__all__ = [
    "Case",
    "Error",
    "InPlace",
    "Input",
    "Output",
    "Param",
    "Tolerance",
    "Unsupported",
    "__version__",
    "bench",
    "impl",
    "operator",
    "peer",
]
