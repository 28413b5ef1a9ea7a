"""Other tools' files, through POST imports."""

import itertools
import json
from urllib.parse import urlencode

import pytest

from support import Service
from support.command import SHARED

FORMATS = SHARED / "formats"
EXPECTED = json.loads((FORMATS / "expected.json").read_text()) if FORMATS.exists() else []
PROJECTS = (f"p{number}" for number in itertools.count())


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("formats")) as running:
        yield running


def send(service, body, **query):
    project = next(PROJECTS)
    reply = service.request("POST", "imports?" + urlencode({"project": project, **query}), body)
    return project, reply


def read(service, body, **query):
    project, reply = send(service, body, **query)
    reply.expect(201)
    return service.items("results", project=project, limit=1000)


def refusal(service, body, **query):
    return send(service, body, **query)[1].expect(400).json["error"]["message"]


def pick(results, *fields):
    return [tuple(result.get(field) for field in fields) for result in results]


@pytest.mark.skipif(not EXPECTED, reason="no sample files beside the checkout")
@pytest.mark.parametrize("sample", EXPECTED or [None], ids=lambda s: s and s["file"])
def test_a_sample_file_gives_its_expected_values(service, sample):
    body = (FORMATS / sample["file"]).read_bytes()
    times, values, query = sample.get("times_ns", []), sample.get("values", []), {}
    if sample.get("unit") == "ms":
        assert "`unit`" in refusal(service, body)
        times, values, query = [value * 1e6 for value in values], [], {"unit": "ms"}
    results = read(service, body, **query)
    assert {result["timing"] for result in results} == {sample["format"]}
    for field, wanted in (("median_ns", times), ("value", values)):
        for figure in wanted:
            assert pytest.approx(figure, rel=1e-4) in [r[field] for r in results if field in r]


TABLE = "M,N,Ours (FP16) (ms),Theirs (ms)\n128.000000,64.000000,0.012500,1234.500000\n"


@pytest.mark.parametrize(
    "body",
    [
        TABLE,
        "\ufeff" + TABLE.replace("\n", "\r\n"),
        TABLE.replace("\n", "\r").rstrip(),
        TABLE.encode("utf-16"),
        "```csv\n" + TABLE + "```\n",
        TABLE + "Total,64,0.0125,1234.5\n",
        TABLE.replace("0.012500", "\x1b[32m0.0125\x1b[0m"),
        "Ours (FP16) (ms),Theirs (ms),M,N\n0.0125,1234.5,128,64\n",
        TABLE.replace(",", ";").replace(".", ","),
        TABLE.replace(",", "\t"),
        TABLE.replace("1234.500000", '"1,234.5"'),
        "Nightly, on the H100\n\n" + TABLE.replace("\n", ",,\n,,,,,\n"),
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(service, body):
    params = {"M": 128, "N": 64}
    assert pick(read(service, body, name="mm.csv"), "operator", "impl", "params", "median_ns") == [
        ("mm", "Ours (FP16)", params, 12500),
        ("mm", "Theirs", params, 1234.5e6),
    ]


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("N,a,b\n1,0.5,0.25\n", "give `unit`"),
        ("N;a (ms)\n1;1,234\n", "thousands separator"),
        ("N,a (ms)\n1,0.5\n2,fast\n", 'line 3: a (ms): "fast" is not a number'),
        ('[{"name": "a", "unit": "Percent", "value": 3}]', "give `better`"),
        ('{"a": {"score": {"value": 3}}}', "give `unit`"),
        ('"ID","Process ID","Kernel Name","sm__x"\n"0","1","k","2"\n', "no durations"),
        (b"\x1f\x8b\x08", "compressed"),
    ],
)
def test_what_a_file_leaves_open_is_asked_for(service, body, words):
    assert words in refusal(service, body)


