"""How likely a change is to be chance depends on its own project alone."""

from pathlib import Path

import pytest

from support.nights import alerts, history, load

SEVEN_SERIES = Path(__file__).parents[1] / "fixtures" / "seven-series.jsonl"


@pytest.mark.parametrize("other_series", [0, 2000])
def test_another_projects_series_do_not_hide_a_regression(service, other_series):
    if other_series:
        load(service, history([0], range(other_series), lambda *_: 1))
    service.post("imports", SEVEN_SERIES.read_text())
    [alert] = alerts(service, kind="regression")
    assert (alert["project"], alert["commit"], alert["series_count"]) == ("f09", "c0ffe03", 7)
