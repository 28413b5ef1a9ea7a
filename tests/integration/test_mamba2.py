"""The math of the two Mamba-2 operators, on the host. tests/gpu has their kernels."""

import itertools
import math
import random
import struct

import pytest

from support.cases import benchmark, failures, measure
from support.golden import assert_golden, wave
from support.reference import Planned, RefusedError

STATE, SCAN = "mamba2_chunk_state", "mamba2_chunk_scan"
TERMS = {"only_prev": "prev", "only_cb": "cb", "only_skip": "skip"}
SMALL = {"batch": 2, "heads": 4, "groups": 2, "t": 12, "chunk": 4, "p": 3, "n": 5}
LONG = {"batch": 1, "heads": 2, "groups": 1, "t": 256, "chunk": 256, "p": 4, "n": 4}


def drawn(operator, **params):
    return Planned(operator, **SMALL | params).draw(seed=1)


def pieces(values, size):
    return [values[i : i + size] for i in range(0, len(values), size)]


def indices(*sizes):
    return itertools.product(*map(range, sizes))


def indexed(planned, name):
    return dict(zip(indices(*planned.shape(name)), planned.get(name), strict=True))


def fill(planned, name, values):
    planned.set(name, [values[at] for at in indices(*planned.shape(name))])


def recurrence(bm, cm, x, dt, da, skip, *, shape):
    """Mamba-2 token by token: (the output, the state before each chunk and after the last)."""
    chunk, p, n = shape["chunk"], shape["p"], shape["n"]
    out, states = {}, {}
    for b, j in indices(shape["batch"], shape["heads"]):
        y = j * shape["groups"] // shape["heads"]
        state = dict.fromkeys(indices(p, n), 0.0)
        states |= {(b, 0, j, *at): value for at, value in state.items()}
        for token in range(shape["t"]):
            z, i = divmod(token, chunk)
            kept = math.exp(da[b, j, z, i] - (da[b, j, z, i - 1] if i else 0))
            for c, d in state:
                added = dt[b, j, z, i] * x[b, token, j, c] * bm[b, token, y, d]
                state[c, d] = kept * state[c, d] + added
            for c in range(p):
                read = math.fsum(cm[b, token, y, d] * state[c, d] for d in range(n))
                out[b, token, j, c] = read + skip[j,] * x[b, token, j, c]
            states |= {(b, z + 1, j, *at): value for at, value in state.items()}
    return out, states


@pytest.mark.parametrize(
    ("operator", "output", "phases"),
    [
        (STATE, "states", {"bm": 1, "x": 2}),
        (SCAN, "out", {"cb": 1, "x": 2, "cm": 5, "prev": 6, "skip": 7}),
    ],
)
def test_the_reference_gives_the_golden_figures(operator, output, phases):
    planned = Planned(operator, batch=1, heads=4, groups=2, t=8, chunk=4, p=3, n=5)
    for name, phase in phases.items():
        planned.set(name, wave(phase, planned.count(name)))
    dt, steps = ([0.5 + 0.45 * f for f in wave(phase, planned.count("dt"))] for phase in (3, 4))
    planned.set("dt", dt)
    planned.set("da", [-sum_ for row in pieces(steps, 4) for sum_ in itertools.accumulate(row)])
    assert_golden(operator, output, planned.reference(output))


@pytest.mark.parametrize("seed", range(20))
def test_both_references_follow_the_token_by_token_recurrence_at_any_shape(seed):
    rng = random.Random(seed)
    most = {"batch": 2, "groups": 3, "chunk": 5, "p": 4, "n": 4}
    shape = {name: rng.randint(1, limit) for name, limit in most.items()}
    chunk = shape["chunk"]
    shape |= {"heads": shape["groups"] * rng.randint(1, 3), "t": chunk * rng.randint(1, 3)}
    state = Planned(STATE, **shape, inputs=rng.choice(["normal", "upstream"])).draw(seed)
    scan = Planned(SCAN, **shape).draw(seed + 100)
    bm, x, dt, da = (indexed(state, name) for name in ["bm", "x", "dt", "da"])
    cm = indexed(scan, "cm")
    out, states = recurrence(bm, cm, x, dt, da, indexed(scan, "skip"), shape=shape)

    added = [
        states[b, z + 1, j, c, d] - math.exp(da[b, j, z, chunk - 1]) * states[b, z, j, c, d]
        for b, z, j, c, d in indices(*state.shape("states"))
    ]
    assert state.reference("states") == pytest.approx(added, abs=1e-11)

    cb = {
        (b, z, y, row, column): math.fsum(
            cm[b, z * chunk + row, y, d] * bm[b, z * chunk + column, y, d]
            for d in range(shape["n"])
        )
        for b, z, y, row, column in indices(*scan.shape("cb"))
    }
    for name, values in {"cb": cb, "x": x, "dt": dt, "da": da, "prev": states}.items():
        fill(scan, name, values)
    expected = [out[at] for at in indices(*scan.shape("out"))]
    assert scan.reference("out") == pytest.approx(expected, abs=1e-11)


