"""What the rules of the suite `helion` ask of a runner, as a stand-in for one sees it."""

import subprocess

import pytest

from support import BUILD, ROOT, fake_runner, json_lines
from support.command import PATIENCE_S, environment
from support.fake_nvml import FakeNvml, Gpu


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("helion")
    driver = FakeNvml(folder)
    driver.show(Gpu("GPU-a", "NVIDIA One"))
    command = [fake_runner.install(folder, BUILD), "run", ROOT / "suites/helion.jsonc", "--json"]
    done = subprocess.run(
        command, env=environment(driver.env), capture_output=True, timeout=PATIENCE_S, check=True
    )
    return json_lines(done.stdout.decode())


def settings(result):
    return result["seen"]["settings"]


def test_only_grouped_gemm_and_the_backward_passes_go_without_a_graph(results):
    for result in results:
        excepted = result["operator"] == "grouped_gemm" or result["params"].get("pass") == "bwd"
        assert settings(result)["graph"] != excepted
    plain = {result["operator"] for result in results if not settings(result)["graph"]}
    assert plain == {"grouped_gemm", "rope", "rms_norm", "layer_norm"}


def test_grouped_gemm_has_four_equal_square_groups_that_share_one_b(results):
    own = [result["params"] for result in results if result["operator"] == "grouped_gemm"]
    shapes = [[params[name] for name in ("groups", "rows", "n", "k", "shared_b")] for params in own]
    assert shapes == [[4, [n], n, n, True] for n in (128, 256, 512, 1024)]


def test_gdn_fwd_h_is_strict_at_batch_one_and_wide_from_sixteen(results):
    gates = [
        (result["params"]["batch"], settings(result)["tolerance"])
        for result in results
        if result["operator"] == "gdn_fwd_h"
    ]
    strict, wide = {"*": {"rtol": 0.1, "atol": 0.3}}, {"*": {"rtol": 0.5, "atol": 2}}
    assert gates == [(1, strict)] * 3 + [(16, wide)] * 3


@pytest.mark.parametrize("operator", ["mamba2_chunk_state", "mamba2_chunk_scan"])
def test_the_six_mamba_shapes_run_in_order_and_the_last_alone_needs_100_gb(results, operator):
    own = [result for result in results if result["operator"] == operator]
    shapes = [(result["params"]["batch"], result["params"]["t"]) for result in own]
    assert shapes == [(batch, t) for batch in (1, 64) for t in (1024, 2048, 8192)]
    assert [settings(result).get("min_free_bytes", 0) for result in own] == [0] * 5 + [100e9]


def test_every_case_has_that_projects_draw_and_gate_and_each_exception_says_why(results):
    for result in results:
        params, asked = result["params"], settings(result)
        assert params.get("inputs") == "upstream" or params["dtype"] == "fp32"
        assert "norm" not in asked["tolerance"]["*"]
        exceptions = [not asked["graph"], params.get("batch") == 16, asked.get("min_free_bytes")]
        assert len(result["rules"]) == 1 + sum(map(bool, exceptions))
