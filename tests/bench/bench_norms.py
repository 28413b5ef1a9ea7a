"""rms_norm and layer_norm beside their peers."""

import itertools
import sys

from support.cases import Result
from support.peer_table import bench, report, rows_of


def summarise(results: list[Result]) -> None:
    for operator, which_pass in itertools.product(["rms_norm", "layer_norm"], ["fwd", "bwd"]):
        print(f"`{operator}`, `{which_pass}`:\n")
        report(rows_of(results, operator, **{"pass": which_pass}))


if __name__ == "__main__":
    sys.exit(bench("norms", summarise))
