"""The roles of a table's columns, through POST imports and `kbenchd compare`."""

import csv
import io
import itertools
import json
import random
from collections import Counter
from urllib.parse import urlencode

import pytest

from support import Service
from support.command import SHARED, kbenchd

PROJECTS = (f"p{number}" for number in itertools.count())
LIGER = SHARED / "formats/liger/all_benchmark_data.csv"


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("tables")) as running:
        yield running


def send(service, body, **query):
    query = {"project": next(PROJECTS), "name": "mm.csv", **query}
    return query["project"], service.request("POST", "imports?" + urlencode(query), body)


def read(service, body, *fields, **query):
    project, reply = send(service, body, **query)
    reply.expect(201)
    results = service.items("results", project=project, limit=1000)
    return [tuple(result.get(field) for field in fields) for result in results]


def refusal(service, body, **query):
    return send(service, body, **query)[1].expect(400).json["error"]["message"]


def warnings(service, body, **query):
    return " ".join(send(service, body, **query)[1].expect(201).json["warnings"])


@pytest.mark.parametrize(
    ("body", "query", "series"),
    [
        ("M,N,time_ms\n1,2,0.5\n", {}, [("time_ms", {"M": 1, "N": 2})]),
        ("kernel,M,time_us\na,1,5\n", {}, [("time_us", {"kernel": "a", "M": 1})]),
        ("N,cpu,gpu\n1,0.5,0.25\n", {"unit": "ms"}, [("cpu", {"N": 1}), ("gpu", {"N": 1})]),
        ("N,a_max,b_max\n1,0.5,0.2\n", {"unit": "ms"}, [("a_max", {"N": 1}), ("b_max", {"N": 1})]),
        ("N,a,speedup\n1,0.5,2.5\n", {"unit": "ms"}, [("a", {"N": 1}), ("speedup", {"N": 1})]),
        ("N,p,a\n1,0.1,2.5\n", {"unit": "ms", "params": "N,p"}, [("a", {"N": 1, "p": 0.1})]),
        ("ratio,bytes,t_ms\n0.5,8,1\n", {}, [("t_ms", {"ratio": 0.5, "bytes": 8})]),
        ("bounds_check,t_ms\nFalse,1\n", {}, [("t_ms", {"bounds_check": False})]),
        ("N,a_ms,low_latency_ms\n1,2,3\n", {}, [("a_ms", {"N": 1}), ("low_latency_ms", {"N": 1})]),
        ("N,tile_bytes,a\n1,8,0.5\n", {"unit": "ms"}, [("a", {"N": 1, "tile_bytes": 8})]),
        ("N,tile_bytes,time_s\n1,8,0.5\n", {}, [("time_s", {"N": 1, "tile_bytes": 8})]),
        ("N,a_mb,b_mb\n1,8,0.5\n", {}, [("a_mb", {"N": 1}), ("b_mb", {"N": 1})]),
        ("size_mb,t_ms\n64,0.5\n", {}, [("t_ms", {"size_mb": 64})]),
        ("Size (MB),a (ms)\n64,0.5\n", {}, [("a", {"Size (MB)": 64})]),
        ("pass,device,t_ms\nfwd,cuda,1\n", {}, [("t_ms", {"pass": "fwd", "device": "cuda"})]),
        ("max,t_ms\n128,0.5\n", {}, [("t_ms", {"max": 128})]),
        ("M,gated_delta_ms\n1,0.5\n", {}, [("gated_delta_ms", {"M": 1})]),
        ("M,ns_steps,t_ms\n1,5,0.5\n", {}, [("t_ms", {"M": 1, "ns_steps": 5})]),
        ("M,qps,t_ms\n1,2,0.5\n", {}, [("t_ms", {"M": 1, "qps": 2})]),
        ("M,warmup_ms,t_ms\n1,25,0.5\n", {}, [("t_ms", {"M": 1, "warmup_ms": 25})]),
        ("M,a_s,b_s\n1,0.5,1.5\n", {"unit": "s"}, [("a_s", {"M": 1}), ("b_s", {"M": 1})]),
        ("a_ms,b_ms\n1.5,2.5\n", {}, [("a_ms", {}), ("b_ms", {})]),
        ("iters,t_ms\n1,0.5\n2,1.5\n", {}, [("t_ms", {"iters": 1}), ("t_ms", {"iters": 2})]),
        ("N,Sum (ms),Max (ms)\n1,0.5,2\n", {}, [("Sum", {"N": 1}), ("Max", {"N": 1})]),
    ],
)
def test_a_table_of_params_and_figures_keeps_its_series(service, body, query, series):
    found = read(service, body, "operator", "timing", "impl", "params", **query)
    assert found == [("mm", "triton-perf-report", *names) for names in series]


