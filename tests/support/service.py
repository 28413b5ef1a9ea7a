"""A real `kbenchd serve` on a free loopback port, with a folder of its own."""

import http.client
import json
import re
import signal
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from email.message import Message
from pathlib import Path
from typing import Any
from urllib.parse import urlencode, urlsplit

from .command import BINARY, PATIENCE_S, environment, kbenchd, wait_until, write_json

FINISHED_STATES = {"done", "failed", "cancelled"}


@dataclass
class Reply:
    status: int
    headers: Message
    body: bytes

    @property
    def text(self) -> str:
        return self.body.decode()

    @property
    def json(self) -> Any:
        return json.loads(self.body)

    def expect(self, *statuses: int) -> "Reply":
        if self.status not in statuses:
            raise AssertionError(f"got {self.status}, not one of {statuses}: {self.body!r}")
        return self


class Service:
    """`config` is the configuration file's content. `suites` maps names to contents, and takes
    the place of the shipped suites. Paths that do not start with / are under /api/v1/."""

    def __init__(
        self,
        folder: Path,
        config: object = None,
        suites: Mapping[str, object] | None = None,
        args: Sequence[object] = (),
        env: Mapping[str, object] | None = None,
        binary: Path = BINARY,
    ) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.binary = binary
        self.folder = folder
        self.data = folder / "data"
        self.config_file = folder / "config.json"
        self.suites_folder = folder / "suites"
        self.args = ["--data", self.data, "--listen", "127.0.0.1:0", *args]
        self.env = dict(env or {})
        self.url = ""
        self.token = ""
        self.process: subprocess.Popen[bytes] | None = None
        if config is not None:
            self.args += ["--config", write_json(self.config_file, config)]
        if suites is not None:
            self.suites_folder.mkdir(exist_ok=True)
            self.args += ["--suites", self.suites_folder]
            for name, suite in suites.items():
                write_json(self.suites_folder / f"{name}.json", suite)

    def __enter__(self) -> "Service":
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def stdout(self) -> str:
        """What the service has printed since it last started."""
        return (self.folder / "stdout").read_text(errors="replace")

    @property
    def stderr(self) -> str:
        """What the service has logged, over all its starts."""
        return (self.folder / "stderr").read_text(errors="replace")

    def start(self) -> "Service":
        with open(self.folder / "stdout", "wb") as out, open(self.folder / "stderr", "ab") as err:
            process = self.process = subprocess.Popen(
                [str(self.binary), "serve", *map(str, self.args)],
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                env=environment(self.env),
            )

        def announcement() -> re.Match[str] | None:
            if process.poll() is not None:
                self.process = None
                raise AssertionError(f"the service exited with {process.returncode}\n{self.stderr}")
            return re.search(r"^listening on (http://\S+)\n", self.stdout, re.MULTILINE)

        self.url = wait_until(announcement, "the service to listen")[1]
        self.token = (self.data / "token").read_text().strip()
        return self

    def stop(self, how: signal.Signals = signal.SIGTERM) -> int:
        """Signals the service, waits for it and returns its exit status."""
        process, self.process = self.process, None
        assert process, "the service is not running"
        process.send_signal(how)
        try:
            return process.wait(PATIENCE_S)
        finally:
            process.kill()

    def kill(self) -> None:
        self.stop(signal.SIGKILL)

    def restart(self) -> "Service":
        """Starts again on the same data, after a clean stop if it still runs. The port changes."""
        self.close()
        return self.start()

    def close(self) -> None:
        """Stops the service if it runs. A crash or a sanitizer's report fails the test."""
        if self.process and (status := self.stop()) != 0:
            raise AssertionError(f"the service exited with {status}\n{self.stderr}")

    def request(
        self,
        method: str,
        path: str,
        body: object = None,
        *,
        headers: Mapping[str, str] | None = None,
        signed_in: bool = True,
    ) -> Reply:
        """Sends one request, whatever its outcome. Text and bytes go as they are, else as JSON."""
        sent = {"Authorization": f"Bearer {self.token}"} if signed_in else {}
        payload = None
        if body is not None:
            text = body if isinstance(body, str | bytes) else json.dumps(body)
            payload = text.encode() if isinstance(text, str) else text
            sent["Content-Type"] = "application/json"
        target = path if path.startswith("/") else f"/api/v1/{path}"
        connection = http.client.HTTPConnection(urlsplit(self.url).netloc, timeout=PATIENCE_S)
        try:
            connection.request(method, target, payload, sent | dict(headers or {}))
            response = connection.getresponse()
            return Reply(response.status, response.headers, response.read())
        finally:
            connection.close()

    def get(self, path: str, **query: object) -> Any:
        """The JSON of a GET that must succeed."""
        target = f"{path}?{urlencode(query)}" if query else path
        return self.request("GET", target).expect(200).json

    def post(self, path: str, body: object = None) -> Any:
        """The JSON of a POST that must succeed."""
        return self.request("POST", path, body).expect(200, 201, 202).json

    def items(self, path: str, **query: object) -> list[Any]:
        """Every item of a list, over all its pages."""
        page = self.get(path, **query)
        items = list(page["items"])
        while page["next"] is not None:
            page = self.get(path, **query, cursor=page["next"])
            items += page["items"]
        return items

    def wait(self, run_id: object, timeout_s: float = PATIENCE_S) -> Any:
        """The run, once it is done, failed or cancelled."""

        def finished() -> Any:
            run = self.get(f"runs/{run_id}", wait=5)
            return run if run["state"] in FINISHED_STATES else None

        return wait_until(finished, f"run {run_id} to finish", timeout_s)

    def run(self, suite: str, timeout_s: float = PATIENCE_S, **fields: object) -> Any:
        """Queues a suite and returns the finished run."""
        return self.wait(self.post("runs", {"suite": suite, **fields})["id"], timeout_s)

    def run_log(self, run: int) -> str:
        return self.request("GET", f"runs/{run}/log").expect(200).text

    def results(self, run_id: object) -> list[Any]:
        return self.items("results", run=run_id)

    def client(self, *args: object, status: int | None = None) -> subprocess.CompletedProcess[str]:
        """Runs a client command, such as `trigger`, against this service."""
        env = {"KBENCHD_URL": self.url, "KBENCHD_TOKEN": self.token}
        return kbenchd(*args, status=status, env=env)
