"""Backups, upgrades, a full disk and a GPU that goes away."""

import itertools
import json
import os
import shutil
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import BUILD, ROOT, Service, database, fake_runner, kbenchd, wait_until
from support.fake_nvml import FakeNvml, Gpu


def spins(*lengths):
    spin = {"operator": "spin", "params": {"ns": lengths}, "sample_time_s": 0.001}
    return {"spins": {"benchmarks": [spin]}}


def night(number, size=50):
    shared = {"operator": "add", "commit": f"c{number}", "median_ns": 100 + number}
    return "".join(json.dumps(shared | {"params": {"n": n}}) + "\n" for n in range(size))


@pytest.fixture
def full_disk(tmp_path):
    """The environment that fills the disk under a folder, while tmp_path/full exists."""
    library = tmp_path / "full_disk.so"
    source = ROOT / "tests/support/full_disk.c"
    subprocess.run(["cc", "-shared", "-fPIC", source, "-o", library], check=True)
    return lambda folder: {
        "LD_PRELOAD": library,
        "FULL_DISK_FOLDER": folder,
        "FULL_DISK_SWITCH": tmp_path / "full",
        "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0",
    }


def test_a_backup_made_during_writes_restores_all_that_was_acknowledged(serve, tmp_path):
    service = serve(suites=spins(1000, 2000))
    service.run("spins", device="host")
    enough, acknowledged = threading.Event(), []

    def keep_importing():
        for number in itertools.takewhile(lambda _: not enough.is_set(), itertools.count()):
            acknowledged.extend(service.post("imports", night(number))["runs"])

    backup = tmp_path / "last night's.db"
    with ThreadPoolExecutor() as pool:
        importing = pool.submit(keep_importing)
        try:
            before = [1, *wait_until(lambda: acknowledged[:3] == [2, 3, 4] and acknowledged, "3")]
            kbenchd("backup", backup, "--data", service.data, status=0)
        finally:
            enough.set()
        importing.result()
    assert backup.stat().st_mode & 0o777 == 0o600
    database.assert_sound(backup)

    restored = Service(tmp_path / "restored", suites=spins(1000))
    restored.data.mkdir()
    shutil.copy(backup, restored.data / "kbenchd.db")
    shutil.copy(service.data / "token", restored.data)
    with restored:
        runs = [run["id"] for run in restored.items("runs")]
        assert set(before) <= set(runs)
        assert all(restored.results(run) == service.results(run) for run in runs)
        assert restored.token == service.token
        assert restored.run("spins", device="host")["state"] == "done"


def test_a_backup_that_cannot_be_made_says_why_and_leaves_nothing(service, tmp_path, full_disk):
    def refusal(target, data=service.data, **options):
        return kbenchd("backup", target, "--data", data, status=2, **options).stderr

    folder = tmp_path / "backups"
    assert "No such file" in refusal(folder / "a.db")
    folder.mkdir()
    assert "exists already" in refusal(service.data / "kbenchd.db")
    assert "--data" in refusal(folder / "a.db", data=folder)
    (tmp_path / "full").touch()
    assert "disk is full" in refusal(folder / "a.db", env=full_disk(folder))
    assert not list(folder.iterdir())


def older_service(tmp_path, sql=""):
    service = Service(tmp_path / "older")
    rows = "INSERT INTO projects VALUES ('lib', 'trunk');"
    return service, database.load(service.data / "kbenchd.db", database.first_schema() + rows + sql)


def test_an_older_database_is_backed_up_and_then_migrated(tmp_path):
    service, path = older_service(tmp_path)
    before = database.dump(path)
    (service.data / "kbenchd-schema-1.db.partial-killed").touch()
    with service:
        service.restart()
    (copy,) = service.data.glob("kbenchd-schema-*")
    assert database.dump(copy) == before
    assert service.stderr.count(copy.name) == 1
    assert len(database.query(path, "SELECT * FROM migrations")) == len(database.MIGRATIONS)
    assert ("lib", "trunk") in database.query(path, "SELECT name, default_branch FROM projects")


def test_a_migration_that_fails_undoes_those_before_it(tmp_path):
    service, path = older_service(tmp_path, "CREATE TABLE pending_series (in_the_way)")
    before = database.dump(path)
    assert "migration 003_imports.sql" in kbenchd("serve", *service.args, status=2).stderr
    assert database.dump(path) == before


