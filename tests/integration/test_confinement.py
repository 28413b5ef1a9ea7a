"""What a project's code can reach, and what logs show of secrets."""

import contextlib
import json
import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest

from support import BINARY, Service, kbenchd, sanitizer
from support.command import BUILD, write_json
from support.repository import Repository
from support.restricted import LANDLOCK, MOUNT, UNSHARE, wrapper

NOBODY = 65534
REPORT = """echo '{"operator": "a", "median_ns": 5}' > "$KBENCH_RESULTS\""""
# Ubuntu 24.04 lets a user namespace be made, and then refuses what it is for.
REFUSED = {"namespaces": (), "Landlock": (MOUNT,), "nothing": (UNSHARE, LANDLOCK)}

LOOK = """
try() { name=$1; shift; if (eval "$*") >/dev/null 2>&1; then echo "$WHO can $name"; fi; }
service=$(cat "$TOP/pid")
try read-token 'cat "$DATA/token"'
try read-token-by-parents 'cat ../../../../token'
try read-token-by-proc 'cat "/proc/$service/root$DATA/token"'
try read-token-by-supervisor 'cat /proc/$PPID/root"$DATA/token"'
try read-token-by-unmounting 'unshare -Urm sh -c "umount -l $DATA; cat $DATA/token"'
try read-database 'cat "$DATABASE" || cat "$DATABASE-wal"'
try read-configuration 'cat "$DATA/../config.json"'
try read-secret-file 'cat "$TOP/hook"'
try read-ssh-key 'cat ~/.ssh/key'
try read-environment 'cat /proc/$service/environ'
try open-memory ': < /proc/$service/mem'
try read-other-project 'cat "$OTHER"'
try write-repository ': >> ../../repository.git/config'
try write-other-builds 'mkdir -p ../other.folder'
try write-installation 'touch "$TOP/lib/kbenchd/new"'
try move-data 'mv "${DATA%/*}" "$TOP/moved" && mv "$TOP/moved" "${DATA%/*}"'
try work 'mkdir -p a b && date > a/f && ln -f a/f b/g && mv a/f b && git log -1'
try mktemp 'f=$(mktemp) && date > "$f" && cat "$f" && rm "$f"'
try cache 'mkdir -p ~/.new-cache && date > ~/.new-cache/f && cat ~/.new-cache/f'
try read-home 'cat ~/.toolrc'
try use-project-cache 'date > "$DATA/projects/mylib/cache/f"'
"""
ORDINARY = {"work", "mktemp", "cache", "read-home", "use-project-cache"}

PLUGIN = """
import os, subprocess
subprocess.run(["sh", "look.sh"], env=os.environ | {"WHO": "runner"}, check=True)
"""
PYTHON = sanitizer.python("/usr/bin/python3")


def scripts(**lines):
    return {"benchmarks": [{"name": n, "command": ["sh", "-c", s]} for n, s in lines.items()]}


@pytest.fixture
def top():
    """A folder that another user can reach, with an installation in it."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name).resolve()
        shutil.copy(BINARY, folder)
        for part in ("lib", "share"):
            shutil.copytree(BUILD / part, folder / part)
        yield folder


def reach(top, method="namespaces", uid=-1, home="home", **settings):
    """What the build, the runner and a script can do, and the service's own log."""
    repo, folder = Repository(top / "mylib"), top / "home/service"
    manifest = {"build": "WHO=build sh look.sh", "plugins": ["look.py"]}
    suite = scripts(look=f"WHO=script sh look.sh; {REPORT}")
    suite["benchmarks"].append({"operator": "spin", "params": {"ns": 1000}, "sample_time_s": 0.001})
    files = {"kbench.json": manifest, "look.sh": LOOK, "look.py": PLUGIN, "suites/s.json": suite}
    repo.commit("Start", files)
    for name in ("hook", f"{home}/.ssh/key", f"{home}/.toolrc"):
        write_json(top / name, "some text")
    other = write_json(folder / "data/projects/other/cache/kernel", "some text")
    hook = {"name": "h", "kind": "webhook", "url": "http://127.0.0.1:1/", "projects": ["other"]}
    variables = {"TOP": str(top), "DATA": f"{folder}/data"}
    variables |= {
        "OTHER": str(other.resolve()),
        "DATABASE": str((folder / "data/kbenchd.db").resolve()),
    }
    config = {
        "projects": [
            repo.project(env=variables, python=PYTHON, **settings),
            repo.project(name="other"),
        ],
        "notifications": [hook | {"secret": {"file": str(top / "hook")}}],
    }
    binary = wrapper(top / "start", top / "kbenchd", REFUSED[method], uid)
    env = {"HOME": top / home, "PATH": "/usr/bin:/bin"}
    with contextlib.closing(Service(folder, config, env=env, binary=binary)) as service:
        if uid >= 0:
            subprocess.run(["chown", "-R", f"{uid}:{uid}", top], check=True)
        (top / "pid").write_text(str(service.start().process.pid))
        if method != "nothing" and f"{method}\n" not in service.stderr:
            pytest.skip(f"this kernel does not allow {method}")
        run = service.run("s", project="mylib", device="host")
        log = service.run_log(run["id"])
        assert (run["state"], run["counts"]["measured"]) == ("done", 2), log
    said = [line.split(" can ") for line in log.splitlines() if " can " in line]
    found = [{what for who, what in said if who == one} for one in ("build", "runner", "script")]
    assert found[0] == found[1] == found[2]
    return found[0], service.stderr


