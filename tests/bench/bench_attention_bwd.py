"""attention_bwd beside its peers, in both orders, and what determinism costs against the best."""

import sys

from support.cases import Result
from support.peer_table import Row, bench, report, rows_of


def summarise(results: list[Result]) -> None:
    free = rows_of(results, "attention_bwd", deterministic=False)

    def over_free_order(row: Row) -> str:
        for other in free:
            if other.params == {**row.params, "deterministic": False} and other.best_peer:
                return f"{other.best_peer['median_ns'] / row.tuned['median_ns']:.2f}"
        return ""

    print("Deterministic:\n")
    ordered = rows_of(results, "attention_bwd", deterministic=True)
    report(ordered, {"speed-up over the best peer in free order": over_free_order})
    print("In free order:\n")
    report(free)


if __name__ == "__main__":
    sys.exit(bench("attention-bwd", summarise))
