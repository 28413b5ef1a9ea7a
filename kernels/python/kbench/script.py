"""What kbenchd has asked of this script, and the log of its calls (daemon/exec/script_run.c)."""

import collections
import contextlib
import hashlib
import json
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from . import library

# Empty where the script was not started as a `script` benchmark.
ORDERS: dict[str, Any] = json.loads(os.environ.get("KBENCH_SCRIPT", "{}"))

_MAX_CLASHES_NAMED = 3

_counts: collections.Counter[str] = collections.Counter()
_log_bytes_read = 0
unmatched_rules = set(range(len(ORDERS.get("rules", ()))))
awaited_calls = set(ORDERS.get("only_calls", ()))


def name() -> str:
    return ORDERS.get("name") or Path(sys.argv[0]).stem.lstrip("-") or "script"


def say(message: str) -> None:
    print(f"kbenchd: {message}", file=sys.stderr)


def _digest(case: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(case, sort_keys=True).encode()).hexdigest()[:16]


def _log(text: str) -> None:
    if path := os.environ.get("KBENCH_CALLS"):
        with open(path, "ab", buffering=0) as log:
            log.write(text.encode() + b"\n")


def _count_logged_calls() -> None:
    """A script may time in several processes, one after another."""
    global _log_bytes_read
    with open(os.environ["KBENCH_CALLS"], "a+b") as log:
        log.seek(_log_bytes_read)
        _counts.update(line[5:].strip().decode() for line in log if line.startswith(b"call "))
        _log_bytes_read = log.tell()


def enter_call(case: dict[str, Any]) -> str:
    """Gives the call's id. Calls that are not timed count too, so that a filter renames nothing."""
    key = _digest(case)
    if "KBENCH_CALLS" in os.environ:
        _log(f"call {key}")
        _count_logged_calls()
    else:
        _counts[key] += 1
    if _counts[key] == 2 and sum(count > 1 for count in _counts.values()) <= _MAX_CLASHES_NAMED:
        say(
            f"several calls are named {case['operator']}/{case['impl']} {case['params']}, so the "
            "param `occurrence` numbers the later ones. kbench.label gives lasting names."
        )
    if _counts[key] > 1:
        case["params"]["occurrence"] = _counts[key]
    return _digest(case)


@contextlib.contextmanager
def logging_attempt(result: dict[str, Any]) -> Iterator[None]:
    """A `start` without its `done` shows that a process died while it timed that case."""
    call = result.get("call", {}).get("id")
    _log(f"start {call} {json.dumps(result)}")
    try:
        yield
    finally:
        _log(f"done {call}")


def choose(case: dict[str, Any], call: str, settings: dict[str, Any]) -> dict[str, Any] | None:
    """None unless the call is to be timed. Else applies the suite's rules to `settings`, and gives
    the fields that they add to the result."""
    rules = ORDERS.get("rules", [])
    match = library.ask({"request": "match", "filter": ORDERS.get("filter"), "rules": rules} | case)
    fields: dict[str, Any] = {}
    for index, rule in enumerate(rules):
        if match["rules"][index]:
            unmatched_rules.discard(index)
            settings |= rule["settings"]
            fields |= {key: rule[key] for key in ("baseline", "min_change") if key in rule}
            if "why" in rule:
                fields.setdefault("rules", []).append(rule["why"])
    is_awaited = "only_calls" not in ORDERS or call in awaited_calls
    awaited_calls.discard(call)
    if not (match["wanted"] and is_awaited):
        return None
    if ORDERS:  # Results are read when the script ends, which may take many minutes.
        say(f"timing {match['label']}")
    return fields
