"""The math of gdn_mtp, on the host. tests/gpu has its kernels."""

import itertools
import math
import random
import struct

import pytest

from support import kbench_abi as abi
from support.cases import benchmark, failures, measure
from support.golden import assert_golden, fill_with_waves
from support.reference import Planned, RefusedError

PER_TOKEN = ["q", "k", "v", "a", "b"]
DRAWS = ["normal", "small_gates", "zero_q", "zero_k", "tiny_keys", "gates_near_20", "gates_at_100"]
SWITCHES = [
    {"cache_states": cache, "update_state": update}
    for cache, update in itertools.product([True, False], repeat=2)
]
HEADS = {"h": 2, "hv": 4, "dk": 12, "dv": 7}
SMALL = HEADS | {"batch": 3, "t": 3}


def drawn(seed=1, **params):
    return Planned("gdn_mtp", **SMALL | params).draw(seed)


def part(values, index, size):
    return values[index * size : (index + 1) * size]


def token_by_token(planned, **options):
    """What the outputs must be, from gdn_decode's reference, which has its own tests."""
    (batch, t, h, dk), (_, _, hv, dv) = planned.shape("q"), planned.shape("v")
    step = Planned("gdn_decode", h=h, hv=hv, dk=dk, dv=dv, **options)
    for name in ["a_log", "dt_bias"]:
        step.set(name, planned.get(name))
    size, pool, out, cache = hv * dv * dk, planned.get("pool"), [], []
    for row, token in itertools.product(range(batch), range(t)):
        slot = int(planned.get("idx")[row])
        if slot < 0:
            out += [0] * hv * dv
            cache += part(planned.get("cache"), row * t + token, size)
            continue
        for name in PER_TOKEN:
            step.set(name, part(planned.get(name), row * t + token, step.count(name)))
        step.set("state", part(pool, slot, size))
        out += step.reference("out")
        cache += step.reference("state")
        pool[slot * size : (slot + 1) * size] = step.reference("state")
    return {"out": out, "pool": pool, "cache": cache}


def outputs_of(planned):
    written = (abi.KB_OUTPUT, abi.KB_IN_PLACE)
    return {name for name, tensor in planned.tensors.items() if tensor.role in written}


def assert_repeats_the_decode_step(planned, **options):
    expected = token_by_token(planned, **options)
    for name in outputs_of(planned):
        assert planned.reference(name) == pytest.approx(expected[name], rel=1e-11, abs=1e-12)


@pytest.mark.parametrize("output", ["out", "pool", "cache"])
def test_the_reference_gives_the_golden_figures(output):
    planned = Planned("gdn_mtp", batch=2, h=2, hv=4, dk=4, dv=3, scale=0.5, t=4, slots=3)
    fill_with_waves(planned, [*PER_TOKEN, "a_log", "dt_bias", "pool"])
    planned.set("idx", [2, 0])
    assert_golden("gdn_mtp", output, planned.reference(output))


@pytest.mark.parametrize("seed", range(24))
def test_the_reference_repeats_the_decode_step_at_any_shape_and_setting(seed):
    rng = random.Random(seed)
    h, batch = rng.randint(1, 2), rng.randint(2, 5)
    sizes = {name: rng.randint(1, most) for name, most in {"t": 16, "dk": 6, "dv": 5}.items()}
    sizes |= {"h": h, "hv": h * rng.randint(1, 3), "batch": batch, "slots": batch + seed % 5}
    options = {"l2norm": rng.random() < 0.5, "scale": rng.choice([None, 2.0])}
    indices = ["in_order", "permuted", "padded"][seed % 3]
    planned = drawn(seed, indices=indices, **sizes, **options, **SWITCHES[seed % 4])
    assert_repeats_the_decode_step(planned, **options)


@pytest.mark.parametrize("inputs", DRAWS)
def test_the_reference_repeats_the_decode_step_on_every_draw(inputs):
    assert_repeats_the_decode_step(drawn(inputs=inputs))


def test_the_switches_decide_what_may_be_written():
    assert [outputs_of(drawn(**switches)) for switches in SWITCHES] == [
        {"out", "cache", "pool"},
        {"out", "cache"},
        {"out", "pool"},
        {"out"},
    ]


@pytest.mark.parametrize("seed", range(10))
def test_permuted_slots_are_distinct_and_include_the_last(seed):
    idx = drawn(seed, batch=8, slots=12, indices="permuted").get("idx")
    assert len(set(idx)) == 8
    assert set(idx) <= set(range(12))
    assert idx[0] == 11


def test_every_third_row_is_padding_and_costs_only_its_zeros():
    padded, dense = drawn(batch=5, indices="padded"), drawn(batch=3)
    assert [slot < 0 for slot in padded.get("idx")] == [False, True, False, False, True]
    assert padded.plan.bytes == dense.plan.bytes + 2 * (4 + 2 * dense.count("out") // 3)
    assert padded.plan.flops == dense.plan.flops


def test_every_token_has_a_key_of_length_one_without_the_norm():
    keys = drawn(l2norm=False).get("k")
    lengths = [math.hypot(*part(keys, i, HEADS["dk"])) for i in range(3 * 3 * HEADS["h"])]
    assert lengths == pytest.approx([1] * 18)


def test_the_tolerances_fail_zeros_and_states_kept_in_16_bits():
    planned = drawn()
    for name, right in token_by_token(planned).items():
        assert planned.accepts(name, right)
        assert not planned.accepts(name, [0.0] * len(right))
        in_fp16 = [struct.unpack("e", struct.pack("e", x))[0] for x in right]
        assert planned.accepts(name, in_fp16) == (name == "out")


@pytest.mark.parametrize("switches", SWITCHES)
def test_the_counts_follow_the_switches_and_leave_out_idle_slots(switches):
    planned = drawn(slots=7, **switches)
    state = 3 * 4 * 12 * 7
    states = 1 + switches["update_state"] + 3 * switches["cache_states"]
    narrow = sum(planned.count(name) for name in [*PER_TOKEN, "out"])
    assert planned.plan.bytes == 4 * state * states + 2 * narrow + 4 * 3 + 8 * 4
    assert planned.plan.flops == 6 * 3 * state


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"slots": 2}, r"slots \(2\) must be at least batch \(3\)"),
        ({"h": 3}, r"hv \(4\) must be a multiple of h \(3\)"),
        ({"state_stride": 335}, r"state_stride \(335\) must be at least hv \* dk \* dv \(336\)"),
    ],
)
def test_params_that_contradict_each_other_are_refused(params, message):
    with pytest.raises(RefusedError, match=message):
        drawn(**params)


def test_simple_passes_on_the_host_at_the_edges():
    pooled = {"slots": 5, "state_stride": 401}
    edges = [
        *({"inputs": inputs} for inputs in DRAWS),
        *(pooled | each | {"indices": how} for each in SWITCHES for how in ["permuted", "padded"]),
        {"dk": 256, "dv": 3, "t": 2},
        {"t": 16, "dtype": "fp16", "l2norm": False, "scale": 1},
    ]
    simple = benchmark("gdn_mtp", "simple", (SMALL | edge for edge in edges))
    assert failures(measure("host", simple)) == []
