"""What the pages of runs and devices read."""

from support import nights

SUITES = {"one": {"name": "one", "benchmarks": [{"operator": "spin"}]}}
DEVICES = [{"id": name, "kind": "host"} for name in ("left", "right")]


def test_the_queue_is_listed_in_the_order_in_which_it_is_taken(serve):
    service = serve(config={"devices": DEVICES}, suites=SUITES)
    for device in ("left", "right"):
        service.post(f"devices/{device}/hold", {"for": "1h"})
    for fields in ({}, {"device": "right"}, {"priority": 5}):
        service.post("runs", {"suite": "one", **fields})
    queue = service.items("queue", limit=2)
    assert [(job["run"], job.get("device_id")) for job in queue] == [
        (3, None),
        (1, None),
        (2, "right"),
    ]


def test_a_schedule_names_the_devices_that_could_take_it(serve):
    yearly = {"suite": "one", "cron": "@yearly"}
    config = {"devices": DEVICES, "schedules": [yearly, {**yearly, "device": "right"}]}
    schedules = serve(config=config, suites=SUITES).items("schedules")
    assert [schedule["devices"] for schedule in schedules] == [["left", "right"], ["right"]]


def test_pages_of_a_filter_cross_long_stretches_that_it_does_not_match(service):
    wanted = [*range(5), *range(60, 70), 199]
    operators = ["wanted" if n in wanted else "other" for n in range(200)]
    nights.load(service, [nights.result(0, n, 5.0, operator=op) for n, op in enumerate(operators)])
    for order, expected in [("asc", wanted), ("desc", wanted[::-1])]:
        found = service.items("results", operator="wanted", q="tuned lib", order=order, limit=2)
        assert [result["params"]["n"] for result in found] == expected


def test_unguarded_outputs_stays_in_the_json_and_is_no_warning(service):
    unguarded, leak = ({"code": code, "message": "m"} for code in ("unguarded_outputs", "leak"))
    flags = [[unguarded], [unguarded, leak], [leak, unguarded]]
    nights.load(service, [nights.result(0, n, 5.0, flags=each) for n, each in enumerate(flags)])
    assert [result["flags"] for result in service.items("results")] == flags
    assert [result["params"]["n"] for result in service.items("results", only="flagged")] == [1, 2]
    cases = service.items("overview/cases", operator="gemm")
    assert [case.get("flag") for case in cases] == [None, "leak", "leak"]


def test_results_can_be_narrowed_and_abridged_for_a_table(service):
    flags = [{"code": "unconverged", "message": "noisy"}]
    kernels = [{"kind": "kernel", "name": "gemm"}]
    results = [
        nights.result(0, 10, 5.0, kernels=kernels, flags=[]),
        nights.result(0, 11, 5.0, flags=flags),
        nights.result(0, 12, 5.0, verdict="mismatch"),
        nights.result(0, 23, None, status="error", reason="crash"),
        nights.result(0, 24, None, status="skipped", reason="memory"),
    ]
    [run] = nights.load(service, results)

    def shapes(**query):
        return [result["params"]["n"] for result in service.items("results", run=run, **query)]

    assert shapes(only="bad") == [12, 23]
    assert shapes(only="flagged") == [11]
    assert shapes(q="GEMM n=11") == [11] and shapes(q="n=1") == []
    assert shapes(q="GEMM 1", limit=2) == [10, 11, 12]
    assert shapes(q="n=12", only="bad") == [12]
    for query, expected in [
        ({"only": "bad"}, [12, 23]),
        ({"only": "flagged", "operator": "gemm"}, [11]),
        ({"verdict": "pass", "operator": "gemm"}, [10, 11]),
        ({"branch": "main", "limit": 2}, [10, 11, 12, 23, 24]),
        ({"branch": "other", "operator": "gemm"}, []),
    ]:
        assert [result["params"]["n"] for result in service.items("results", **query)] == expected
    whole, brief = (service.items("results", brief=flag)[0] for flag in ("false", "true"))
    assert whole == {**brief, "kernels": kernels} != brief