@pytest.mark.parametrize(
    ("title", "cell", "status", "verdict"),
    [
        ("correct", "False", "measured", "mismatch"),
        ("Passed", "yes", "measured", "pass"),
        ("allclose", "0", "measured", "mismatch"),
        ("validation", "❌ FAIL", "measured", "mismatch"),
        ("correct", "FAIL (max diff 0.3)", "measured", "mismatch"),
        ("correct", "skipped", "measured", "unchecked"),
        ("mismatch", "True", "measured", "mismatch"),
        ("num_mismatches", "3", "measured", "mismatch"),
        ("num_mismatches", "0", "measured", "unchecked"),
        ("no_mismatch", "False", "measured", "mismatch"),
        ("is_close", "False", "measured", "mismatch"),
        ("correct_out", "False", "measured", "mismatch"),
        ("has_nan", "True", "measured", "mismatch"),
        ("failed", "False", "measured", "unchecked"),
        ("result", "done", "measured", "unchecked"),
        ("error", "illegal address", "error", None),
        ("oom", "True", "skipped", None),
        ("success", "True", "measured", "unchecked"),
        ("success", "False", "error", None),
        ("status", "CUDA out of memory", "skipped", None),
    ],
)
def test_a_verdict_column_judges_its_row(service, title, cell, status, verdict):
    for body in (f"M,time_ms,{title}\n1,0.5,{cell}\n", [{"M": 1, "time_ms": 0.5, title: cell}]):
        assert read(service, body, "params", "status", "verdict") == [({"M": 1}, status, verdict)]


def test_a_verdict_that_names_an_impl_judges_no_other(service):
    body = "M,a_ms,b_ms,b_correct\n1,0.5,0.25,False\n"
    assert read(service, body, "verdict") == [("unchecked",), ("mismatch",)]
    body = "M,a_fwd_ms,b_fwd_ms,a_correct\n1,0.5,0.25,True\n"
    assert read(service, body, "verdict") == [("pass",), ("unchecked",)]


def test_a_failed_row_that_names_no_device_stays_with_the_others(service):
    body = "M,time_ms,success,gpu_name\n1,inf,False,\n2,0.5,True,A\n"
    assert read(service, body, "status", "device") == [("error", "A"), ("measured", "A")]


def test_native_results_take_a_verdict_and_leave_a_spread(service):
    body = "operator,M,median_ns,std_ns,diff_ms,correct\nmm,1,500,3,0.5,False\n"
    assert read(service, body, "params", "verdict") == [({"M": 1}, "mismatch")]
    for fields, outcome in [
        ({"correct": False}, ("measured", "mismatch")),
        ({"correct": False, "verdict": "pass", "status": "measured"}, ("measured", "mismatch")),
        ({"result": 1}, ("measured", "unchecked")),
        ({"success": False}, ("error", None)),
        ({"correct": False, "message": "retried after OOM"}, ("measured", "mismatch")),
        ({"oom": True}, ("skipped", None)),
    ]:
        body = {"operator": "mm", "median_ns": 5, **fields}
        assert read(service, body, "status", "verdict") == [outcome]
    body = "operator,median_ns,num_mismatches\nmm,5,3\n"
    assert read(service, body, "verdict") == [("mismatch",)]
    assert "no verdict" in warnings(
        service, {"operator": "mm", "median_ns": 5, "correct": "nearly"}
    )


def test_a_leading_column_of_native_results_merges_no_rows(service):
    body = "operator,version,median_ns\nmm,1,5\nmm,2,6\n"
    assert read(service, body, "params") == [({"version": 1},), ({"version": 2},)]
    body = "operator,ratio,median_ns\nmm,0.3333,5\nmm,0.6667,6\n"
    assert read(service, body, "params") == [({"ratio": 0.3333},), ({"ratio": 0.6667},)]


