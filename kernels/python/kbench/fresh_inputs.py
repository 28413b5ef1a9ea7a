"""New values for the tensors that a function given to kbench.bench reads."""

import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from . import framework

_FIXED_DRAWS = 2  # How often the runner generates inputs for `prepare` and for the samples.
_FACTORS = (0.8, 0.95)
_PROBED_ELEMENTS = 4096
_REPEATED_SHARE = 1 / 4
_MIN_ADDRESS = 2**40
_MIN_FREE_COPIES = 4

# Changes a tensor that holds the script's values.
Change = Callable[[Any, random.Random], None]


def _is_wide_float(tensor: Any) -> bool:
    return bool((tensor.is_floating_point() or tensor.is_complex()) and tensor.element_size() > 1)


def _holds_whole_numbers(tensor: Any) -> bool:
    """Floats that may be a mask, indices or quantised values."""
    if not tensor.is_floating_point() or not _is_wide_float(tensor):
        return False
    probed = tensor.reshape(-1)[:: max(1, tensor.numel() // _PROBED_ELEMENTS) | 1].double()
    return not (probed.frac().abs() > 0).any()


def rotate(tensor: Any, chance: random.Random) -> None:
    """Keeps the distribution. It also scales, since a sum or a sort would have the same answer."""
    flat = tensor.reshape(-1)
    cut = chance.randrange(1, flat.numel()) if flat.numel() > 1 else 0
    rotated = framework.torch().empty_like(flat)
    rotated[: flat.numel() - cut], rotated[flat.numel() - cut :] = flat[cut:], flat[:cut]
    if _is_wide_float(flat) and not _holds_whole_numbers(flat):
        rotated *= chance.uniform(*_FACTORS)
    tensor.copy_(rotated.view(tensor.shape))


def _repeat_neighbours(tensor: Any, chance: random.Random) -> None:
    """Indices stay in range, and offsets in order."""
    torch = framework.torch()
    same_bits = {1: torch.uint8, 2: torch.int16, 4: torch.int32, 8: torch.int64}
    bits = torch.atleast_1d(tensor).view(same_bits[tensor.element_size()])
    dim = bits.shape.index(max(bits.shape))
    generator = torch.Generator().manual_seed(chance.getrandbits(63))
    repeats = torch.rand(bits.shape[dim], generator=generator, device="cpu") < _REPEATED_SHARE
    repeats[-chance.randrange(1, max(2, len(repeats)))] = True
    index = (torch.arange(len(repeats), device="cpu") - repeats.long()).clamp(min=0)
    bits.copy_(bits.index_select(dim, index.to(bits.device)))


def _scale(tensor: Any, chance: random.Random) -> None:
    """Zeros, signs, order and masks stay as they are."""
    if _is_wide_float(tensor):
        tensor.mul_(chance.uniform(*_FACTORS))
    else:
        _repeat_neighbours(tensor, chance)


def _negate(tensor: Any, chance: random.Random) -> None:
    """For an answer that _scale() leaves as it is, such as an argmax."""
    tensor.mul_(-chance.uniform(*_FACTORS))


def _displace(tensor: Any, chance: random.Random) -> None:
    """For a function of integers, or of zeros."""
    if _is_wide_float(tensor):
        tensor.add_(chance.uniform(*_FACTORS))
    else:
        _repeat_neighbours(tensor, chance)


def _holds_addresses(tensor: Any) -> bool:
    if _is_wide_float(tensor) or tensor.element_size() != 8:
        return False
    values = tensor.view(framework.torch().int64)
    return bool(values.max() >= _MIN_ADDRESS and not (values & 1).any())


def changes_for(tensors: list[Any]) -> Iterator[tuple[list[Any], Change]]:
    """For tensors whose meaning is not known, the gentlest change first."""
    if floats := [each for each in tensors if each.is_floating_point() or each.is_complex()]:
        yield [each for each in floats if not _holds_whole_numbers(each)] or floats, _scale
    if wide_floats := list(filter(_is_wide_float, tensors)):
        yield wide_floats, _negate
    # Integers beside addresses may be the sizes of what is there.
    if tensors and not any(map(_holds_addresses, tensors)):
        yield tensors, _displace


def _saved(tensor: Any) -> Any:
    """A script may have filled its GPU."""
    if tensor.is_cuda:
        free_bytes, total_bytes = framework.torch().cuda.mem_get_info(tensor.device)
        if free_bytes < max(
            total_bytes / 2, _MIN_FREE_COPIES * tensor.numel() * tensor.element_size()
        ):
            return tensor.detach().cpu()
    return tensor.detach().clone()


def same_values(a: Any, b: Any) -> bool:
    if (a.dtype, a.device, a.numel()) != (b.dtype, b.device, b.numel()):
        return False
    if a.element_size() == 1:  # PyTorch cannot compare every such dtype.
        a, b = (each.view(framework.torch().uint8) for each in (a, b))
    b = b.reshape(a.shape)
    if a.equal(b):
        return True
    return _is_wide_float(a) and bool(((a == b) | (a.isnan() & b.isnan())).all())


def unchanged_by(call: Callable[[], None], tensors: list[Any]) -> list[Any]:
    saved = list(map(_saved, tensors))
    call()
    pairs = zip(tensors, saved, strict=True)
    return [tensor for tensor, before in pairs if same_values(tensor.to(before.device), before)]


class FreshInputs:
    def __init__(
        self, tensors: Sequence[Any] = (), change: Change = _scale, others: Iterable[Any] = ()
    ) -> None:
        """`others` are only put back, since the function may write to them from changed inputs."""
        self.changed = set(map(id, tensors))
        kept = [tensor for tensor in others if id(tensor) not in self.changed]
        self.originals = [(tensor, _saved(tensor)) for tensor in (*kept, *tensors)]
        self.change = change
        self.seeds: dict[int, int] = {}  # in the order first seen
        self.seed: int | None = None  # None while the tensors hold the script's values

    def draw(self, seed: int) -> bool:
        """Gives whether the values are other than before."""
        is_fixed = self.seeds.setdefault(seed, len(self.seeds)) < _FIXED_DRAWS
        before = self.seed
        self.write(None if is_fixed else seed)
        return self.seed != before

    def write(self, seed: int | None) -> None:
        """Each tensor changes in its own way, so that a saved copy of one no longer equals it."""
        self.seed = seed
        if not self.originals:
            return
        chance = random.Random(seed)
        with framework.torch().inference_mode():  # It may write tensors of either mode.
            for tensor, original in self.originals:
                tensor.data.copy_(original)
                if seed is not None and id(tensor) in self.changed:
                    self.change(tensor.data, chance)
