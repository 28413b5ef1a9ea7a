"""Gives a script the same random inputs in every run, whichever of its calls are timed.

The generators start afresh after each call. PyTorch's always starts from the same seed, so adding a
case changes no other's inputs. The others may draw shapes, which must not all come out the same.
"""

import sys

MODULES = ("random", "numpy.random", "torch")


def reset(call: str = "0", modules: tuple[str, ...] = MODULES) -> None:
    for name in modules:
        if module := sys.modules.get(name):
            if name == "torch":
                module.manual_seed(0)
            else:
                module.seed(int(call[:8], 16))
