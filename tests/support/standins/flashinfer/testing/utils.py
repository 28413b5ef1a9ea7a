# mypy: allow-untyped-defs, allow-untyped-calls
def bench_gpu_time(
    fn,
    repeat_iters=None,
    use_cuda_graph=False,
    input_args=(),
    input_kwargs=None,
    cold_l2_cache=True,
):
    return [12345.0]
