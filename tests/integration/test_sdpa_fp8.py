"""The math of sdpa_fp8, on the host. tests/gpu has its kernels."""

import itertools
import math

import pytest

from support import kbench_abi as abi
from support.cases import benchmark, failures, measure
from support.golden import assert_golden, wave
from support.reference import Planned, RefusedError

SMALL = {"batch": 2, "hq": 4, "hk": 2, "sq": 5, "sk": 7, "d": 4}
EVERY_OUTPUT = {"has_lse": True, "has_amax_s": True}
# Just too many rows for the reference to compute them all.
SAMPLED = {"hq": 1, "sq": 8200, "d": 1}
# The codes 0 to 126, in order.
E4M3 = [(f + 8 * (e > 0)) * 2.0 ** (max(e, 1) - 10) for e in range(16) for f in range(8)][:-1]


def nearest_e4m3(x):
    code = min(range(127), key=lambda i: (abs(E4M3[i] - min(abs(x), 448)), i % 2))
    return math.copysign(E4M3[code], x)


def converted(values):
    """By the plug-in's own converter: where one key is all there is, o is v."""
    planned = Planned("sdpa_fp8", batch=len(values), hq=1, sq=1, d=1).draw(seed=0)
    planned.set("v", values)
    planned.set("descale_v", [1])
    planned.tensors["o"].dtype = list(abi.DTYPES).index("e4m3")
    planned.launch("simple")
    codes = planned.get_bytes("o")[: len(values)]
    return [E4M3[code % 128] * (-1 if code >= 128 else 1) for code in codes]


def drawn(**params):
    return Planned("sdpa_fp8", **SMALL | EVERY_OUTPUT | params).draw(seed=1)