def test_a_unit_in_a_cell_or_in_the_name_of_a_metric_wins(service):
    fields = ("params", "median_ns", "value", "unit")
    assert read(
        service, "size,memory,a\n1 KB,256 MB,900 us\n", *fields, unit="ms", columns="a=value"
    ) == [
        ({"size": "1 KB"}, None, 256, "MB"),
        ({"size": "1 KB"}, 9e5, None, None),
    ]
    body = "operator,metric,value\nmm,peak_mem_mb,256\n"
    assert read(service, body, "value", "unit", unit="ms") == [(256, "MB")]
    body = "operator,metric,value\nmm,tflops,5\n"
    assert read(service, body, "unit", unit="TFLOPS") == [("TFLOPS",)]


@pytest.mark.parametrize("title", ["abs_err_max", "error_rate", "occupancy", "speedup_vs_torch"])
def test_unit_makes_no_time_of_another_measure(service, title):
    found = read(service, f"M,a,{title}\n1,0.5,0.25\n", "median_ns", unit="ms")
    assert [time for (time,) in found if time] == [5e5]


def test_a_first_row_that_failed_is_no_header(service):
    for cell, status in (("OOM", "skipped"), ("RuntimeError: no", "error")):
        body = f"kernel,a_ms\nmm,{cell}\nadd,1.5\n"
        assert read(service, body, "status") == [(status,), ("measured",)]
    body = "kernel,a,b\nmm,OOM,OOM\nadd,1.5,2.5\n"
    assert read(service, body, "impl", unit="ms") == [("a",), ("b",)] * 2


def test_records_keep_their_own_fields_whatever_else_they_resemble(service):
    body = {"op": "scan", "gpu": "A", "results": [{"time_ms": 1, "gpu": "B"}, {"time_ms": 1}]}
    assert read(service, body, "operator", "device") == [("scan", "B"), ("scan", "A")]
    for key in ("name", "op"):
        body = [{key: "mm", "M": 1, "value": 2, "unit": "ms", "correct": False}]
        assert read(service, body, "operator", "params", "verdict") == [
            ("mm", {"M": 1}, "mismatch")
        ]


@pytest.mark.parametrize(
    "title", ["std_ms", "time_ms_std", "p20_ms", "min_ms", "Stddev (ms)", "cv", "err_ms"]
)
def test_a_statistic_is_no_impl(service, title):
    found = read(service, f"M,time_ms,{title}\n1,0.5,0.001\n", "median_ns", "extra_info")
    assert found == [(5e5, {title: 0.001})]


def test_the_order_of_well_known_columns_does_not_matter(service):
    row = {"M": 8, "dtype": "f16", "time_ms": 0.5, "std_ms": 0.01, "gpu_name": "A", "correct": 1}
    shuffler = random.Random(1)
    for _ in range(20):
        titles = shuffler.sample(list(row), len(row))
        body = ",".join(titles) + "\n" + ",".join(str(row[title]) for title in titles)
        found = read(service, body, "params", "median_ns", "device", "verdict")
        assert found == [({"M": 8, "dtype": "f16"}, 5e5, "A", "pass")], body


def test_other_columns_are_kept_and_named(service):
    body = "M,time_ms,tflops,max_diff,success,gpu_name,lib\n1,0.1,410,0.004,True,GPU A,9200\n"
    assert read(service, body, "params", "device", "median_ns", "value") == [
        ({"M": 1}, "GPU A", 1e5, None),
        ({"M": 1}, "GPU A", None, 410),
    ]
    assert '"max_diff", "lib"' in warnings(service, body)


@pytest.mark.parametrize("query", [{}, {"unit": "ms"}, {"better": "higher"}])
def test_a_unit_in_the_file_wins(service, query):
    body = "M,time_ms,peak_mem_mb,max_err\n1024,0.10,100,0.004\n"
    assert read(service, body, "median_ns", "value", "unit", "better", **query) == [
        (1e5, None, None, None),
        (None, 100, "MB", "lower"),
    ]
    assert read(service, "M,fwd_s,bwd_s\n1,0.5,1.5\n", "median_ns", **query) == [(5e8,), (1.5e9,)]


