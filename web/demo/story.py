"""What the generated history is about: its devices, its operators, and what happens to them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

Params = dict[str, Any]


@dataclass(frozen=True)
class Device:
    name: str
    tb_per_s: float
    tflop_per_s: float


@dataclass(frozen=True)
class Operator:
    name: str
    shapes: list[Params]
    cost: Callable[..., tuple[float, float]]  # bytes and flops
    impls: dict[str, tuple[float, float]]  # share of the limit, and launch time in ns


@dataclass(frozen=True)
class Event:
    """Holds from `night` nights ago, for the impl `tuned`, until the night `until` undoes it."""

    night: int
    operator: str
    subject: str
    where: Callable[[Params], bool] = bool
    device: str = ""
    factor: float = 1
    over_nights: int = 1
    error_factor: float = 1
    kernel: dict[str, int] = field(default_factory=dict)
    fields: dict[str, Any] = field(default_factory=dict)
    until: int = -1
    undone_by: str = ""

    def applies(self, operator: str, impl: str, params: Params, device: str, night: int) -> bool:
        return (
            self.until < night <= self.night
            and (operator, impl) == (self.operator, "tuned")
            and self.device in ("", device)
            and self.where(params)
        )


DEVICES = [Device("Demo GPU A", 4.2, 800), Device("Demo GPU B", 1.8, 290)]
DRIVER_NIGHT = 142
OUTAGE = range(201, 210)

OPERATORS = [
    Operator(
        "attention",
        [{"seq": 2**n, "causal": causal} for n in range(9, 15) for causal in (True, False)],
        lambda seq, causal: (seq * 32768, seq * seq * (8192 if causal else 16384)),
        {"tuned": (0.56, 5200), "library": (0.58, 9000)},
    ),
    Operator(
        "gdn_decode",
        [{"batch": 4**n, "heads": 32} for n in range(6)],
        lambda batch, heads: (batch * heads * 131072, batch * heads * 114688),
        {"tuned": (0.72, 2100), "scripted": (0.66, 3400), "library": (0.6, 4300)},
    ),
    Operator(
        "gemm",
        [{"m": 4**n, "n": 8192, "k": 8192} for n in range(2, 8)],
        lambda m, n, k: (2 * (m * k + k * n + m * n), 2 * m * n * k),
        {"tuned": (0.8, 3000), "scripted": (0.68, 3600), "library": (0.88, 2800)},
    ),
    Operator(
        "rms_norm",
        [{"rows": 4**n, "cols": cols} for n in range(4, 9) for cols in (1024, 8192)],
        lambda rows, cols: (4 * rows * cols, 4 * rows * cols),
        {"tuned": (0.9, 1700), "library": (0.62, 2900)},
    ),
    Operator(
        "softmax",
        [{"rows": 4096, "cols": 4**n} for n in range(4, 9)],
        lambda rows, cols: (4 * rows * cols, 5 * rows * cols),
        {"tuned": (0.86, 1800), "library": (0.55, 2600)},
    ),
    Operator(
        "top_k",
        [{"batch": 4**n, "vocab": 131072, "k": 50} for n in range(1, 6)],
        lambda batch, vocab, k: (4 * batch * (vocab + k), 2 * batch * vocab),
        {"tuned": (0.42, 7000), "library": (0.2, 16000)},
    ),
]

NO_MEMORY = {"status": "skipped", "reason": "memory", "needed_bytes": 51e9, "free_bytes": 39e9}
CRASH = {"status": "error", "reason": "cuda_error", "message": "illegal memory access"}
LOOSE = {"rules": ["long rows gather more rounding error"]}

EVENTS = [
    Event(999, "attention", "", lambda p: p["seq"] > 9000, "Demo GPU B", fields=NO_MEMORY),
    Event(999, "softmax", "", lambda p: p["cols"] > 60000, fields=LOOSE),
    Event(310, "gdn_decode", "Keep the state in registers", factor=0.84),
    Event(265, "attention", "Overlap the softmax with the next tile's product", factor=0.82),
    Event(
        240,
        "gdn_decode",
        "Drop a bounds check",
        fields=CRASH,
        until=237,
        undone_by="Guard the last row",
    ),
    Event(180, "gemm", "Use a persistent tile scheduler", factor=0.91),
    Event(
        110,
        "gdn_decode",
        "Check bounds in the inner loop",
        factor=1.13,
        until=88,
        undone_by="Hoist the bounds check",
    ),
    Event(75, "top_k", "", factor=1.1, over_nights=45),
    Event(52, "gdn_decode", "Round the gate to bf16", factor=0.96, error_factor=2.6),
    Event(33, "gdn_decode", "", lambda p: p["batch"] > 200, fields=NO_MEMORY, until=31),
    Event(18, "rms_norm", "Load 16 bytes at a time", lambda p: p["cols"] < 2000, factor=0.93),
    Event(
        6,
        "gdn_decode",
        "Unroll the state update by eight",
        lambda p: p["batch"] >= 16,
        "Demo GPU A",
        factor=1.19,
        kernel={"registers": 128, "local_bytes": 48},
    ),
    Event(
        0,
        "softmax",
        "Skip the second pass over long rows",
        lambda p: p["cols"] > 60000,
        factor=0.95,
        error_factor=19,
    ),
]
