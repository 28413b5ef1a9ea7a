"""New values for the tensors that a script names as `inputs` of kbench.bench."""

import random
from collections.abc import Iterable
from typing import Any

from . import framework

_FIXED_DRAWS = 2  # How often the runner generates inputs for `prepare` and for the samples.
_FACTORS = (0.8, 0.95)
_PROBED_ELEMENTS = 4096


def _holds_fractions(flat: Any) -> bool:
    """Whole numbers may be masks, indices or quantised values, so they are never changed."""
    if not flat.is_floating_point() or flat.element_size() < 2:
        return False
    probed = flat[:: max(1, flat.numel() // _PROBED_ELEMENTS) | 1].double()
    return bool((probed.frac().abs() > 0).any())


class FreshInputs:
    """New inputs are the script's own elements rotated, which keeps their distribution. They are
    also scaled down a little, since a sum or a sort would otherwise have the same answer."""

    def __init__(self, tensors: Iterable[Any]) -> None:
        self.originals = [(tensor, tensor.detach().clone().reshape(-1)) for tensor in tensors]
        self.seeds: dict[int, int] = {}  # in the order first seen
        self.shift = 0

    def draw(self, seed: int) -> bool:
        """Gives whether the values are other than before."""
        is_fixed = self.seeds.setdefault(seed, len(self.seeds)) < _FIXED_DRAWS
        before = self.shift
        self.rotate(0 if is_fixed else seed)
        return self.shift != before

    def rotate(self, shift: int) -> None:
        """A shift of 0 puts the script's values back."""
        self.shift = shift
        for tensor, original in self.originals:
            count = original.numel()
            cut = 1 + shift % (count - 1) if shift and count > 1 else 0
            rotated = framework.torch().empty_like(original)
            rotated[: count - cut], rotated[count - cut :] = original[cut:], original[:cut]
            if shift and _holds_fractions(original):
                rotated *= random.Random(shift).uniform(*_FACTORS)
            framework.overwrite(tensor, rotated.view(tensor.shape))
