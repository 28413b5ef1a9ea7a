"""Made-up nightly results, and loading them into a service."""

import json
import random
from collections.abc import Callable, Iterable
from datetime import UTC, datetime, timedelta
from typing import Any

from .service import Service

Result = dict[str, Any]

LONG_AGO = datetime(2024, 1, 1, 3, tzinfo=UTC)


def commit(night: int) -> str:
    return f"c{night:04d}ffee"


def result(night: int, n: int, ns: float | None, start: datetime = LONG_AGO, **more: Any) -> Result:
    """The case `n` on that night. Without `ns`, give a status."""
    outcome = {} if ns is None else {"status": "measured", "verdict": "pass", "median_ns": ns}
    return {
        "project": "lib",
        "operator": "gemm",
        "impl": "tuned",
        "params": {"n": n},
        "device": "NVIDIA H200",
        "timing": "cupti-cold-graph",
        "commit": commit(night),
        "time": (start + timedelta(days=night)).isoformat(),
        **outcome,
        **more,
    }


def history(
    nights: Iterable[int],
    cases: Iterable[int],
    level: Callable[[int, int], float],
    noise: float = 0.002,
    **more: Any,
) -> list[Result]:
    """`level(night, n)` is a factor on 10 µs. The noise of a point depends only on which it is."""
    cases = list(cases)
    return [
        result(
            night,
            n,
            1e4
            * level(night, n)
            * random.Random(f"{night} {n} {more.get('impl')}").gauss(1, noise),
            **more,
        )
        for night in nights
        for n in cases
    ]


def lines(results: Iterable[Result]) -> str:
    return "".join(json.dumps(each) + "\n" for each in results)


def load(service: Service, results: Iterable[Result]) -> list[int]:
    """Imports them and gives their runs."""
    return list(service.post("imports", lines(results))["runs"])


def alerts(service: Service, **query: object) -> list[Any]:
    """The alerts, oldest first, once all that was loaded has been analysed."""
    page = service.get("alerts", wait=25, limit=1000, **query)
    if page["pending"]:
        raise AssertionError(f"the analysis did not catch up\n{service.stderr}")
    return list(reversed(page["items"]))
