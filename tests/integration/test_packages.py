"""Installed packages are recorded once, and named where they differ."""

import json

from support import json_lines, kbenchd, sanitizer, wait_until, write_json
from support.database import query
from support.nights import alerts, commit, history, load

SCRIPT = """
import sys, kbench
sys.path.append("site-packages/setuptools/_vendor")
for n in (1, 2):
    kbench.bench(lambda: None, "idle", {"n": n}, sample_time_s=0.002)
"""


def changes(differences):
    return {d["what"]: (d["base"], d["head"]) for d in differences if "package" in d["what"]}


def test_a_package_that_no_case_imports_is_named_in_files_and_on_a_service(service, tmp_path):
    project = tmp_path / "lib"
    write_json(project / "kbench.json", {"python_path": ["site-packages"]})
    write_json(project / "pyproject.toml", '[project]\nname = "my-lib"\n')
    write_json(project / "bench.py", SCRIPT)
    write_json(
        project / "suites/s.json",
        {"benchmarks": [{"command": [sanitizer.python("python3"), "bench.py"]}]},
    )
    site = project / "site-packages"
    write_json(site / "Old.Style.egg-info/PKG-INFO", "Name: Old.Style\nVersion: 0.3\n")
    (site / "setuptools/_vendor/vendored-1.dist-info").mkdir(parents=True)

    for side, names in [
        ("base", ["fake_cublas-12.1", "gone-1", "my_lib-0.1.dev1"]),
        ("head", ["fake_cublas-12.4+cu13", "added-2", "my_lib-0.1.dev2"]),
    ]:
        folders = [site / f"{name}.dist-info" for name in names]
        for folder in folders:
            folder.mkdir()
        env = {"XDG_CACHE_HOME": tmp_path}
        printed = kbenchd("run", "s", "--json", "--device", "host", cwd=project, env=env).stdout
        service.client("import", write_json(tmp_path / f"{side}.jsonl", printed), status=0)
        for folder in folders:
            folder.rmdir()

    first, second = json_lines(printed)
    assert first["software"]["packages"] == second["software"]["packages"]
    assert first["packages"]["old-style"] == "0.3" and "packages" not in second
    assert not {"vendored", "my-lib"} & set(first["packages"])

    files = [tmp_path / "base.jsonl", tmp_path / "head.jsonl"]
    of_files = json.loads(kbenchd("compare", *files, "--json", "--filter", "n=2").stdout)
    for report in of_files, service.get("compare", base_run=1, head_run=2):
        assert changes(report["items"][-1]["differences"]) == {
            "package.fake-cublas": ("12.1", "12.4+cu13"),
            "package.gone": ("1", None),
            "package.added": (None, "2"),
        }
    exported = json_lines(service.client("export", "--run", 2, status=0).stdout)
    assert [result.get("packages") for result in exported] == [first["packages"], None]
    assert service.get(f"results/{exported[1]['id']}")["packages"] == first["packages"]

    database = next(service.data.glob("*.db"))
    service.request("DELETE", "runs/1").expect(200, 204)
    kept = [(first["software"]["packages"],)]
    wait_until(lambda: query(database, "SELECT digest FROM package_lists") == kept, "one list")


def test_alerts_and_trends_name_packages_and_fall_back_on_digests(service):
    results = history(range(40), [1], lambda night, _: 1.2 if night >= 20 else 1)
    lists = {
        "a": {"torch": "1", "numpy": "1"},
        "b": {"torch": "2", "numpy": "2"},
        "c": {"torch": "2", "numpy": "2"} | {f"p{i:02}": "1" for i in range(13)},
    }
    for night, result in enumerate(results):
        digest = "a" if night < 20 else "b" if night < 30 else "c" if night < 35 else "unknown"
        result["software"] = {"torch": "1" if night < 20 else "2"}
        if night >= 5:
            result["software"]["packages"] = digest
        if night in (5, 20, 30):
            result["packages"] = lists[digest]
    load(service, results)
    (alert,) = alerts(service)
    (series,) = service.items(f"alerts/{alert['id']}/series")
    marks = {m["commit"]: m["differences"] for m in service.get("series/1/timeline")["software"]}
    assert set(marks) == {commit(20), commit(30), commit(35)}
    for differences in alert["differences"], series["differences"], marks[commit(20)]:
        assert [d["what"] for d in differences] == ["torch", "package.numpy"]
    assert len(marks[commit(30)]) == 13 and changes(marks[commit(30)])["packages"] == ("b", "c")
    assert changes(marks[commit(35)]) == {"packages": ("c", "unknown")}
