"""The kernels of rms_norm and layer_norm, through the real runner."""

import itertools

import pytest

from support import has_gpu
from support.cases import benchmark, failures, measure

pytestmark = pytest.mark.skipif(not has_gpu(), reason="there is no GPU")

OPERATORS = ["rms_norm", "layer_norm"]
DTYPES = ["fp32", "bf16", "fp16"]
DRAWS = ["zero_rows", "constant_rows", "near_300", "near_1000"]


def everywhere(impl, shapes, dtypes=DTYPES):
    """Both operators in both passes. Every case is also launched again and compared bit for bit."""
    crossed = [
        {"pass": which_pass, "dtype": dtype, "m": 37} | shape
        for shape, which_pass, dtype in itertools.product(shapes, ["fwd", "bwd"], dtypes)
    ]
    return [benchmark(name, impl, crossed, sample_time_s=0.001) for name in OPERATORS]


def failures_on_hopper(results):
    """Other GPUs have no clusters, and refuse the rows that need them."""
    return failures([each for each in results if "needs Hopper" not in each.get("message", "")])


def test_both_impls_pass_on_every_draw():
    draws = [{"inputs": inputs, "n": 1000} for inputs in DRAWS]
    assert (
        failures(measure("cuda", *everywhere("tuned", draws), *everywhere("simple", draws))) == []
    )


def test_tuned_passes_with_every_layout_where_rows_end_inside_a_warp():
    lengths = [8, 264, 1032, 2056, 4104, 8200, 16392, 32760]
    results = measure("cuda", *everywhere("tuned", [{"n": n} for n in lengths]))
    assert failures_on_hopper(results) == []


def test_tuned_passes_with_one_row_and_with_many_rounds_of_rows():
    sizes = [(1, 1024), (1, 20000), (40001, 64), (5003, 1536), (1201, 9000), (701, 32768)]
    shapes = [{"m": m, "n": n} for m, n in sizes]
    assert failures_on_hopper(measure("cuda", *everywhere("tuned", shapes, DTYPES[:2]))) == []


def test_tuned_passes_at_its_longest_rows():
    results = measure("cuda", *everywhere("tuned", [{"n": 65536}], ["bf16"]))
    assert failures_on_hopper(results) == []


def test_offsets_do_not_wrap_at_32_bits():
    shape = {"m": 2**18 + 3, "n": 8192, "dtype": "bf16"}
    shapes = [shape | {"pass": which_pass} for which_pass in ["fwd", "bwd"]]
    results = measure("cuda", benchmark("rms_norm", "tuned", shapes, repeats=1))
    if any(result.get("reason") == "memory" for result in results):
        pytest.skip("this GPU has too little free memory")
    assert failures(results) == []


@pytest.mark.parametrize(("n", "reason"), [(1001, "n (1001) is no multiple"), (65544, "not 65544")])
def test_tuned_refuses_what_it_cannot_take_and_simple_computes_it(n, reason):
    shapes = [{"n": n, "m": 3}]
    both = (each for impl in ["tuned", "simple"] for each in everywhere(impl, shapes, ["bf16"]))
    results = measure("cuda", *both)
    for result in results[:4]:
        assert (result["status"], result["reason"]) == ("skipped", "unsupported")
        assert reason in result["message"]
    assert failures(results[4:]) == []
