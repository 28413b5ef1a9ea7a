"""The kernels of attention_bwd, through the real runner."""

import importlib.util

import pytest

from support import has_gpu
from support.cases import benchmark, failures, measure

pytestmark = pytest.mark.skipif(not has_gpu(), reason="there is no GPU")

HEADS = {"batch": 2, "hq": 6}
MASKS = [{}, {"right": 0}, {"left": 200, "right": 70}]
# More items than any GPU has SMs, so that each block takes several.
MANY = {"batch": 5, "hq": 12, "sq": 700, "sk": 900}
# The mask reaches past the last block of keys: a kernel that miscounts its turns hangs on these.
UNEVEN = [
    {"sq": 113, "sk": 256, "right": 0},
    {"sq": 49, "sk": 128, "right": 0},
    {"sq": 1023, "sk": 1024, "right": 0},
    {"sq": 1000, "sk": 2048, "right": 0},
    {"sq": 1024, "sk": 1024, "right": 1},
    {"sq": 4224, "sk": 4224, "right": 129},
    {"sq": 4160, "sk": 4160, "right": 65},
    {"sq": 512, "sk": 512, "left": 100},
]


def cases(impl, shapes, **settings):
    return benchmark("attention_bwd", impl, shapes, **{"timeout_s": 10} | settings)


def tuned(shapes, **settings):
    return measure("cuda", cases("tuned", shapes, **settings))


def test_tuned_passes_with_every_mask_width_and_grouping():
    shapes = [
        MANY | mask | {"d": d, "hk": hk} for d in (128, 64) for hk in (12, 4) for mask in MASKS
    ]
    assert failures(tuned(shapes)) == []


def test_a_free_order_passes_where_only_some_shares_of_a_sum_may_change_places():
    free = MANY | {"hk": 4, "deterministic": False}
    assert failures(tuned([free | mask | {"d": d} for d in (128, 64) for mask in MASKS])) == []


def test_a_free_order_passes_but_fails_the_check_if_it_claims_to_repeat():
    shapes = [MANY | {"hk": hk, "right": 0} for hk in (12, 1)]
    free = cases("tuned", [shape | {"deterministic": False} for shape in shapes])
    results = measure("cuda", free, cases("unordered", shapes, repeats=1000))
    assert failures(results[:2]) == []
    assert [result.get("verdict") for result in results[2:]] == ["nondeterministic"] * 2


def test_the_gpus_forward_pass_and_reference_agree_with_the_plain_loops():
    widths = [{"d": 64}, {"d": 192, "dv": 128}, {"d": 40, "dv": 200}]
    shape = {"hq": 4, "hk": 2, "sq": 150, "sk": 70}
    shapes = [shape | width | mask for width, mask in zip(widths, MASKS, strict=True)]
    assert failures(measure("cuda", cases("simple", shapes))) == []


def test_tuned_passes_with_blind_queries_unseen_keys_single_keys_and_a_sharp_softmax():
    edges = [
        {"sq": 500, "sk": 130, "right": 0},
        {"sq": 70, "sk": 900, "left": 50},
        {"sq": 1, "sk": 300},
        {"sq": 300, "sk": 1},
        {"sq": 300, "sk": 300, "left": 0, "right": 0},
        {"sq": 300, "sk": 300, "scale": 0.5},
    ]
    layouts = [{"d": d, "hk": hk} for d in (128, 64) for hk in (6, 2)]
    assert failures(tuned([HEADS | edge | layout for edge in edges for layout in layouts])) == []


def test_tuned_passes_at_both_ends_of_the_scales_range():
    """It adds lse / scale to the scores: a huge term at one end, a precise one at the other."""
    shape = HEADS | {"hk": 6, "sq": 300, "sk": 200, "right": 0}
    shapes = [shape | {"scale": scale, "d": d} for scale in (1e-6, 1) for d in (128, 64)]
    assert failures(tuned(shapes)) == []


