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
        ("x_val;a-gbps\n1;21.5 GB/s\n", '"21.5 GB/s" is not a number'),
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


@pytest.mark.parametrize(
    "body",
    [
        "M,N,Ours (FP16) (ms),Theirs (ms),Note\n128,64,0.0125,1234.5,checked\n",
        "M,N,Ours (FP16) (Time [ms]),Theirs (Time [ms])\n128,64,0.0125,1234.5\n",
        "|M|N|Ours (FP16) (ms)|Theirs (ms)|\n|:-|-:|-:|-:|\n|128|64|0.0125|1234.5|\n",
    ],
)
def test_notes_square_brackets_and_markdown_change_no_figure(service, body):
    assert pick(read(service, body), "impl", "params", "median_ns") == [
        ("Ours (FP16)", {"M": 128, "N": 64}, 12500),
        ("Theirs", {"M": 128, "N": 64}, 1234.5e6),
    ]


def test_the_trace_of_nsys_gives_each_kernel_the_median_of_its_launches(service):
    body = "Start (ns),Duration (us),CorrId,GrdX,GrdY,GrdZ,BlkX,BlkY,BlkZ,Device,Name\n"
    body += "1,70,1,,,,,,,NVIDIA L4 (1),[CUDA memset]\n"
    for grid, time in ((8, 1), (8, 9), (8, 2), (16, 5)):
        body += f'900,{time},2,{grid},1,1,64,2,1,NVIDIA L4 (1),"k<1, 2>"\n'
    assert pick(read(service, body), "operator", "device", "params", "median_ns") == [
        ("k<1, 2>", "NVIDIA L4", {"grid": "(8, 1, 1)", "block": "(64, 2, 1)"}, 2000),
        ("k<1, 2>", "NVIDIA L4", {"grid": "(16, 1, 1)", "block": "(64, 2, 1)"}, 5000),
    ]


API_SUMMARY = "Time (%),Total Time (ns),Num Calls,Avg (ns),Name\n100.0,50,2,25.0,cudaMalloc\n"


def test_the_kernel_summary_is_found_among_other_reports_of_nsys(service):
    kernels = "Time (%),Total Time (ns),Instances,Avg (ns),Name\n100.0,14,2,7.0,k\n"
    body = f"{API_SUMMARY}\nProcessing...\n{kernels}\nProcessing...\n{API_SUMMARY}"
    assert pick(read(service, body), "operator", "median_ns") == [("k", 7)]


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (API_SUMMARY, "cuda_gpu_kern_sum"),
        ("Start (ns),Duration (ns),Name,Pid\n1,2,cudaMalloc,3\n", "cuda_gpu_kern_sum"),
        ("==PROF== Connected\n==ERROR== No permission\n", "line 2: Nsight Compute wrote no"),
        ("==PROF== Connected\n  k(int), Context 1, Stream 7\n", "--csv"),
        ("Benchmark     Time     CPU   Iterations\nf   1 ns   1 ns   9\n", "--benchmark_out"),
        ("name,min,max,stddev,rounds\ntest_a,0.5,0.75,0.1,5\n", "--benchmark-json"),
        ("softmax:\n       N  Triton\n0  256.0     1.5\n", "save_path"),
        ("kernel,12.345678,0.250000\nother,11.500000,0.125000\n", "no known format"),
    ],
)
def test_another_output_of_a_known_tool_is_not_read_as_a_triton_table(service, body, words):
    assert words in refusal(service, body, unit="ms")


def test_ncu_groups_digits_as_its_locale_does_and_joined_profiles_lose_no_kernel(service):
    header = '"ID","Process ID","Kernel Name","Metric Name","Metric Unit","Metric Value"\n'
    body = "".join(f'{header}"0","7","{name}","Duration","ns","117.344"\n' for name in "ab")
    assert pick(read(service, body), "operator", "median_ns") == [("a", 117344), ("b", 117344)]


def test_the_csv_of_nvbench_has_later_axes_among_its_summaries(service):
    body = (
        "Benchmark,Device,Device Name,N (pow2),N,Skipped,Samples,CPU Time (sec),Noise,"
        "GPU Time (sec),Noise,Batch GPU (sec),Samples,T\n"
        "copy,0,NVIDIA L4,2^4,16,No,40,0.75,0.01,0.5,0.02,0.25,90,\n"
        "sort,0,NVIDIA L4,,,Yes,,,,,,,,F32\n"
    )
    results = read(service, body)
    assert pick(results, "operator", "params", "median_ns", "value", "samples", "status") == [
        ("copy", {"N": 16}, 5e8, None, 40, "measured"),
        ("copy", {"N": 16}, None, 2.5e8, None, "measured"),
        ("sort", {"T": "F32"}, None, None, None, "skipped"),
    ]
    assert set(pick(results, "timing", "device")) == {("nvbench", "NVIDIA L4")}


