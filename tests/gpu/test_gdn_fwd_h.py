"""The kernels of gdn_fwd_h, through the real runner."""

import pytest

from support import has_gpu
from support.cases import benchmark, failures, measure

pytestmark = pytest.mark.skipif(not has_gpu(), reason="there is no GPU")

# More strips than any GPU has SMs, so that they are paired.
MANY = {"batch": 5, "heads": 15, "dv": 256}


def tuned(shapes):
    return measure("cuda", benchmark("gdn_fwd_h", "tuned", shapes))


def test_tuned_passes_with_every_key_length_alone_and_paired():
    few = {"batch": 2, "heads": 3, "dv": 192}
    shapes = [size | {"dk": dk, "t": 400} for dk in (64, 128, 256) for size in (few, MANY)]
    assert failures(tuned(shapes)) == []


def test_tuned_passes_with_one_chunk_a_ragged_last_one_and_long_chunks():
    lengths = [{"t": t} for t in (1, 63, 64, 65, 129)]
    chunks = [{"t": 700, "chunk": chunk, "dk": 64} for chunk in (128, 192, 256)]
    assert failures(tuned([{"batch": 2, "dv": 64} | shape for shape in lengths + chunks])) == []


def test_both_impls_pass_where_the_summed_decay_falls_to_thousands():
    shapes = [{"t": 4096, "heads": 1, "dk": 128, "dv": 64, "inputs": "upstream"}]
    both = [benchmark("gdn_fwd_h", impl, shapes) for impl in ("tuned", "simple")]
    assert failures(measure("cuda", *both)) == []


def test_shapes_that_tuned_cannot_take_are_refused_with_the_reason():
    results = tuned([{"dk": 96}, {"dv": 100}, {"chunk": 32}])
    assert [result["reason"] for result in results] == ["unsupported"] * 3
    assert ["96" in results[0]["message"], "100" in results[1]["message"]] == [True, True]
