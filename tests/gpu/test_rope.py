"""The kernels of rope, through the real runner."""

import pytest

from support import has_gpu
from support.cases import benchmark, failures, measure

pytestmark = pytest.mark.skipif(not has_gpu(), reason="there is no GPU")

PASSES = ["fwd", "bwd"]
DTYPES = ["bf16", "fp16", "fp32"]


def in_every_form(impl, shapes):
    crossed = (
        {"pass": direction, "dtype": dtype, "tables": "uniform"} | shape
        for shape in shapes
        for direction in PASSES
        for dtype in DTYPES
    )
    return benchmark("rope", impl, crossed)


def test_both_impls_pass_inside_a_graph_on_real_angles():
    shapes = [{"tables": "angles", "t": 300, "d": 64}]
    results = measure("cuda", in_every_form("tuned", shapes), in_every_form("simple", shapes))
    assert failures(results) == []
    assert {result["timing"] for result in results} == {"cupti-cold-graph"}


def test_tuned_passes_at_ragged_sizes_with_unequal_halves():
    shapes = [
        {"hq": 1, "hk": 1, "t": 1, "d": 2},
        {"batch": 3, "hq": 5, "hk": 2, "t": 37, "d": 80},
        {"batch": 2, "hq": 7, "hk": 4, "t": 129, "d": 6},
        {"batch": 2, "hq": 3, "hk": 6, "t": 33, "d": 24},
        {"hq": 2, "hk": 1, "t": 3, "d": 4096},
        {"batch": 65535, "hq": 2, "hk": 1, "t": 1, "d": 16},
        {"batch": 2, "hq": 13, "hk": 4, "t": 2051, "d": 256},
    ]
    assert failures(measure("cuda", in_every_form("tuned", shapes))) == []


def test_offsets_do_not_wrap_at_32_bits():
    results = measure("cuda", benchmark("rope", "tuned", [{"hq": 513, "hk": 1, "t": 32768}]))
    if results[0].get("reason") == "memory":
        pytest.skip("this GPU has too little free memory")
    assert failures(results) == []


def test_tuned_refuses_a_head_of_two_to_the_31_elements():
    shape = {"hq": 1, "hk": 1, "t": 2**22, "d": 512}
    (result,) = measure("cuda", benchmark("rope", "tuned", [shape]))
    assert (result["status"], result["reason"]) == ("skipped", "unsupported")
    assert "t * d below 2^31" in result["message"]
