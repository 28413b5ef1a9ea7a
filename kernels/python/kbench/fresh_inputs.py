"""New values for the tensors that a script names as `inputs` of kbench.bench."""

from collections.abc import Iterable
from typing import Any

from . import framework

_FIXED_DRAWS = 2  # The runner's draws for `prepare` and for the samples.


class FreshInputs:
    """Each draw rotates the script's own elements, which keeps their distribution."""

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
        self.shift = shift
        for tensor, original in self.originals:
            count = original.numel()
            cut = 1 + shift % (count - 1) if shift and count > 1 else 0
            rotated = framework.torch().empty_like(original)
            rotated[: count - cut], rotated[count - cut :] = original[cut:], original[:cut]
            framework.overwrite(tensor, rotated.view(tensor.shape))
