"""triton.testing: do_bench, do_bench_cudagraph and perf_report."""

import functools
import importlib
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from .call_names import call_at_point
from .timed_call import take_over, time_call

MODULE = "triton.testing"

# A mean would follow the slowest sample, so the script gets the time that is recorded.
_SHARES = {"min": 0, "median": 0.5, "mean": 0.5, "max": 1}


def _quantile(times_ms: list[float], share: float) -> float:
    if not 0 <= share <= 1:
        raise ValueError(f"a quantile is from 0 to 1, not {share}")
    below, part = divmod(share * (len(times_ms) - 1), 1)
    low, high = times_ms[int(below)], times_ms[min(int(below) + 1, len(times_ms) - 1)]
    return low + part * (high - low)


def _answer(fn: Callable[[], object], given: dict[str, Any], **settings: Any) -> Any:
    mode = given.get("return_mode", "mean")
    if mode not in (*_SHARES, "all"):
        raise ValueError(f"return_mode is one of {', '.join(_SHARES)} and all, not {mode!r}")
    times_ms = time_call(fn, grad_to_none=given.get("grad_to_none"), **settings)
    if times_ms is None:
        return None
    if (shares := given.get("quantiles", given.get("percentiles"))) is not None:
        found = [_quantile(times_ms, share) for share in shares]
        return found[0] if len(found) == 1 else found
    return times_ms if mode == "all" else _quantile(times_ms, _SHARES[mode])


def do_bench(
    fn: Callable[[], object],
    warmup: float = 25,
    rep: float = 100,
    grad_to_none: Iterable[Any] | None = None,
    quantiles: Sequence[float] | None = None,
    return_mode: str = "mean",
) -> Any:
    """As triton.testing.do_bench, with kbenchd's timer, which ignores `warmup` and `rep`."""
    given = {"grad_to_none": grad_to_none, "quantiles": quantiles, "return_mode": return_mode}
    if (answered := _answer(fn, given)) is not None:
        return answered
    own = importlib.import_module(MODULE).do_bench
    return getattr(own, "__wrapped__", own)(fn, warmup, rep, **given)


def _naming(perf_report: Any) -> Any:
    @functools.wraps(perf_report)
    def named_report(benchmarks: Any) -> Any:
        def decorate(function: Any) -> Any:
            @functools.wraps(function)
            def at_point(*args: Any, **kwargs: Any) -> Any:
                listed = benchmarks if isinstance(benchmarks, list | tuple) else [benchmarks]
                lines = (each.line_arg for each in listed if each.line_arg in kwargs)
                return call_at_point(function, next(lines, None), args, kwargs)

            return perf_report(benchmarks)(at_point)

        return decorate

    return named_report


def patch(testing: Any) -> None:
    take_over(testing, "do_bench", _answer)
    take_over(testing, "do_bench_cudagraph", functools.partial(_answer, graph=True, cache="warm"))
    if hasattr(testing, "perf_report"):
        testing.perf_report = _naming(testing.perf_report)
