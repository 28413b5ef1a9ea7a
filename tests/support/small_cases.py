"""Cases small enough for Compute Sanitizer. Every impl gets its operator's shapes in `smoke`, or
else its defaults, so a new one needs nothing here. `tuned` also gets the shapes below."""

import itertools
import json
import random
import re
from typing import Any

from .command import ROOT

Params = dict[str, Any]

# Each shape runs with this many of the combinations of its operator's choices and switches.
MAX_VARIANTS = 6

_STEP: list[Params] = [
    {"batch": 3, "h": 1, "hv": 2} | size
    for size in ({}, {"dk": 4, "dv": 4}, {"dk": 100, "dv": 36}, {"dk": 132, "dv": 260})
]
_NORM: list[Params] = [
    *({"m": 5, "n": n} for n in (8, 264, 1032, 2056, 8200, 16392, 32760)),
    {"m": 601, "n": 4104, "pass": "bwd", "dtype": "bf16"},
    {"m": 4001, "n": 64, "pass": "bwd"},
]
_MAMBA2: list[Params] = [
    {"heads": 1, "t": 256},
    {"heads": 3, "chunk": 128, "t": 256, "n": 64, "p": 32},
    {"heads": 6, "groups": 2, "chunk": 200, "t": 600, "p": 40, "n": 72},
    {"heads": 7, "batch": 30, "chunk": 8, "t": 40, "p": 8, "n": 8},
]
_PREFILL: Params = {"batch": 2, "heads": 1, "decay_min": 0.9}

# Sizes that end inside a tile, or that choose another kernel.
EDGES: dict[str, list[Params]] = {
    "attention_bwd": [
        {"hq": 1, "hk": 1, "sq": 1, "sk": 1},
        {"batch": 2, "hq": 2, "hk": 2, "sq": 300, "sk": 130, "right": 0},
        {"hq": 2, "hk": 1, "sq": 260, "sk": 260},
        {"hq": 3, "hk": 1, "sq": 70, "sk": 400, "d": 64, "left": 100, "right": 1},
        {"batch": 9, "hq": 16, "hk": 16, "sq": 65, "sk": 33, "d": 64},
    ],
    "gdn_decode": _STEP,
    "gdn_mtp": [
        *(shape | {"t": t, "slots": 5} for shape, t in zip(_STEP, (3, 1, 16, 5), strict=True)),
        {"batch": 2, "h": 1, "hv": 1, "t": 8},
        {"batch": 2, "h": 1, "hv": 1, "t": 2, "dk": 12, "dv": 37},
    ],
    "gdn_fwd_h": [
        *({"heads": 1, "t": 200, "dk": dk, "dv": 64} for dk in (64, 128, 256)),
        {"heads": 1, "t": 1, "dk": 64, "dv": 64},
        {"heads": 1, "t": 300, "chunk": 128, "dk": 64, "dv": 64},
        {"batch": 5, "heads": 15, "t": 130, "dk": 64, "dv": 128},
    ],
    "gdn_prefill_channelwise": [
        _PREFILL | {"t": t, "dk": dk, "dv": dv}
        for t, dk, dv in [(33, 128, 64), (200, 128, 192), (45, 1, 1), (45, 65, 33), (45, 129, 31)]
    ],
    "grouped_gemm": [
        {"rows": [0, 70, 1, 129], "n": 200, "k": 72},
        {"rows": [300, 0, 1, 333], "n": 840, "k": 136},
        {"rows": [1400, 0, 1, 600], "n": 3320, "k": 8, "dtype": "bf16"},
    ],
    "mamba2_chunk_scan": _MAMBA2,
    "mamba2_chunk_state": _MAMBA2,
    "layer_norm": _NORM,
    "rms_norm": _NORM,
    "rewrite": [{"bytes": 16}, {"bytes": 2**20 + 4112}],
    "rope": [
        {"hq": 1, "hk": 1, "t": 1, "d": 2},
        {"batch": 3, "hq": 5, "hk": 2, "t": 37, "d": 80},
        {"batch": 2, "hq": 7, "hk": 4, "t": 129, "d": 6},
        {"hq": 2, "hk": 1, "t": 3, "d": 4096},
    ],
    "sdpa_fp8": [
        {"batch": 2, "hq": 2, "hk": 1, "sq": sq, "sk": sk, "right": 0, "has_amax_s": False}
        for sq, sk in [(1, 1), (300, 33), (70, 1000)]
    ],
}

# Large tensors are prefetched. That is too slow for racecheck, and adds no race.
_LARGE: Params = {"batch": 67, "dtype": "bf16", "l2norm": True}
PREFETCHED: dict[str, list[Params]] = {
    "gdn_decode": [_LARGE],
    "rms_norm": [{"m": 1290, "n": 16392, "dtype": "bf16"}],
    "gdn_mtp": [_LARGE | {"t": 2, "indices": "padded", "update_state": True}],
}


def smoke_shapes(operator: str) -> list[Params]:
    text = (ROOT / "suites/smoke.jsonc").read_text()
    for extension in (r"//.*", r",(?=\s*[]}])"):
        text = re.sub(rf'("(?:\\.|[^"\\])*")|{extension}', r"\1", text)
    return [
        crossed | shape
        for benchmark in json.loads(text)["benchmarks"]
        if benchmark["operator"] == operator
        for crossed in cross(benchmark.get("params", {}))
        for shape in benchmark.get("shapes", [{}])
    ]


def cross(params: Params) -> list[Params]:
    lists = [each if isinstance(each, list) else [each] for each in params.values()]
    return [dict(zip(params, values, strict=True)) for values in itertools.product(*lists)]


def variants(operator: Any, shape: Params) -> list[Params]:
    """`inputs` is left alone, as it changes only values."""
    choices = {
        param["name"]: param.get("choices", [True, False])
        for param in operator["params"]
        if param["type"] in ("choice", "bool") and param["name"] not in ("inputs", *shape)
    }
    every = cross(choices)
    chosen = random.Random(str(shape)).sample(every, min(len(every), MAX_VARIANTS))
    return [shape | each for each in chosen]


def small_cases(operator: Any, impl: str, *, prefetched: bool) -> list[Params]:
    """`operator` is as the runner describes it. Each case is the fields of a `prepare`."""
    name = operator["name"]
    shapes = smoke_shapes(name) or [{}]
    if impl == "tuned":
        shapes += EDGES.get(name, []) + (PREFETCHED.get(name, []) if prefetched else [])
        shapes = [each for shape in shapes for each in variants(operator, shape)]
    return [{"operator": name, "impl": impl, "params": shape} for shape in shapes]
