"""The kernels of gdn_prefill_channelwise, through the real runner."""

import pytest

from support import has_gpu
from support.cases import benchmark, failures, measure
from support.prefill import DTYPES, HARD_DECAYS, OPERATOR, SMALL, STRICT, constant

pytestmark = pytest.mark.skipif(not has_gpu(), reason="there is no GPU")

WIDE = {"batch": 2, "heads": 3, "dk": 128, "dv": 128}


def passing(shapes, dtypes=DTYPES, **settings):
    typed = [shape | {"dtype": dtype} for dtype in dtypes for shape in shapes]
    results = measure("cuda", benchmark(OPERATOR, "tuned", typed, **settings))
    assert failures(results) == []
    return results


def test_tuned_passes_at_every_hard_decay_on_both_paths_and_its_kernels_tell_which():
    results = passing([size | decay | {"t": 64} for size in (SMALL, WIDE) for decay in HARD_DECAYS])
    for result in results:
        on_hopper = any(model in result["device"] for model in ("H100", "H200", "H800", "H20"))
        path = "chunks" if on_hopper and result["params"]["dk"] == 128 else "tokens"
        assert {path in kernel["name"] for kernel in result["kernels"]} == {True}


def test_tuned_carries_the_state_at_any_length_and_over_any_number_of_strips():
    lengths = [{"t": t} for t in (1, 31, 32, 33, 63, 65, 95, 96, 97, 130, 200, 1000)]
    strips = [{"t": 200, "dv": 64}, {"t": 200, "dv": 192}, {"t": 200, "batch": 5, "heads": 31}]
    strips += [{"t": 200, "batch": 5, "heads": 9, "dv": dv} for dv in (192, 256)]
    unforgetting = [{"t": 2048, "decay_min": 1}, {"t": 2048, "decay_min": 0.999}]
    passing([WIDE | {"decay_min": 0.95} | shape for shape in lengths + strips + unforgetting])


def test_tuned_takes_keys_and_values_of_any_length():
    sizes = [(1, 1), (8, 3), (64, 33), (65, 32), (128, 100), (129, 31), (256, 256)]
    passing([WIDE | {"t": 45, "dk": dk, "dv": dv, "decay_min": 0.9} for dk, dv in sizes])


def test_tuned_meets_the_strict_gate_on_short_prompts():
    passing([SMALL | {"t": t} for t in (1, 4, 7, 31, 32, 33, 35)], ["fp32"], tolerance=STRICT)


def test_both_impls_pass_with_keys_left_as_drawn():
    shapes = [SMALL | {"t": 256, "inputs": "upstream"}, WIDE | {"t": 40, "inputs": "upstream"}]
    typed = [shape | {"dtype": dtype} for dtype in DTYPES for shape in shapes]
    both = [benchmark(OPERATOR, impl, typed) for impl in ("tuned", "simple")]
    # The state grows so fast that a few elements hold its norm, which is rightly flagged as loose.
    assert [result["verdict"] for result in measure("cuda", *both)] == ["pass"] * 8


def test_tuned_has_tolerance_to_spare_in_bf16_when_inputs_have_a_mean():
    cases = [
        (512, 0.95, "k:mean=4"),
        (1024, 1, "q:mean=4,k:mean=4"),
        (1024, 0.999, "q:mean=4,k:mean=4"),
        (1024, 0.999, "q:mean=4,v:mean=4"),
        (1024, 0.999, "q:mean=1,k:mean=1,v:mean=1"),
        (4096, 0.999, "v:mean=4"),
        (8192, 1, "q:mean=4,k:mean=4,v:mean=4"),
    ]
    shapes = [WIDE | {"t": t, "decay_min": decay, "values": values} for t, decay, values in cases]
    used = [result["accuracy"]["tolerance_used"] for result in passing(shapes, ["bf16"])]
    assert max(used) < 2 / 3, used


def test_tuned_keeps_its_precision_in_bf16_far_outside_the_range_of_fp16():
    lasting = ["v:scale=1e-25,s0:scale=1e-25", "v:scale=1e+25,s0:scale=1e+25", "s0:zeros=1"]
    lasting += ["v:scale=1e+25,s0:scale=1e-25", "s0:outlier=1e12", "beta:zeros=0.3,k:zeros=0.9"]
    # With random decays, s1 would be the remains of these: a few terms that may nearly cancel.
    transient = ["v:scale=1e-25,s0:scale=1e+25", "v:outlier=1e12"]
    shapes = [{"t": 100, "values": values, "decay_min": 0} for values in lasting]
    for decay in (1e-12, 1):
        shapes += [{"t": 100, "values": values} | constant(decay) for values in lasting + transient]
    # With no values to renew it, the state fades by many powers of two within a chunk, or slowly.
    fading = [{"t": 64} | constant(0.5), {"t": 33} | constant(0.2), {"t": 4096} | constant(1)]
    shapes += [shape | {"values": "v:zeros=1"} for shape in fading]
    # The operator's atol suits only values of about 1.
    typed = [WIDE | shape | {"dtype": "bf16"} for shape in shapes]
    results = measure("cuda", benchmark(OPERATOR, "tuned", typed, tolerance={"norm": 8e-3}))
    assert [(r["params"], r.get("message")) for r in results if r.get("verdict") != "pass"] == []


def test_tuned_keeps_the_small_elements_in_bf16_when_a_decay_erases_a_huge_one():
    huge = {"t": 64, "values": "s0:outlier=1e12"}
    shapes = [
        huge | constant(0) | {"outlier_decay": 1},
        huge | {"decay_max": 1e-6, "outlier_decay": 1, "values": "s0:outlier=1e9"},
        huge | {"decay_max": 1e-12, "outlier_decay": 0.99, "t": 33},
        huge | {"decay_min": 0.9, "values": "s0:outlier=1e12,decay:zeros=0.9"},
    ]
    # One head, so that the outlier is in the head whose last channel lasts.
    typed = [shape | {"heads": 1, "dtype": "bf16"} for shape in shapes]
    results = measure("cuda", benchmark(OPERATOR, "tuned", typed, tolerance={"norm": 8e-3}))
    assert [(r["params"], r.get("message")) for r in results if r.get("verdict") != "pass"] == []
