# mypy: allow-untyped-defs, allow-untyped-calls
import triton.testing


class Autotuner:
    def __init__(self, do_bench=None):
        self.do_bench = do_bench or triton.testing.do_bench

    def run(self, kernel):
        return self.do_bench(kernel, quantiles=(0.5, 0.2, 0.8))
