"""The kernels of the two Mamba-2 operators, through the real runner and the service."""

import pytest

from support import has_gpu
from support.cases import benchmark, failures, measure
from support.runner import flags

pytestmark = pytest.mark.skipif(not has_gpu(), reason="there is no GPU")

STATE, SCAN = "mamba2_chunk_state", "mamba2_chunk_scan"
SMALL = {"heads": 12, "t": 512}
SIX_SHAPES = [{"batch": batch, "t": t} for batch in [1, 64] for t in [1024, 2048, 8192]]


def in_both(impl, shapes):
    return [benchmark(operator, impl, shapes) for operator in [STATE, SCAN]]


def skip_unless_runnable(results):
    for result in results:
        if "needs a Hopper GPU" in result.get("message", ""):
            pytest.skip(result["message"])
    return results


def assert_pass_wholly(*benchmarks):
    results = skip_unless_runnable(measure("cuda", *benchmarks))
    assert failures(results) == []
    assert {result["accuracy"]["checked_share"] for result in results} == {1}


def test_both_impls_pass_on_every_draw_in_both_dtypes():
    """Above the diagonal, the exponents of `upstream` overflow fp32."""
    common = ["normal", "upstream"]
    draws = {
        STATE: common,
        SCAN: [*common, "only_prev", "only_cb", "only_skip", "nan_above_diagonal"],
    }
    assert_pass_wholly(
        *(
            benchmark(operator, impl, (SMALL | {"inputs": each, "dtype": dtype} for each in inputs))
            for operator, inputs in draws.items()
            for impl, dtype in [("tuned", "fp16"), ("tuned", "bf16"), ("simple", "fp16")]
        )
    )


def test_tuned_passes_with_any_grouping_of_heads_and_sizes_smaller_than_its_tile():
    groupings = [
        {"heads": 1, "t": 256},
        {"heads": 7, "batch": 5, "t": 5120},
        {"heads": 18, "groups": 3, "batch": 3, "t": 3328},
        {"heads": 5, "groups": 5, "batch": 7, "t": 5120},
        {"heads": 80, "groups": 2, "batch": 3},
    ]
    sizes = [
        SMALL | {"chunk": 128, "n": 64, "p": 32},
        SMALL | {"chunk": 200, "t": 600, "p": 40, "n": 72, "groups": 2, "batch": 9},
        SMALL | {"chunk": 8, "p": 8, "n": 8, "batch": 30, "inputs": "upstream"},
    ]
    assert_pass_wholly(*in_both("tuned", groupings + sizes))


def test_tuned_refuses_what_it_cannot_take_and_simple_computes_it():
    reasons = {
        "chunk in multiples of 8 up to 256, not 512": SMALL | {"chunk": 512},
        "chunk in multiples of 8 up to 256, not 4": SMALL | {"chunk": 4},
        "p in multiples of 8 up to 64, not 128": SMALL | {"p": 128},
        "n in multiples of 8 up to 128, not 20": SMALL | {"n": 20},
    }
    shapes = list(reasons.values())
    results = measure("cuda", *in_both("tuned", shapes), *in_both("simple", shapes))
    for result, reason in zip(results, [*reasons] * 2, strict=False):
        assert (result["status"], result["reason"]) == ("skipped", "unsupported")
        assert reason in result["message"]
    assert failures(results[2 * len(reasons) :]) == []


def served(serve, operator, shapes, **device):
    """The results from a new service, and so from a new runner."""
    suite = {"name": "shapes", "benchmarks": [benchmark(operator, "tuned", shapes)]}
    config = {"devices": [{"id": "gpu", "kind": "cuda", **device}]}
    service = serve(config=config, suites={"shapes": suite})
    return skip_unless_runnable(service.results(service.run("shapes")["id"]))


@pytest.mark.parametrize("operator", [STATE, SCAN])
def test_the_largest_shape_is_as_fast_after_the_other_five_as_alone(serve, operator):
    """Its x has 2^31 elements, so its offsets in bytes need 64 bits."""
    (alone,) = served(serve, operator, SIX_SHAPES[-1:])
    if alone.get("reason") == "memory":
        pytest.skip(alone["message"])
    in_order = served(serve, operator, SIX_SHAPES)
    assert [
        {name: each["params"][name] for name in ["batch", "t"]} for each in in_order
    ] == SIX_SHAPES
    assert failures([alone, *in_order]) == []
    assert not any("leak" in flags(result) for result in in_order)
    assert in_order[-1]["median_ns"] == pytest.approx(alone["median_ns"], rel=0.05)


@pytest.mark.parametrize("operator", [STATE, SCAN])
def test_a_memory_limit_below_its_need_skips_the_largest_shape_alone(serve, operator):
    *five, largest, after = served(serve, operator, [*SIX_SHAPES, SMALL], memory_limit="5 GB")
    assert failures([*five, after]) == []
    assert (largest["status"], largest["reason"]) == ("skipped", "memory")
    assert largest["needed_bytes"] > 5e9 >= largest["free_bytes"]
