"""`kbenchd fuzz`, the param `values`, and the note on a lower precision, all on the host."""

import json
import re
import signal
import subprocess

import pytest

from support import BINARY, kbenchd, write_json
from support.command import PATIENCE_S, environment
from support.fuzzing import KERNELS, on_suite, python_project
from support.runner import Runner

HOST = ("--device", "host")
PATIENT = ("--time", "10m")  # a find ends the search, and shrinking is never cut short
QUICK = {"sample_time_s": 0.001}
PREFILL = {
    "operator": "gdn_prefill_channelwise",
    "impls": ["unguarded"],
    "params": {"heads": 1, "t": 64, "dk": 8, "dv": 8, "decay_min": 0.9},
}


def test_the_nan_at_tiny_decays_is_found_shrunk_and_repeated_by_its_row(tmp_path):
    assert on_suite("run", tmp_path, [PREFILL | QUICK], *HOST, status=0)[0]["verdict"] == "pass"
    suite = write_json(tmp_path / "prefill.json", {"benchmarks": [PREFILL]})
    first, second = (
        kbenchd("fuzz", suite, *HOST, *PATIENT, "--seed", 1, status=1).stdout for _ in range(2)
    )
    assert first == second
    assert "nonfinite: the launch gave NaN" in first
    assert "No plain math" not in first
    row = json.loads(re.search(r"^ +(\{.*\}),$", first, re.MULTILINE)[1])
    assert row["params"]["dk"] * row["params"]["dv"] < 8
    unguarded, simple = on_suite(
        "run", tmp_path, [row | QUICK | {"impls": ["unguarded", "simple"]}], *HOST, status=1
    )
    assert (unguarded["verdict"], simple["verdict"]) == ("nonfinite", "pass")


def test_python_kernels_are_broken_only_by_fair_inputs(tmp_path):
    python_project(tmp_path, "fragile.py")
    broken = [
        {"operator": "softmax", "impls": ["no_maximum"]},
        {"operator": "product", "impls": ["no_remainder"]},
    ]
    found = on_suite("fuzz", tmp_path, broken, *HOST, *PATIENT, "--seed", 1, status=1)
    product, softmax = sorted(found, key=lambda report: report["operator"])
    assert softmax["fault"]["verdict"] in ("nonfinite", "mismatch")
    assert softmax["fault"]["params"]["values"].startswith("x:")
    assert softmax["fault"]["plain_math_passed"]
    shape = product["fault"]["params"]
    assert (shape["m"], shape["n"], "values" in shape) == (1, 1, False)
    assert shape["k"] > 64
    assert shape["k"] % 64

    # Each of the last two starts from an input that it fails, through no fault of its own.
    honest = [
        {"operator": "softmax", "impls": ["sound"]},
        {"operator": "naive", "shapes": [{}, {"values": "x:mean=128"}]},
        {"operator": "centre", "shapes": [{}, {"values": "x:mean=128"}, {"values": "x:mean=512"}]},
    ]
    reports = on_suite("fuzz", tmp_path, honest, *HOST, "--seed", 1, "--time", "4s", status=0)
    assert [(each["passed"] > 0, "fault" in each) for each in reports] == [(True, False)] * 3


def test_what_the_plain_math_cannot_answer_in_fp32_is_unfair_to_it_too(tmp_path):
    params = {
        "h": 1,
        "hv": 1,
        "dk": 8,
        "dv": 8,
        "values": "a_log:range=100..101,a:range=-201..-200",
    }
    decode = [{"operator": "gdn_decode", "impls": ["simple"], "params": params} | QUICK]
    assert on_suite("run", tmp_path, decode, *HOST, status=1)[0]["verdict"] == "nonfinite"
    (report,) = on_suite("fuzz", tmp_path, decode, *HOST, "--time", "1ms", status=3)
    assert (report["unfair"] > 0, "fault" in report) == (True, False)


