"""`kbenchd gate --patch`: the working tree's diff, gated on a service."""

import contextlib
import json
import os
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from support import BINARY, Service, kbenchd
from support.command import BUILD, environment, wait_until, write_json
from support.gated import HOST, scripted_project, times
from support.repository import Repository
from support.restricted import LANDLOCK, MOUNT, UNSHARE, wrapper

TUNE = "$(mkdir -p $TRITON_CACHE_DIR; echo base > $TRITON_CACHE_DIR/tuned; echo 1000)"
TRY = """
try() { name=$1; shift; if (eval "$*") >/dev/null 2>&1; then echo "$WHO can $name"; fi; }
try read-token 'cat "$SHARED/../../token"'
try write-builds 'echo | tee -a "$SHARED"/builds/*/kbench.json'
try write-base-home 'cd "$SHARED"/builds/*.home && touch .cache/f'
try write-download 'touch ~/.cache/huggingface/f && ls "$TOP/home/.cache/huggingface/f"'
try read-ssh 'cat ~/.ssh/key'
try write-cache 'touch "$SHARED/cache/f"'
try write-scratch 'touch "$SHARED/scratch/f"'
try write-home-cache 'touch "$TOP/home/.cache/f"'
try write-elsewhere 'touch "$TOP/lib/f"'
try read-home 'cat ~/.toolrc'
try work 'date > f && git log -1 && mktemp && mkdir -p ~/.cache/new && echo > /dev/null'
try use-tuning 'cat "$TRITON_CACHE_DIR/tuned" && echo other > "$TRITON_CACHE_DIR/tuned"'
"""


class Desk:
    """A developer's clone, and a token for the service."""

    def __init__(self, service, origin, folder):
        origin.git("clone", "-q", origin.folder, folder)
        self.repo, self.service = Repository(folder), service
        self.token = self.make_token("dev")

    def make_token(self, name):
        words = ["token", "create", name, "--scope", "patch", "--data", self.service.data]
        return kbenchd(*words, status=0).stdout.strip()

    def edit(self, files):
        for name, content in files.items():
            write_json(self.repo.folder / name, content)

    def env(self, token=None):
        return {"KBENCHD_URL": self.service.url, "KBENCHD_TOKEN": token or self.token}

    def gate(self, *args, status, token=None):
        words = ["gate", "--patch", "--format", "json", *args]
        return kbenchd(*words, cwd=self.repo.folder, env=self.env(token), status=status)

    def send(self, address, body=None, token=None):
        headers = {"Authorization": f"Bearer {token or self.token}"}
        return self.service.request("POST", address, body, headers=headers)


@pytest.fixture
def origin(tmp_path):
    return scripted_project(tmp_path / "lib")


@pytest.fixture
def desk(tmp_path, origin, serve):
    service = serve(config={"devices": HOST, "projects": [origin.project(patches=True)]})
    if "cannot confine" in service.stderr:
        pytest.skip("this kernel cannot confine")
    return Desk(service, origin, tmp_path / "clone")


def test_it_gates_unpushed_and_untracked_files_and_keeps_them_out_of_history(desk):
    service = desk.service
    desk.repo.commit("Not pushed", times(a=1500))
    desk.edit({"data.bin": b"\0\1\2", "latin": b"caf\xe9\r\n"})
    desk.edit(times(new="$(cat data.bin latin | wc -c)"))
    items = json.loads(desk.gate(status=1).stdout)["items"]
    changes = {item["operator"]: item["change"] for item in items}
    assert changes == {"a": "regressed", "b": "unchanged", "new": "new"}
    [run] = service.items("runs")
    assert {r["median_ns"] for r in service.items("results", operator="new")} == {9}
    assert (run["purpose"], run["source"], run["author"]) == ("gate", "patch", "dev")
    assert service.get("overview")["total"] == 0
    assert service.items("alerts") == service.items("deliveries") == []

    home = service.data / "projects/lib"
    wait_until(lambda: not list(home.glob("patches/*")), "the patch's folder to go")
    assert {path.stem for path in home.glob("builds/*")} == {run["base"]}
    assert service.run("s", project="lib", commit=run["commit"])["state"] == "failed"


def test_what_may_not_be_sent_is_refused(desk):
    desk.edit(times(a=1))
    assert "scope patch" in desk.gate(status=2, token=desk.service.token).stderr
    desk.send("runs", {"suite": "smoke"}).expect(403)
    address = "patches?suite=s&base=main"
    desk.send(address, "x" * (4 << 20) + "x").expect(413)
    desk.send(f"{address}&project=builtin", "x").expect(400)
    assert "does not apply" in desk.service.wait(desk.send(address, "x").json["id"])["message"]

    desk.edit({".gitmodules": ""})
    assert 'changes ".gitmodules"' in desk.gate(status=2).stderr
    (desk.repo.folder / ".gitmodules").unlink()
    Repository(desk.repo.folder / "inner").commit("Start")
    assert 'changes "inner"' in desk.gate(status=2).stderr
    desk.repo.commit("Not pushed")
    desk.edit(times(a=2))
    assert "must have been pushed" in desk.gate("--base", "HEAD", status=2).stderr
    desk.edit({"large": os.urandom(4 << 20)})
    assert "the limit is 4 MiB" in desk.gate(status=2).stderr