def test_without_room_for_its_backup_a_database_is_not_migrated(tmp_path, full_disk):
    service, path = older_service(tmp_path)
    before = database.dump(path)
    (tmp_path / "full").touch()
    env = full_disk(service.data / "kbenchd-schema")
    assert "not migrated" in kbenchd("serve", *service.args, status=2, env=env).stderr
    assert database.dump(path) == before


def test_on_a_full_disk_reads_go_on_and_no_result_is_lost(tmp_path, full_disk):
    gate, full = tmp_path / "gate", tmp_path / "full"
    launcher = ["sh", "-c", 'while [ ! -e "$0" ]; do sleep 0.02; done; exec "$@"', str(gate)]
    config = {"devices": [{"id": "a", "kind": "host", "launcher": launcher}]}
    env = full_disk(tmp_path / "service/data")
    with Service(tmp_path / "service", config, spins(1000, 2000), env=env) as service:
        service.post("imports", night(1))
        before = service.items("results")
        run = service.post("runs", {"suite": "spins", "device": "a"})["id"]
        wait_until(lambda: service.get(f"runs/{run}")["state"] == "running", "the job to start")
        full.touch()
        gate.touch()
        wait_until(lambda: "a: database: database or disk is full" in service.stderr, "a result")

        queued = service.request("POST", "runs", {"suite": "spins", "device": "a"})
        assert "disk is full" in queued.expect(503).text
        assert "No space left" in service.request("POST", "imports", night(2)).expect(503).text
        assert service.items("results") == before
        assert len(service.items("series")) == len(before)

        full.unlink()
        assert service.wait(run)["state"] == "done"
        assert [result["params"]["ns"] for result in service.results(run)] == [1000, 2000]
        assert service.post("imports", night(2))["results"] == 50
        assert len(service.items("runs")) == 3
    database.assert_sound(service.data / "kbenchd.db")


def test_what_a_full_disk_left_of_an_import_is_swept_once_there_is_room(tmp_path, full_disk):
    env = full_disk(tmp_path / "service/data")
    with Service(tmp_path / "service", env=env) as service, ThreadPoolExecutor() as pool:

        def rows(table):
            return database.query(service.data / "kbenchd.db", f"SELECT count(*) FROM {table}")[0][
                0
            ]

        importing = pool.submit(service.request, "POST", "imports", night(1, 100_000))
        wait_until(lambda: rows("results"), "the import's first transaction")
        (tmp_path / "full").touch()
        assert "disk is full" in importing.result().expect(503).text
        assert rows("results") > 0
        (tmp_path / "full").unlink()
        wait_until(lambda: rows("runs") + rows("results") + rows("series") == 0, "the sweep")
        assert service.post("imports", night(2))["results"] == 50


def test_a_gpu_that_vanishes_in_a_job_fails_it_while_the_other_goes_on(serve, tmp_path):
    driver = FakeNvml(tmp_path)
    driver.show(Gpu("GPU-a", "Doomed"), Gpu("GPU-b", "Sound"))
    # The first runner to end takes the GPU with it: the driver and later runners cannot find it.
    script = (
        'if grep -q GPU-a "$0"; then "$1"; sed -i /GPU-a/d "$0"; '
        'else sed -u s/GPU-a/GPU-dead/ | "$1"; fi'
    )
    doomed = {"id": "a", "uuid": "GPU-a", "launcher": ["sh", "-c", script, str(driver.state)]}
    service = serve(
        config={"devices": [dev | {"kind": "cuda"} for dev in (doomed, {"id": "b"})]},
        suites=spins(1, fake_runner.DIE, 2, 3),
        env=driver.env,
        binary=fake_runner.install(tmp_path, BUILD),
    )
    run = service.run("spins", device="all")
    assert {job["device_id"]: job["state"] for job in run["jobs"]} == {"a": "failed", "b": "done"}
    assert "fell off the bus" in run["message"]
    statuses = {"a": [], "b": []}
    for result in service.results(run["id"]):
        statuses[result["device_id"]].append(result["status"])
    assert statuses == {
        "a": ["measured", "error", "skipped", "skipped"],
        "b": ["measured", "error", "measured", "measured"],
    }
    assert service.run("spins", device="b")["counts"]["measured"] == 3