def test_tuned_passes_where_a_large_mean_cancels_in_the_gradients():
    """With ds rounded to bf16, a mean of 4 in k costs grad_q a norm error of 7e-3."""
    shapes = [
        MANY | mask | {"d": d, "hk": hk, "deterministic": hk == 12, "values": "q:mean=4,k:mean=4"}
        for d in (128, 64)
        for hk in (12, 4)
        for mask in MASKS
    ]
    assert failures(tuned(shapes)) == []


def test_tuned_passes_with_a_mean_in_each_input_and_in_all():
    inputs = ["q", "k", "v", "dout"]
    values = [f"{name}:mean=16" for name in inputs] + ["k:mean=1", "k:mean=-3"]
    values += [",".join(f"{name}:mean={mean}" for name in inputs) for mean in (1, 4, 16)]
    shape = HEADS | {"hk": 2, "sq": 300, "sk": 400, "right": 0}
    shapes = [shape | {"d": d, "values": each} for d in (128, 64) for each in values]
    assert failures(tuned(shapes)) == []


def test_tuned_finds_a_mean_beside_one_long_token():
    """With so few keys the outlier is nearly always in a sampled token."""
    shape = {"hq": 1, "hk": 1, "values": "k:mean=8,k:outlier=1000"}
    shapes = [shape | {"sq": 64, "sk": sk, "d": d} for sk in (3, 4, 5) for d in (128, 64)]
    shapes += [shape | {"sq": 64, "sk": 4, "d": 64, "values": "k:mean=8,k:outlier=10000"}]
    assert failures(tuned(shapes)) == []


def test_tuned_finds_a_mean_whose_square_is_outside_the_range_of_fp32():
    values = ["k:mean=8,k:scale=1e-25", "k:mean=8,k:scale=1e19,q:scale=1e-19"]
    shape = {"hq": 2, "hk": 1, "sq": 256, "sk": 256}
    shapes = [shape | {"d": d, "values": each} for d in (128, 64) for each in values]
    assert failures(tuned(shapes)) == []


def test_the_forward_pass_is_accepted_where_means_make_lse_too_large_for_three_decimals():
    shape = {"hq": 2, "hk": 1, "sq": 256, "sk": 256, "scale": 1}
    assert failures(tuned([shape | {"values": "q:mean=16,k:mean=16,v:mean=16"}])) == []


def test_gradients_repeat_bit_for_bit_where_only_some_heads_split_ds():
    """This mean is at the threshold, so chance puts a head on either side of it."""
    shape = MANY | {"hk": 4, "values": "q:mean=1.05"}
    shapes = [shape | mask | {"d": d} for d in (128, 64) for mask in MASKS]
    assert failures(tuned(shapes, repeats=300, timeout_s=60)) == []


def test_widths_that_tuned_cannot_take_are_refused_with_the_reason():
    results = tuned([{"d": 96}, {"d": 192, "dv": 128}, {"dv": 64}])
    assert [result["reason"] for result in results] == ["unsupported"] * 3
    assert "not 192 and 128" in results[1]["message"]


@pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="there is no PyTorch")
def test_pytorchs_kernels_pass_the_same_checks():
    shape = HEADS | {"hk": 2, "sq": 384, "sk": 384}
    flash = cases("flash", [shape | mask for mask in MASKS], timeout_s=60)
    free = [shape | mask | {"deterministic": False} for mask in MASKS[:2]]
    assert failures(measure("cuda", flash, cases("cudnn", free, timeout_s=60))) == []


def test_all_three_gradients_repeat_bit_for_bit_over_1000_launches():
    layouts = [{"hk": 12}, {"hk": 3}, {"hk": 3, "d": 64}]
    masked = [MANY | mask | layout for mask in MASKS for layout in layouts]
    uneven = [HEADS | shape | {"hk": 3} for shape in UNEVEN]
    assert failures(tuned(masked + uneven, repeats=1000, timeout_s=60)) == []
