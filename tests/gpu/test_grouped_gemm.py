"""The kernels of grouped_gemm, through the real runner."""

import pytest

from support import has_gpu
from support.cases import benchmark, failures, measure

pytestmark = pytest.mark.skipif(not has_gpu(), reason="there is no GPU")


def grouped(rows, n, k, **params):
    return {"groups": len(rows), "rows": rows, "n": n, "k": k} | params


def tuned(shapes):
    return measure("cuda", benchmark("grouped_gemm", "tuned", shapes, timeout_s=5))


# Each has empty groups first, in the middle and last, a group of one row, boundaries inside a tile,
# and an n that is no multiple of the tile. The last has an odd number of tiles, several for each
# block, and a group of more than one band.
TILED = {
    "64x64": ([0, 70, 1, 0, 0, 129, 64, 0], 200),
    "64x128": ([0, 300, 1, 0, 0, 333, 64, 0], 840),
    "128x256": ([0, 3400, 1, 0, 0, 1400, 250, 0], 3800),
}


def test_each_tile_passes_with_empty_one_row_and_uneven_groups():
    variants = [{"k": 712}, {"k": 8}, {"k": 256, "dtype": "fp16"}, {"k": 320, "shared_b": True}]
    results = tuned([grouped(*shape, **more) for shape in TILED.values() for more in variants])
    assert failures(results) == []
    assert [result["config"]["tile"] for result in results[:: len(variants)]] == list(TILED)


def test_tuned_passes_from_one_row_to_the_most_groups():
    shapes = [
        grouped([1], 8, 8),
        grouped([0] * 70 + [5], 64, 64),
        grouped([group * 7 % 5 for group in range(512)], 136, 200),
        grouped([group * 37 % 400 for group in range(65)], 1024, 136),
        grouped([20000, 9000], 64, 1096),
        grouped([3000, 15, 2100], 2056, 12296),  # long enough for the clusters to be paced
        grouped([1024] * 4, 1024, 1024, shared_b=True, inputs="upstream"),
    ]
    assert failures(tuned(shapes)) == []


def test_tuned_passes_where_b_and_c_have_more_than_2_to_the_31_elements():
    shapes = [grouped([0] * 32 + [100], 8192, 8192), grouped([20000, 13000], 65536, 16)]
    assert failures(tuned(shapes)) == []


def test_shapes_that_tuned_refuses_with_the_reason_pass_with_simple():
    shapes = [grouped([9, 0, 30], 100, 64), grouped([9, 0, 30], 64, 33)]
    both = [benchmark("grouped_gemm", impl, shapes) for impl in ("tuned", "simple")]
    results = measure("cuda", *both)
    assert [result["reason"] for result in results[:2]] == ["unsupported"] * 2
    assert ["100" in results[0]["message"], "33" in results[1]["message"]] == [True, True]
    assert failures(results[2:]) == []


def test_the_peers_agree_with_the_reference():
    shapes = [grouped([70, 0, 1, 129], 200, 136, shared_b=shared) for shared in (False, True)]
    peers = ("torch", "torch_transposed", "cublas")
    results = measure("cuda", *(benchmark("grouped_gemm", peer, shapes) for peer in peers))
    if all(result["status"] == "skipped" for result in results):
        pytest.skip(results[0]["message"])
    assert failures(results) == []
