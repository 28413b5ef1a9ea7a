"""An HTTP server on loopback that stands in for another service, and keeps what it was sent."""

import json
import threading
import time
from collections import deque
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any


@dataclass
class Request:
    method: str
    path: str
    headers: Message
    body: bytes
    time: float = field(default_factory=time.time)

    @property
    def json(self) -> Any:
        return json.loads(self.body)


@dataclass
class Answer:
    status: int = 200
    body: object = "ok"  # text goes as it is, and anything else as JSON
    headers: dict[str, str] = field(default_factory=dict)


class Loopback:
    """It gives the `scripted` answers first. While `open` is clear, requests hang."""

    def __init__(self) -> None:
        self.requests: list[Request] = []
        self.scripted: deque[Answer] = deque()
        self.open = threading.Event()
        self.open.set()
        owner = self

        class Handler(BaseHTTPRequestHandler):
            def handle_any(self) -> None:
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                request = Request(self.command, self.path, self.headers, body)
                owner.requests.append(request)
                owner.open.wait()
                answer = owner.scripted.popleft() if owner.scripted else owner.answer(request)
                text = answer.body if isinstance(answer.body, str) else json.dumps(answer.body)
                self.send_response(answer.status)
                length = {"Content-Length": str(len(text.encode()))}
                for name, value in (answer.headers | length).items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(text.encode())

            do_GET = do_POST = do_PATCH = handle_any

            def log_message(self, *_: object) -> None:
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def answer(self, request: Request) -> Answer:
        return Answer(200 if request.method == "POST" else 405)

    def close(self) -> None:
        self.open.set()
        self._server.shutdown()
        self._server.server_close()
