"""Python impls and operators for kbenchd, and its timer and checks for any script."""

from .bench import bench
from .call_names import label
from .case import Case
from .declare import InPlace, Input, Output, Param, Tolerance, impl, operator, peer
from .errors import Error, Unsupported
from .helper_triton import do_bench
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
    "do_bench",
    "impl",
    "label",
    "operator",
    "peer",
]
