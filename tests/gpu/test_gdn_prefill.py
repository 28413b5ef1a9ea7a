"""The kernels of gdn_prefill_channelwise, through the real runner."""

import pytest

from support import has_gpu
from support.cases import benchmark, failures, measure
from support.prefill import DTYPES, HARD_DECAYS, OPERATOR, SMALL, STRICT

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
