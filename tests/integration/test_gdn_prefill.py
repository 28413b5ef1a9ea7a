"""The math of gdn_prefill_channelwise, on the host. tests/gpu has its kernels."""

import math

import pytest

from support.cases import benchmark, failures, measure
from support.golden import assert_golden, wave
from support.prefill import DTYPES, HARD_DECAYS, OPERATOR, SMALL, STRICT, constant
from support.reference import Planned, RefusedError

PER_TOKEN = ["q", "k", "v", "decay", "beta"]


def drawn(**params):
    return Planned(OPERATOR, **SMALL | params).draw(seed=1)


def rows(values, width):
    return [values[i : i + width] for i in range(0, len(values), width)]


def dot(a, b):
    return math.fsum(x * y for x, y in zip(a, b, strict=True))


def chunked(planned, carry=True):
    """The chunked form with running products, as a second program that shares nothing with the
    plug-in. Returns `out` and `s1`."""
    (_, _, t, dk), dv = planned.shape("k"), planned.shape("v")[3]
    q, k, decay = (rows(planned.get(name), dk) for name in ("q", "k", "decay"))
    v, beta = rows(planned.get("v"), dv), planned.get("beta")
    out, s1 = [], []
    for sequence, s0 in enumerate(rows(planned.get("s0"), dk * dv)):
        state = rows(s0, dv)
        for start in range(sequence * t, (sequence + 1) * t, 32):
            # The state is the sum of each key times its row; the first keys are unit vectors.
            keys = [[float(carry and c == e) for c in range(dk)] for e in range(dk)]
            for i in range(start, min(start + 32, (sequence + 1) * t)):
                keys = [[x * y for x, y in zip(key, decay[i], strict=True)] for key in keys]
                overlaps = [dot(key, k[i]) for key in keys]
                recalled = [dot(overlaps, column) for column in zip(*state, strict=True)]
                state.append([beta[i] * (x - y) for x, y in zip(v[i], recalled, strict=True)])
                keys.append(k[i])
                overlaps = [dot(key, q[i]) for key in keys]
                out += [dot(overlaps, column) for column in zip(*state, strict=True)]
            columns = list(zip(*state, strict=True))
            state = [[dot(c, column) for column in columns] for c in zip(*keys, strict=True)]
        s1 += [x for row in state for x in row]
    return out, s1


@pytest.mark.parametrize(("case", "t"), [("A", 35), ("B", 64)])
def test_the_reference_matches_the_golden_cases(case, t):
    planned = Planned(OPERATOR, batch=1, heads=2, t=t, dk=4, dv=3)
    decay = (0.5, 0.45) if case == "A" else (1e-12, 0)
    fills = [("q", 0, 1), ("k", 0, 0.5), ("v", 0, 1), ("decay", *decay), ("beta", 0.5, 0.45)]
    for phase, (name, offset, scale) in enumerate([*fills, ("s0", 0, 1)], start=1):
        planned.set(name, [offset + scale * x for x in wave(phase, planned.count(name))])
    for name in ("out", "s1"):
        assert_golden(OPERATOR, f"{case} {name}", planned.reference(name))


@pytest.mark.parametrize(
    "params",
    [{"t": t} for t in (1, 31, 32, 33)] + [{"t": 40, "dk": 19} | each for each in HARD_DECAYS],
    ids=str,
)
def test_the_reference_agrees_with_the_chunked_form(params):
    planned = drawn(batch=1, heads=2, **params)
    out, s1 = chunked(planned)
    assert planned.reference("out") == pytest.approx(out, abs=1e-11)
    assert planned.reference("s1") == pytest.approx(s1, abs=1e-11)


