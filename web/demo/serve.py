"""Serves a generated year of history: `serve.py KBENCHD FOLDER [options of kbenchd serve]`.

The data goes into a new folder inside FOLDER, which is removed at the end, so the history always
ends last night and never meets real results.
"""

import json
import signal
import subprocess
import sys
import tempfile
import urllib.request
from pathlib import Path
from typing import Any

import history
from story import DRIVER_NIGHT, OUTAGE

BANNER = "Generated demo data. The GPUs, commits and times of the project “demo” are made up."
NIGHTS = 365
NIGHTS_AT_ONCE = 73
TRIAGED_AFTER_NIGHTS = 20


class Client:
    def __init__(self, url: str, token: str) -> None:
        self.url = url
        self.token = token
        self.opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def call(self, method: str, path: str, body: object = None) -> Any:
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        headers = {"Authorization": f"Bearer {self.token}"}
        request = urllib.request.Request(f"{self.url}/api/v1/{path}", data, headers, method=method)
        with self.opener.open(request) as reply:
            return json.load(reply)


def triage(client: Client) -> None:
    """As a team would have, all but the last weeks' alerts."""
    recent = {history.commit_of(night) for night in range(TRIAGED_AFTER_NIGHTS)}
    for alert in client.call("GET", "alerts?state=open&limit=1000&wait=120")["items"]:
        if alert["commit"] in recent:
            continue
        if alert["commit"] == history.commit_of(DRIVER_NIGHT):
            verdict = {"state": "expected", "note": "The new driver. Every impl moved alike."}
        elif alert["kind"] == "improvement":
            verdict = {"state": "expected"}
        else:
            verdict = {"state": "acknowledged", "note": "Creeping up for weeks; needs a profile."}
        client.call("PATCH", f"alerts/{alert['id']}", verdict)


def fill(client: Client) -> None:
    for oldest in range(NIGHTS - 1, -1, -NIGHTS_AT_ONCE):
        print(f"Generating history: {oldest + 1} nights to go", file=sys.stderr)
        client.call("POST", "imports", history.lines(max(oldest - NIGHTS_AT_ONCE + 1, 0), oldest))
    for night, text in ((OUTAGE[-1], "Machines moved to a new rack"), (60, "Fans replaced")):
        client.call("POST", "notes", {"text": text, "time": history.time_of(night).isoformat()})
    triage(client)


def serve(binary: str, data: Path, options: list[str]) -> int:
    command = [binary, "serve", "--data", str(data), "--banner", BANNER, *options]
    if not any(option.startswith("--listen") for option in options):
        command += ["--listen", "127.0.0.1:8471"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as service:
        try:
            announcement = service.stdout.readline() if service.stdout else ""
            if announcement.startswith("listening on "):
                client = Client(announcement.split()[-1], (data / "token").read_text().strip())
                fill(client)
                print(f"\nThe demo is ready: {client.url}/#token={client.token}\n", flush=True)
            return service.wait()
        except KeyboardInterrupt:
            return 0
        finally:
            service.terminate()


def main() -> int:
    binary, folder, *options = sys.argv[1:]
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with tempfile.TemporaryDirectory(prefix="demo-", dir=folder) as data:
        return serve(binary, Path(data), options)


if __name__ == "__main__":
    sys.exit(main())
