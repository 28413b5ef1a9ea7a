"""Unedited benchmark scripts, whose timing helpers kbenchd answers: names, filters and failures."""

import json
import textwrap

import pytest

from support import kbenchd
from support.command import json_lines, write_json
from support.repository import Repository
from support.takeover import ENV, PRELUDE

SWEEP = """
for n in (1, 2):
    for provider in ("ours", "theirs"):
        print("read", n, provider, do_bench(lambda: work(n)))
"""


class Ran:
    def __init__(self, done):
        self.log = done.stderr
        self.all = json_lines(done.stdout)
        self.results = [each for each in self.all if "metric" not in each]
        self.names = [(r["operator"], r["impl"], r["params"]) for r in self.results]

    def printed(self, word):
        start = f"  | {word} "
        return [line[len(start) :] for line in self.log.splitlines() if line.startswith(start)]


@pytest.fixture
def run(tmp_path):
    def run(source, *options, suite=None, status=0):
        write_json(tmp_path / "bench.py", PRELUDE + textwrap.dedent(source))
        if suite:
            write_json(tmp_path / "s.json", {"benchmarks": [{"script": "bench.py", **suite}]})
        words = ["s.json" if suite else "bench.py", "--device", "host", "--json", *options]
        return Ran(kbenchd("run", *words, env=ENV, cwd=tmp_path, status=status))

    return run


def test_each_helper_is_answered_in_its_own_form_with_the_recorded_figure(run):
    ran = run(
        """
        import json, sys, kbench
        from flashinfer.testing import bench_gpu_time
        answers = [
            do_bench(lambda: work(1)),
            triton.testing.do_bench_cudagraph(lambda: work(1), quantiles=[0.5, 0, 1]),
            kbench.do_bench(lambda: work(1), 5, 5, None, None, "min"),
            bench_gpu_time(fn=work, input_args=(1,)),
        ]
        print("answers", json.dumps([answers, sys.argv[1:]]))
        """,
        *("--", "--json", "two words"),
    )
    [(plain, quantiles, least, times), args] = json.loads(ran.printed("answers")[0])
    ms = [[ns / 1e6 for ns in result["quantiles_ns"]] for result in ran.results]
    assert plain == pytest.approx(ran.results[0]["median_ns"] / 1e6, abs=1e-6)
    assert (quantiles, least, times) == ([ms[1][10], ms[1][0], ms[1][20]], ms[2][0], ms[3])
    assert args == ["--json", "two words"]
    assert ran.log.count("replaces the script's timer") == 1
    assert [params for _, _, params in ran.names] == [{}, *({"occurrence": n} for n in (2, 3, 4))]
    assert "several calls are named bench/work" in ran.log
    assert ran.results[0]["repeat_command"].endswith("-- --json 'two words'")


def test_a_missing_module_comes_with_advice(run):
    [result] = run("import no_such_module", status=1).results
    assert "No module named 'no_such_module'" in result["message"]
    assert "no_such_module is missing: install it for /" in result["message"]
    assert "another interpreter with --python" in result["message"]


def test_perf_report_names_cases_by_its_axes_and_lines(run):
    ran = run("""
        @triton.testing.perf_report(triton.testing.Benchmark(
            x_names=["M", "N"], x_vals=[8], line_arg="way", line_vals=["a", "b"],
            args={"causal": True}))
        def attention(M, N, way, causal):
            M //= 2
            return do_bench(lambda: work(1))
        attention.run(print_data=True)
        """)
    params = {"M": 8, "N": 8, "causal": True}
    assert ran.names == [("bench.attention", "a", params), ("bench.attention", "b", params)]


HARNESS = """
from dataclasses import dataclass

@dataclass
class Input:
    x: int
    kernel_provider: str
    config: dict

def time_it(fn, mode, rep=10):
    return do_bench(fn, rep=rep)

def bench(input):
    return time_it(lambda: work(1), "forward")

def sweep(bench_fn, sizes, kernel_name, out_dir, best_ms=None):
    for i, size in enumerate(sizes):
        elapsed = bench_fn(Input(size, "liger", {"shape": (2, 3), "eps": 1e-6, "layer": object()}))

sweep(bench, SIZES, "norm", __file__, best_ms=time.time())
"""


