"""SIGKILL at random moments. `make stress` sets KBENCHD_KILLS; KBENCHD_SEED repeats the delays."""

import contextlib
import http.client
import json
import os
import random
import shutil
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support import BINARY, Service, database, kbenchd, wait_until
from support.repository import Repository

KILLS_EACH = -(-int(os.environ.get("KBENCHD_KILLS", "12")) // 4)
SEED = int(os.environ.get("KBENCHD_SEED", "1"))
LENGTHS = list(range(1000, 1012))
SPIN = {"operator": "spin", "params": {"ns": LENGTHS}, "sample_time_s": 0.001}
IMPORT_SIZE = 1500


@pytest.fixture
def moments():
    """Shares of an undisturbed attempt's time, one from each equal stretch and a little past it."""
    print(f"repeat with: KBENCHD_SEED={SEED} KBENCHD_KILLS={4 * KILLS_EACH} make stress")
    chance = random.Random(SEED)
    shares = [1.2 * (i + chance.random()) / KILLS_EACH for i in range(KILLS_EACH)]
    chance.shuffle(shares)
    return shares


def seconds_for(action):
    start = time.monotonic()
    action()
    return time.monotonic() - start


def processes_marked(mark):
    """By their environment, which finds an orphan too. A zombie's is empty."""
    found = []
    for path in Path("/proc").glob("[0-9]*/environ"):
        with contextlib.suppress(OSError):
            if f"KBENCH_MARK={mark}\0".encode() in path.read_bytes():
                found.append(path.parent.name)
    return found


def kill_during(service, action, delay_s):
    with ThreadPoolExecutor() as pool:
        acting = pool.submit(action)
        time.sleep(delay_s)
        service.kill()
        with contextlib.suppress(OSError, http.client.HTTPException):
            acting.result()


def kill_command(delay_s, *args):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([BINARY, *args], **quiet) as process:
        time.sleep(delay_s)
        process.kill()
        return process.wait()


def night(number):
    shared = {"operator": "add", "commit": f"c{number}", "median_ns": 100 + number}
    return "".join(json.dumps(shared | {"params": {"n": n}}) + "\n" for n in range(IMPORT_SIZE))


def test_killed_runs_go_on_from_their_next_case_and_leave_no_child(serve, tmp_path, moments):
    service = serve(suites={"spins": {"benchmarks": [SPIN]}}, env={"KBENCH_MARK": tmp_path})
    assert str(service.process.pid) in processes_marked(tmp_path)
    whole_s = seconds_for(lambda: service.run("spins", device="host"))
    acknowledged, seen = [], {}

    def run_and_watch():
        acknowledged.append(service.post("runs", {"suite": "spins", "device": "host"})["id"])
        while True:
            seen.update((result["id"], result) for result in service.results(acknowledged[-1]))
            time.sleep(0.01)

    for share in moments:
        kill_during(service, run_and_watch, share * whole_s)
        wait_until(lambda: not processes_marked(tmp_path), "the runners to end")
        service.start()

    runs = [run["id"] for run in service.items("runs")]
    assert len(set(acknowledged)) == len(acknowledged)
    assert set(acknowledged) <= set(runs)
    for run in runs:
        assert service.wait(run)["counts"]["measured"] == len(LENGTHS)
        assert [result["params"]["ns"] for result in service.results(run)] == LENGTHS
    kept = {result["id"]: result for result in service.items("results", limit=1000)}
    assert {key: kept.get(key) for key in seen} == seen
    database.assert_sound(service.data / "kbenchd.db")


def test_a_fetch_that_was_killed_or_stopped_fails_no_run(serve, tmp_path, moments):
    repo = Repository(tmp_path / "lib")
    repo.commit("a", {"kbench.json": {}, "suites/spins.json": {"benchmarks": [SPIN]}})
    for number in range(30):
        repo.git("branch", f"b{number}")
    service = serve(config={"projects": [repo.project()]}, env={"KBENCH_MARK": tmp_path})
    copy = service.data / "projects/lib/repository.git"

    def queue():
        return service.post("runs", {"suite": "spins", "project": "lib", "device": "host"})["id"]

    def checked_out(run):
        def placed():
            found = service.get(f"runs/{run}")
            assert found["state"] != "failed", found
            return found.get("commit")

        commit = wait_until(placed, "the checkout")
        service.request("POST", f"runs/{run}/cancel")
        service.wait(run)
        return commit

    whole_s = seconds_for(lambda: checked_out(queue()))
    for number, share in enumerate(moments):
        tip = repo.commit(str(number))
        if number % 3 < 2:  # a first fetch
            shutil.rmtree(copy)
        run = queue()
        time.sleep(share * whole_s)
        service.stop(signal.SIGTERM if number % 2 else signal.SIGKILL)
        wait_until(lambda: not processes_marked(tmp_path), "git to end")
        service.start()
        assert checked_out(run) == tip


@pytest.mark.parametrize("with_supervisors", [False, True])
def test_nothing_of_a_killed_build_or_script_outlives_the_next_start(
    serve, tmp_path, moments, with_supervisors
):
    # Each holds a lock while it lives, also in a process that has left its session.
    lock, overlap, started = (tmp_path / name for name in ("lock", "overlap", "started"))
    work = f"exec 9>{lock}; flock -n 9 || touch {overlap}; setsid sleep 600 & touch {started}"
    work += "; sleep 0.1"
    report = """echo '{"operator": "a", "median_ns": 5}' > "$KBENCH_RESULTS\""""
    suite = {"benchmarks": [{"name": "a", "command": ["sh", "-c", f"{work}; {report}"]}]}
    repo = Repository(tmp_path / "lib")
    repo.commit("Start", {"kbench.json": {"build": work}, "suites/s.json": suite})
    service = serve(config={"projects": [repo.project()]}, env={"KBENCH_MARK": tmp_path})
    service.run("s", project="lib", device="host")
    assert processes_marked(tmp_path) == [str(service.process.pid)]

    for number, share in enumerate(moments):
        if number % 2 == 0:  # else the commit is built, and the script is what starts
            repo.commit("Next")
        started.unlink()
        run = service.post("runs", {"suite": "s", "project": "lib", "device": "host"})["id"]
        wait_until(started.exists, "the build or the script to start")
        time.sleep(share * 0.1)
        if with_supervisors:
            service.process.send_signal(signal.SIGSTOP)
            for pid in processes_marked(tmp_path):
                with contextlib.suppress(OSError):
                    if b"kbench-supervisor" in Path(f"/proc/{pid}/cmdline").read_bytes():
                        os.kill(int(pid), signal.SIGKILL)
        service.kill()
        if not with_supervisors:
            wait_until(lambda: not processes_marked(tmp_path), "its processes to end")
        assert service.start().wait(run)["counts"]["measured"] == 1
        assert not overlap.exists()
    service.close()
    assert not processes_marked(tmp_path)


def test_killed_imports_are_whole_or_absent_and_there_once_if_acknowledged(service, moments):
    acknowledged = set()

    def send(number):
        service.post("imports", night(number))
        acknowledged.add(f"c{number}")

    def sizes():
        return sorted((run["commit"], run["counts"]["measured"]) for run in service.items("runs"))

    send(0)
    whole_s = seconds_for(lambda: send(1))
    for number, share in enumerate(moments, 2):
        kill_during(service, lambda number=number: send(number), share * whole_s)
        service.start()
        kept = sizes()
        assert kept == sorted((c, IMPORT_SIZE) for c in acknowledged | {c for c, _ in kept})
        assert {c for c, _ in kept} - acknowledged <= {f"c{number}"}
        send(number)  # as a client that had no answer would

    path, nights = service.data / "kbenchd.db", len(moments) + 2
    assert sizes() == sorted((f"c{number}", IMPORT_SIZE) for number in range(nights))
    for table in ("results", "points"):
        assert database.query(path, f"SELECT count(*) FROM {table}") == [(nights * IMPORT_SIZE,)]
    assert database.query(path, "SELECT DISTINCT points FROM series") == [(nights,)]
    database.assert_sound(path)


def test_a_killed_migration_is_done_whole_and_after_its_backup(tmp_path, moments):
    rows = """WITH RECURSIVE n(i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM n WHERE i < 2000)
              INSERT INTO projects SELECT i, 'main' FROM n"""
    older = database.load(tmp_path / "older.db", database.first_schema() + rows)

    def state(path):
        database.assert_sound(path)
        counts = "SELECT (SELECT count(*) FROM migrations), sum(name <> 'builtin') FROM projects"
        return database.query(path, counts)[0]

    def older_service(name):
        service = Service(tmp_path / name, suites={})
        service.data.mkdir()
        (service.data / "kbenchd.db").write_bytes(older.read_bytes())
        return service

    before, after = (1, 2000), (len(database.MIGRATIONS), 2000)
    with contextlib.closing(older_service("undisturbed")) as service:
        whole_s = seconds_for(service.start)
    for number, share in enumerate(moments):
        service = older_service(str(number))
        assert kill_command(share * whole_s, "serve", *service.args) == -9
        service.start().close()
        assert state(service.data / "kbenchd.db") == after
        assert [state(copy) for copy in service.data.glob("kbenchd-schema-*")] == [before]


def test_a_killed_backup_is_whole_or_absent(service, tmp_path, moments):
    for number in range(3):
        service.post("imports", night(number))
    target = tmp_path / "backup.db"
    backup = ("backup", target, "--data", service.data)
    whole_s = seconds_for(lambda: kbenchd(*backup, status=0))
    for share in moments:
        target.unlink(missing_ok=True)
        status = kill_command(share * whole_s, *backup)
        assert status in (0, -9)
        if status == 0 or target.exists():
            database.assert_sound(target)
            assert database.query(target, "SELECT count(*) FROM results") == [(3 * IMPORT_SIZE,)]
    target.unlink(missing_ok=True)
    kbenchd(*backup, status=0)
    assert list(tmp_path.glob("backup*")) == [target]
    database.assert_sound(service.data / "kbenchd.db")
