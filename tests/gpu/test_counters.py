"""Code hashes and hardware counters of a kernel whose traffic is known."""

import pytest

from support import json_lines, kbenchd, write_json

ROWS, COLUMNS = 4096, 4096


def test_the_hash_repeats_and_the_counters_show_the_bytes_that_a_kernel_reads(tmp_path):
    benchmark = {"operator": "rms_norm", "impls": ["tuned"], "params": {"m": ROWS, "n": COLUMNS}}
    suite = write_json(tmp_path / "suite.json", {"benchmarks": [benchmark]})
    (plain,) = json_lines(kbenchd("run", suite, "--json", status=0).stdout)
    (counted,) = json_lines(kbenchd("run", suite, "--json", "--counters", status=0).stdout)
    hashes = [[kernel["code_hash"] for kernel in one["kernels"]] for one in (plain, counted)]
    assert hashes[0] == hashes[1]
    assert "counters" not in plain
    if "counters_error" in counted:
        pytest.skip(counted["counters_error"])
    # It reads its input once, and writes as much.
    moved_bytes = 1e3 * counted["tb_per_s"] * counted["median_ns"]
    assert counted["counters"]["dram_read_bytes"] == pytest.approx(moved_bytes / 2, rel=0.1)
