"""`kbenchd run --rank`, and the plain table's speed-ups."""

import re

import pytest

from support import json_lines, kbenchd, write_json
from support.spin_variants import write_project

# Line N of an impl's file is its time in round N, and the last line stands for later rounds.
REPORT = """echo >> rounds; for file in times/*; do
ns=$(head -n $(wc -l < rounds) $file | tail -n 1); [ $ns != crash ] || exit 9
echo '{"operator": "op", "impl": "'${file#*/}'", "median_ns": '$ns'}' >> "$KBENCH_RESULTS"; done"""


def rank(folder, *more, status=0, **times):
    for impl, each in times.items():
        write_json(folder / "times" / impl, "".join(f"{ns}\n" for ns in each))
    suite = {"benchmarks": [{"name": "mine", "command": ["sh", "-c", REPORT]}]}
    path = write_json(folder / "s.json", suite)
    return kbenchd("run", path, "--device", "host", "--rank", *more, cwd=folder, status=status)


def places(shape):
    return [(i["impl"], i.get("best_place"), i.get("worst_place")) for i in shape["impls"]]


def row_of(table, impl):
    return re.search(rf"^\w+ +{impl} .*", table, re.M)[0].split()


def test_a_winner_is_named_and_equal_impls_share_their_places(tmp_path):
    table = rank(tmp_path, a=[2000], b=[1000], c=[1001], d=[970]).stdout
    assert re.findall(r"^op +(\w) +([\d-]+) ", table, re.M) == [
        ("d", "1"),
        ("b", "2-3"),
        ("c", "2-3"),
        ("a", "4"),
    ]
    assert "2.06×" in row_of(table, "d")
    assert "baseline" in row_of(table, "a")
    assert table.endswith("\nop: winner: d\n")


def test_one_lucky_round_wins_nothing(tmp_path):
    (shape,) = json_lines(rank(tmp_path, "--json", a=[900, 1000], b=[1000], c=[1500]).stdout)
    assert (shape["outcome"], shape["winner"]) == ("tie", None)
    assert sorted(places(shape)) == [("a", 1, 2), ("b", 1, 2), ("c", 3, 3)]
    assert {i["impl"]: i["result"]["median_ns"] for i in shape["impls"]}["a"] == 1000


def test_a_drift_that_all_share_hides_no_winner(tmp_path):
    slow = [1000, 1500, 1100, 1900, 1300, 1700]
    (shape,) = json_lines(rank(tmp_path, "--json", a=slow, b=[ns / 1.03 for ns in slow]).stdout)
    assert (shape["winner"], shape["baseline"]) == ("b", "a")
    assert shape["impls"][0]["speedup"] == pytest.approx(1.03)


def test_what_thirty_rounds_cannot_tell_is_undecided_and_no_tie(tmp_path):
    (shape,) = json_lines(rank(tmp_path, "--json", a=[500, 2000] * 15, b=[1000], status=3).stdout)
    assert (shape["outcome"], shape["impls"][0]["rounds"]) == ("undecided", 30)


def test_a_script_that_fails_is_not_run_again(tmp_path):
    shapes = json_lines(rank(tmp_path, "--json", a=[1000, "crash"], b=[2000], status=1).stdout)
    assert [shape["outcome"] for shape in shapes] == ["undecided", "unranked"]
    assert (tmp_path / "rounds").read_text() == "\n\n"


def test_one_impl_is_measured_once_and_ranks_nothing(tmp_path):
    assert "no shape has two impls" in rank(tmp_path, a=[1000], status=3).stderr
    assert (tmp_path / "rounds").read_text() == "\n"


@pytest.mark.parametrize("other", [["--against", "main"], ["--profile"]])
def test_options_that_would_be_ignored_are_refused(tmp_path, other):
    assert "does not go with" in rank(tmp_path, *other, status=2).stderr


def run_variants(folder, *more, status):
    shares = {"half": 0.5, "whole": 1, "fourfold": 4, "wrong_later": 0.1}
    benchmark = {"params": {"ns": 20000}, "baseline": "whole", "min_change": "20%"}
    write_project(folder, shares, [benchmark], "host")
    return kbenchd("run", "s", "--device", "host", *more, cwd=folder, status=status)


def test_impls_take_turns_in_fresh_processes_and_one_that_is_ever_wrong_has_no_place(tmp_path):
    (shape,) = json_lines(run_variants(tmp_path, "--rank", "--json", status=1).stdout)
    assert places(shape) == [
        ("half", 1, 1),
        ("whole", 2, 2),
        ("fourfold", 3, 3),
        ("wrong_later", None, None),
    ]
    assert shape["baseline"] == "whole"
    assert shape["impls"][3]["result"]["verdict"] == "mismatch"
    rounds = {}
    for line in (tmp_path / "launched").read_text().splitlines():
        process, impl = line.split()
        rounds.setdefault(process, []).append(impl)
    first, second, third, fourth, *later = rounds.values()
    assert (second, fourth) == (first[::-1], third[::-1])
    assert later
    assert "wrong_later" not in third


def test_the_plain_table_has_speedups_over_the_baseline(tmp_path):
    table = run_variants(tmp_path, status=0).stdout
    assert "baseline" in row_of(table, "whole")
    for impl, wanted in [("half", 2), ("fourfold", 0.25)]:
        (cell,) = [cell for cell in row_of(table, impl) if cell.endswith("×")]
        assert float(cell[:-1]) == pytest.approx(wanted, rel=0.2)
    assert "speed-up" not in kbenchd("run", "smoke", "--device", "host", "--filter", "spin").stdout