def test_names_come_from_the_callers_and_outlast_a_new_size_and_moved_lines(run):
    [name] = run(f"SIZES = [4]\n{HARNESS}").names
    params = {"x": 4, "size": 4, "mode": "forward", "shape": [2, 3], "eps": 1e-6}
    assert name == ("bench", "liger", params | {"kernel_name": "norm"})
    assert run(f"\n\nSIZES = [2, 4]\n{HARNESS}").names[1] == name


def test_without_a_provider_the_impl_is_what_is_called_and_a_label_overrides(run):
    ran = run("""
        import kbench, math
        def fast(): pass
        [do_bench(lambda: math.sqrt(n)) for n in (7,)]
        for fn in (fast,):
            do_bench(lambda: fn())
        for n in (1,):
            with kbench.label("mine"):
                do_bench(fast)
                with kbench.label(impl="x", rows=2):
                    do_bench(fast)
        """)
    assert ran.names == [
        ("bench", "math.sqrt", {"n": 7}),
        ("bench", "fast", {}),
        ("mine", "fast", {"n": 1}),
        ("mine", "x", {"rows": 2}),
    ]


def test_whatever_a_loop_sweeps_names_a_call_but_not_its_index(run):
    ran = run("""
        def normal(): pass
        for label, fn in [("fused", lambda: work(0))]:
            do_bench(fn)
        for n_rep in (4,):
            for draw in (normal,):
                do_bench(lambda: work(0))
        shapes = [(2, 3)]
        for i in range(len(shapes)):
            m, n = shapes[i]
            for kernel in (normal,):
                do_bench(kernel)
        """)
    assert ran.names == [
        ("bench", "work", {"label": "fused"}),
        ("bench", "work", {"n_rep": 4, "draw": "normal"}),
        ("bench", "normal", {"m": 2, "n": 3}),
    ]


def test_a_time_that_is_passed_on_names_nothing_and_placeholders_can_be_subtracted(run):
    source = """
        def report(name, base=None, scaled=None, ratio=None, eps=1e-6):
            return do_bench(lambda: work(1))
        first = report("a")
        second = report("b")
        report("c", first, first * 1e3, 7 / (second - first + 0.1 / 3) / 13)
        if first > 9000:
            print(1 / (second - first))
        """
    for ran in (run(source), run(source, "--filter", "name=c")):
        assert ("bench", "work", {"name": "c", "eps": 1e-6}) in ran.names


def test_a_call_whose_process_ends_is_an_error_even_if_the_script_succeeds(run):
    ran = run(
        """
        import multiprocessing, os
        def one(n):
            do_bench(lambda: work(1) if n == 2 else os._exit(0))
        for n in (1, 2):
            child = multiprocessing.get_context("fork").Process(target=one, args=(n,))
            child.start()
            child.join()
        one(3)
        """,
        status=1,
    )
    statuses = {result["params"]["n"]: result["status"] for result in ran.results}
    assert statuses == {1: "error", 2: "measured", 3: "error"}


def test_an_autotuner_keeps_its_own_timer(run):
    ran = run("""
        import kbench
        from triton.runtime.autotuner import Autotuner
        def autotune_blocks():
            return do_bench(lambda: work(1))
        def run_autotuned():
            do_bench(lambda: work(1))
        run_autotuned()
        inner = []
        do_bench(lambda: inner or inner.append(do_bench(lambda: None)))
        tuners = [Autotuner(), Autotuner(lambda fn, **how: kbench.do_bench(fn, **how))]
        print("tuned", [tuner.run(lambda: None) for tuner in tuners] + [autotune_blocks()] + inner)
        """)
    assert ran.printed("tuned") == [str([12345.0] * 4)]
    assert len(ran.results) == 2
    assert ran.log.count("autotune_blocks is an autotuner") == 1


def test_a_filter_times_only_its_cases_and_renames_none(run):
    twice = f"import subprocess, sys\n{SWEEP}\nif len(sys.argv) < 2:"
    twice += " subprocess.run([sys.executable, __file__, 'child'], check=True)"
    ran = run(twice, "--filter", "bench ours occurrence=2 n=2")
    assert ran.names == [("bench", "ours", {"n": 2, "occurrence": 2})]
    assert [float(line.split()[-1]) % 9999 for line in ran.printed("read")].count(0) == 7
    assert ran.printed("kbenchd: timing") == ["bench/ours n=2 occurrence=2"]
    assert not run(SWEEP, "--filter", "n=3", status=3).results