@pytest.mark.parametrize(
    ("title", "figure"),
    [
        ("time_sec_avg", (5e8, None)),
        ("latency_s_mean", (5e8, None)),
        ("time_µs_mean", (500, None)),
        ("latencyUs", (500, None)),
        ("time/us", (500, None)),
        ("mem_gb_peak", (None, "GB")),
        ("memMiB", (None, "MiB")),
        ("tokens_per_sec_avg", (None, "tokens/sec")),
        ("tokens/ms", (None, "tokens/ms")),
    ],
)
def test_a_unit_anywhere_in_a_heading_wins(service, title, figure):
    assert read(service, f"M,{title}\n1,0.5\n", "median_ns", "unit", unit="ms") == [figure]


def test_a_nested_figure_has_the_unit_of_its_object(service):
    body = [{"M": 1, "time_ms": {"a": 0.5}, "mem_mb": {"a": 5}}]
    assert read(service, body, "params", "unit") == [({"M": 1}, None), ({"M": 1}, "MB")]


def test_a_column_of_units_serves_figures_of_its_kind(service):
    body = "M,latency,latency_unit\n1,0.5,us\n"
    assert read(service, body, "median_ns", unit="ms") == [(500,)]
    assert "memory=value:UNIT" in refusal(service, "M,latency,unit,memory\n1,0.5,us,256\n")


@pytest.mark.parametrize(
    "title", ["warmup_ms", "diff_ms", "memory_saved_mb", "tflops_pct", "gpu_std_ms", "run_id"]
)
def test_settings_and_derived_numbers_are_neither_figures_nor_params(service, title):
    for body in (f"M,a_ms,{title}\n1,0.5,25\n", [{"M": 1, "a_ms": 0.5, title: 25}]):
        assert read(service, body, "params", "extra_info") == [({"M": 1}, {title: 25})]


def test_what_stands_in_for_a_figure_is_not_stored_as_one(service):
    assert read(service, "M,time_ms,peak_mb\n1,OOM,0\n", "reason") == [("memory",)] * 2
    assert read(service, "M,tflops\n1,-1\n", "status") == [("error",)]
    body = "M,a_ms,b_ms,b_error\n1,0.5,,RuntimeError: no\n"
    assert read(service, body, "status") == [("measured",), ("error",)]


def test_a_switch_of_the_harness_is_no_verdict(service):
    body = [{"time_ms": 1, "config": {"check_correctness": True, "skip_accuracy": True}}]
    assert read(service, body, "verdict") == [("unchecked",)]


def test_records_take_the_impl_and_verdict_from_around_them(service):
    body = {"backend": "a", "correct": False, "device": {"name": "A"}, "date": "20260105-101010"}
    body["results"] = [{"time_ms": 1}]
    assert read(service, body, "impl", "verdict", "device", "time") == [
        ("a", "mismatch", "A", "2026-01-05T10:10:10Z")
    ]
    body["results"][0]["passed"] = True
    assert read(service, body, "verdict") == [("pass",)]