def test_a_prompt_split_in_three_with_the_state_passed_on_matches_one_call():
    size = {"batch": 1, "heads": 1, "decay_min": 0.95}
    whole = drawn(t=200, **size)
    state, out = whole.get("s0"), []
    for first, end in [(0, 64), (64, 192), (192, 200)]:
        part = drawn(t=end - first, **size)
        for name in PER_TOKEN:
            width = whole.count(name) // 200
            part.set(name, whole.get(name)[first * width : end * width])
        part.set("s0", state)
        out += part.reference("out")
        assert part.get("s0") == state
        state = part.reference("s1")
    assert (out, state) == (whole.reference("out"), whole.reference("s1"))


def test_the_draw_has_unit_keys_and_the_decays_that_were_asked_for():
    planned = drawn(t=4, decay_min=0.25, decay_max=0.5, outlier_decay=1e-12)
    assert [math.hypot(*key) for key in rows(planned.get("k"), 5)] == pytest.approx([1] * 24)
    decays = planned.get("decay")
    outliers = [i for i, decay in enumerate(decays) if not 0.25 <= decay <= 0.5]
    assert outliers == [104, 109, 114, 119]
    assert {decays[i] for i in outliers} == {1e-12}
    assert math.hypot(*drawn(t=1, dk=100, inputs="upstream").get("k")[:100]) > 5


def test_in_bf16_the_queries_have_unit_length_too():
    for dtype, is_unit in [("fp32", False), ("bf16", True)]:
        lengths = [math.hypot(*query) for query in rows(drawn(t=4, dtype=dtype).get("q"), 5)]
        assert (lengths == pytest.approx([1] * 24)) == is_unit


def test_in_bf16_the_decays_and_the_state_still_count_four_bytes():
    state, decays, others = 2 * 5 * 6, 7 * 5, 7 * (2 * 5 + 2 * 6 + 1)
    for dtype, width in [("fp32", 4), ("bf16", 2)]:
        assert drawn(t=7, dtype=dtype).plan.bytes == 6 * (4 * (state + decays) + width * others)


def test_a_range_of_decays_that_runs_backwards_is_refused():
    with pytest.raises(RefusedError, match=r"decay_min \(0.5\) is above decay_max \(0.25\)"):
        drawn(decay_min=0.5, decay_max=0.25)


@pytest.mark.parametrize(("dtype", "enough", "too_few"), [("fp32", 17, 11), ("bf16", 8, 5)])
def test_the_tolerance_exposes_zeros_a_dropped_state_and_too_few_bits(dtype, enough, too_few):
    """tf32 has 11 significant bits, bf16 has 8 and e4m3 has 4."""

    def rounded(values, bits):
        return [math.ldexp(round(x * 2**bits), e - bits) for x, e in map(math.frexp, values)]

    planned = drawn(t=64, decay_min=0.95, dtype=dtype)
    both = zip(chunked(planned), chunked(planned, carry=False), strict=True)
    for name, (right, dropped) in zip(("out", "s1"), both, strict=True):
        assert planned.accepts(name, rounded(right, enough))
        for wrong in (dropped, [0] * len(right), rounded(right, too_few)):
            assert not planned.accepts(name, wrong)


def test_simple_passes_at_every_hard_decay_and_meets_the_strict_gate_on_short_prompts():
    hard = [SMALL | decay | {"t": 64, "dtype": dtype} for decay in HARD_DECAYS for dtype in DTYPES]
    short = [SMALL | {"t": t} for t in (1, 4, 31, 32, 33, 35)]
    both = (
        benchmark(OPERATOR, "simple", hard),
        benchmark(OPERATOR, "simple", short, tolerance=STRICT),
    )
    assert failures(measure("host", *both)) == []


def test_the_unguarded_chunked_form_is_right_until_its_decays_overflow():
    safe = [{"decay_min": 0.95}, constant(0.083), constant(0.081)]
    unsafe = [constant(0.06), constant(1e-12), constant(0), {"outlier_decay": 1e-12}]
    shapes = [SMALL | decay | {"t": 64} for decay in safe + unsafe]
    verdicts = [
        each["verdict"] for each in measure("host", benchmark(OPERATOR, "unguarded", shapes))
    ]
    assert verdicts == ["pass"] * len(safe) + ["nonfinite"] * len(unsafe)