def test_rules_and_the_baseline_apply_to_each_call(run):
    rules = [
        {"when": {"n": {">": 1}, "impl": "ours"}, "min_change": "7%", "why": "it is noisy"},
        {"when": {"n": [1], "device": "host"}, "min_free_memory": "900TB"},
        {"when": {"device": "cuda"}, "min_free_memory": "900TB"},
        {"when": {"nn": 1}, "min_change": "9%"},
    ]
    ran = run(SWEEP, suite={"baseline": "theirs", "min_change": "2%", "rules": rules})
    assert [r.get("reason") for r in ran.results] == ["memory", "memory", None, None]
    assert [(r["min_change"], r.get("rules")) for r in ran.results[2:]] == [
        (0.07, ["it is noisy"]),
        (0.02, None),
    ]
    assert {result["baseline"] for result in ran.results} == {"theirs"}
    assert ran.log.count("matched no call") == 1
    assert "{'nn': 1} matched no call" in ran.log


def test_running_out_of_memory_skips_the_case_and_dying_keeps_what_was_measured(run):
    ran = run(
        """
        import os
        crash = lambda: os.kill(os.getpid(), 11)
        calls = dict(huge=lambda: bytes(1 << 60), fine=lambda: work(1), bad=crash)
        for provider, fn in calls.items():
            print("rate", int(1e6 / do_bench(fn)))
        """,
        status=1,
    )
    assert [(r["impl"], r["status"], r.get("reason")) for r in ran.results] == [
        ("huge", "skipped", "memory"),
        ("fine", "measured", None),
        ("bad", "error", "crash"),
        ("script", "error", "crash"),
    ]
    assert "median_ns" not in ran.results[0]


def test_a_pattern_finds_scripts_and_a_filter_that_names_one_spares_the_others(tmp_path):
    files = {f"b/{name}.py": PRELUDE + "do_bench(lambda: work(1))" for name in ("norm", "rope")}
    files |= {"b/shared.py": "", "b/broken.py": "1 / 0", "kbench.json": {}}
    suite = {"benchmarks": [{"script": "b/*.py", "exclude": ["broken.py"]}]}
    files["b/rope.py"] += "\nopen('data.csv', 'w').write('new')\nopen('other.csv', 'w')"
    repo = Repository(tmp_path / "a [b]")
    repo.commit("Start", files | {"suites/s.json": suite, "data.csv": "old"})

    def run(*options):
        words = ["run", "s", "--device", "host", "--json", *options]
        return Ran(kbenchd(*words, env=ENV, cwd=repo.folder, status=0))

    whole, one = run(), run("--filter", "nor")
    statuses = {result["operator"]: result["status"] for result in whole.results}
    assert statuses == {"norm": "measured", "rope": "measured", "shared": "skipped"}
    assert "the script changed data.csv, which git tracks" in whole.log
    assert one.names == [("norm", "work", {})]
    assert "s: 1 case" in one.log
    assert "git tracks" not in one.log


@pytest.mark.parametrize(
    ("benchmark", "complaint"),
    [
        ({"script": "nope*.py"}, "matches no file"),
        ({"script": "../s.py"}, "inside the project"),
        ({"script": "**/*.py"}, "is not supported"),
        ({"script": "s.json", "command": ["x"]}, "command"),
        ({"script": "s.json", "rules": [{"when": {"n": 1}, "repeats": 3}]}, "repeats"),
        ({"script": "s.json", "rules": [{"when": {"impl": {"<": 1}}, "graph": True}]}, "number"),
    ],
)
def test_a_bad_benchmark_is_refused(tmp_path, benchmark, complaint):
    write_json(tmp_path / "s.json", {"benchmarks": [benchmark]})
    assert complaint in kbenchd("check", "s.json", cwd=tmp_path, status=2).stderr


def test_a_script_that_times_nothing_is_an_error(run, tmp_path):
    [result] = run("", status=1).results
    assert "timed nothing" in result["message"]
    assert "nope.py: No such file" in kbenchd("run", "nope.py", cwd=tmp_path, status=2).stderr
    assert "only a script" in kbenchd("run", "smoke", "--", "x", status=2).stderr


