"""Benchmarks that are a command and the file that it writes."""

import pytest

from support import json_lines, kbenchd, write_json

TABLE = "printf 'operator,median_ns\\ngemm,1500\\nnorm,20\\n' > out.csv"
LINE = """echo '{"operator": "early", "median_ns": 5}' >> "$KBENCH_RESULTS" """


def script(line, **settings):
    return {"benchmarks": [{"name": "mine", "command": ["sh", "-c", line], **settings}]}


def run_here(folder, suite, status):
    path = write_json(folder / "s.json", suite)
    done = kbenchd("run", path, "--device", "host", "--json", cwd=folder, status=status)
    return json_lines(done.stdout)


@pytest.mark.parametrize(("line", "results"), [(TABLE, "out.csv"), (f"{TABLE}; cat out.csv", "-")])
def test_a_scripts_table_becomes_results_of_its_device(tmp_path, line, results):
    found = run_here(tmp_path, script(line, results=results, min_change="2%"), status=0)
    assert [(r["operator"], r["median_ns"]) for r in found] == [("gemm", 1500), ("norm", 20)]
    assert {(r["device_id"], r["script"], r["min_change"]) for r in found} == {
        ("host", "mine", 0.02)
    }


def test_a_suite_gives_roles_to_the_columns_of_a_scripts_table(tmp_path):
    columns = {"k": "operator", "t": "value:us", "good": "verdict"}
    suite = script("printf 'k,t,good\\nscan,7,no\\n'", results="-", columns=columns)
    (result,) = run_here(tmp_path, suite, status=1)
    assert (result["operator"], result["median_ns"]) == ("scan", 7000)
    assert result["verdict"] == "mismatch"


@pytest.mark.parametrize(
    ("line", "reason", "cause"),
    [
        (f"{TABLE}; echo oops >&2; exit 3", "exception", "oops"),
        ("kill -SEGV $$", "crash", "SIGSEGV"),
        ("true", "exception", "did not write out.csv"),
        (": > out.csv", "exception", "cannot read out.csv"),
        ("ln -s s.json out.csv", "exception", "links are not followed"),
        ("mkfifo out.csv", "exception", "not a plain file"),
    ],
)
def test_a_script_that_gives_nothing_usable_is_an_error(tmp_path, line, reason, cause):
    (result,) = run_here(tmp_path, script(line, results="out.csv"), status=1)
    assert (result["operator"], result["status"], result["reason"]) == ("mine", "error", reason)
    assert cause in result["message"]


def test_a_figure_that_is_no_time_is_printed_in_its_own_unit(tmp_path):
    line = """echo '{"operator": "copy", "metric": "rate", "value": 3.9, "unit": "TB/s"}'"""
    done = kbenchd("run", write_json(tmp_path / "s.json", script(line, results="-")), cwd=tmp_path)
    assert "copy: 3.9 TB/s unchecked" in done.stderr
    assert done.stdout.splitlines()[-1].split() == ["copy", "rate", "3.9", "TB/s", "unchecked"]


def test_scripts_that_write_the_same_file_keep_their_own_series(tmp_path):
    files = {"a": "out.csv", "b": "x/perf.csv", "c": "perf.csv", "d": "softmax.csv"}
    write = "mkdir -p x; printf 'N,triton (ms)\\n1,2.5\\n' > "
    benchmarks = [
        {"name": name, "command": ["sh", "-c", write + file], "results": file}
        for name, file in files.items()
    ]
    found = run_here(tmp_path, {"benchmarks": benchmarks}, status=0)
    assert [r["operator"] for r in found] == ["a", "b", "c", "softmax"]


def test_a_case_that_is_reported_again_is_a_case_of_its_own(tmp_path):
    found = run_here(tmp_path, script(f"{LINE}; {LINE}; {LINE}"), status=0)
    assert [r["params"].get("occurrence") for r in found] == [None, 2, 3]


def test_a_stale_file_is_neither_read_nor_lost(tmp_path):
    old = write_json(tmp_path / "out.csv", "operator,median_ns\nold,1\n")
    (result,) = run_here(tmp_path, script("true", results="out.csv"), status=1)
    assert "did not write" in result["message"]
    assert old.read_text() == "operator,median_ns\nold,1\n"


