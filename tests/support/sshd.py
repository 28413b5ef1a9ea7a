"""A real sshd on a free loopback port, whose sessions cannot see one folder of ours."""

import contextlib
import os
import shutil
import socket
import subprocess
from collections.abc import Iterator, Mapping
from pathlib import Path
from unittest import SkipTest

from .command import wait_until

HIDE_AND_RUN = (
    'mount -t tmpfs none "$0" && mount -t tmpfs none /run && mkdir /run/sshd && exec "$@"'
)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def configure(folder: Path, port: int, env: Mapping[str, str]) -> list[str]:
    """Writes both ends' keys and settings, and returns the launcher."""
    for key in ("host", "user"):
        subprocess.run(["ssh-keygen", "-qt", "ed25519", "-N", "", "-f", folder / key], check=True)
    (folder / "known").write_text(f"[127.0.0.1]:{port} {(folder / 'host.pub').read_text()}")
    (folder / "home").mkdir()
    (folder / "home/.bashrc").write_text("echo Welcome to the box\n")
    sanitizers = {name: value for name, value in os.environ.items() if name.endswith("SAN_OPTIONS")}
    variables = {"HOME": str(folder / "home"), **sanitizers, **env}
    server = {
        "ListenAddress": f"127.0.0.1:{port}",
        "HostKey": folder / "host",
        "AuthorizedKeysFile": folder / "user.pub",
        "AuthenticationMethods": "publickey",
        "PidFile": "none",
        "StrictModes": "no",
        "SetEnv": " ".join(f'"{name}={value}"' for name, value in variables.items()),
    }
    client = {
        "Port": port,
        "IdentityFile": folder / "user",
        "IdentityAgent": "none",
        "UserKnownHostsFile": folder / "known",
        "BatchMode": "yes",
        "KexAlgorithms": "curve25519-sha256",
    }
    for name, settings in (("sshd_config", server), ("ssh_config", client)):
        (folder / name).write_text("".join(f"{key} {value}\n" for key, value in settings.items()))
    return ["ssh", "-F", str(folder / "ssh_config"), "127.0.0.1"]


@contextlib.contextmanager
def running_sshd(folder: Path, hidden: Path, env: Mapping[str, str]) -> Iterator[list[str]]:
    """Gives the launcher that reaches it."""
    sshd = shutil.which("sshd", path=os.environ["PATH"] + ":/usr/sbin")
    if not sshd or not shutil.which("ssh"):
        raise SkipTest("an SSH host needs sshd and ssh: `make test-remote`")
    if subprocess.run(["unshare", "--mount", "true"], capture_output=True, check=False).returncode:
        raise SkipTest("an SSH host needs root, for a mount namespace")
    launcher = configure(folder, free_port(), env)
    command = [sshd, "-De", "-f", str(folder / "sshd_config")]
    log = folder / "log"
    with open(log, "wb") as output:
        process = subprocess.Popen(
            ["unshare", "--mount", "sh", "-c", HIDE_AND_RUN, hidden, *command], stderr=output
        )
    try:
        wait_until(lambda: "listening" in log.read_text() or process.poll() is not None, "sshd")
        assert process.poll() is None, log.read_text()
        yield launcher
    finally:
        process.kill()
        process.wait()
