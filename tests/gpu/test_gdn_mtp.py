"""The kernels of gdn_mtp, through the real runner."""

import itertools

import pytest

from support import has_gpu
from support.cases import benchmark, failures, measure

pytestmark = pytest.mark.skipif(not has_gpu(), reason="there is no GPU")

DRAWS = ["small_gates", "zero_q", "zero_k", "tiny_keys", "gates_near_20", "gates_at_100"]
SLOT_ELEMENTS = 32 * 128 * 128
# More than twice what L2 holds, so that the prefetching kernels are chosen.
LARGE = {"batch": 67}


def with_all_switches(impl, shapes):
    crossed = (
        {"batch": 2, "cache_states": cache, "update_state": update} | shape
        for shape in shapes
        for cache, update in itertools.product([True, False], repeat=2)
    )
    return benchmark("gdn_mtp", impl, crossed)


def test_tuned_passes_on_every_draw():
    draws = [{"inputs": inputs, "t": 8} for inputs in DRAWS]
    assert failures(measure("cuda", with_all_switches("tuned", draws))) == []


def test_tuned_passes_with_every_tiling_in_both_dtypes():
    tilings = [{"batch": 1}, {"batch": 9}, LARGE, {"dk": 64, "dv": 256}, {"dk": 256, "dv": 64}]
    shapes = [tiling | {"dtype": dtype, "t": 3} for tiling in tilings for dtype in ["bf16", "fp16"]]
    assert failures(measure("cuda", with_all_switches("tuned", shapes))) == []


def test_tuned_passes_at_ragged_sizes_and_any_number_of_tokens():
    shapes = [
        *({"t": t, "h": 2, "hv": 6} for t in [1, 2, 5, 7, 9, 16]),
        {"dk": 4, "dv": 1},
        {"dk": 100, "dv": 37, "t": 16},
        {"dk": 132, "dv": 260, "t": 16, "h": 1, "hv": 1},
        {"h": 1, "hv": 2, "dk": 8, "dv": 8, "batch": 4099, "t": 2},
        {"l2norm": False, "scale": 1, "t": 8},
    ]
    assert failures(measure("cuda", with_all_switches("tuned", shapes))) == []


@pytest.mark.parametrize("indices", ["permuted", "padded"])
def test_sequences_find_their_slots_in_a_larger_strided_pool(indices):
    pool = {"indices": indices, "batch": 5, "slots": 9, "state_stride": SLOT_ELEMENTS + 4100}
    tuned = with_all_switches("tuned", [pool, pool | LARGE | {"slots": 70}, pool | {"dv": 37}])
    assert failures(measure("cuda", tuned, with_all_switches("simple", [pool]))) == []


def test_offsets_into_the_pool_and_the_cache_do_not_wrap_at_32_bits():
    shapes = [
        {"slots": 4100, "indices": "permuted", "cache_states": True, "update_state": False},
        {"batch": 3, "state_stride": 2**30 + 4, "cache_states": False},
        {"batch": 513, "t": 8, "update_state": False},
    ]
    results = measure("cuda", benchmark("gdn_mtp", "tuned", shapes))
    if any(result.get("reason") == "memory" for result in results):
        pytest.skip("this GPU has too little free memory")
    assert failures(results) == []


def test_tuned_refuses_what_it_cannot_take():
    reasons = {
        "dk up to 256, not 260": {"dk": 260},
        "batch * t * hv below 2^31": {"batch": 32768, "t": 16, "hv": 4096, "dk": 4, "dv": 1},
        "dk (127)": {"dk": 127},
        f"state_stride ({SLOT_ELEMENTS + 2})": {"state_stride": SLOT_ELEMENTS + 2},
    }
    results = measure("cuda", benchmark("gdn_mtp", "tuned", reasons.values()))
    for result, reason in zip(results, reasons, strict=True):
        assert (result["status"], result["reason"]) == ("skipped", "unsupported")
        assert reason in result["message"]
