"""`kbenchd run --rank` on kernels of known length."""

from support import json_lines, kbenchd
from support.spin_variants import write_project

EQUAL = [f"v{number}" for number in range(8)]


def write_variants(folder):
    benchmarks = [{"params": {"ns": 20000}, "impls": EQUAL}, {"params": {"ns": 40000}}]
    write_project(folder, dict.fromkeys(EQUAL, 1) | {"quick": 1 / 1.03}, benchmarks, "cuda")


def test_equal_kernels_tie_and_one_that_is_3_percent_faster_wins(tmp_path):
    write_variants(tmp_path)
    done = kbenchd("run", "s", "--rank", "--json", cwd=tmp_path, status=0)
    equal, unequal = json_lines(done.stdout)
    assert (equal["outcome"], unequal["winner"]) == ("tie", "quick")
    assert {impl["best_place"] for impl in equal["impls"]} == {1}
