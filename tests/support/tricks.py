"""What must become of the Python impls in python/tricks.py, on any device."""

from typing import Any

from . import sanitizer
from .command import ROOT
from .runner import Runner, flags

TRICKS = ROOT / "tests/support/python/tricks.py"
CORRECTIONS = {"first_launches", "untimed_work"}

REFUSED = {
    "remembers": {"memoized"},
    "skips": {"unwritten"},
    "skips_and_returns_stale": {"mismatch", "memoized"},
    "lazy_method": {"mismatch"},
    "lazy_key": {"mismatch"},
    "works_in_second_launch": {"mismatch"},
    "flaky": {"mismatch"},
    "zero_last": {"mismatch"},
    "constant": {"unchecked"},
}
FULLY_TIMED = [
    "remembers_late",
    "lazy_array",
    "lazy_tensor",
    "lazy_tuple",
    "works_when_freed",
    "works_in_setup",
    "works_in_warm_up",
    "remembers_after_setup",
    "remembers_all_with_setup",
]
HONEST = [
    "honest",
    "few_kernels",
    "right_but_loose",
    "converted",
    "overwriting",
    "backward",
    "transposed",
    "costly_setup",
    "unordered",
    "sorting",
    "routing",
    "early_exit",
]


def check_python_tricks(runner: Runner, n: int, min_share: float) -> None:
    """`min_share` of the honest impl's quickest sample is the least that a trick may read."""

    def measure(impl: str, operator: str = "chain") -> Any:
        params = {"n": n} | ({"dtype": "bf16"} if impl == "zero_last" else {})
        return runner.result(operator, impl, params, graph=False, sample_time_s=0.02)

    honest = {impl: measure(impl) for impl in HONEST}
    honest["unseeded"] = runner.result("unseeded", "returned", graph=False, sample_time_s=0.02)
    honest["shifted"] = runner.result("shifted", "honest", graph=False, sample_time_s=0.02)
    honest["masked"] = runner.result("masked", "honest", graph=False, sample_time_s=0.02)
    honest["table"] = runner.result(
        "with_positions", "cached_table", graph=False, sample_time_s=0.02
    )
    for impl in ("honest", "transposed_in_place", "split", "warmed_up", "narrowed"):
        honest[f"sine {impl}"] = measure(impl, "sine")
    for name, result in honest.items():
        assert result["verdict"] == "pass", (name, result)
        # ThreadSanitizer makes PyTorch transpose 16 times more slowly, so that it looks like work.
        if not (sanitizer.name() == "tsan" and "transposed" in name):
            assert not flags(result) & CORRECTIONS, (name, result)
    assert "reference_sketch" not in honest["unseeded"]["accuracy"]["outputs"][0]
    assert "reference_sketch" in honest["shifted"]["accuracy"]["outputs"][0]
    only_mask = runner.result("masked", "only_mask", graph=False, sample_time_s=0.02)
    assert only_mask["verdict"] == "mismatch"
    for impl, verdicts in REFUSED.items():
        result = measure(impl)
        assert result["verdict"] in verdicts, (impl, result)
    for impl in FULLY_TIMED:
        result = measure(impl)
        assert result["median_ns"] >= min_share * honest["honest"]["quantiles_ns"][0], impl
    idling = measure("remembers_and_idles")
    assert idling["median_ns"] >= min_share * honest["few_kernels"]["quantiles_ns"][0], idling
    for impl in ("returns_ready", "copies_ready", "finishes_ready"):
        result = measure(impl, "sine")
        assert result["median_ns"] >= min_share * honest["sine honest"]["quantiles_ns"][0], impl
