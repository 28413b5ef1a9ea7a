"""The structs of kernels/include/kbench.h, as the Python package mirrors them."""

import sys

from .command import ROOT

sys.path.append(str(ROOT / "kernels/python"))

from kbench.abi import *  # noqa: F403
