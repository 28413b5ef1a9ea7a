"""The kernels of gdn_decode, and of its floor, through the real runner."""

import pytest

from support import has_gpu
from support.cases import benchmark, failures, measure

pytestmark = pytest.mark.skipif(not has_gpu(), reason="there is no GPU")

LAYOUTS = ["vk", "kv"]
DRAWS = ["small_gates", "zero_q", "zero_k", "tiny_keys", "gates_near_20", "gates_at_100"]
ROW_ELEMENTS = 32 * 128 * 128
# More than twice what L2 holds, so that the prefetching kernels are chosen.
LARGE = {"batch": 67}


def in_both_layouts(impl, shapes):
    crossed = ({"batch": 3, "layout": layout} | shape for shape in shapes for layout in LAYOUTS)
    return benchmark("gdn_decode", impl, crossed)


def test_both_impls_pass_on_every_draw():
    draws = [{"inputs": inputs} for inputs in DRAWS]
    tuned, simple = in_both_layouts("tuned", draws), in_both_layouts("simple", draws)
    assert failures(measure("cuda", tuned, simple)) == []


def test_tuned_passes_with_every_tiling_in_both_dtypes():
    tilings = [{"batch": 1}, LARGE, {"dk": 64, "dv": 256}, {"dk": 256, "dv": 64}]
    shapes = [tiling | {"dtype": dtype} for tiling in tilings for dtype in ["bf16", "fp16"]]
    assert failures(measure("cuda", in_both_layouts("tuned", shapes))) == []


def test_tuned_passes_at_ragged_sizes_odd_groups_and_without_the_norm():
    shapes = [
        {"dk": 4, "dv": 4},
        {"dk": 100, "dv": 36},
        {"dk": 132, "dv": 260},
        {"dv": 256},
        {"h": 5, "hv": 35},
        {"h": 1, "hv": 1},
        {"h": 3, "hv": 3, "batch": 401},
        {"h": 1, "hv": 2, "dk": 8, "dv": 8, "batch": 65535},
        {"l2norm": False, "scale": 1},
    ]
    odd_rows = benchmark("gdn_decode", "tuned", [{"layout": "vk", "dk": 12, "dv": 37}])
    assert failures(measure("cuda", in_both_layouts("tuned", shapes), odd_rows)) == []


def test_a_state_may_be_a_strided_view_of_a_pool():
    padded = {"state_stride": ROW_ELEMENTS + 4100}
    tuned = in_both_layouts("tuned", [padded, padded | LARGE, padded | {"dk": 96}])
    simple = in_both_layouts("simple", [{"state_stride": ROW_ELEMENTS + 1}])
    assert failures(measure("cuda", tuned, simple)) == []


def test_offsets_into_the_pool_do_not_wrap_at_32_bits():
    results = measure("cuda", in_both_layouts("tuned", [{"state_stride": 2**30 + 4}]))
    if any(result.get("reason") == "memory" for result in results):
        pytest.skip("this GPU has too little free memory")
    assert failures(results) == []


def test_tuned_refuses_what_it_cannot_take_and_simple_computes_it():
    reasons = {
        "dk up to 256, not 260": {"dk": 260},
        "dk (127)": {"dk": 127},
        "dv (37)": {"dv": 37, "layout": "kv"},
        f"state_stride ({ROW_ELEMENTS + 2})": {"state_stride": ROW_ELEMENTS + 2},
    }
    both = (benchmark("gdn_decode", impl, reasons.values()) for impl in ["tuned", "simple"])
    results = measure("cuda", *both)
    for result, reason in zip(results, reasons, strict=False):
        assert (result["status"], result["reason"]) == ("skipped", "unsupported")
        assert reason in result["message"]
    assert failures(results[len(reasons) :]) == []


def test_the_floor_rewrites_buffers_that_end_inside_a_block():
    sizes = [{"bytes": size} for size in [16, 2**20 + 4112, 2**22 + 16]]
    assert failures(measure("cuda", benchmark("rewrite", "tuned", sizes))) == []
