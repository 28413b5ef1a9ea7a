"""The routes: what they give, and what they refuse."""

import csv
import io

import pytest

from support import Service, json_lines, write_json

SPIN = {"operator": "spin", "params": {"ns": [1000, 2000]}, "sample_time_s": 0.01}
WRONG = {"operator": "faulty", "impls": ["wrong"], "sample_time_s": 0.01}
SUITES = {"good": {"benchmarks": [SPIN, WRONG]}, "broken": '{"benchmarks": [{"operater": 1}]}'}


@pytest.fixture(scope="module")
def filled(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("api"), suites=SUITES) as service:
        service.run("good", commit="abc111")
        service.run("good", commit="abc222")
        service.run("good", commit="fff333", branch="=1+1")
        yield service


@pytest.mark.parametrize(
    ("method", "path", "body", "status", "hint"),
    [
        ("POST", "runs", {"suite": "good", "devise": "x"}, 400, '"device"'),
        ("POST", "runs", {}, 400, "suite"),
        ("POST", "runs", '{"suite": ', 400, "body:1:"),
        ("POST", "runs", {"suite": "broken"}, 400, "broken.json:1:"),
        ("POST", "runs", {"suite": "good", "filter": "nothing"}, 400, "nothing"),
        ("POST", "runs", {"suite": "good", "commit": "--x"}, 400, "commit"),
        ("POST", "runs", {"suite": "good", "base": "main"}, 400, "base"),
        pytest.param("POST", "runs", " " * (2 << 20), 413, "1048576", id="too-large"),
        ("GET", "results?operater=spin", None, 400, '"operator"'),
        ("GET", "results?status=skiped", None, 400, '"skipped"'),
        ("GET", "results?run=1&run=2", None, 400, "more than once"),
        ("GET", "results?limit=1001", None, 400, "1000"),
        ("GET", "results?impl=a%00b", None, 400, "NUL"),
        ("GET", "results?commit=abc&format=csv", None, 400, "abc222"),
        ("GET", "runs/1?wait=nan", None, 400, "wait"),
        ("GET", "runs/99?wait=5", None, 404, "99"),
        ("GET", "runs/99/log", None, 404, "99"),
        ("GET", "series/99/points", None, 404, "99"),
        ("PUT", "runs", None, 405, "POST"),
    ],
)
def test_a_bad_request_is_told_its_cause(filled, method, path, body, status, hint):
    assert hint in filled.request(method, path, body).expect(status).json["error"]["message"]
    assert len(filled.items("runs")) == 3


def test_writes_need_the_token_which_is_neither_stored_nor_logged(filled):
    filled.request("POST", "runs", {"suite": "good"}, signed_in=False).expect(401)
    filled.request("GET", "runs", headers={"Authorization": "Bearer wrong"}).expect(401)
    filled.request("GET", "runs", signed_in=False).expect(200)
    assert filled.get("session")["token"] == {"name": "first", "scope": "write"}
    assert (filled.data / "token").stat().st_mode & 0o777 == 0o600
    assert filled.token not in filled.stderr
    for path in filled.data.glob("kbenchd.db*"):
        assert filled.token.encode() not in path.read_bytes()


def test_a_loopback_service_answers_only_to_its_own_names(filled):
    filled.request("GET", "/healthz", headers={"Host": "other.example"}).expect(403)
    filled.request("GET", "/healthz", headers={"Host": "localhost:1"}).expect(200)


@pytest.mark.parametrize("path", ["runs", "results", "series", "suites", "series/1/points"])
def test_small_pages_add_up_to_the_whole_list(filled, path):
    whole = filled.get(path)["items"]
    assert len(whole) > 1
    assert filled.items(path, limit=1) == whole


@pytest.mark.parametrize(
    ("query", "ids"),
    [
        ({"run": 2}, [4, 5, 6]),
        ({"commit": "abc2", "operator": "spin"}, [4, 5]),
        ({"verdict": "mismatch"}, [3, 6, 9]),
        ({"impl": "wrong", "order": "desc"}, [9, 6, 3]),
        ({"branch": "=1+1"}, [7, 8, 9]),
        ({"device": "host"}, list(range(1, 10))),
        ({"series": 1, "status": "measured"}, [1, 4, 7]),
        ({"status": "error"}, []),
    ],
)
def test_results_are_filtered(filled, query, ids):
    assert [result["id"] for result in filled.items("results", limit=2, **query)] == ids


def test_exports_have_every_result_and_no_formula(filled):
    results = filled.items("results")
    assert filled.get("results/5") == results[4]
    assert json_lines(filled.request("GET", "results?format=jsonl").text) == results
    rows = list(csv.DictReader(io.StringIO(filled.request("GET", "results?format=csv").text)))
    assert [float(row["median_ns"]) for row in rows] == [r["median_ns"] for r in results]
    assert rows[-1]["branch"] == "'=1+1"


def test_a_summary_covers_the_default_branch_and_hides_wrong_answers(filled):
    (spin,) = filled.items("series", q="SPIN ns=1000")
    times = [r["median_ns"] for r in filled.items("results", series=spin["id"], branch="main")]
    assert spin["summary"]["recent"] == times
    assert spin["summary"]["latest"]["commit"] == "abc222"
    assert filled.items("series", impl="wrong")[0]["summary"]["recent"] == [None, None]
    assert filled.get("series/1/points", branch="=1+1")["total"] == 1
    assert filled.get("series/1/points", to="2001-01-01")["items"] == []


def test_a_log_can_be_read_from_an_offset(filled):
    log = filled.request("GET", "runs/1/log").body
    assert b"mismatch" in log
    assert filled.request("GET", "runs/1/log?offset=100").body == log[100:]


def test_a_broken_suite_is_listed_with_its_error_until_it_is_mended(serve):
    service = serve(suites=SUITES)
    assert ["error" in suite for suite in service.items("suites")] == [True, False]
    write_json(service.suites_folder / "broken.json", {"benchmarks": [SPIN]})
    assert service.run("broken")["counts"]["measured"] == 2


def test_pages_have_an_etag_and_a_strict_policy(filled):
    page = filled.request("GET", "/uplot/uPlot.min.css").expect(200)
    assert "default-src 'self'" in page.headers["Content-Security-Policy"]
    known = {"If-None-Match": page.headers["ETag"]}
    filled.request("GET", "/uplot/uPlot.min.css", headers=known).expect(304)


def test_web_dir_serves_its_own_files_only(serve, tmp_path):
    write_json(tmp_path / "web" / "index.html", "mine")
    write_json(tmp_path / "outside.json", "{}")
    service = serve(args=["--web-dir", tmp_path / "web"])
    assert service.request("GET", "/").text == "mine"
    service.request("GET", "/%2e%2e/outside.json").expect(404)
