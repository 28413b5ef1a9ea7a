# mypy: allow-untyped-defs, allow-untyped-calls
from types import SimpleNamespace

OWN_MS = 12345.0
Benchmark = SimpleNamespace


def do_bench(fn, warmup=25, rep=100, grad_to_none=None, quantiles=None, return_mode="mean"):
    fn()
    return OWN_MS


def do_bench_cudagraph(fn, rep=20, grad_to_none=None, quantiles=None, return_mode="mean"):
    return OWN_MS


def perf_report(benchmarks):
    def run(fn):
        for bench in benchmarks if isinstance(benchmarks, list) else [benchmarks]:
            for x in bench.x_vals:
                for line in bench.line_vals:
                    point = dict.fromkeys(bench.x_names, x) | {bench.line_arg: line}
                    print(x, line, fn(**point, **bench.args))

    return lambda fn: SimpleNamespace(benchmarks=benchmarks, run=lambda **_: run(fn))
