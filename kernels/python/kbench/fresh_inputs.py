"""New values for the tensors that a function given to kbench.bench reads."""

import contextlib
import random
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from . import framework

_FIXED_DRAWS = 2  # How often the runner generates inputs for `prepare` and for the samples.
_MIN_FACTOR = 0.5
_MAX_FACTOR = 0.95
_MAX_SKEW = 4  # between the largest values of either sign, where signs may be flipped
_PROBED_ELEMENTS = 4096
_REPEATED_SHARE = 1 / 4
_FEW_ROUNDINGS = 2**-20  # in fp32
_MIN_ADDRESS = 2**40
_MIN_FREE_COPIES = 4

# Changes a tensor that holds the script's values.
Change = Callable[[Any, random.Random], None]


def is_float(tensor: Any) -> bool:
    return bool(tensor.is_floating_point() or tensor.is_complex())


def _is_wide_float(tensor: Any) -> bool:
    return is_float(tensor) and bool(tensor.element_size() > 1)


def _holds_whole_numbers(tensor: Any) -> bool:
    """Floats that may be a mask, indices or quantised values."""
    if not tensor.is_floating_point() or not _is_wide_float(tensor):
        return False
    probed = tensor.reshape(-1)[:: max(1, tensor.numel() // _PROBED_ELEMENTS) | 1].double()
    return not (probed.frac().abs() > 0).any()


def _bits(tensor: Any) -> Any:
    """PyTorch cannot index or compare every dtype."""
    torch = framework.torch()
    if tensor.is_complex():
        tensor = torch.view_as_real(tensor.resolve_conj())
    same_bits = {1: torch.uint8, 2: torch.int16, 4: torch.int32, 8: torch.int64}
    return torch.atleast_1d(tensor.resolve_neg()).view(same_bits[tensor.element_size()])


def size_bytes(tensor: Any) -> int:
    return int(tensor.numel() * tensor.element_size())


def is_constant(tensor: Any) -> bool:
    least, most = _bits(tensor).aminmax()
    return bool(least == most)


def is_ascending(tensor: Any) -> bool:
    """As offsets, positions and the edges of bins are."""
    if tensor.numel() not in tensor.shape or tensor.is_complex():
        return False
    flat = (tensor if _is_wide_float(tensor) else _bits(tensor)).reshape(-1)
    return bool((flat[1:] >= flat[:-1]).all())


def _scale(tensor: Any, chance: random.Random) -> None:
    """Each row and column gets its own factor, so the new answer is no multiple of the old one.
    Dimensions of one size share their factors, which keeps a matrix symmetric and definite. Signs
    are flipped only where both are usual, and a sorted vector stays sorted."""
    torch = framework.torch()
    dims = [dim for dim, size in enumerate(tensor.shape) if size > 1]
    if not dims or (is_ascending(tensor) and not is_constant(tensor)):
        tensor.mul_(chance.uniform(_MIN_FACTOR, _MAX_FACTOR))
        return
    least, most = map(float, tensor.real.aminmax())
    flips = most / _MAX_SKEW < -least < most * _MAX_SKEW
    seed = chance.getrandbits(62)
    for dim in dims:
        generator = torch.Generator(tensor.device).manual_seed(seed + tensor.shape[dim])
        factors = tensor.real.new_empty(tensor.shape[dim])
        factors.uniform_(_MIN_FACTOR ** (1 / len(dims)), 1, generator=generator)
        if flips:
            factors.copysign_(torch.empty_like(factors).uniform_(-1, 1, generator=generator))
        tensor.movedim(dim, -1).mul_(factors)


def rotate(tensor: Any, chance: random.Random) -> None:
    """It also scales, since a sum or a sort would have the same answer."""
    flat = tensor.reshape(-1)
    cut = chance.randrange(1, flat.numel()) if flat.numel() > 1 else 0
    rotated = framework.torch().empty_like(flat)
    rotated[: flat.numel() - cut], rotated[flat.numel() - cut :] = flat[cut:], flat[:cut]
    tensor.copy_(rotated.view(tensor.shape))
    if _is_wide_float(tensor) and not _holds_whole_numbers(tensor):
        _scale(tensor, chance)


def _repeat_neighbours(tensor: Any, chance: random.Random) -> None:
    """Indices stay in range, and offsets in order."""
    torch, bits = framework.torch(), _bits(tensor)
    dim = bits.shape.index(max(bits.shape))
    generator = torch.Generator().manual_seed(chance.getrandbits(63))
    repeats = torch.rand(bits.shape[dim], generator=generator, device="cpu") < _REPEATED_SHARE
    repeats[-chance.randrange(1, max(2, len(repeats)))] = True
    index = (torch.arange(len(repeats), device="cpu") - repeats.long()).clamp(min=0)
    bits.copy_(bits.index_select(dim, index.to(bits.device)))


def vary(tensor: Any, chance: random.Random) -> None:
    """A mask stays a mask, and zeros among other values stay zeros."""
    if _is_wide_float(tensor) and not _holds_whole_numbers(tensor):
        _scale(tensor, chance)
    elif is_constant(tensor):
        displace(tensor, chance)
    else:
        _repeat_neighbours(tensor, chance)


def _negate(tensor: Any, chance: random.Random) -> None:
    """For an answer that vary() may leave as it is, such as an argmax."""
    tensor.mul_(-chance.uniform(_MIN_FACTOR, _MAX_FACTOR))


def displace(tensor: Any, chance: random.Random) -> None:
    """For a function of indices, or of zeros."""
    if _is_wide_float(tensor):
        tensor.add_(chance.uniform(_MIN_FACTOR, _MAX_FACTOR))
    else:
        _repeat_neighbours(tensor, chance)


def _plant_nan(tensor: Any, chance: random.Random) -> None:
    """For a function that only looks for values that are not finite."""
    for value in (float("inf"), float("nan")):
        tensor[tuple(map(chance.randrange, tensor.shape))] = value


def _holds_addresses(tensor: Any) -> bool:
    if _is_wide_float(tensor) or tensor.element_size() != 8:
        return False
    values = tensor.view(framework.torch().int64)
    return bool(values.max() >= _MIN_ADDRESS and not (values & 1).any())


def changes_for(
    tensors: list[Any], constants: list[Any], with_nan: bool
) -> Iterator[tuple[list[Any], Change]]:
    """For tensors whose meaning is not known, the gentlest change first.

    Changed indices can make a kernel fault, and so can the flat bytes of a workspace or of a
    descriptor. So at first integers count as data only in a matrix of bytes or in the largest
    tensor. Integers beside addresses may be the sizes of what is there, and never change. A tensor
    of one whole number counts as data only if it is in `constants`."""
    if any(map(_holds_addresses, tensors)):
        tensors = list(filter(is_float, tensors))
    largest = max((size_bytes(each) for each in tensors), default=0)

    def is_data(tensor: Any) -> bool:
        if is_constant(tensor) and (_holds_whole_numbers(tensor) or not _is_wide_float(tensor)):
            return _is_wide_float(tensor) and any(tensor is each for each in constants)
        if tensor.element_size() == 1 and not is_float(tensor):
            return bool(tensor.dim() > 1 and tensor.dtype != framework.torch().bool)
        return is_float(tensor) or size_bytes(tensor) == largest

    wide_floats = list(filter(_is_wide_float, tensors))
    yield list(filter(is_data, tensors)), vary
    yield wide_floats, _negate
    yield tensors, displace
    if with_nan:
        yield wide_floats, _plant_nan


def _saved(tensor: Any) -> Any:
    """A script may have filled its GPU."""
    if tensor.is_cuda:
        free_bytes, total_bytes = framework.torch().cuda.mem_get_info(tensor.device)
        if free_bytes < max(total_bytes / 2, _MIN_FREE_COPIES * size_bytes(tensor)):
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


def same_but_for_rounding(a: Any, b: Any) -> bool:
    """As after a multiplication by a ratio that is 1 only in exact arithmetic."""
    if (a.dtype, a.device, a.numel()) != (b.dtype, b.device, b.numel()) or not _is_wide_float(a):
        return same_values(a, b)
    a, b = a.reshape(-1), b.reshape(-1)
    parts = (slice(_PROBED_ELEMENTS), slice(None))  # Most pairs differ at once.
    return all(a[it].allclose(b[it], rtol=_FEW_ROUNDINGS, atol=0, equal_nan=True) for it in parts)


def unchanged_by(call: Callable[[], object], tensors: list[Any]) -> list[Any]:
    saved = list(map(_saved, tensors))
    call()
    pairs = zip(tensors, saved, strict=True)
    return [tensor for tensor, before in pairs if same_values(tensor.to(before.device), before)]


@contextlib.contextmanager
def kept_finite(state: list[Any]) -> Iterator[None]:
    """A running sum would keep for ever a NaN that a changed input gave it."""
    saved = [(it, _saved(it)) for it in filter(_is_wide_float, state) if it.isfinite().all()]
    try:
        yield
    finally:
        with framework.torch().inference_mode():
            for tensor, original in saved:
                if not tensor.isfinite().all():
                    tensor.data.copy_(original)


class FreshInputs:
    def __init__(self, tensors: Iterable[Any] = ()) -> None:
        """All are put back, since the function may write to any of them from changed inputs."""
        self.originals = [(tensor, _saved(tensor)) for tensor in tensors]
        self.seed: int | None = None  # None while the tensors hold the script's values
        self.choose([], vary)

    def choose(self, tensors: list[Any], change: Change) -> None:
        """Only while the tensors hold the script's values."""
        self.changed, self.change = tensors, change
        self.seeds: dict[int, int] = {}  # in the order first seen

    def is_fresh(self, seed: int) -> bool:
        return self.seeds.setdefault(seed, len(self.seeds)) >= _FIXED_DRAWS

    def has_been_fresh(self) -> bool:
        return len(self.seeds) > _FIXED_DRAWS

    def write(self, seed: int | None, restore_all: bool = True) -> None:
        """Each tensor changes in its own way, so that a saved copy of one no longer equals it."""
        self.seed = seed
        if not self.originals:
            return
        chance, changed = random.Random(seed), set(map(id, self.changed))
        with framework.torch().inference_mode():  # It may write tensors of either mode.
            for tensor, original in self.originals:
                if restore_all or id(tensor) in changed:
                    tensor.data.copy_(original)
            for tensor in () if seed is None else self.changed:
                self.change(tensor.data, chance)