def test_a_script_that_hangs_is_stopped(tmp_path):
    (result,) = run_here(tmp_path, script("sleep 600", timeout_s=0.1), status=1)
    assert result["reason"] == "timeout"


def test_whole_lines_reported_before_a_failure_are_kept(tmp_path):
    half = """printf '{"operator": "late", "median_ns": 1' >> "$KBENCH_RESULTS" """
    found = run_here(tmp_path, script(f"{LINE}; {half}; exit 1"), status=1)
    assert [(r["operator"], r["status"]) for r in found] == [
        ("early", "measured"),
        ("mine", "error"),
    ]


def test_a_python_script_finds_the_kbench_package(tmp_path):
    find = (
        "import importlib.util as u; print('operator,median_ns');"
        "print(u.find_spec('kbench').name + ',1')"
    )
    suite = {"benchmarks": [{"command": ["python", "-c", find], "results": "-"}]}
    assert [r["operator"] for r in run_here(tmp_path, suite, status=0)] == ["kbench"]


def test_a_scripts_series_show_its_failure_and_a_dropped_row_is_missed_once(serve):
    service = serve(suites={})

    def outcomes(line):
        write_json(service.suites_folder / "s.json", script(line, results="out.csv"))
        run = service.run("s", device="host")
        assert run["progress"]["done"] == run["progress"]["total"]
        return {r["operator"]: r["status"] for r in service.results(run["id"])}

    fewer = TABLE.replace("norm,20\\n", "")
    assert outcomes(TABLE) == {"gemm": "measured", "norm": "measured"}
    assert outcomes("false") == {"gemm": "error", "norm": "error"}
    assert outcomes(fewer) == {"gemm": "measured", "norm": "skipped"}
    assert outcomes(fewer) == {"gemm": "measured"}
    assert len(service.items("series")) == 2


def test_a_row_in_another_unit_costs_only_its_own_series(serve):
    service = serve(suites={})

    def outcomes(unit):
        row = f'{{"operator": "copy", "metric": "rate", "value": 3, "unit": "{unit}"}}'
        suite = script(f"echo '{row}'; {LINE}", results="-")
        suite["benchmarks"].append({"operator": "spin"})
        write_json(service.suites_folder / "s.json", suite)
        results = service.results(service.run("s", device="host")["id"])
        return {r["operator"]: r.get("message") for r in results}

    assert outcomes("GB/s") == {"early": None, "copy": None, "spin": None}
    refused = outcomes("TB/s")
    assert "is kept in GB/s" in refused.pop("copy")
    assert refused == {"early": None, "spin": None}
    assert outcomes("GB/s")["copy"] is None


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"results": "out.csv", "columns": {"t": "valeu"}}, "columns.t"),
        ({"results": "../out.csv"}, "inside the project"),
        ({"unit": "ms"}, "no effect"),
        ({"graph": False}, "graph"),
        ({"command": []}, "needs a program"),
        ({"min_change": 2}, "percentage"),
    ],
)
def test_a_bad_script_benchmark_is_refused(tmp_path, settings, cause):
    path = write_json(tmp_path / "s.json", script("true", **settings))
    assert cause in kbenchd("check", path, status=2).stderr


def test_cases_after_a_machine_fault_do_not_take_a_scripts_own_reason(tmp_path):
    down = tmp_path / "down"
    launcher = ["sh", "-c", f'[ ! -e {down} ] && exec "$@"', "sh"]
    devices = [{"id": "cpu", "kind": "host", "launcher": launcher}]
    config = write_json(tmp_path / "config.json", {"devices": devices})
    skip = """echo '{"operator": "big", "status": "skipped", "reason": "memory"}'"""
    suite = script(f'{skip} >> "$KBENCH_RESULTS"; touch {down}; exit 1')
    suite["benchmarks"].append({"name": "next", "command": ["true"]})
    path = write_json(tmp_path / "s.json", suite)
    done = kbenchd("run", path, "--config", config, "--json", cwd=tmp_path, status=2)
    assert [(r["operator"], r["status"], r["reason"]) for r in json_lines(done.stdout)] == [
        ("big", "skipped", "memory"),
        ("mine", "skipped", "machine"),
        ("next", "skipped", "machine"),
    ]