def test_with_pytorch_timer_is_answered_and_outputs_are_checked_for_nan(run):
    pytest.importorskip("torch")
    ran = run(
        """
        import torch
        from torch.utils.benchmark import Compare, Timer
        x = torch.zeros(1000, requires_grad=True)
        timer = Timer("torch.exp(y)", "y = x + 1", globals={"x": x},
                      label="exp", description="eager")
        measured = [timer.timeit(50), timer.blocked_autorange(), timer.adaptive_autorange()]
        Compare(measured).print()
        print("median", *[each.median for each in measured])
        drifting = torch.ones(4)
        for provider, fn in {
            "output": lambda: {"y": [None, x / x]},
            "gradient": lambda: x.abs().sqrt().sum().backward(),
            "infinite": lambda: x.log(),
            "drifts": lambda: drifting.sub_(0.9).sqrt_(),
        }.items():
            do_bench(fn, grad_to_none=[x])
        import math
        from kbench.call_outputs import check
        base = torch.randn(100, 77)
        heads = [base.t().contiguous().t(), base * 1.01, base.flip(0), base.tril(60)]
        [own, *others] = [check(each, [], True)[1][0] for each in [base, *heads]]
        for head, sketch in zip(heads, others):
            sketched = math.dist(own["projections"], sketch["projections"])
            print("apart", (head - base).norm().item(), sketched)
        """,
        status=1,
    )
    assert ran.names[0] == ("bench", "eager", {"label": "exp"})
    medians = [float(word) * 1e9 for word in ran.printed("median")[0].split()]
    assert medians == pytest.approx([result["median_ns"] for result in ran.results[:3]], abs=1)
    verdicts = [result["verdict"] for result in ran.results[3:]]
    assert verdicts == ["nonfinite", "nonfinite", "unchecked", "unchecked"]
    assert "1000 of 1000 elements of output['y'][1]" in ran.results[3]["message"]
    assert "grad_to_none[0].grad" in ran.results[4]["message"]
    true, sketched = zip(*(map(float, line.split()) for line in ran.printed("apart")), strict=True)
    assert (len(true), sketched) == (4, pytest.approx(true, rel=0.4))


def test_a_harness_names_the_function_that_it_wraps_and_a_dataclass_is_checked(run):
    pytest.importorskip("torch")
    ran = run(
        """
        import dataclasses, torch
        from torch.utils.benchmark import Timer
        torch.set_num_threads(2)
        def time_forward(fn, *inputs):
            def with_amp(*inputs):
                fn(*inputs)
            names = {"call": with_amp, "inputs": inputs}
            Timer("call(*inputs)", globals=names, num_threads=torch.get_num_threads()).timeit(3)
        def flash(x): pass
        def eager(x): pass
        time_forward(flash, torch.ones(1))
        time_forward(eager, torch.ones(1))
        Timer("x + x", globals={"x": 1}).timeit(3)
        Answer = dataclasses.make_dataclass("Answer", ["y"])
        do_bench(lambda: Answer(torch.zeros(2) / 0))
        class Tagged(torch.Tensor): pass
        class Opaque(torch.Tensor):
            __torch_dispatch__ = classmethod(lambda *_: NotImplemented)
        for provider, y in {
            "parameter": torch.nn.Parameter(torch.zeros(3) / 0),
            "subclass": (torch.zeros(3) / 0).as_subclass(Tagged),
            "opaque": torch.Tensor._make_wrapper_subclass(Opaque, [3]),
        }.items():
            do_bench(lambda: y)
        """,
        status=1,
    )
    wrapped = {"timed": "with_amp"}
    assert ran.names[:3] == [
        ("bench", "flash", wrapped),
        ("bench", "eager", wrapped),
        ("bench", "x + x", {}),
    ]
    assert "NaN in 2 of 2 elements of output[0].y" in ran.results[3]["message"]
    parameter, subclass, opaque = (each for each in ran.results[4:] if "metric" not in each)
    assert "NaN in 3 of 3" in parameter["message"]
    assert "NaN in 3 of 3" in subclass["message"]
    assert opaque["verdict"] == "unchecked"
