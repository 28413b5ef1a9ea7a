"""The math of rope, on the host. tests/gpu has its kernels."""

import math
import random

import pytest

from support.cases import benchmark, failures, measure
from support.golden import assert_golden, wave
from support.reference import Planned, RefusedError

PASSES = {"fwd": {"q": "q_out", "k": "k_out"}, "bwd": {"gq": "dq", "gk": "dk"}}
DTYPES = {"bf16": 2, "fp16": 2, "fp32": 4}
SMALL = {"batch": 2, "hq": 3, "hk": 2, "t": 5, "d": 6}


def drawn(direction, seed=1, **params):
    return Planned("rope", **SMALL | {"pass": direction} | params).draw(seed)


def dot(xs, ys):
    return math.fsum(x * y for x, y in zip(xs, ys, strict=True))


def turned(planned, name, sign):
    """Each pair as a complex number, times exp(i * sign * angle)."""
    _, _, t, d = planned.shape(name)
    x, result = planned.get(name), []
    for row, first in enumerate(range(0, len(x), d)):
        angles = [sign * (row % t) / 10000 ** (2 * i / d) for i in range(d // 2)]
        pairs = [
            complex(x[first + i], x[first + i + d // 2]) * complex(math.cos(angle), math.sin(angle))
            for i, angle in enumerate(angles)
        ]
        result += [pair.real for pair in pairs] + [pair.imag for pair in pairs]
    return result


@pytest.mark.parametrize("direction", PASSES)
def test_the_reference_gives_the_golden_figures(direction):
    planned = drawn(direction, batch=1, hq=2, hk=1, t=3, d=4)
    for phase, name in enumerate(["q", "k", "cos", "sin", "gq", "gk"], start=1):
        if name in ("cos", "sin", *PASSES[direction]):
            planned.set(name, wave(phase, planned.count(name)))
    for output in PASSES[direction].values():
        assert_golden("rope", output, planned.reference(output))


@pytest.mark.parametrize(("direction", "sign"), [("fwd", 1), ("bwd", -1)])
def test_each_pair_turns_by_its_angle_and_position_zero_stays(direction, sign):
    planned = drawn(direction)
    for name, output in PASSES[direction].items():
        assert planned.reference(output) == pytest.approx(turned(planned, name, sign), abs=1e-13)
        assert planned.reference(output)[: SMALL["d"]] == planned.get(name)[: SMALL["d"]]


@pytest.mark.parametrize("seed", range(10))
def test_the_backward_pass_is_the_transpose_of_the_forward_for_any_tables(seed):
    rng = random.Random(seed)
    shape = {name: rng.randint(1, 4) for name in SMALL} | {"d": 2 * rng.randint(1, 5)}
    forward = drawn("fwd", seed, tables="uniform", **shape)
    backward = drawn("bwd", seed + 100, **shape)
    for table in ["cos", "sin"]:
        backward.set(table, forward.get(table))
    for (x, y), (g, dx) in zip(PASSES["fwd"].items(), PASSES["bwd"].items(), strict=True):
        there = dot(forward.reference(y), backward.get(g))
        assert there == pytest.approx(dot(forward.get(x), backward.reference(dx)), abs=1e-12)


def test_each_sequence_reads_its_own_tables():
    planned = drawn("fwd")
    half = planned.count("cos") // 2
    planned.set("cos", [1.0] * half + [2.0] * half)
    planned.set("sin", [0.0] * 2 * half)
    k = planned.get("k")
    assert planned.reference("k_out") == k[: len(k) // 2] + [2 * x for x in k[len(k) // 2 :]]


def test_uniform_tables_expose_a_backward_pass_that_only_negates_sin():
    for tables, passes in {"angles": True, "uniform": False}.items():
        backward, forward = drawn("bwd", tables=tables), drawn("fwd")
        forward.set("q", backward.get("gq"))
        forward.set("cos", backward.get("cos"))
        forward.set("sin", [-x for x in backward.get("sin")])
        assert backward.accepts("dq", forward.reference("q_out")) == passes


@pytest.mark.parametrize(("dtype", "error"), [("bf16", 1e-2), ("fp16", 1e-3), ("fp32", 1e-6)])
def test_the_tolerance_follows_the_dtype_and_fails_zeros(dtype, error):
    planned = drawn("fwd", dtype=dtype)
    right = planned.reference("q_out")
    assert planned.accepts("q_out", [x * (1 + error / 10) for x in right])
    assert not planned.accepts("q_out", [x * (1 + error) for x in right])
    assert not planned.accepts("q_out", [0.0] * len(right))


@pytest.mark.parametrize("dtype", DTYPES)
def test_the_counts_are_each_tensor_once(dtype):
    planned = drawn("bwd", dtype=dtype)
    elements = sum(planned.count(name) for name in ["cos", "sin", "gq", "gk", "dq", "dk"])
    assert planned.plan.bytes == DTYPES[dtype] * elements
    assert planned.plan.flops == 3 * (planned.count("dq") + planned.count("dk"))


def test_an_odd_head_is_refused():
    with pytest.raises(RefusedError, match=r"d \(7\) must be even"):
        drawn("fwd", d=7)


def test_simple_passes_on_the_host_in_both_passes_and_every_dtype():
    shapes = [
        SMALL | {"pass": direction, "dtype": dtype} | edge
        for direction in PASSES
        for dtype in DTYPES
        for edge in [{"t": 40}, {"tables": "uniform", "d": 2}]
    ]
    assert failures(measure("host", benchmark("rope", "simple", shapes))) == []
