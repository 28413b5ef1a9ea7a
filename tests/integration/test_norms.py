"""The math of rms_norm and layer_norm, on the host. tests/gpu has their kernels."""

import itertools
import math
import random
import struct

import pytest

from support.cases import benchmark, failures, measure
from support.golden import assert_golden, wave
from support.reference import Planned

OPERATORS = ["rms_norm", "layer_norm"]
DTYPES = ["fp32", "bf16", "fp16"]
DRAWS = ["normal", "zero_rows", "constant_rows", "near_300", "near_1000"]
EPS = {"rms_norm": 1e-6, "layer_norm": 1e-5}
OUTPUTS = {
    ("rms_norm", "fwd"): ["y", "rstd"],
    ("rms_norm", "bwd"): ["dx", "dw"],
    ("layer_norm", "fwd"): ["y", "mu", "rstd"],
    ("layer_norm", "bwd"): ["dx", "dw", "db"],
}


def drawn(operator, which_pass="fwd", **params):
    return Planned(operator, **{"pass": which_pass, "m": 5, "n": 40} | params).draw(seed=1)


def rows(values, n):
    return [values[i : i + n] for i in range(0, len(values), n)]


def forward(operator, x, w, bias=None, eps=None):
    """The forward pass as a second program, which shares nothing with the plug-ins."""
    found = {"y": [], "mu": [], "rstd": []}
    for row in rows(x, len(w)):
        mu = math.fsum(row) / len(w) if operator == "layer_norm" else 0
        rstd = (math.dist(row, [mu] * len(w)) ** 2 / len(w) + (eps or EPS[operator])) ** -0.5
        terms = zip(row, w, bias or [0] * len(w), strict=True)
        found["y"] += [(value - mu) * rstd * weight + shift for value, weight, shift in terms]
        found["mu"].append(mu)
        found["rstd"].append(rstd)
    return found


def forward_of(operator, planned, **options):
    bias = planned.get("bias") if operator == "layer_norm" else None
    return forward(operator, planned.get("x"), planned.get("w"), bias, **options)


def rounded(values, dtype):
    if dtype != "bf16":
        code = {"fp32": "f", "fp16": "e"}[dtype]
        return [struct.unpack(code, struct.pack(code, value))[0] for value in values]
    return [math.ldexp(round(part * 256), power - 8) for part, power in map(math.frexp, values)]


@pytest.mark.parametrize(
    ("operator", "output"),
    [*itertools.product(OPERATORS, ["y", "dx", "dw"]), ("layer_norm", "db")],
)
def test_the_reference_gives_the_golden_figures(operator, output):
    ahead, back = (drawn(operator, which_pass, m=3, n=5) for which_pass in ["fwd", "bwd"])
    for planned in ahead, back:
        planned.set("x", wave(1, 15))
        planned.set("w", wave(2, 5))
    if operator == "layer_norm":
        ahead.set("bias", wave(3, 5))
    back.set("dy", wave(4, 15))
    for statistic in OUTPUTS[operator, "fwd"][1:]:
        back.set(statistic, ahead.reference(statistic))
    assert_golden(operator, output, (ahead if output == "y" else back).reference(output))


@pytest.mark.parametrize("seed", range(15))
@pytest.mark.parametrize("operator", OPERATORS)
def test_the_forward_reference_follows_the_formula_at_any_shape_and_draw(operator, seed):
    rng = random.Random(seed)
    eps = rng.choice([None, 0.25])
    shape = {"m": rng.randint(1, 7), "n": rng.randint(1, 40), "inputs": DRAWS[seed % len(DRAWS)]}
    planned = drawn(operator, eps=eps, **shape)
    expected = forward_of(operator, planned, eps=eps)
    for output in OUTPUTS[operator, "fwd"]:
        assert planned.reference(output) == pytest.approx(expected[output], rel=1e-10, abs=1e-10)


@pytest.mark.parametrize(("m", "n"), [(1, 7), (4, 1), (3, 6)])
@pytest.mark.parametrize("operator", OPERATORS)
def test_the_gradients_of_a_draw_are_the_slopes_of_the_forward_pass(operator, m, n):
    planned = drawn(operator, "bwd", m=m, n=n)
    inputs = {"x": planned.get("x"), "w": planned.get("w"), "bias": [0.0] * n}

    def loss(name, index, step):
        moved = [value + step * (i == index) for i, value in enumerate(inputs[name])]
        y = forward(operator, **inputs | {name: moved})["y"]
        return math.fsum(a * b for a, b in zip(y, planned.get("dy"), strict=True))

    for name, output in zip(inputs, OUTPUTS[operator, "bwd"], strict=False):
        indices = range(len(inputs[name]))
        slopes = [(loss(name, i, 1e-6) - loss(name, i, -1e-6)) / 2e-6 for i in indices]
        assert planned.reference(output) == pytest.approx(slopes, abs=1e-7)