@pytest.mark.parametrize("nightly", [False, True])
def test_the_json_of_tritonbench_reads_as_its_table_does(service, nightly):
    cells = {
        "[x_(1, -2)-a]_latency": 1.234,
        "[x_(1, -2)-a]_gpu_peak_mem": 0.5,
        "[x_(1, -2)-a]_accuracy": 0.0,
        "[x_(1, -2)-b]_latency": 'no "b",\nsorry',
        "[x_(1, -2)-b]_accuracy": None,
        "[x_average-a]_latency": 1.234,
        "[a]-latency-avg": 1.234,
    }
    body = {f"tritonbench_mm_fwd{key}": value for key, value in cells.items()}
    results = read(service, {"env": {}, "metrics": body} if nightly else body)
    assert pick(results, "impl", "median_ns", "unit", "verdict", "status") == [
        ("a", 1234000, None, "mismatch", "measured"),
        ("a", None, "GB", "mismatch", "measured"),
        ("b", None, None, None, "error"),
    ]
    assert pick(results, "operator", "params") == [("mm_fwd", {"x_val": "(1, -2)"})] * 3


def test_version_1_of_bmf_has_params_and_named_figures(service):
    entries = [
        {"parameters": {"mb": 16}, "measures": {"latency": {"value": 42, "p99": 97}}},
        {"measures": {"latency": {"p99": 120}}},
    ]
    assert pick(read(service, {"a": entries}), "params", "median_ns", "value", "counters") == [
        ({"mb": 16}, 42, None, {"p99": 97}),
        ({}, None, 120, None),
    ]


def test_a_direction_given_for_one_measure_does_not_turn_a_rate_around(service):
    results = read(service, "x;a-tflops;a-spills\n1;7.5;3\n", unit="spills", better="lower")
    assert pick(results, "metric", "better") == [("tflops", "higher"), ("spills", "lower")]
    custom = [{"name": "fits", "unit": "MB", "value": 3}]
    assert pick(read(service, custom, better="higher"), "better") == [("higher",)]


def test_a_log_below_json_is_left_out_aloud_unless_results_follow_it(service):
    body = '[{"name": "a", "unit": "ns", "value": 3}]\nDone in 3 s\n'
    reply = send(service, body)[1].expect(201).json
    assert reply["results"] == 1
    assert "from line 2" in reply["warnings"][0]
    assert "line 2" in refusal(service, body * 2)


def test_the_letter_case_of_flashinfers_columns_splits_no_series(service):
    body = "ROUTINE,MEDIAN_TIME,Page Size\nmm,0.5,16\n"
    assert pick(read(service, body), "params", "median_ns") == [({"page_size": 16}, 5e5)]


def warnings(service, body, **query):
    return " ".join(send(service, body, **query)[1].expect(201).json["warnings"])


FLASHINFER = "routine,median_time,backend,m,split_k,host_ms,Remarks\nmm,0.5,cudnn,8,2,0.75,ok\n"


def test_what_becomes_of_an_unknown_column_of_flashinfer_is_said(service):
    assert pick(read(service, FLASHINFER), "params", "extra_info") == [
        ({"m": 8, "split_k": 2, "remarks": "ok"}, {"host_ms": "0.75"})
    ]
    said = warnings(service, FLASHINFER)
    assert '"split_k" is taken as a param' in said
    assert '"Remarks" is taken as a param' in said
    assert '"host_ms" is kept in extra_info' in said
    assert warnings(service, "routine,median_time,m,unused\nmm,0.5,8,\n") == ""


@pytest.mark.parametrize(
    ("named", "params"),
    [("none", {"m": 8}), ("split_k,host_ms", {"m": 8, "split_k": 2, "host_ms": 0.75})],
)
def test_params_says_which_unknown_columns_of_flashinfer_are_params(service, named, params):
    assert pick(read(service, FLASHINFER, params=named), "params") == [(params,)]


def test_the_backend_that_flashinfer_chose_splits_no_series(service):
    body = "routine,median_time,backend,resolved_backend\ndecode,0.5,auto,fa3\n"
    body += "allreduce_fusion,1,a,a_oneshot\nallreduce_fusion,2,a,a_twoshot\n"
    assert pick(read(service, body), "params", "extra_info") == [
        ({}, {"resolved_backend": "fa3"}),
        ({"resolved_backend": "a_oneshot"}, None),
        ({"resolved_backend": "a_twoshot"}, None),
    ]