@pytest.mark.parametrize("operator", [STATE, SCAN])
@pytest.mark.parametrize(("inputs", "steepest"), [("normal", 0.01), ("upstream", 1)])
def test_da_falls_from_zero_in_each_chunk_by_the_promised_steps(operator, inputs, steepest):
    rows = pieces(drawn(operator, inputs=inputs).get("da"), SMALL["chunk"])
    steps = [before - after for row in rows for before, after in itertools.pairwise([0, *row])]
    assert 0 <= min(steps) < 0.1 * steepest
    assert 0.9 * steepest < max(steps) <= steepest


@pytest.mark.parametrize(("inputs", "unseen"), [("normal", False), ("upstream", True)])
def test_only_our_draw_shows_a_kernel_that_drops_the_start_of_a_chunk(inputs, unseen):
    whole, cut = (drawn(STATE, **LONG, inputs=inputs) for _ in range(2))
    cut.set("dt", [dt if i % 256 >= 32 else 0 for i, dt in enumerate(whole.get("dt"))])
    assert whole.accepts("states", cut.reference("states")) == unseen


@pytest.mark.parametrize(("inputs", "alone"), TERMS.items())
def test_each_term_of_the_scan_can_be_drawn_alone(inputs, alone):
    planned = drawn(SCAN, inputs=inputs)
    assert [name for name in TERMS.values() if any(planned.get(name))] == [alone]
    assert all(planned.reference("out"))


def test_nan_above_the_diagonal_of_cb_changes_nothing():
    spoiled = drawn(SCAN, inputs="nan_above_diagonal")
    assert all(math.isnan(cb) == (at[4] > at[3]) for at, cb in indexed(spoiled, "cb").items())
    assert spoiled.reference("out") == drawn(SCAN).reference("out")


def test_the_scan_fails_without_the_diagonal():
    whole, strict = (drawn(SCAN, **LONG) for _ in range(2))
    fill(strict, "cb", {at: cb * (at[4] != at[3]) for at, cb in indexed(whole, "cb").items()})
    assert not whole.accepts("out", strict.reference("out"))


@pytest.mark.parametrize(("operator", "output"), [(STATE, "states"), (SCAN, "out")])
@pytest.mark.parametrize("inputs", ["normal", "upstream"])
def test_the_tolerance_passes_a_rounding_and_fails_zeros_and_a_bias(operator, output, inputs):
    planned = drawn(operator, inputs=inputs)
    exact = planned.reference(output)
    assert planned.accepts(output, [struct.unpack("e", struct.pack("e", x))[0] for x in exact])
    assert not planned.accepts(output, [0.0] * len(exact))
    assert not planned.accepts(output, [1.001 * x for x in exact])


def test_the_counts_are_each_tensor_once_and_half_of_cb():
    state, scan = Planned(STATE, **SMALL), Planned(SCAN, **SMALL)
    above_diagonal = sum(at[4] > at[3] for at in indices(*scan.shape("cb")))
    assert state.plan.bytes == 2 * sum(map(state.count, state.tensors))
    assert scan.plan.bytes == 2 * (sum(map(scan.count, scan.tensors)) - above_diagonal)
    assert state.plan.flops == 2 * SMALL["n"] * state.count("x")
    assert scan.plan.flops == (SMALL["chunk"] + 2 * SMALL["n"]) * scan.count("x")


@pytest.mark.parametrize("operator", [STATE, SCAN])
@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"groups": 3}, r"heads \(4\) must be a multiple of groups \(3\)"),
        ({"t": 13}, r"t \(13\) must be a multiple of chunk \(4\)"),
        ({"t": 3}, r"t \(3\) must be a multiple of chunk \(4\)"),
    ],
)
def test_params_that_contradict_each_other_are_refused(operator, params, message):
    with pytest.raises(RefusedError, match=message):
        drawn(operator, **params)


def test_simple_passes_on_the_host_at_the_edges():
    edges = [
        SMALL,
        SMALL | {"dtype": "bf16", "groups": 4},
        SMALL | {"chunk": 1, "p": 1, "n": 1},
        LONG | {"inputs": "upstream"},
    ]
    draws = [SMALL | {"inputs": inputs} for inputs in [*TERMS, "nan_above_diagonal"]]
    both = benchmark(STATE, "simple", edges), benchmark(SCAN, "simple", edges + draws)
    assert failures(measure("host", *both)) == []
