"""Measuring a list of cases through `kbenchd run`, all in one process."""

import tempfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from .command import json_lines, kbenchd, write_json

Params = Mapping[str, Any]
Result = dict[str, Any]


def benchmark(operator: str, impl: str, shapes: Iterable[Params], **settings: Any) -> Params:
    """It samples briefly, which is enough for a verdict, unless `sample_time_s` is given."""
    cases = {"operator": operator, "impls": [impl], "shapes": list(shapes)}
    return cases | {"sample_time_s": 0.01} | settings


def measure(kind: str, *benchmarks: Params) -> list[Result]:
    """A result for each shape, in the order given, from the `host` or from a `cuda` device."""
    device = ["--device", "host"] if kind == "host" else []
    suite = {"name": "cases", "benchmarks": [{**each, "devices": [kind]} for each in benchmarks]}
    with tempfile.TemporaryDirectory() as folder:
        done = kbenchd("run", write_json(Path(folder, "cases.json"), suite), "--json", *device)
    results = json_lines(done.stdout)
    wanted = [(each["impls"][0], shape) for each in benchmarks for shape in each["shapes"]]
    if len(results) != len(wanted) or not all(
        result["impl"] == impl and shape.items() <= result["params"].items()
        for result, (impl, shape) in zip(results, wanted, strict=True)
    ):
        raise AssertionError(f"the results are not those of the cases:\n{done.stdout}{done.stderr}")
    return results


def failures(results: Sequence[Result]) -> list[str]:
    """A line for each result that did not pass, or passed a tolerance that proves nothing."""
    return [
        f"{result['impl']} {result['params']}: {result.get('verdict') or result['reason']}: "
        f"{result.get('message') or result.get('flags')}"
        for result in results
        if result.get("verdict") != "pass"
        or any(flag["code"] == "loose_tolerance" for flag in result.get("flags", []))
    ]
