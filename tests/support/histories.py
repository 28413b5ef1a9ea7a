"""Seeded histories with known steps, in kinds of noise and numbers of changes, and their score."""

import math
from collections.abc import Callable, Iterator
from random import Random

Noise = Callable[[Random], Iterator[float]]
History = tuple[list[float], list[int]]


def gaussian(rng: Random) -> Iterator[float]:
    while True:
        yield rng.gauss(0, 1)


def heavy_tailed(rng: Random) -> Iterator[float]:
    """Student's t with three degrees of freedom."""
    while True:
        yield rng.gauss(0, 1) / math.sqrt(rng.gammavariate(1.5, 2) / 3)


def skewed(rng: Random) -> Iterator[float]:
    while True:
        yield rng.expovariate(1)


def bursts(rng: Random) -> Iterator[float]:
    """Outliers on either side, which may fall in a row or beside a step."""
    while True:
        stray = rng.choice((-1, 1, 1)) * rng.uniform(5, 40) if rng.random() < 0.06 else 0
        yield rng.gauss(0, 1) + stray


def correlated(rng: Random) -> Iterator[float]:
    memory, value = rng.uniform(0.2, 0.9), rng.gauss(0, 1)
    while True:
        value = memory * value + rng.gauss(0, math.sqrt(1 - memory**2))
        yield value


def wandering(rng: Random) -> Iterator[float]:
    """Independent noise around a level that itself moves slowly."""
    memory, size, level = rng.uniform(0.9, 0.98), rng.uniform(0.3, 1), rng.gauss(0, 1)
    while True:
        level = memory * level + rng.gauss(0, math.sqrt(1 - memory**2))
        yield size * level + rng.gauss(0, 0.8)


def shared_machines(rng: Random) -> Iterator[float]:
    """A sharp floor under a cloud of slower runs, as hosted CI gives."""
    share, depth = rng.uniform(0.15, 0.45), rng.uniform(5, 15)
    while True:
        yield rng.gauss(0, 1) + (rng.random() < share) * abs(rng.gauss(depth, depth / 2))


def two_modes(rng: Random) -> Iterator[float]:
    share, gap = rng.uniform(0.15, 0.85), rng.uniform(3, 12)
    while True:
        yield rng.gauss(0, 1) + gap * (rng.random() < share)


def swelling(rng: Random) -> Iterator[float]:
    """Its size wanders between a half and two."""
    phase, speed = rng.uniform(0, 7), rng.uniform(0.01, 0.1)
    while True:
        phase += speed
        yield rng.gauss(0, 2 ** math.sin(phase))


def weekly(rng: Random) -> Iterator[float]:
    while True:
        for day in range(7):
            yield rng.gauss(0, 0.8) + 1.5 * (day >= 5)


def history(
    rng: Random, noise: Noise, lengths: list[int], sigmas: tuple[float, float] = (4, 12)
) -> History:
    """Levels of these lengths, a step of so many sigmas apart. Every step is over 1%."""
    sigma = rng.uniform(0.015, 0.04) / sigmas[0]
    level, errors = rng.uniform(-5, 10), noise(rng)
    values: list[float] = []
    starts = []
    for length in lengths:
        starts.append(len(values))
        values += [math.exp(level + sigma * next(errors)) for _ in range(length)]
        level += rng.choice((-1, 1)) * rng.uniform(*sigmas) * sigma
    return values, starts[1:]


def levels(
    noise: Noise, count: tuple[int, int], length: tuple[int, int], sigmas: tuple[float, float]
) -> Callable[[Random], History]:
    return lambda rng: history(
        rng, noise, [rng.randint(*length) for _ in range(rng.randint(*count))], sigmas
    )


NOISES: list[Noise] = [gaussian, heavy_tailed, skewed, bursts, correlated, wandering]
NOISES += [shared_machines, two_modes, swelling, weekly]

KINDS = {noise.__name__: levels(noise, (1, 4), (15, 150), (4, 12)) for noise in NOISES} | {
    "handful": levels(gaussian, (1, 2), (3, 8), (6, 20)),
    "short_series": levels(gaussian, (1, 2), (8, 20), (2.5, 5)),
    "many_small": levels(gaussian, (10, 30), (15, 50), (1.5, 3)),
    "many_changes": levels(gaussian, (20, 60), (8, 30), (2.5, 8)),
    "short_levels": levels(gaussian, (10, 40), (3, 7), (5, 15)),
    "small_steps": levels(gaussian, (2, 6), (40, 200), (1, 2.5)),
    "long": levels(heavy_tailed, (1, 5), (500, 3000), (2, 8)),
}


def hits(reported: list[int], truth: list[int], within: int = 2) -> int:
    """How many true steps have a report of their own nearby."""
    spare = list(reported)
    for step in truth:
        near = [index for index in spare if abs(index - step) <= within]
        if near:
            spare.remove(near[0])
    return len(reported) - len(spare)


def f1(pairs: list[tuple[list[int], list[int]]]) -> float:
    """Over pairs of reported and true steps."""
    return 2 * sum(hits(*pair) for pair in pairs) / sum(len(a) + len(b) for a, b in pairs)