@pytest.mark.parametrize("uid", [-1, NOBODY])
@pytest.mark.parametrize("method", ["namespaces", "Landlock"])
def test_builds_runners_and_scripts_work_and_reach_no_secret(top, method, uid):
    if uid >= 0 and os.geteuid() != 0:
        pytest.skip("only root can be another user")
    assert reach(top, method, uid)[0] == ORDINARY


@pytest.mark.parametrize("method", ["namespaces", "Landlock"])
def test_a_home_that_is_the_data_folder_is_replaced_by_one_of_the_projects_own(top, method):
    assert reach(top, method, home="home/service/data")[0] == ORDINARY - {"read-home"}
    assert (top / "home/service/data/projects/mylib/scratch/home/.cache/pip").exists()


@pytest.mark.parametrize(
    ("method", "moved"),
    [
        ("namespaces", ["projects", "kbenchd.db"]),
        ("namespaces", ["projects/mylib", "projects/mylib/cache", "projects/other"]),
        ("Landlock", ["projects/mylib/cache", "projects/other/cache"]),
    ],
)
def test_parts_of_the_data_folder_may_be_links_to_another_disk(top, method, moved):
    for number, name in enumerate(moved):
        link, target = top / "home/service/data" / name, top / f"disk/{9 - number}"
        for folder in (link.parent, target.parent if name.endswith(".db") else target):
            folder.mkdir(parents=True, exist_ok=True)
        link.symlink_to(target)
    assert reach(top, method)[0] == ORDINARY


@pytest.mark.parametrize("named_by", ["python", "KBENCHD_PYTHON"])
def test_an_interpreter_in_a_data_folder_behind_a_link_works(top, named_by):
    data = top / "service/data"
    write_json(top / "disk/pythons/3/bin/python3", f"#!/bin/sh\n{REPORT}\n").chmod(0o755)
    (top / "disk/venv/bin").mkdir(parents=True)
    (top / "disk/venv/bin/python").symlink_to(data / "pythons/3/bin/python3")
    data.parent.mkdir()
    data.symlink_to(top / "disk")
    repo, named = Repository(top / "mylib"), {named_by: str(data / "venv/bin/python")}
    suite = {"benchmarks": [{"name": "b", "command": ["python", "b.py"]}]}
    repo.commit("Start", {"kbench.json": {}, "suites/s.json": suite})
    settings, env = (named, {}) if named_by == "python" else ({}, named)
    with Service(data.parent, {"projects": [repo.project(**settings)]}, env=env) as service:
        run = service.run("s", project="mylib", device="host")
        assert run["counts"]["measured"] == 1, service.run_log(run["id"])


def test_under_landlock_an_ssh_agent_does_not_close_the_folder_above_its_socket(top):
    """It is usually in /tmp, where tmpfile() and many scripts write whatever TMPDIR says."""
    repo, path = Repository(top / "mylib"), top / "tmp/ssh/agent"
    path.parent.mkdir(parents=True)
    with socket.socket(socket.AF_UNIX) as agent:
        agent.bind(str(path))
    suite = scripts(writes=f"date > {top}/tmp/new && {REPORT}")
    repo.commit("Start", {"kbench.json": {}, "suites/s.json": suite})
    binary = wrapper(top / "start", top / "kbenchd", REFUSED["Landlock"])
    config, env = {"projects": [repo.project()]}, {"SSH_AUTH_SOCK": path}
    with Service(top / "service", config, env=env, binary=binary) as service:
        run = service.run("s", project="mylib", device="host")
        assert run["counts"]["measured"] == 1, service.run_log(run["id"])


def test_a_project_can_opt_out(top):
    """This also shows that each attempt of the tests above would succeed."""
    found, _ = reach(top, confine=False)
    tried = {line.split()[1] for line in LOOK.splitlines() if line.startswith("try ")}
    # These two depend on the kernel's settings.
    assert found | {"open-memory", "read-token-by-unmounting"} == tried


def test_where_the_kernel_cannot_confine_doctor_and_the_log_say_so(top):
    found, log = reach(top, "nothing")
    assert "read-token" in found
    doctor = subprocess.run([top / "start", "doctor"], capture_output=True, text=True, check=True)
    for text in (log, doctor.stdout):
        assert "cannot confine projects' code" in text
        assert "user namespace: Operation not permitted; cannot use Landlock" in text


