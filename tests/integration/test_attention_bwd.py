"""The math of attention_bwd, on the host. tests/gpu has its kernels."""

import itertools
import math

import pytest

from support.cases import benchmark, failures, measure
from support.golden import assert_golden, fill_with_waves
from support.reference import Planned, RefusedError

SMALL = {"batch": 2, "hq": 4, "hk": 2, "sq": 5, "sk": 7, "d": 3, "dv": 2, "scale": 0.7}
GRADIENTS = ["grad_q", "grad_k", "grad_v"]
WINDOWS = [(-1, -1), (-1, 0), (2, 1), (1, -1), (-1, 2), (0, 0), (9, 9)]


def drawn(**params):
    return Planned("attention_bwd", **SMALL | params).draw(seed=1)


def visible(i, j, sq, sk, left, right):
    u = j - (i + sk - sq)
    return (left < 0 or u >= -left) and (right < 0 or u <= right)


def forward(planned, left, right, scale):
    """o and lse by the definition, as a second program that shares nothing with the plug-in."""
    (batch, sq, hq, d), (_, sk, hk, dv) = planned.shape("q"), planned.shape("v")
    q, k, v = map(planned.get, "qkv")
    o, lse = [], {}
    for n, i, h in itertools.product(range(batch), range(sq), range(hq)):
        row = (n * sq + i) * hq + h
        seen = [j for j in range(sk) if visible(i, j, sq, sk, left, right)]
        weights = {
            key: math.exp(scale * sum(q[row * d + c] * k[key * d + c] for c in range(d)))
            for key in ((n * sk + j) * hk + h // (hq // hk) for j in seen)
        }
        total = sum(weights.values())
        o += [sum(w / total * v[key * dv + c] for key, w in weights.items()) for c in range(dv)]
        lse[n, h, i] = math.log(total) if seen else -math.inf
    return o, [lse[key] for key in sorted(lse)]


@pytest.mark.parametrize(
    ("label", "sq", "sk", "left", "right"), [("causal", 7, 5, -1, 0), ("local", 5, 7, 2, 1)]
)
def test_the_reference_matches_the_golden_cases(label, sq, sk, left, right):
    shape = {"hq": 4, "hk": 2, "sq": sq, "sk": sk, "d": 4}
    planned = Planned("attention_bwd", **shape, left=left, right=right)
    fill_with_waves(planned, ["q", "k", "v", "dout"])
    for name, values in zip(["o", "lse"], forward(planned, left, right, 0.5), strict=True):
        planned.set(name, values)
    for name in "qkv":
        assert_golden("attention_bwd", f"{label} d{name}", planned.reference(f"grad_{name}"))


@pytest.mark.parametrize(("left", "right"), WINDOWS)
@pytest.mark.parametrize("sq", [5, 10])
def test_the_draw_is_a_forward_pass_and_the_flops_count_visible_pairs(sq, left, right):
    planned = drawn(sq=sq, left=left, right=right)
    o, lse = forward(planned, left, right, 0.7)
    assert planned.get("o") == pytest.approx(o, abs=1e-12)
    assert planned.get("lse") == pytest.approx(lse, abs=1e-12)
    pairs = sum(visible(i, j, sq, 7, left, right) for i in range(sq) for j in range(7))
    assert planned.plan.flops == 2 * 4 * pairs * (6 * 3 + 4 * 2)


@pytest.mark.parametrize(("left", "right"), WINDOWS)
@pytest.mark.parametrize("name", "qkv")
def test_each_gradient_is_the_slope_of_the_forward_pass(name, left, right):
    planned = drawn(left=left, right=right)
    gradient, start = planned.reference(f"grad_{name}"), planned.get(name)
    direction = [math.sin(1.7 * i * i) for i in range(len(start))]

    def loss(step):
        planned.set(name, [x + step * y for x, y in zip(start, direction, strict=True)])
        o = forward(planned, left, right, 0.7)[0]
        return math.fsum(x * y for x, y in zip(o, planned.get("dout"), strict=True))

    slope = math.fsum(x * y for x, y in zip(gradient, direction, strict=True))
    assert slope == pytest.approx((loss(1e-5) - loss(-1e-5)) / 2e-5, abs=1e-7)


def test_queries_that_see_nothing_and_keys_that_nobody_sees_get_zeros():
    grad_q, blind = drawn(batch=1, sq=10, right=0).reference("grad_q"), 3 * 4 * 3
    assert grad_q[:blind] == [0] * blind
    assert all(grad_q[-blind:])
    planned = drawn(batch=1, sq=2, left=1)
    for name, unseen in [("grad_k", 4 * 2 * 3), ("grad_v", 4 * 2 * 2)]:
        assert planned.reference(name)[:unseen] == [0] * unseen
        assert all(planned.reference(name)[unseen:])


@pytest.mark.parametrize("name", GRADIENTS)
def test_the_tolerance_exposes_zeros_and_a_window_that_is_one_key_too_narrow(name):
    shape = {"batch": 1, "sq": 40, "sk": 40, "right": 0}
    planned, narrow = drawn(**shape, left=30), drawn(**shape, left=29)
    assert planned.accepts(name, planned.reference(name))
    assert not planned.accepts(name, narrow.reference(name))
    assert not planned.accepts(name, [0] * planned.count(name))


def test_heads_that_do_not_group_evenly_are_refused():
    with pytest.raises(RefusedError, match=r"hq \(4\) must be a multiple of hk \(3\)"):
        drawn(hk=3)


def test_simple_passes_in_real_dtypes_even_with_blind_rows_or_single_keys():
    edges = [{}, {"sq": 20, "right": 0}, {"left": 1}, {"sk": 1}, {"left": 0, "right": 0}]
    shapes = [SMALL | {"d": 24, "dv": 16} | edge for edge in edges]
    assert failures(measure("host", benchmark("attention_bwd", "simple", shapes))) == []