@pytest.mark.parametrize(
    ("body", "query", "words"),
    [
        ("M,time_ms,score\n1,0.5,0.25\n", {"unit": "ms"}, "score=ROLE"),
        ("M,cublas,ours_ms\n1,0.013312,0.25\n", {}, "cublas=ROLE"),
        ("M,a,img_s\n1,0.5,900.5\n", {"unit": "ms"}, "img_s=value:UNIT"),
        ("M,a_ms,b_s\n1,0.5,0.25\n", {"unit": "ms"}, "b_s=value:UNIT"),
        ("M,time_ms\n1,0.5\nBackward:\nM,time_ms\n1,0.9\n", {}, "may hold one table"),
        ("M,time_ms,mode\n1,0.5,fwd\n1,0.7,bwd\n", {}, "mode=param"),
        ("M,iters,time_ms,mode\n1,90,0.5,fwd\n1,30,1.5,bwd\n", {}, "mode=param"),
        ("M,latency,memory\n1,0.5,256\n", {"unit": "ms"}, "memory=value:UNIT"),
        ("M,metric,value\n1,a,0.5\n1,b,256\n", {"unit": "ms"}, '"b" is another'),
        ("M,time_ms,correct\n1,0.5,True\n2,0.5,nearly\n", {}, 'line 3: correct: "nearly"'),
        ("M,time_ms,correct\n1,0.5,bad\n", {}, 'correct: "bad"'),
        ([{"M": 1, "time_ms": 1, "laps": [1.5, 0.5]}], {}, "laps=ROLE"),
        ("M,time_ms,correct\n1,0.5,0\n2,0.5,-1\n", {}, 'line 3: correct: "-1"'),
        ("M,numerics,time_ms\n1,FAIL,0.5\n", {}, "numerics=verdict"),
        ("M,time_ms,equal\n1,0.5,False\n", {}, "equal=verdict"),
        ("M,triton,tflops\n1,0.5,256.5\n", {"unit": "ms"}, "triton="),
        ("M,a,memory_used\n1,0.5,256\n", {"unit": "ms"}, "memory_used=value:UNIT"),
        ("op,metric,unit,value\nmm,time,ms,1\nmm,correct,,0\n", {}, 'line 3: the metric "correct"'),
        ({"operator": "mm", "metric": "memory", "value": 256}, {"unit": "ms"}, "not measured in"),
        ("M,t_ms,mem_mb\n,ms,GB\n1,0.5,2\n", {}, "line 2: mem_mb"),
        ("M,time_ms\n-,us\n1,0.5\n", {}, "line 2: time_ms"),
        ("M,time_ms\n1,0.5\n", {"columns": "N=param"}, 'no column "N"'),
        ("M,time_ms\n1,0.5\n", {"columns": "M=parm"}, "param"),
        ("M,time_ms\n1,0.5\n", {"columns": "M"}, "columns: M"),
        ([{"time_ms": 1}, {"time_ms": "fast"}], {}, 'record 2: time_ms: "fast"'),
        ('{"operator": "a", "median_ns": 1 500}', {}, "line 1: this is not valid JSON, near `500"),
        ('{"operator": "a", "median_ns": 1,\n"params": {"a": [1 2 3]}}', {}, "line 2"),
    ],
)
def test_what_is_in_doubt_is_refused_by_name(service, body, query, words):
    assert words in refusal(service, body, **query)


def test_unit_does_not_fill_a_gap_in_a_column_of_units(service):
    body = "op,metric,unit,value\nmm,latency,us,5\nmm,max_err,,0.1\n"
    assert read(service, body, "operator", "median_ns", unit="ms") == [("mm", 5000)]
    assert '"max_err" has no unit' in warnings(service, body, unit="ms")


def test_columns_gives_any_role(service):
    body = "k,lib,card,day,p,t,good,junk\nscan,ours,A,2026-01-05,0.12345,7,no,1.5\n"
    roles = {"k": "operator", "lib": "impl", "card": "device", "day": "time", "p": "param"}
    roles |= {"t": "value:us", "good": "verdict", "junk": "ignore"}
    fields = ("operator", "impl", "device", "params", "median_ns", "verdict", "extra_info")
    for columns in (json.dumps(roles), ",".join(map("=".join, roles.items()))):
        assert read(service, body, *fields, columns=columns) == [
            ("scan", "ours", "A", {"p": 0.12345}, 7000, "mismatch", None)
        ]


def test_compare_takes_columns_and_finds_a_wrong_answer(tmp_path):
    (tmp_path / "base.csv").write_text("M,t,good\n1,0.2,True\n")
    (tmp_path / "head.csv").write_text("M,t,good\n1,0.02,False\n")
    words = ["compare", "base.csv", "head.csv", "--json", "--columns", "t=value:ms,good=verdict"]
    report = json.loads(kbenchd(*words, cwd=tmp_path, status=1).stdout)
    assert [case["change"] for case in report["items"]] == ["broken"]


def test_a_file_sent_again_with_other_columns_is_read_again(service):
    for role in ("param", "ignore"):
        send(service, "M,t_ms,a\n1,2,3\n", project="again", columns=f"a={role}")[1].expect(201)


