"""A real Slurm with one node and two fake GPUs, in a network of its own. This thread, and whatever
it starts, is in that network for as long as the cluster lasts."""

import contextlib
import ctypes
import os
import shutil
import signal
import socket
import stat
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from unittest import SkipTest

from .command import environment, wait_until

CLONE_NEWNET = 0x40000000
PROGRAMS = ["slurmctld", "slurmd", "srun", "munged", "mungekey", "ip"]
SEARCH_PATH = os.environ["PATH"] + ":/usr/sbin:/sbin"


class Cluster:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.env = {"SLURM_CONF": str(folder / "slurm.conf"), "PATH": SEARCH_PATH}
        self.controller = contextlib.ExitStack()

    def run(self, *words: object) -> str:
        return subprocess.check_output(list(map(str, words)), env=environment(self.env), text=True)

    def jobs(self) -> dict[str, str]:
        """The state of each job that has not ended, by its name."""
        lines = self.run("squeue", "--noheader", "--format=%j %T").splitlines()
        return dict(line.split() for line in lines)

    def await_empty(self) -> None:
        wait_until(lambda: not self.jobs(), "Slurm's queue to empty")

    def clear(self) -> None:
        self.run("scancel", "--quiet", "--user=root")
        self.await_empty()

    def end_step_daemons(self) -> None:
        """They detach from slurmd, and can outlive the cluster."""
        ours = f"SLURM_CONF={self.env['SLURM_CONF']}".encode()
        for process in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                is_step_daemon = (process / "comm").read_bytes() == b"slurmstepd\n"
                if is_step_daemon and ours in (process / "environ").read_bytes().split(b"\0"):
                    os.kill(int(process.name), signal.SIGKILL)

    def set_partition(self, state: str) -> None:
        """Jobs wait while it is DOWN."""
        self.run("scontrol", "update", "PartitionName=gpu", f"State={state}")

    @contextlib.contextmanager
    def controller_down(self) -> Iterator[None]:
        self.run("scontrol", "shutdown", "slurmctld")
        wait_until(lambda: not (self.folder / "slurmctld.pid").exists(), "it to save its state")
        self.controller.close()
        try:
            yield
        finally:
            self.controller.enter_context(self.daemon("slurmctld", "-D"))

    def configure(self) -> None:
        folder = self.folder
        for minor, name in ((3, "gpu0"), (5, "gpu1")):
            os.mknod(folder / name, stat.S_IFCHR | 0o666, os.makedev(1, minor))
        (folder / "gres.conf").write_text(f"NodeName=n1 Name=gpu File={folder}/gpu[0-1]\n")
        settings = {
            "ClusterName": "test",
            "SlurmctldHost": f"{socket.gethostname().split('.')[0]}(127.0.0.1)",
            "AuthInfo": f"socket={folder}/munge.sock",
            "StateSaveLocation": folder / "state",
            "SlurmdSpoolDir": folder / "spool",
            "SlurmctldPidFile": folder / "slurmctld.pid",
            "SlurmdPidFile": folder / "slurmd.pid",
            "ProctrackType": "proctrack/linuxproc",
            "SelectType": "select/cons_tres",
            "SelectTypeParameters": "CR_CPU",
            "SchedulerParameters": "sched_interval=1,sched_min_interval=0,batch_sched_delay=0",
            "SlurmdParameters": "config_overrides",
            "GresTypes": "gpu",
            "KillWait": 2,
            "MessageTimeout": 4,
            "NodeName": "n1 NodeAddr=127.0.0.1 CPUs=4 Gres=gpu:2",
            "PreemptType": "preempt/partition_prio",
            "PreemptMode": "CANCEL",
            "PartitionName": "gpu Nodes=n1 Default=YES",
        }
        for name in ("state", "spool"):
            (folder / name).mkdir()
        lines = [*settings.items(), ("PartitionName", "urgent Nodes=n1 PriorityTier=2")]
        (folder / "slurm.conf").write_text("".join(f"{k}={v}\n" for k, v in lines))
        self.run("mungekey", "--create", "--keyfile", folder / "munge.key")

    @contextlib.contextmanager
    def daemon(self, *words: str) -> Iterator[None]:
        with open(self.folder / f"{words[0]}.log", "wb") as log:
            process = subprocess.Popen(words, env=environment(self.env), stdout=log, stderr=log)
        try:
            yield
        finally:
            process.kill()
            process.wait()


@contextlib.contextmanager
def private_network() -> Iterator[None]:
    libc = ctypes.CDLL(None, use_errno=True)
    with open("/proc/thread-self/ns/net", "rb") as outside:
        if libc.unshare(CLONE_NEWNET) != 0:
            raise SkipTest(f"Slurm needs a network namespace: {os.strerror(ctypes.get_errno())}")
        try:
            yield
        finally:
            assert libc.setns(outside.fileno(), CLONE_NEWNET) == 0


@contextlib.contextmanager
def running_cluster() -> Iterator[Cluster]:
    if missing := [name for name in PROGRAMS if not shutil.which(name, path=SEARCH_PATH)]:
        raise SkipTest(f"Slurm needs {', '.join(missing)}: `make test-remote`")
    if os.geteuid() != 0:
        raise SkipTest("Slurm needs root")
    with contextlib.ExitStack() as stack:
        stack.enter_context(private_network())
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="slurm-")))
        folder.chmod(0o755)
        cluster = Cluster(folder)
        cluster.run("ip", "link", "set", "lo", "up")
        # With no address but 127.0.0.1, getaddrinfo() resolves nothing for Slurm.
        cluster.run("ip", "address", "add", "127.0.0.2/8", "dev", "lo")
        cluster.configure()
        files = [f"--{name}-file={folder}/munge.{name}" for name in ("key", "pid", "seed")]
        stack.enter_context(cluster.daemon("munged", "-Ff", f"-S{folder}/munge.sock", *files))
        wait_until((folder / "munge.sock").exists, "munged to listen")
        stack.enter_context(cluster.controller)
        cluster.controller.enter_context(cluster.daemon("slurmctld", "-D", "-c"))
        stack.callback(cluster.end_step_daemons)
        stack.enter_context(cluster.daemon("slurmd", "-D", "-N", "n1"))
        wait_until(lambda: cluster.run("sinfo", "-hpgpu", "-o%T") == "idle\n", "the node")
        stack.callback(cluster.clear)
        yield cluster