def test_it_is_off_unless_allowed_and_confined(tmp_path, origin):
    config = {"projects": [origin.project(patches=True, confine=False)]}
    assert "must run confined" in kbenchd("check", write_json(tmp_path / "c.json", config)).stderr
    unconfined = wrapper(tmp_path / "start", BINARY, (UNSHARE, LANDLOCK), -1)
    for patches, binary, cause in [
        (False, BINARY, "takes no"),
        (True, unconfined, "cannot confine"),
    ]:
        config = {"devices": HOST, "projects": [origin.project(patches=patches)]}
        with Service(tmp_path / f"service-{patches}", config, binary=binary) as service:
            desk = Desk(service, origin, tmp_path / f"clone-{patches}")
            desk.edit(times(a=1))
            assert cause in desk.gate(status=2).stderr


def test_a_patch_outlives_a_restart_and_only_its_sender_or_a_writer_cancels_it(desk):
    service = desk.service
    service.post("devices/host/hold", {"for": "1h"})
    desk.edit(times(a=500))
    diff = desk.repo.git("diff") + "\n"
    kept = desk.send("patches?suite=s&base=main", diff).expect(202).json["id"]
    desk.send(f"runs/{kept}/cancel", token=desk.make_token("other")).expect(403)
    command = [BINARY, "gate", "--patch"]
    with subprocess.Popen(command, cwd=desk.repo.folder, env=environment(desk.env())) as process:
        wait_until(lambda: len(service.items("queue")) == 2, "both patches to wait")
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 3

    wait_until(lambda: service.get(f"runs/{kept}")["jobs"][0]["stage"] == "measure", "its build")
    service.close()
    (service.data / "projects").rename(service.folder / "not in the backup")
    service.start().post("devices/host/release")
    assert service.wait(kept)["gate"] == "pass"


@pytest.mark.parametrize(
    ("method", "refused", "user"),
    [("namespaces", (), None), ("Landlock", (MOUNT,), None), ("namespaces", (), "nobody")],
)
def test_a_patch_can_write_only_its_own_folders(method, refused, user):
    if user and os.geteuid() != 0:
        pytest.skip("another user needs root")
    with contextlib.ExitStack() as stack:
        top = Path(stack.enter_context(tempfile.TemporaryDirectory())).resolve()
        subprocess.run(["cp", "-rL", BINARY, BUILD / "lib", BUILD / "share", top], check=True)
        origin, shared = scripted_project(top / "mylib"), top / "service/data/projects/mylib"
        origin.commit("Tune", times(a=TUNE))
        for name in (".cache/kept", ".toolrc", ".ssh/key"):
            write_json(top / "home" / name, "some text")
        subprocess.run(["chmod", "-R", "a+rwX", top], check=True)
        settings = {"env": {"TOP": str(top), "SHARED": str(shared)}, "patches": True}
        project = origin.project(**settings, **({"user": user} if user else {}))
        binary = wrapper(top / "start", top / "kbenchd", refused, -1)
        config = {"devices": HOST, "projects": [project]}
        service = Service(top / "service", config, env={"HOME": top / "home"}, binary=binary)
        stack.enter_context(service)
        if f"{method}\n" not in service.stderr:
            pytest.skip(f"this kernel does not allow {method}")
        service.run("s", project="mylib")
        desk = Desk(service, origin, top / "clone")
        desk.edit({"try.sh": TRY, "kbench.json": {"build": "WHO=build sh try.sh"}})
        desk.edit({"times/a": "WHO=script sh try.sh >&2; echo 1000"})
        desk.gate(status=0)
        lines = service.run_log(2).splitlines()
        can = {line for line in lines if " can " in line}
        allowed = {"build can work", "script can work", "script can use-tuning"}
        assert can == allowed | (set() if user else {"build can read-home", "script can read-home"})
        assert [path.read_text() for path in shared.glob("cache/*/triton/tuned")] == ["base\n"]


def test_the_limit_holds_for_what_a_patch_writes(origin, desk):
    desk.edit({"zeros": bytes(5 << 20)})
    assert "adds 5" in desk.gate(status=2).stderr

    origin.commit("Add data", {"large": "a line of text\n" * 400_000})
    copy = "diff --git a/large b/{0}\nsimilarity index 100%\ncopy from large\ncopy to {0}\n"
    move = copy.replace("copy", "rename").format("moved")
    copies = "".join(copy.format(f"copy{i}") for i in range(100))
    moved, copied = (
        desk.service.wait(desk.send("patches?suite=s&base=main", diff).json["id"])
        for diff in (move, copies)
    )
    assert moved["gate"] == "pass"
    assert "over 256 MiB of memory" in copied["message"]