def test_a_row_of_units_is_no_header(service):
    for body in ("M,N,time_ms\n-,-,ms\n1,2,0.5\n", "M,t,N\n,[ms],\n1,0.5,2\n"):
        assert read(service, body, "params", "median_ns") == [({"M": 1, "N": 2}, 5e5)]


NVBENCH_OOM = {"device": 0, "is_skipped": True, "skip_reason": "Unexpected error: std::bad_alloc"}


@pytest.mark.parametrize(
    "body",
    [
        "M,time_ms\n4096,OOM\n",
        "kind,time_ms\nlarge,OOM\n",
        "M,time_ms,success,error_message\n1,inf,False,torch.OutOfMemoryError: tried 2 GiB\n",
        "routine,median_time,backend\nmm,OOM,a\n",
        "operator,median_ns\nmm,OOM\n",
        "name,iterations,real_time,cpu_time,time_unit\nf,1,OOM,OOM,ms\n",
        "x_val;a-latency;a-accuracy\n1;OOM;0\n",
        "Benchmark,Device,Device Name,Skipped,GPU Time (sec)\nf,0,A,No,OOM\n",
        "Time (%),Total Time (ns),Instances,Avg (ns),Name\n100.0,14,2,OOM,k\n",
        {"machine_info": {}, "benchmarks": [{"name": "a", "stats": {"median": "OOM"}}]},
        {"context": {}, "benchmarks": [{"name": "a", "real_time": "OOM"}]},
        "M,time_ms,error\n1,0,CUDA out of memory\n",
        "M,time_ms,notes\n1,,CUBLAS_STATUS_ALLOC_FAILED\n",
        "M,time_ms,status,correct\n1,0,OOM,False\n",
        {"operator": "mm", "status": "error", "error": "CUDA out of memory"},
        [{"op": "mm", "time_ms": "OOM"}],
        [{"name": "mm", "unit": "ms", "value": "OOM"}],
        {"operator": "mm", "status": "error", "message": "CUDA out of memory"},
        {"devices": [], "benchmarks": [{"name": "mm", "states": [NVBENCH_OOM]}]},
    ],
)
def test_out_of_memory_is_a_skip_in_every_format(service, body):
    assert set(read(service, body, "status", "reason")) == {("skipped", "memory")}


def test_records_take_the_device_from_around_them(service):
    record = {"op": "scan", "mode": "fwd", "B": 1, "median_ms": 1.5, "p20_ms": 1.49}
    body = {"machine_info": {"gpu_name": "GPU A", "torch": "2.9"}, "results": [record]}
    assert read(service, body, "operator", "impl", "params", "device", "median_ns") == [
        ("scan", None, {"mode": "fwd", "B": 1}, "GPU A", 1.5e6)
    ]
    assert "machine_info.torch" in warnings(service, body)


def test_a_top_level_field_that_tells_native_results_apart_is_a_param(service):
    body = [{"operator": "scan", "B": size, "job_id": 7, "median_ns": 5} for size in (1, 2)]
    assert read(service, body, "params", "job_id") == [({"B": 1}, 7), ({"B": 2}, 7)]
    nested = [{"operator": "scan", "shape": {"B": size}, "median_ns": 5} for size in (1, 2)]
    assert read(service, nested, "params") == [({"shape": {"B": 1}},), ({"shape": {"B": 2}},)]
    timed = [{**row, "timing": "events"} for row in body]
    assert read(service, timed, "params") == [({"B": 1},), ({"B": 2},)]
    assert read(service, [body[0], {**body[1], "operator": "scan "}], "params") == [
        ({"B": 1},),
        ({"B": 2},),
    ]
    body[0]["median_ns"] = "OOM"
    assert read(service, body, "params", "reason") == [({"B": 1}, "memory"), ({"B": 2}, None)]


