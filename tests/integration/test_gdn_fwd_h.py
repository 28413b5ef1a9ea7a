"""The math of gdn_fwd_h, on the host. tests/gpu has its kernels."""

import itertools
import math

import pytest

from support.cases import benchmark, failures, measure
from support.golden import assert_golden, wave
from support.reference import Planned

SMALL = {"batch": 2, "heads": 2, "t": 23, "chunk": 4, "dk": 6, "dv": 3}


def drawn(**params):
    return Planned("gdn_fwd_h", **SMALL | params).draw(seed=1)


def passed_states(planned, chunk, carry=True):
    """The definition as a second program, which shares nothing with the plug-in."""
    (batch, t, heads, dk), dv = planned.shape("k"), planned.shape("u")[3]
    k, w, u, g = map(planned.get, "kwug")
    states = {}
    for n, j in itertools.product(range(batch), range(heads)):
        state = [[0.0] * dv for _ in range(dk)]
        for start in range(0, t, chunk):
            states[n, start, j] = state
            tokens = [(n * t + s) * heads + j for s in range(start, min(t, start + chunk))]
            last = g[tokens[-1]]
            new = [[carry * math.exp(last) * x for x in row] for row in state]
            for s, d in itertools.product(tokens, range(dv)):
                recalled = sum(w[s * dk + c] * state[c][d] for c in range(dk))
                for c in range(dk):
                    new[c][d] += k[s * dk + c] * (u[s * dv + d] - recalled) * math.exp(last - g[s])
            state = new
    return [x for key in sorted(states) for row in states[key] for x in row]


def test_the_reference_matches_the_golden_case():
    planned = Planned("gdn_fwd_h", batch=1, heads=2, t=12, chunk=4, dk=3, dv=6)
    planned.set("k", [0.5 * x for x in wave(1, planned.count("k"))])
    planned.set("w", [0.5 * x for x in wave(2, planned.count("w"))])
    planned.set("u", wave(3, planned.count("u")))
    g = [-0.3 * (0.5 + 0.45 * x) for x in wave(4, 24)]
    for i in range(24):
        g[i] += g[i - 2] if i % 8 >= 2 else 0
    planned.set("g", g)
    assert_golden("gdn_fwd_h", "h", planned.reference("h"))


@pytest.mark.parametrize("inputs", ["normal", "upstream"])
@pytest.mark.parametrize("t", [1, 4, 5, 23, 24])
def test_the_reference_follows_the_definition_at_any_length(inputs, t):
    planned = drawn(t=t, inputs=inputs)
    assert planned.reference("h") == pytest.approx(passed_states(planned, 4), abs=1e-12)


def test_the_first_state_is_exactly_zero_and_the_second_is_not():
    h, matrices = drawn(batch=1).reference("h"), 2 * 6 * 3
    assert h[:matrices] == [0] * matrices
    assert all(h[matrices : 2 * matrices])


def test_a_sequence_gives_the_same_states_in_any_batch():
    three, one = drawn(batch=3), drawn(batch=1)
    for name in "kwug":
        one.set(name, three.get(name)[-one.count(name) :])
    assert one.reference("h") == three.reference("h")[-one.count("h") :]


def test_the_default_draw_and_tolerance_expose_zeros_and_a_state_that_is_not_carried():
    planned = drawn()
    assert planned.accepts("h", passed_states(planned, 4))
    assert not planned.accepts("h", passed_states(planned, 4, carry=False))
    assert not planned.accepts("h", [0] * planned.count("h"))


@pytest.mark.parametrize(("chunk", "dk"), [(4, 6), (6, 4)])
def test_upstreams_draw_has_an_orthonormal_w_in_each_chunk(chunk, dk):
    w = drawn(batch=1, heads=1, t=chunk, chunk=chunk, dk=dk, inputs="upstream").get("w")
    rows = [w[i : i + dk] for i in range(0, len(w), dk)]
    vectors = rows if chunk <= dk else list(zip(*rows, strict=True))
    for (i, a), (j, b) in itertools.product(enumerate(vectors), repeat=2):
        assert sum(x * y for x, y in zip(a, b, strict=True)) == pytest.approx(i == j, abs=1e-9)


def test_simple_passes_in_real_dtypes_even_where_the_summed_decay_falls_to_thousands():
    shapes = [SMALL, {"heads": 1, "t": 8192, "chunk": 16, "dk": 16, "dv": 2, "inputs": "upstream"}]
    assert failures(measure("host", benchmark("gdn_fwd_h", "simple", shapes))) == []
