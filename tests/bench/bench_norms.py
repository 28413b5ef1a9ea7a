"""rms_norm and layer_norm beside their peers. The targets are for the two together."""

import sys

from support.cases import Result
from support.peer_table import (
    Row,
    bench,
    geomean_at_least,
    never_behind,
    report,
    rows_of,
    share_at_least,
)


def both_norms(results: list[Result], which_pass: str) -> list[Row]:
    operators = ["rms_norm", "layer_norm"]
    return [row for name in operators for row in rows_of(results, name, **{"pass": which_pass})]


def summarise(results: list[Result]) -> bool:
    forward, backward = both_norms(results, "fwd"), both_norms(results, "bwd")
    print("Forward\n")
    forward_holds = report(
        forward,
        [
            share_at_least(forward, 0.92),
            geomean_at_least(forward, 1.1),
            never_behind(forward, 0.02),
        ],
    )
    print("Backward\n")
    backward_holds = report(
        backward, [share_at_least(backward, 0.85), geomean_at_least(backward, 1.5)]
    )
    return forward_holds and backward_holds


if __name__ == "__main__":
    sys.exit(bench("norms", summarise))