def test_a_top_level_param_is_found_wherever_it_is(service):
    def params(body):
        return [found for (found,) in read(service, body, "params")]

    scan = {"operator": "scan", "median_ns": 5}
    sweep = [{**scan, "B": 1}, {**scan, "B": 2}]
    others = [{"operator": f"op{number}", "median_ns": 5} for number in range(150)]
    own = {"operator": "mm", "median_ns": 5, "timing": "events", "device_id": "0"}
    for body in (others + sweep, [own, *sweep], {"items": sweep}):
        assert params(body)[-2:] == [{"B": 1}, {"B": 2}]
    sparse = [{"sparsity": 0.9375}, {"sparsity": 0.96875}]
    assert params([scan | fields for fields in sparse]) == sparse
    for optional in ([{}, {"causal": True}], [{"causal": True}, {}]):
        assert params([scan | fields | {"lib": "a"} for fields in optional]) == optional
    assert params([{**scan, "score": 88}, {**scan, "score": 624.0825}]) == [{}, {}]
    assert params([sweep[0], {**sweep[1], "picked": "tma"}]) == [{"B": 1}, {"B": 2}]
    assert params([scan, {"operator": "scan", "status": "error", "trace": "x"}]) == [{}, {}]


def test_a_large_file_is_searched_to_its_end_for_what_tells_rows_apart(service):
    header = "operator,median_ns" + "".join(f",lib{number}_version" for number in range(300))
    rows = [header, "mm,5,1", *(f"op{number},5" for number in range(1000)), "mm,50,2"]
    project, reply = send(service, "\n".join(rows))
    reply.expect(201)
    found = service.items("results", project=project, operator="mm")
    assert [(result["params"], result["median_ns"]) for result in found] == [
        ({"lib0_version": 1}, 5),
        ({"lib0_version": 2}, 50),
    ]


@pytest.mark.parametrize("body", ["Triton,N\n0.167936,1024\n", "M,Triton,N\n8,0.167936,1024\n"])
def test_a_param_after_values_with_no_unit_is_no_time(service, body):
    assert '"N" seems to be a param' in refusal(service, body, unit="ms")
    found = read(
        service, body, "impl", "median_ns", unit="ms", params="M,N" if "M" in body else "N"
    )
    assert found == [("Triton", 167936)]


def test_an_outcome_may_have_no_break_spaces(service):
    assert read(service, "M,time_ms\n1,out\xa0of\xa0memory\n2,0.5\n", "reason") == [
        ("memory",),
        (None,),
    ]


def as_json_and_csv(titles, *rows):
    yield [dict(zip(titles, row, strict=True)) for row in rows]
    yield "\n".join(",".join(map(str, row)) for row in (titles, *rows))


@pytest.mark.parametrize("name", ["iters", "warmup", "version"])
def test_native_rows_that_differ_only_in_a_count_are_two_series(service, name):
    titles = ("operator", "B", "median_ns", name)
    for body in as_json_and_csv(titles, ("mm", 1, 5, 10), ("mm", 1, 50, 100)):
        assert [params[name] for (params,) in read(service, body, "params")] == [10, 100]
        assert f'"{name}" is taken as a param' in warnings(service, body)
    for body in as_json_and_csv(titles, ("mm", 1, 5, 100), ("mm", 2, 50, 10)):
        assert read(service, body, "params") == [({"B": 1},), ({"B": 2},)]


@pytest.mark.parametrize("figure", ["median_ns", "time_ns"])
def test_a_tuned_count_of_iterations_is_no_part_of_a_series(service, figure):
    titles = ("operator", "version", "iters", figure)
    for body in as_json_and_csv(titles, ("mm", 1, 1000, 5), ("mm", 2, 100, 50)):
        assert [params["version"] for (params,) in read(service, body, "params")] == [1, 2]
        assert not any("iters" in params for (params,) in read(service, body, "params"))
    for body in as_json_and_csv(titles, ("mm", 1, 103, 50), ("mm", 1, 98, 52)):
        found = read(service, body, "params", "median_ns")
        assert [("iters" in params, time) for params, time in found] == [(False, 50), (False, 52)]
        assert 'differ in "iters"' in warnings(service, body)


def test_only_the_setting_that_tells_rows_apart_is_a_param(service):
    titles = ("driver", "version", "time_ms")
    for body in as_json_and_csv(titles, (580, 1, 0.5), (580, 2, 0.25)):
        assert read(service, body, "params") == [({"version": 1},), ({"version": 2},)]


def test_a_number_and_its_text_are_pointed_out(service):
    rows = [{"operator": "mm", "params": {"n": n}, "median_ns": 5} for n in ("4096", 4096)]
    assert '"4096" and 4096' in warnings(service, rows)
    assert warnings(service, rows[0], project="typed") == ""
    said = warnings(service, rows[1], project="typed")
    assert '{"n":4096}' in said
    assert '{"n":"4096"}' in said