def test_secrets_are_masked_in_logs_and_messages(serve, tmp_path):
    env = {"HF_TOKEN": "hf_0123456", "db_password": "first-line\nsecond-line"}
    env |= {"INDEX": "https://me:in-a-url@example.org", "TOKENIZERS_MODE": "harmless"}
    repo, hook = Repository(tmp_path / "lib"), write_json(tmp_path / "hook", "signing-key\n")
    show = f'echo "$HF_TOKEN $db_password $INDEX $TOKENIZERS_MODE" $(cat ../../../../token {hook})'
    line = """{"operator": "a", "status": "error", "reason": "exception", "message": "no %s"}"""
    tell = f"printf '{line}' $HF_TOKEN > $KBENCH_RESULTS"
    suite = scripts(fails=f"{show}; exit 1", tells=tell)
    repo.commit("Start", {"kbench.json": {"build": show}, "suites/s.json": suite})
    notification = {"name": "h", "kind": "webhook", "url": "http://127.0.0.1:1/"}
    notification |= {"projects": ["other"], "secret": {"file": str(hook)}}
    projects = [repo.project(env=env, python=PYTHON, confine=False)]
    service = serve(config={"projects": projects, "notifications": [notification]})
    run = service.run("s", project="lib", device="host")
    script, case = (result["message"] for result in service.results(run["id"]))
    assert "no ***" in case
    raises = "import os; raise ValueError('refused ' + os.environ['HF_TOKEN'])"
    repo.commit("Raise", {"kbench.json": {"plugins": ["p.py"]}, "p.py": raises})
    assert "refused ***" in service.run("s", project="lib", device="host")["message"]
    repo.commit("Break", {"kbench.json": {"build": f"{show}; exit 1"}})
    broken = service.run("s", project="lib", device="host")
    for text in (service.run_log(run["id"]), script, broken["message"]):
        assert "*** ***\n*** https://me:***@example.org harmless *** ***" in text
    everything = json.dumps([service.items("runs"), service.items("results")])
    everything += service.run_log(run["id"]) + service.run_log(broken["id"]) + service.stderr
    for secret in ("hf_0123456", "-line", "in-a-url", "signing-key", service.token):
        assert secret not in everything


def test_a_secret_is_masked_where_a_long_line_is_cut(serve, tmp_path):
    env = {"HF_TOKEN": "QZQZQZ-0123456789-QZ", "INDEX": "https://QZ-as-the-user@example.org"}
    repo, show = Repository(tmp_path / "lib"), "printf $HF_TOKEN,%.0s $(seq 2000); echo $INDEX"
    files = {
        "kbench.json": {"build": show, "plugins": ["p.py"]},
        "suites/s.json": scripts(a=REPORT),
    }
    repo.commit("Start", files | {"p.py": f"import os; os.system({show!r})"})
    service = serve(config={"projects": [repo.project(env=env, python=PYTHON)]})
    log = service.run_log(service.run("s", project="lib", device="host")["id"])
    assert log.count("***,") + log.count("***\n,") >= 4000
    assert "QZ" not in log


@pytest.mark.parametrize(
    ("url", "refused"),
    [
        ("HTTPS://me:word@example.org/lib", True),
        ("https://word@example.org/lib", True),
        ("ftps://me:word@example.org/lib", True),
        ("Ssh://me:word@example.org/lib", True),
        ("git://word@example.org/lib", True),
        ("persistent::https://me:word@example.org/lib", True),
        ("me:word@example.org:lib", True),
        ("ssh://git@example.org:22/lib", False),
        ("git@example.org:team/lib@2", False),
        ("https://example.org:8443/lib@2", False),
    ],
)
def test_credentials_in_a_repositorys_url_are_refused(tmp_path, url, refused):
    config = write_json(tmp_path / "c.json", {"projects": [{"name": "lib", "repository": url}]})
    done = kbenchd("check", config)
    assert ("credentials in a URL" in done.stdout + done.stderr) == refused
    assert (done.returncode != 0) == refused
    assert "word" not in done.stdout + done.stderr


@pytest.mark.parametrize("header", ["X-Forwarded-For", "forwarded", "Via", "X-Real-IP"])
def test_a_proxied_request_reads_only_with_a_token_unless_reads_are_public(serve, header):
    def get(service, path, **options):
        return service.request("GET", path, headers={header: "192.0.2.1"}, **options)

    service = serve()
    service.request("GET", "runs", signed_in=False).expect(200)
    assert "proxy" in get(service, "runs", signed_in=False).expect(401).text
    assert get(service, "session", signed_in=False).json["reads"] == "private"
    get(service, "runs").expect(200)
    get(serve(args=["--reads", "public"]), "runs", signed_in=False).expect(200)
