"""gdn_mtp beside its peers and the copy bandwidth."""

import sys

from support.cases import Result
from support.peer_table import bench, report, rows_of


def summarise(results: list[Result]) -> None:
    for cache_states in (True, False):
        print(f"With `cache_states` {'on' if cache_states else 'off'}:\n")
        report(rows_of(results, "gdn_mtp", cache_states=cache_states))


if __name__ == "__main__":
    sys.exit(bench("gdn-mtp", summarise))