def test_the_layout_of_cutlass(service):
    body = "Problem,Provider,OperationKind,Operation,Disposition,Status,m,Bytes,Runtime,GB/s\n"
    for size, outcome in enumerate(["passed", "incorrect", "not_verified", "not_supported"]):
        body += f"{size},CUTLASS,gemm,k_128,{outcome},success,{size},64,0.02,73.2\n"
    assert read(service, body, "operator", "impl", "median_ns", "verdict") == [
        ("gemm", "k_128", 2e4, "pass"),
        ("gemm", "k_128", 2e4, "mismatch"),
        ("gemm", "k_128", 2e4, "unchecked"),
        ("gemm", "k_128", None, None),
    ]


@pytest.mark.parametrize("query", [{}, {"unit": "ms"}])
def test_the_layout_of_liger(service, query):
    body = "kernel_name,kernel_provider,metric_name,metric_unit,x_name,x_value,y_value_50,"
    body += "y_value_20,extra_benchmark_config_str,gpu_name,timestamp\n"
    config = '"{""M"": 2, ""H"": null}"'
    body += f"norm,fused,speed,ms,H,8,0.25,0.24,{config},A,2026-01-05 10:00:00\n"
    body += f"norm,fused,memory,MB,H,8,64.0,64.0,{config},B,2026-01-05 10:00:01\n"
    fields = ("operator", "impl", "params", "device", "median_ns", "metric", "value")
    assert read(service, body, *fields, **query) == [
        ("norm", "fused", {"H": 8, "M": 2}, "A", 2.5e5, None, None),
        ("norm", "fused", {"H": 8, "M": 2}, "B", None, "memory", 64),
    ]


@pytest.mark.skipif(not LIGER.exists(), reason="no sample files beside the checkout")
def test_the_history_of_liger_needs_no_option(service):
    project, reply = send(service, LIGER.read_bytes())
    assert reply.expect(201).json["warnings"] == []
    text = service.request("GET", f"results?format=csv&project={project}").expect(200).text
    rows = list(csv.DictReader(io.StringIO(text)))
    assert Counter(row["unit"] for row in rows) == {"": 1649, "MB": 799}
    assert len({row["device"] for row in rows}) == 6


def test_results_are_filtered_by_purpose_metric_suite_and_time(service):
    rows = [
        {"median_ns": 1, "commit_time": "2026-01-01T09:00:00Z", "run_details": {"suite": "a"}},
        {"median_ns": 2, "time": "2026-02-01T09:00:00Z", "side": "head"},
        {"value": 3, "metric": "peak", "unit": "MB", "time": "2026-03-01T09:00:00Z"},
    ]
    project, reply = send(service, [{"operator": "mm", **row} for row in rows])
    reply.expect(201)

    def figures(**query):
        found = service.items("results", project=project, **query)
        return [result.get("median_ns") or result["value"] for result in found]

    assert figures(purpose="history") == [1, 3]
    assert figures(metric="time") == [1, 2]
    assert figures(suite="a") == [1]
    assert figures(**{"from": "2026-01-02", "to": "2026-02-01"}) == [2]
    text = service.request("GET", f"results?format=csv&project={project}").expect(200).text
    assert [(r["purpose"], r["commit_time"][:10]) for r in csv.DictReader(io.StringIO(text))] == [
        ("history", "2026-01-01"),
        ("gate", ""),
        ("history", ""),
    ]


def test_seconds_since_1970_are_not_taken_for_a_figure(service):
    table = "n,time,latency\n1,1767000000,1.5\n"
    assert "time=time" in refusal(service, table, unit="ms")
    found = read(service, table, "median_ns", "time", unit="ms", columns="time=time")
    assert found == [(1.5e6, "2025-12-29T09:20:00Z")]
    assert read(service, "n,time\n1,1767000000\n", "median_ns", unit="ns") == [(1767000000,)]


def test_two_params_of_one_name_are_refused(service):
    assert 'columns 1 and 2 are both the param "n"' in refusal(service, "n,n,ms\n1,2,1.5\n")