def attention(planned, left=-1, right=-1, rounded=float):
    """The definition as a second program, which shares nothing with the plug-in."""
    (batch, sq, hq, d), (_, sk, hk, _) = planned.shape("q"), planned.shape("k")
    q, k, v = ([x * planned.get(f"descale_{t}")[0] for x in planned.get(t)] for t in "qkv")
    means, lse, amax_s = [], {}, 0
    for n, i, h in itertools.product(range(batch), range(sq), range(hq)):
        query, own = q[((n * sq + i) * hq + h) * d :][:d], i + sk - sq
        seen = [j for j in range(sk) if not 0 <= left < own - j and not 0 <= right < j - own]
        starts = [((n * sk + j) * hk + h // (hq // hk)) * d for j in seen]
        weights = [math.exp(sum(query[c] * k[j + c] for c in range(d)) / d**0.5) for j in starts]
        p = [rounded(weight) / sum(weights) for weight in weights]
        means += [sum(x * v[j + c] for x, j in zip(p, starts, strict=True)) for c in range(d)]
        lse[n, h, i] = math.log(sum(weights)) if seen else -math.inf
        amax_s = max([amax_s, *p])
    return {
        "o": [x * planned.get("scale_o")[0] for x in means],
        "lse": [lse[row] for row in sorted(lse)],
        "amax_o": [max(map(abs, means))],
        "amax_s": [amax_s],
    }


def test_the_converter_and_the_reference_match_the_golden_case():
    params = SMALL | EVERY_OUTPUT | {"batch": 1, "right": 0, "scale": 0.5}
    planned = Planned("sdpa_fp8", **params)
    for phase, (name, scale) in enumerate({"q": 16, "k": 32, "v": 64}.items(), start=1):
        planned.set(name, converted([scale * x for x in wave(phase, planned.count(name))]))
        planned.set(f"descale_{name}", [1 / scale])
    planned.set("scale_o", [2])
    assert_golden("sdpa_fp8", "q", planned.get("q"))
    for name in ("o", "lse", "amax_o", "amax_s"):
        assert_golden("sdpa_fp8", name, planned.reference(name))


def test_the_converter_rounds_ties_to_even_and_saturates():
    ties = [(a + b) / 2 for a, b in itertools.pairwise(E4M3)]
    sizes = [*E4M3, *(x * off for x in ties for off in (0.999, 1, 1.001)), 464, 480, 1e9]
    values = sizes + [-x for x in sizes]
    assert converted(values) == [nearest_e4m3(x) for x in values]


@pytest.mark.parametrize(("left", "right"), [(-1, -1), (-1, 0), (2, 1), (0, 0), (1, -1)])
@pytest.mark.parametrize(("sq", "sk"), [(5, 7), (7, 3)])
def test_the_reference_follows_the_definition_under_every_mask(left, right, sq, sk):
    planned = drawn(left=left, right=right, sq=sq, sk=sk, out_scale=3)
    for name, expected in attention(planned, left, right).items():
        assert planned.reference(name) == pytest.approx(expected, abs=1e-12), name


def test_rows_that_see_no_key_give_zeros_and_minus_infinity():
    planned = drawn(batch=1, hq=1, hk=1, sq=4, sk=2, right=0)
    assert [x == 0 for x in planned.reference("o")] == [True] * 8 + [False] * 8
    assert [x == -math.inf for x in planned.reference("lse")] == [True, True, False, False]


def test_the_tolerance_takes_rounded_weights_but_neither_zeros_nor_a_wrong_mask():
    planned = drawn(batch=1, hq=2, hk=1, sq=24, sk=24, d=16, right=0)
    rounded = attention(planned, right=0, rounded=lambda weight: nearest_e4m3(8 * weight) / 8)
    one_key_more = attention(planned, right=1)
    assert all(planned.accepts(name, values) for name, values in rounded.items())
    assert not any(planned.accepts(name, one_key_more[name]) for name in ("o", "lse"))
    assert not any(planned.accepts(name, [0] * planned.count(name)) for name in rounded)


def test_the_draw_gives_long_causal_rows_as_much_weight_as_short_ones():
    o = drawn(batch=1, hq=1, hk=1, sq=256, sk=256, d=32, right=0).reference("o")
    assert 0.5 < math.hypot(*o[: 8 * 32]) / math.hypot(*o[-8 * 32 :]) < 2


def test_where_rows_are_sampled_amax_must_agree_with_all_of_the_impls_o():
    planned = Planned("sdpa_fp8", **SAMPLED, out_scale=2).draw(seed=1)
    planned.set("o", [0.5] * 4321 + [-3] + [0.5] * 3878)
    assert planned.plan.checked_share < 1
    accepted = [planned.accepts("amax_o", [x]) for x in (1.5, 1.49, 1.51, 3, 0.25)]
    assert accepted == [True, False, False, False, False]


@pytest.mark.parametrize(
    ("params", "cause"),
    [
        ({"hq": 4, "hk": 3}, "multiple of hk"),
        (SAMPLED | {"has_amax_s": True}, "amax_s cannot be checked"),
        (SAMPLED | {"out_dtype": "e4m3", "out_scale": 128}, "could saturate"),
    ],
)
def test_what_cannot_be_computed_or_checked_is_refused(params, cause):
    with pytest.raises(RefusedError, match=cause):
        Planned("sdpa_fp8", **params)


def test_a_causal_mask_counts_only_the_visible_pairs():
    plan = Planned("sdpa_fp8", **SMALL, right=0, has_lse=True).plan
    assert plan.flops == 4 * 4 * 2 * 4 * (3 + 4 + 5 + 6 + 7)
    assert plan.bytes == 2 * (4 * (5 * 4 * 3 + 2 * 7 * 2) + 4 * 4 * 5)


def test_simple_passes_in_every_type_with_and_without_lse_and_when_it_saturates():
    shape = SMALL | {"sq": 9, "d": 16, "right": 0}
    shapes = [
        shape | {"out_dtype": dtype, "has_lse": on, "has_amax_s": on}
        for dtype in ("bf16", "fp16", "e4m3")
        for on in (False, True)
    ]
    shapes.append(shape | {"out_dtype": "e4m3", "out_scale": 4096})
    results = measure("host", benchmark("sdpa_fp8", "simple", shapes))
    assert failures(results) == []
    for without, with_lse in zip(results[:6:2], results[1::2], strict=True):
        assert without["accuracy"]["outputs"] == with_lse["accuracy"]["outputs"][:2]
    assert results[-1]["accuracy"]["outputs"][0]["max_abs_error"] <= 16