@pytest.mark.parametrize("header", ["m,Triton (GB/s)", "M,TRITON (GB/s)", "M,Triton (GB/S)"])
def test_a_series_that_is_new_only_in_letter_case_is_pointed_out(service, header):
    path = f"imports?project={next(PROJECTS)}&operator=mm"
    assert service.post(path, "M,Triton (GB/s)\n1,0.5\n2,0.5\n")["warnings"] == []
    (warning,) = service.post(path, f"{header}\n1,0.25\n2,0.25\n3,0.25\n")["warnings"]
    assert "letter case alone sets 2 new series apart" in warning
    assert 'from `mm Triton {"M":1} GB/s`' in warning


def test_names_of_one_file_may_differ_only_in_letter_case(service):
    path = f"imports?project={next(PROJECTS)}&operator=mm"
    for rows in ("1,2,0.5,0.25\n", "1,2,0.75,0.25\n2,1,0.5,0.25\n"):
        assert service.post(path, "M,m,a (ms),A (ms)\n" + rows)["warnings"] == []


CONSOLE = "  x_val    a-latency\n-------  -----------\n      1          0.5\n"
NCU_LONG = "ID,Process ID,Kernel Name,Metric Name,Metric Unit,Metric Value\n0,7,k,Duration,ns,5\n"


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (CONSOLE + CONSOLE.replace("a-", "b-"), "line 4: another table"),
        (CONSOLE + "  (M, N)    b-spills\n--------  ----------\n", "line 4: another table"),
        ("x_val;a-latency\n1;0.5\nx_val;b-latency\n1;0.25\n", "line 3: another table"),
        (NCU_LONG + NCU_LONG.replace("Name,M", "Name,CC,M").replace("k,", "k,9,"), "line 3: a pro"),
    ],
)
def test_a_second_table_is_not_read_under_the_header_of_the_first(service, body, words):
    assert words in refusal(service, body)


@pytest.mark.parametrize(
    "line",
    ["100%|██████████| 4/4", "Done in 3 s", "    0.5", "         second line", "   123456789.5"],
)
def test_other_lines_in_the_console_table_of_tritonbench_are_no_inputs(service, line):
    body = f"{CONSOLE}{line}\n      2         0.25\n"
    assert pick(read(service, body), "params", "median_ns") == [
        ({"x_val": 1}, 5e5),
        ({"x_val": 2}, 2.5e5),
    ]
    assert "line 4" in warnings(service, body)


def test_an_accuracy_is_kept_beside_columns_that_are_left_out(service):
    body = "x_val;a-accuracy;a-snr;a-determinism\n1;0.0;3.5;pass\n"
    assert pick(read(service, body), "metric", "verdict") == [("accuracy", "mismatch")]


def test_a_config_of_tritonbench_is_no_figure_whatever_the_unit(service):
    table = "x_val;a-latency;a-best_config\n1;0.5;{'BLOCK_M': 64}\n"
    cells = {
        "tritonbench_f[x_1-a]_latency": 0.5,
        "tritonbench_f[x_1-a]_best_config-BLOCK_M": 64,
    }
    for body in (table, cells):
        assert pick(read(service, body, unit="ms"), "impl", "median_ns") == [("a", 5e5)]


def test_an_operator_that_a_nightly_run_of_tritonbench_lost_is_an_error(service):
    cells = {"mm_fwd-pass": 0, "add_fwd[x_1-a]_latency": 0.5, "add_fwd-pass": 1}
    body = {"metrics": {f"tritonbench_{key}": value for key, value in cells.items()}}
    assert pick(read(service, body), "operator", "status") == [
        ("mm_fwd", "error"),
        ("add_fwd", "measured"),
    ]


def test_the_v3_records_of_tritonbench_keep_their_inputs_and_failures(service):
    def record(name, shape, value):
        metric = {"name": name, "benchmark_values": [value], "extra_info": {"input_shape": shape}}
        return {"model": {"name": "mm", "type": "tritonbench-oss"}, "metric": metric}

    body = [record("latency", "(1, 2)", 0.5), record("tflops", "(3, 4)", 0.0)]
    assert pick(read(service, body), "params", "median_ns", "status") == [
        ({"input_shape": "(1, 2)"}, 5e5, "measured"),
        ({"input_shape": "(3, 4)"}, None, "error"),
    ]
