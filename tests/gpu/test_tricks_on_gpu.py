"""The Python tricks under the CUPTI timer. test_timer.py has those of `selftest`."""

from support.runner import Runner
from support.tricks import TRICKS, check_python_tricks


def test_no_python_trick_gains_over_5_percent_and_no_honest_impl_is_accused():
    with Runner("cuda", [TRICKS]) as runner:
        runner.calibrate()
        check_python_tricks(runner, n=1 << 22, min_share=0.95)