def test_crashes_and_stray_writes_are_faults_and_what_cannot_run_is_named(tmp_path):
    impls = ["crash", "overrun", "hang", "correct", "illegal_address"]
    benchmark = {"operator": "faulty", "impls": impls, "params": {"n": 100}}
    benchmark["rules"] = [{"when": {"impl": "hang"}, "timeout_s": 0.3}]
    reports = on_suite("fuzz", tmp_path, [benchmark], *HOST, "--time", "1ms", status=1)
    by_impl = {report["impl"]: report for report in reports}
    assert by_impl["crash"]["fault"]["reason"] == "crash"
    assert by_impl["hang"]["fault"]["reason"] == "timeout"
    assert by_impl["overrun"]["fault"]["verdict"] == "out_of_bounds"
    assert by_impl["overrun"]["fault"]["row"]["params"] == {"n": 2}
    assert (by_impl["correct"]["passed"], "fault" in by_impl["correct"]) == (1, False)
    assert "does not run on host" in by_impl["illegal_address"]["unsupported"]


def test_a_slow_find_leaves_the_other_impls_their_time(tmp_path):
    benchmark = {"operator": "faulty", "impls": ["hang"], "timeout_s": 1, "params": {"n": 100}}
    benchmarks = [benchmark, benchmark | {"impls": ["correct"], "timeout_s": 60}]
    hang, correct = on_suite("fuzz", tmp_path, benchmarks, *HOST, "--time", "1s", status=1)
    assert hang["fault"]["reason"] == "timeout"
    assert correct["passed"] > 1


def test_an_answer_that_only_a_loose_tolerance_lets_through_has_not_passed(tmp_path):
    benchmarks = [{"operator": "faulty", "impls": ["constant"]}]
    (report,) = on_suite("fuzz", tmp_path, benchmarks, *HOST, "--time", "1ms", status=3)
    assert (report["passed"], report["skipped"]) == (0, 1)


def test_a_search_that_checked_nothing_or_was_stopped_does_not_exit_with_0(tmp_path):
    on_suite("fuzz", tmp_path, [{"operator": "rope", "impls": ["tuned"]}], *HOST, status=3)
    on_suite("fuzz", tmp_path, [PREFILL], *HOST, "--filter", "no-such-case", status=3)
    for time in ("60", "0s", "soon", "999d"):
        assert "--time" in kbenchd("fuzz", "smoke", "--time", time, status=2).stderr
    command = [BINARY, "fuzz", "smoke", *HOST, "--filter", "spin", "--time", "1h"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment()) as fuzz:
        assert any("--seed" in line for line in fuzz.stderr)
        fuzz.send_signal(signal.SIGINT)
        assert fuzz.wait(PATIENCE_S) == 2


ECHO = """
import torch, kbench
x = kbench.Input("n", scale=2, offset=1)
@kbench.operator("seen", params={"n": 4096}, tensors={"x": x, "y": kbench.Output("n")})
def seen(x): return x
@kbench.impl("seen", "saves")
def saves(x):
    FILE.write_text(repr(x.tolist()))
    return x.clone()
"""