def test_tritonbench_keeps_accuracy_failures_and_rates(service):
    body = "(M, K);a-latency;a-tflops;a-accuracy\n(1, 2);0.5;7.5;0.0\n(3, 4);CUDA OOM;;\n"
    results = read(service, body + "average;;3.75;0\n", name="op_gemm_k2j4h6g8.csv")
    assert pick(results, "operator", "params", "median_ns", "value", "better", "verdict") == [
        ("gemm", {"M": 1, "K": 2}, 5e5, None, None, "mismatch"),
        ("gemm", {"M": 1, "K": 2}, None, 7.5, "higher", "mismatch"),
        ("gemm", {"M": 3, "K": 4}, None, None, None, None),
        ("gemm", {"M": 3, "K": 4}, None, None, "higher", None),
    ]
    assert results[2]["reason"] == "memory"


def test_a_column_that_names_its_unit_is_not_given_another(service):
    body = "M,time_us,tflops,split_s\n128,1.5,55.5,0.25\n"
    results = read(service, body, operator="gemm", unit="ms")
    assert pick(results, "impl", "median_ns", "value", "better") == [
        ("time_us", 1500, None, None),
        ("tflops", None, 55.5, "higher"),
        ("split_s", 250000, None, None),
    ]


def test_the_console_table_of_tritonbench_is_read(service):
    body = "  x_val       a-latency\n-------  --------------\n   4096  0.0125 (±4.5%)\n"
    assert pick(read(service, body), "params", "median_ns") == [({"x_val": 4096}, 12500)]


def test_google_aggregates_are_no_samples_and_a_name_may_end_in_mean(service):
    rows = [("f/8", 1), ("f/8", 2), ("f/8", 9), ("f/8_mean", 4), ("f/8_stddev", 3), ("g_mean", 5)]
    body = "name,iterations,real_time,cpu_time,time_unit\n"
    body += "".join(f'"{name}",3,{time},1,us\n' for name, time in rows)
    assert pick(read(service, body), "operator", "params", "median_ns") == [
        ("f", {"arg0": 8}, 2000),
        ("g_mean", {}, 5000),
    ]


def test_helion_zero_is_a_failure_and_accuracy_joins_its_time(service):
    def record(name, values):
        metric = {"name": name, "benchmark_values": values}
        return {"benchmark": {}, "model": {"name": "mm"}, "metric": metric, "shape": list("abc")}

    body = [record("helion_latency_ms", [1, 2, 0]), record("helion_accuracy", [1, 0, 0])]
    assert pick(read(service, body), "impl", "status", "verdict", "median_ns") == [
        ("helion", "measured", "pass", 1e6),
        ("helion", "measured", "mismatch", 2e6),
        ("helion", "error", None, None),
    ]


def test_ncu_launches_are_samples_below_any_output(service):
    body = (
        '{"step": 1}\n"ID","Process ID","Kernel Name","Metric Name","Metric Unit","Metric Value"\n'
    )
    for launch, (unit, time) in enumerate([("usecond", "1,500.5"), ("ms", "2"), ("ns", "9,000")]):
        body += f'"{launch}","7","k<1, 2>","Duration","{unit}","{time}"\n'
    assert pick(read(service, body), "operator", "median_ns", "samples") == [
        ("k<1, 2>", 1500500, 3)
    ]


def test_old_nsys_rows_are_told_apart_by_grid(service):
    body = "Time(%),Total Time,Instances,Average,GridXYZ,Name\n50,20,2,10.5,   8    1    1,k\n"
    assert pick(read(service, body), "params", "median_ns") == [({"grid": "(8, 1, 1)"}, 10.5)]


def test_a_history_that_has_grown_adds_only_its_new_runs(service):
    def history(*times):
        runs = [
            {"commit": {"id": f"c{n}"}, "date": 1.7e12 + n, "tool": "cargo", "benches": [bench]}
            for n, bench in enumerate({"name": "a", "value": v, "unit": u} for v, u in times)
        ]
        return "window.BENCHMARK_DATA = " + json.dumps({"entries": {"Benchmark": runs}})

    service.post("imports?project=grown", history((900, "ns/iter")))
    reply = service.post("imports?project=grown", history((900, "ns/iter"), (2, "us/iter")))
    assert reply["results"] == 1
    results = service.items("results", project="grown")
    assert pick(results, "commit", "median_ns") == [("c0", 900), ("c1", 2000)]
    assert len({result["series"] for result in results}) == 1
