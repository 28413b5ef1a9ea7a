"""The math of gdn_decode, on the host. tests/gpu has its kernels."""

import itertools
import math
import random
import struct

import pytest

from support.cases import benchmark, failures, measure
from support.golden import assert_golden, fill_with_waves
from support.reference import Planned, RefusedError

INPUTS = ["q", "k", "v", "a", "b", "a_log", "dt_bias", "state"]
LAYOUTS = ["vk", "kv"]
DRAWS = ["normal", "small_gates", "zero_q", "zero_k", "tiny_keys", "gates_near_20", "gates_at_100"]
SMALL = {"batch": 2, "h": 2, "hv": 4, "dk": 12, "dv": 7}


def drawn(**params):
    return Planned("gdn_decode", **SMALL | params).draw(seed=1)


def chunks(values, size):
    return [values[i : i + size] for i in range(0, len(values), size)]


def dot(xs, ys):
    return math.fsum(x * y for x, y in zip(xs, ys, strict=True))


def delta_rule(planned, layout="vk", l2norm=True, scale=None, guard=1e-6):
    """The step as a second program, which shares nothing with the plug-in: (out, state)."""
    (_, h, dk), (_, hv, dv) = planned.shape("q"), planned.shape("v")
    q, k, v, a, b, a_log, dt_bias, state = map(planned.get, INPUTS)
    q, k = chunks(q, dk), chunks(k, dk)
    if l2norm:
        q, k = ([[x / math.sqrt(dot(u, u) + guard) for x in u] for u in us] for us in (q, k))
    out, new_state = [], []
    for head, flat in enumerate(chunks(state, dk * dv)):
        n, j = divmod(head, hv)
        query, key = (us[n * h + j * h // hv] for us in (q, k))
        x = a[head] + dt_bias[j]
        alpha = math.exp(-math.exp(a_log[j]) * (x if x > 20 else math.log(1 + math.exp(x))))
        rows = chunks(flat, dk) if layout == "vk" else [flat[d::dv] for d in range(dv)]
        for d, row in enumerate(rows):
            r = (v[head * dv + d] - alpha * dot(key, row)) / (1 + math.exp(-b[head]))
            row[:] = [alpha * s + c * r for s, c in zip(row, key, strict=True)]
            out.append((scale or dk**-0.5) * dot(query, row))
        new_state += itertools.chain(*(rows if layout == "vk" else zip(*rows, strict=True)))
    return out, new_state


def assert_follows_the_delta_rule(planned, **options):
    out, state = delta_rule(planned, **options)
    assert planned.reference("out") == pytest.approx(out, rel=1e-11, abs=1e-12)
    assert planned.reference("state") == pytest.approx(state, rel=1e-11, abs=1e-12)


@pytest.mark.parametrize("output", ["out", "state"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_reference_gives_the_golden_figures(layout, output):
    planned = Planned("gdn_decode", batch=2, h=2, hv=4, dk=4, dv=3, scale=0.5, layout=layout)
    fill_with_waves(planned, INPUTS)
    assert_golden("gdn_decode", f"{layout} {output}", planned.reference(output))


@pytest.mark.parametrize("seed", range(20))
def test_the_reference_follows_the_delta_rule_at_any_shape(seed):
    rng = random.Random(seed)
    h = rng.randint(1, 3)
    sizes = {name: rng.randint(1, most) for name, most in {"batch": 3, "dk": 9, "dv": 9}.items()}
    options = {
        "layout": rng.choice(LAYOUTS),
        "l2norm": rng.random() < 0.5,
        "scale": rng.choice([None, 2.0]),
    }
    planned = Planned("gdn_decode", h=h, hv=h * rng.randint(1, 3), **sizes, **options).draw(seed)
    assert_follows_the_delta_rule(planned, **options)


@pytest.mark.parametrize("inputs", DRAWS)
def test_the_reference_follows_the_delta_rule_on_every_draw(inputs):
    assert_follows_the_delta_rule(drawn(inputs=inputs))


def test_the_reference_leaves_the_tensors_alone():
    planned = drawn()
    before = [planned.get(name) for name in planned.tensors]
    planned.reference("state")
    planned.reference("out")
    assert [planned.get(name) for name in planned.tensors] == before


@pytest.mark.parametrize(
    ("params", "length"),
    [({"l2norm": False}, 1), ({"inputs": "tiny_keys"}, 1e-3), ({"inputs": "zero_k"}, 0)],
)
def test_keys_are_drawn_at_the_promised_length(params, length):
    keys = chunks(drawn(**params).get("k"), SMALL["dk"])
    assert [math.hypot(*key) for key in keys] == pytest.approx([length] * 4)


def test_a_zero_query_must_give_exactly_zero():
    planned = drawn(inputs="zero_q")
    assert planned.accepts("out", [0.0] * planned.count("out"))
    assert not planned.accepts("out", [1e-30] * planned.count("out"))


@pytest.mark.parametrize(("inputs", "centre"), [("gates_near_20", 20), ("gates_at_100", 100)])
def test_large_gates_lie_on_both_sides_and_keep_part_of_the_state(inputs, centre):
    planned = drawn(inputs=inputs, batch=1, hv=32)
    a, dt_bias, a_log = map(planned.get, ["a", "dt_bias", "a_log"])
    gates = [x + bias for x, bias in zip(a, dt_bias, strict=True)]
    assert centre - 6 < min(gates) < centre < max(gates) < centre + 6
    assert all(0.3 < math.exp(-math.exp(r) * x) < 0.7 for r, x in zip(a_log, gates, strict=True))


@pytest.mark.parametrize("guard", [1e-8, 1e-24])
def test_tiny_keys_expose_another_norm_guard(guard):
    planned = drawn(inputs="tiny_keys")
    assert planned.accepts("state", delta_rule(planned)[1])
    assert not planned.accepts("state", delta_rule(planned, guard=guard)[1])


def test_the_tolerances_fail_zeros_the_wrong_layout_and_a_state_kept_in_16_bits():
    planned = drawn(dv=SMALL["dk"])
    out, state = delta_rule(planned)
    in_fp16 = [struct.unpack("e", struct.pack("e", x))[0] for x in state]
    assert planned.accepts("out", out)
    assert not planned.accepts("out", [0.0] * len(out))
    assert not planned.accepts("out", [1.01 * x for x in out])
    assert not planned.accepts("out", delta_rule(planned, layout="kv")[0])
    assert not planned.accepts("state", in_fp16)


def test_the_counts_are_each_tensor_once_and_the_state_twice():
    planned = Planned("gdn_decode", **SMALL)
    element_bytes = dict.fromkeys(planned.tensors, 2) | {"a_log": 4, "dt_bias": 4, "state": 8}
    assert planned.plan.bytes == sum(planned.count(name) * e for name, e in element_bytes.items())
    assert planned.plan.flops == 6 * planned.count("state")


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"h": 3}, r"hv \(4\) must be a multiple of h \(3\)"),
        ({"state_stride": 335}, r"state_stride \(335\) must be at least hv \* dk \* dv \(336\)"),
    ],
)
def test_params_that_contradict_each_other_are_refused(params, message):
    with pytest.raises(RefusedError, match=message):
        drawn(**params)


def test_simple_passes_on_the_host_at_the_edges():
    edges = [
        *({"inputs": inputs} for inputs in DRAWS),
        {"layout": "kv"},
        {"layout": "kv", "dk": 3, "dv": 256},
        {"dk": 257, "dv": 1},
        {"dtype": "fp16", "l2norm": False, "scale": 1},
        *({"layout": layout, "state_stride": 401} for layout in LAYOUTS),
    ]
    simple = benchmark("gdn_decode", "simple", (SMALL | edge for edge in edges))
    assert failures(measure("host", simple)) == []
