"""The kernels of sdpa_fp8, through the real runner."""

import importlib.util

import pytest

from support import has_gpu
from support.cases import benchmark, failures, measure

pytestmark = pytest.mark.skipif(not has_gpu(), reason="there is no GPU")

TYPES = ("bf16", "fp16", "e4m3")
HEADS = {"batch": 2, "hq": 4, "hk": 2, "has_lse": True}


def run(shapes, impl="tuned"):
    return measure("cuda", benchmark("sdpa_fp8", impl, shapes, timeout_s=5))


def outputs(result):
    return {output["name"]: output for output in result["accuracy"]["outputs"]}


def test_output_and_amax_are_the_same_with_and_without_lse_in_every_type():
    shape = HEADS | {"sq": 500, "sk": 700, "right": 0}
    results = run([shape | {"out_dtype": t, "has_lse": on} for t in TYPES for on in (False, True)])
    assert failures(results) == []
    for without, with_lse in zip(results[::2], results[1::2], strict=True):
        # Inputs are drawn alike, so any other bit would move the 17 digits of these errors.
        assert outputs(without) == {name: outputs(with_lse)[name] for name in ("o", "amax_o")}
    assert len({outputs(result)["amax_o"]["max_abs_error"] for result in results}) == 1


def test_tuned_passes_under_every_mask_at_lengths_around_its_tiles():
    lengths = [(1, 1), (3, 95), (64, 192), (129, 97), (193, 385), (1000, 130), (1100, 1300)]
    masks = [(-1, -1), (-1, 0), (0, 0), (200, 37), (300, -1)]
    shapes = [
        HEADS | {"sq": sq, "sk": sk, "left": left, "right": right}
        for sq, sk in lengths
        for left, right in masks
    ]
    assert failures(run(shapes)) == []


def test_tuned_passes_with_sharp_and_flat_scores_a_saturated_output_and_many_rounds():
    long = HEADS | {"sq": 300, "sk": 2000}
    shapes = [long | {"scale": scale} for scale in (1e-6, 0.25, 1)]
    shapes += [long | {"out_dtype": t, "out_scale": 4096} for t in TYPES]
    shapes += [HEADS | {"batch": 7, "hq": 12, "hk": 3, "sq": 700, "right": r} for r in (-1, 0)]
    assert failures(run(shapes)) == []


def test_tuned_passes_however_heads_and_queries_fall_into_tiles():
    # With 132 SMs, the last round's tiles are split in three, in two, and not at all.
    shapes = [{"hq": heads, "sq": 380, "sk": 500} for heads in (70, 95, 110)]
    # The consumers of one tile see different keys, or none.
    shapes += [{"hq": 3, "sq": 1500, "sk": 900, "left": 40, "right": 0}]
    shapes += [{"batch": 3, "hq": 14, "hk": 2, "sq": 330, "left": 100, "right": 10}]
    # The key heads do not fit in L2 together, and the last section is a short one.
    shapes += [{"hq": 7, "sq": 70, "sk": 30000}]
    assert failures(run([shape | {"has_lse": True} for shape in shapes])) == []


def test_tuned_holds_its_tolerance_at_every_length_where_v_has_a_mean():
    lengths = (2112, 2113, 2209, 4608, 16384, 65536, 2**20)
    shapes = [{"hq": 1, "sq": 8, "sk": sk} for sk in lengths]
    shapes += [HEADS | {"sq": 40, "sk": 9000, "scale": 1, "right": 0}]  # shifts fall after a spill
    shapes += [{"hq": 40, "hk": 2, "sq": 2500, "right": 0}]  # a block takes several tiles
    means = ("v:mean=1", "v:mean=-4")
    for result in run([shape | {"values": mean} for shape in shapes for mean in means]):
        # Without a mask every output is close to the mean, which a constant would match too.
        assert result["verdict"] in ("pass", "unchecked"), result
        o = outputs(result)["o"]
        assert o["norm_error"] <= o["tolerance"]["norm"], result


def test_amax_is_checked_against_all_of_o_where_rows_are_sampled():
    shape = {"hq": 2, "sq": 8000, "right": 0, "has_lse": True}
    results = run([shape | {"out_dtype": t} for t in TYPES] + [{"hq": 1, "sq": 64, "sk": 65536}])
    assert failures(results) == []
    assert all(outputs(result)["o"]["checked_share"] < 1 for result in results[:3])


def test_simple_passes_with_amax_s_and_keys_that_take_several_teams():
    shape = HEADS | {"sq": 40, "d": 40, "right": 0, "has_amax_s": True}
    assert failures(run([shape | {"sk": sk} for sk in (30, 5000)], "simple")) == []


def test_what_cannot_run_is_skipped_with_the_reason_and_both_numbers():
    deep, short, amax_s = measure(
        "cuda",
        benchmark("sdpa_fp8", "nine_stages", [{}]),
        benchmark("sdpa_fp8", "tuned", [{"d": 64}, {"has_amax_s": True}]),
    )
    assert (deep["status"], deep["reason"]) == ("skipped", "shared_memory")
    assert (deep["needed_bytes"], deep["limit_bytes"]) == (320512, 232448)
    assert all(str(deep[field]) in deep["message"] for field in ("needed_bytes", "limit_bytes"))
    assert (short["reason"], amax_s["reason"]) == ("unsupported", "unsupported")
    assert ["64" in short["message"], "amax_s" in amax_s["message"]] == [True, True]


@pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="PyTorch is not installed")
def test_the_peer_passes_with_grouped_heads():
    shapes = [{"hq": 4, "hk": 2, "sq": 512, "right": right} for right in (-1, 0)]
    assert failures(measure("cuda", benchmark("sdpa_fp8", "cudnn_bf16", shapes))) == []
