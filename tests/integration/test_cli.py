"""`run`, `check` and `doctor` with the real runner, on the host."""

import signal
import subprocess

import pytest

from support import BINARY, ROOT, json_lines, kbenchd, write_json

SPIN = {"operator": "spin", "params": {"ns": [2000, 20000]}, "sample_time_s": 0.01}


def run(tmp_path, benchmark, *args, status):
    path = write_json(tmp_path / "suite.json", {"benchmarks": [benchmark]})
    return kbenchd("run", path, "--device", "host", *args, status=status)


def test_selftest_gives_each_planted_fault_its_verdict_or_reason():
    done = kbenchd("run", "selftest", "--device", "host", "--json", status=1)
    got = {r["impl"]: r.get("verdict") or r["reason"] for r in json_lines(done.stdout)}
    expected = {
        "correct": "pass",
        "leak": "pass",
        "wrong": "mismatch",
        "cached": "mismatch",
        "nan": "nonfinite",
        "unwritten": "unwritten",
        "overrun": "out_of_bounds",
        "clobber": "input_modified",
        "racy": "nondeterministic",
        "crash": "crash",
        "hang": "timeout",
    }
    assert {impl: got.get(impl) for impl in expected} == expected


def test_a_skip_beside_a_measured_case_is_fine_and_shows_its_rule(tmp_path):
    rule = {"when": {"ns": 20000}, "min_free_memory": "900 TB", "why": "far too large"}
    table = run(tmp_path, SPIN | {"rules": [rule]}, status=0).stdout
    assert "skipped (memory)" in table and "far too large" in table and "ns=2000 " in table


def test_a_filter_compares_whole_values_and_matching_nothing_is_inconclusive(tmp_path):
    (result,) = json_lines(run(tmp_path, SPIN, "--json", "--filter", "ns=2000", status=0).stdout)
    assert (result["project"], result["params"], result["timing"]) == (
        "builtin",
        {"ns": 2000},
        "wall",
    )
    assert run(tmp_path, SPIN, "--filter", "ns=2", status=3).stdout == ""


def test_an_impl_that_the_device_lacks_is_skipped(tmp_path):
    done = run(tmp_path, {"operator": "gdn_decode", "impls": ["tuned"]}, "--json", status=3)
    assert [result["reason"] for result in json_lines(done.stdout)] == ["unsupported"]


def test_an_interrupted_run_still_reports_every_case(tmp_path):
    faulty = {"operator": "faulty", "impls": ["correct", "hang", "wrong"], "timeout_s": 100}
    path = write_json(tmp_path / "suite.json", {"benchmarks": [faulty]})
    command = [BINARY, "run", path, "--device", "host", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        first = process.stdout.readline()
        process.send_signal(signal.SIGINT)
        results = json_lines(first + process.stdout.read())
    assert [result.get("reason") for result in results] == [None, "cancelled", "cancelled"]
    assert process.returncode == 2


def test_every_shipped_suite_and_sample_is_valid():
    files = [*ROOT.glob("suites/*.jsonc"), ROOT / "configs/kbenchd.jsonc"]
    assert kbenchd("check", *files, status=0).stdout.count(": ok;") == len(files)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
def test_an_error_has_the_same_place_however_the_file_was_saved(tmp_path, encoding):
    text = '// größe\r\n{"benchmarks": [\r\n  {"operator": "spni"},\r\n]}'
    path = write_json(tmp_path / "suite.jsonc", text.encode(encoding))
    assert kbenchd("check", path, status=2).stderr == (
        f'{path}:3:4: benchmarks[0].operator: unknown operator "spni"; did you mean "spin"?\n'
    )


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ({"lisen": "x"}, 'did you mean "listen"'),
        ({"listen": "localhost"}, "is not HOST:PORT"),
        ({"devices": [{"id": "a", "kind": "host"}] * 2}, 'devices[1].id: "a" is used twice'),
        ({"devices": [{"id": "a", "kind": "host", "memory_limit": "2 G"}]}, "is not a size"),
        ({"schedules": [{"suite": "smoke", "cron": "61 3 * * *"}]}, "schedules[0].cron: "),
        ({"schedules": [{"suite": "smoke", "cron": "@daily", "time_zone": "Mars"}]}, "time_zone: "),
        ({"schedules": [{"suite": "nighty", "cron": "0 3 * * *"}]}, 'did you mean "nightly"'),
    ],
)
def test_a_broken_configuration_names_its_cause(tmp_path, config, cause):
    assert cause in kbenchd("check", write_json(tmp_path / "c.json", config), status=2).stderr


def test_one_broken_suite_does_not_stop_the_others(tmp_path):
    write_json(tmp_path / "good.jsonc", {"benchmarks": [SPIN]})
    write_json(tmp_path / "broken.jsonc", "{")
    kbenchd("run", "good", "--suites", tmp_path, "--device", "host", status=0)
    report = kbenchd("doctor", "--suites", tmp_path, status=2).stdout
    assert "broken.jsonc:1:2" in report and "good" in report


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["rnu"], 'did you mean "run"'),
        (["run"], "needs SUITE"),
        (["run", "smoke", "--jsno"], 'did you mean "json"'),
        (["run", "smoke", "--filter"], "needs a value"),
        (["run", "smoke", "--device", "hots"], 'did you mean "host"'),
    ],
)
def test_bad_usage_exits_with_2_and_the_cause(args, cause):
    assert cause in kbenchd(*args, status=2).stderr


@pytest.mark.parametrize("command", ["run", "check", "doctor"])
def test_each_command_has_help(command):
    assert f"Usage: kbenchd {command}" in kbenchd(command, "--help", status=0).stdout