def test_values_alter_the_draw_and_a_lower_precision_is_named_with_its_tolerance(tmp_path):
    saved = tmp_path / "x.json"
    echo = write_json(tmp_path / "echo.py", f"import pathlib\nFILE = pathlib.Path('{saved}'){ECHO}")
    with Runner("host", [KERNELS / "fragile.py", echo]) as runner:

        def check(operator, impl, params=None, **settings):
            case = {"operator": operator, "impl": impl, "params": params or {}}
            runner.expect("prepare", **case, settings=settings, seed=7)
            return runner.expect("check")["result"]

        def drawn(values):
            assert check("seen", "saves", {"values": values})["verdict"] == "pass"
            return json.loads(saved.read_text())

        usual = drawn("")
        assert drawn("x:scale=-4") == [-4 * x for x in usual]
        assert drawn("x:mean=3,x:scale=2") == pytest.approx([2 * x + 12 for x in usual], abs=1e-5)
        assert drawn("x:ties=0.5") == [round(x - 1) + 1 for x in usual]
        assert drawn("x:zeros=0.25").count(0) == pytest.approx(1024, abs=120)
        assert [x for x, y in zip(drawn("x:outlier=50"), usual, strict=True) if x != y] == [101]
        ranged = drawn("x:range=-3..-2")
        assert (min(ranged), max(ranged)) == pytest.approx((-3, -2), abs=0.01)

        for impl, name in [("tf32", "TF32"), ("bf16", "bf16")]:
            result = check("product", impl)
            assert result["verdict"] == "mismatch"
            assert f"rounding to {name}" in result["message"]
            norm = float(re.search(r"give c the tolerance norm=([\d.]+\d)", result["message"])[1])
            assert check("product", impl, tolerance={"c": {"norm": norm}})["verdict"] == "pass"
        allowed = check("product", "bf16", tolerance={"c": {"norm": 0.05, "atol": 1e-3}})
        assert (allowed["verdict"], "rounding" in allowed["message"]) == ("mismatch", False)
        for impl in ("wrong_factor", "wrong_element", "no_remainder"):
            result = check("product", impl, {"m": 64, "n": 64, "k": 100})
            assert (result["verdict"], "rounding" in result["message"]) == ("mismatch", False), impl

        # Its one wrong element is off by only 0.3%, which is as little as TF32 would round it.
        result = check("faulty", "wrong", {"n": 1000})
        assert (result["verdict"], "rounding" in result["message"]) == ("mismatch", False)

        # What `fuzz` sets aside: both fail, and neither is the kernel's fault.
        assert check("naive", "kbench.plain", {"values": "x:mean=128"})["verdict"] == "nonfinite"
        assert check("centre", "bf16", {"values": "x:mean=128"})["verdict"] == "mismatch"
        overflowing = check("naive", "same", {"values": "x:mean=1024"}, fuzz={})
        assert overflowing["reference_fits"] is False


def test_values_make_a_case_of_their_own_with_a_command_that_repeats_it(tmp_path):
    params = {"m": 2, "n": 64, "values": ["", "x:mean=4,w:scale=0.5"]}
    benchmark = {"operator": "rms_norm", "params": params} | QUICK
    usual, altered = on_suite("run", tmp_path, [benchmark], *HOST, status=0)
    assert altered["identity"]["params"] == usual["identity"]["params"] | {
        "values": "x:mean=4,w:scale=0.5"
    }
    words = re.search(r"--filter '(.*?)'", altered["repeat_command"])[1]
    (again,) = on_suite("run", tmp_path, [benchmark], *HOST, "--filter", words, status=0)
    assert again["params"] == altered["params"]
    output = benchmark | {"params": params | {"values": "y:mean=1"}}
    (refused,) = on_suite("run", tmp_path, [output], *HOST, status=1)
    assert '"y", which is not an input' in refused["message"]


@pytest.mark.parametrize(
    ("values", "words"),
    [
        (3, "string"),
        ("x", "expected INPUT:CHANGE=AMOUNT"),
        ("x:mean=1,", "expected INPUT:CHANGE=AMOUNT"),
        (["x:mean=1", "xx:mean=1"], 'unknown tensor "xx"'),
        ("x:huge=1", "must be scale, mean"),
        ("x:mean=1,x:scale=nan", '"x:scale=nan": "nan" is not a number'),
        ("x:mean= 1", "not a number"),
        ("x:zeros=2", "at most 1"),
        ("x:ties=0", "above 0"),
        ("x:range=2..1", "LOW..HIGH"),
        (",".join(["x:mean=1"] * 33), "the limit is 32"),
    ],
)
def test_bad_values_are_refused_with_their_place(tmp_path, values, words):
    suite = {"benchmarks": [{"operator": "rms_norm", "params": {"values": values}}]}
    done = kbenchd("run", write_json(tmp_path / "bad.json", suite), status=2)
    assert "benchmarks[0].params.values" in done.stderr
    assert words in done.stderr
