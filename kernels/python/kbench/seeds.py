"""Gives a script the same random inputs in every run, whichever of its calls are timed.

The generators start afresh after each call. PyTorch's always starts from the same seed, so adding a
case changes no other's inputs. The others may draw shapes, which must not all come out the same.
"""

import sys

MODULES = ("random", "numpy.random", "torch")


def set_all(torch_seed: int, other_seed: int, modules: tuple[str, ...] = MODULES) -> None:
    for name in modules:
        if module := sys.modules.get(name):
            if name == "torch":
                module.manual_seed(torch_seed)
            else:
                module.seed(other_seed % 2**32)  # NumPy takes no more.


def reset(call: str = "0", modules: tuple[str, ...] = MODULES) -> None:
    set_all(0, int(call[:8], 16), modules)
