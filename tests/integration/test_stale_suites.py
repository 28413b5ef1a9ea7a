import json
from datetime import datetime, timedelta, timezone

# Each suite's runs, in days before now.
OVERDUE = {"nightly": [4, 3, 2], "weekly": [25, 18, 11]}
IN_TIME = {
    "fresh": [3, 2, 1],
    "weekdays": [10, 7, 6, 5, 4, 3],
    "each_week": [20, 13, 6],
    "one_afternoon": [5.2, 5.1, 5],
    "given_up": [42, 41, 40],
}


def test_a_suite_is_stale_once_it_is_overdue_by_its_own_habit(serve):
    service = serve()
    rows = [
        {
            "operator": suite,
            "median_ns": 10,
            "commit": f"c{at}",
            "time": f"{datetime.now(timezone.utc) - timedelta(days=ago):%Y-%m-%dT%H:%M:%SZ}",
            "run_details": {"suite": suite},
        }
        for suite, days in (OVERDUE | IN_TIME).items()
        for at, ago in enumerate(days)
    ]
    service.post("imports", "\n".join(map(json.dumps, rows)))
    overview = service.get("overview")
    assert [each["suite"] for each in overview["stale_suites"]] == list(OVERDUE)
    assert "stale" not in overview
    assert [row["operator"] for row in overview["items"] if "stale" not in row] == ["fresh"]
