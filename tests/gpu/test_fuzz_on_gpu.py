"""`kbenchd fuzz` finds the faults that kernels tend to have, and Triton's TF32 is named."""

import importlib.util

import pytest

from support import has_gpu
from support.fuzzing import on_suite, python_project

pytestmark = pytest.mark.skipif(not has_gpu(), reason="there is no GPU")
needs_triton = pytest.mark.skipif(not importlib.util.find_spec("triton"), reason="no Triton")


def test_the_unguarded_prefill_s_nan_is_found_from_ordinary_decays(tmp_path):
    params = {"t": 512, "decay_min": 0.9}
    prefill = {"operator": "gdn_prefill_channelwise", "impls": ["unguarded"], "params": params}
    (report,) = on_suite("fuzz", tmp_path, [prefill], "--seed", 1, status=1)
    assert report["passed"] > 0
    (result,) = on_suite("run", tmp_path, [report["fault"]["row"]], status=1)
    assert result["verdict"] == "nonfinite"


@needs_triton
def test_a_softmax_without_its_maximum_and_a_lost_remainder_tile_are_found(tmp_path):
    python_project(tmp_path, "fragile.py", "gpu_fragile.py")
    broken = [
        {"operator": "softmax", "impls": ["triton_no_maximum"]},
        {"operator": "product", "impls": ["triton_no_remainder"]},
    ]
    found = on_suite("fuzz", tmp_path, broken, "--seed", 1, status=1)
    product, softmax = sorted(found, key=lambda report: report["operator"])
    assert product["fault"]["params"]["k"] % 32
    assert softmax["fault"]["params"]["values"].startswith("x:")


@needs_triton
def test_triton_s_default_precision_is_named(tmp_path):
    python_project(tmp_path, "fragile.py", "gpu_fragile.py")
    tf32 = {"operator": "product", "impls": ["triton_tf32"], "sample_time_s": 0.01}
    (result,) = on_suite("run", tmp_path, [tf32], status=1)
    assert "rounding to TF32" in result["message"]
    assert "norm=0.003" in result["message"]
    on_suite("run", tmp_path, [tf32 | {"tolerance": {"norm": 0.003}}], status=0)