def test_a_row_of_zeros_stays_zero_under_rms_norm():
    planned = drawn("rms_norm", inputs="zero_rows")
    assert [any(row) for row in rows(planned.reference("y"), 40)] == [1, 0, 1, 1, 0]
    assert planned.reference("rstd")[1] == pytest.approx(1000)


@pytest.mark.parametrize("params", [{"inputs": "constant_rows"}, {"n": 1}])
def test_a_constant_row_gives_the_bias_under_layer_norm(params):
    planned = drawn("layer_norm", **params)
    assert rows(planned.reference("y"), planned.count("w"))[1] == planned.get("bias")


def test_each_row_of_dx_sums_to_zero_under_layer_norm():
    for row in rows(drawn("layer_norm", "bwd").reference("dx"), 40):
        assert abs(math.fsum(row)) < 1e-13 < max(row)


@pytest.mark.parametrize("inputs", DRAWS)
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(("operator", "which_pass"), OUTPUTS)
def test_the_tolerance_takes_one_rounding_and_not_zeros(operator, which_pass, dtype, inputs):
    planned = drawn(operator, which_pass, dtype=dtype, inputs=inputs)
    for output in OUTPUTS[operator, which_pass]:
        exact = planned.reference(output)
        assert planned.accepts(output, rounded(exact, "fp32" if output in "mu rstd" else dtype))
        assert not planned.accepts(output, [0] * len(exact))
        assert not planned.accepts(output, [1.02 * value for value in exact])


@pytest.mark.parametrize(("operator", "which_pass"), OUTPUTS)
def test_the_fp32_tolerance_refuses_outputs_that_went_through_16_bits(operator, which_pass):
    planned = drawn(operator, which_pass)
    for output in OUTPUTS[operator, which_pass]:
        assert not planned.accepts(output, rounded(planned.reference(output), "fp16"))


@pytest.mark.parametrize("operator", OPERATORS)
def test_the_tolerance_refuses_a_mean_over_one_element_too_few_in_the_longest_row(operator):
    n = 32768
    planned = drawn(operator, m=1, n=n, dtype="bf16")
    assert not planned.accepts("rstd", [planned.reference("rstd")[0] * math.sqrt((n - 1) / n)])


def test_the_tolerance_refuses_a_variance_from_the_mean_square_in_fp32():
    planned = drawn("layer_norm", inputs="near_1000")
    mus = rounded(planned.reference("mu"), "fp32")
    squares = rounded([math.hypot(*row) ** 2 / 40 for row in rows(planned.get("x"), 40)], "fp32")
    shortcut = [(square - mu * mu + 1e-5) ** -0.5 for square, mu in zip(squares, mus, strict=True)]
    assert not planned.accepts("rstd", shortcut)


@pytest.mark.parametrize(
    ("operator", "which_pass", "size_bytes", "flops_each"),
    [
        ("rms_norm", "fwd", 2 * (2 * 200 + 40) + 4 * 5, 4),
        ("rms_norm", "bwd", 2 * (3 * 200 + 2 * 40) + 4 * 5, 9),
        ("layer_norm", "fwd", 2 * (2 * 200 + 2 * 40) + 8 * 5, 7),
        ("layer_norm", "bwd", 2 * (3 * 200 + 3 * 40) + 8 * 5, 13),
    ],
)
def test_each_tensor_counts_once(operator, which_pass, size_bytes, flops_each):
    plan = drawn(operator, which_pass, dtype="bf16").plan
    assert (plan.bytes, plan.flops) == (size_bytes, flops_each * 200)


@pytest.mark.parametrize("operator", OPERATORS)
def test_simple_passes_through_the_runner_on_every_draw_and_edge(operator):
    edges = [{"inputs": inputs} for inputs in DRAWS] + [{"m": 1}, {"n": 1}, {"n": 2}]
    shapes = [
        {"pass": which_pass, "dtype": dtype, "m": 7, "n": 101} | edge
        for which_pass, dtype, edge in itertools.product(["fwd", "bwd"], DTYPES, edges)
    ]
    results = measure("host", benchmark(operator, "simple", shapes, sample_time_s=0.001))
    for result in results:
        # With one column dx is zero but for eps. Zeros would pass, so no answer proves much.
        is_zero = (result["params"]["n"], result["params"]["pass"]) == (1, "bwd")
        assert result.get("verdict") in (("pass", "unchecked") if is_zero else ("pass",)), result
    # In a row of one or two, dx is all but zero, and so zeros pass.
    assert failures([result for result in results if result["params"]["n"] > 2]) == []
