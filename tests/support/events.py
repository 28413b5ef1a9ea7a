"""A reader of a service's server-sent events."""

import http.client
import json
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from .command import PATIENCE_S
from .service import Service


@dataclass
class Event:
    name: str  # "heartbeat" for a comment
    data: Any = None


class Stream:
    def __init__(self, service: Service, query: str = "", after: str | None = None) -> None:
        headers = {"Authorization": f"Bearer {service.token}"}
        if after:
            headers["Last-Event-ID"] = after
        self.last_id = after
        address = urlsplit(service.url).netloc
        self.connection = http.client.HTTPConnection(address, timeout=PATIENCE_S)
        self.connection.request("GET", f"/api/v1/events?{query}", headers=headers)
        self.response = self.connection.getresponse()

    def __enter__(self) -> "Stream":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.response.close()
        self.connection.close()

    def next(self) -> Event | None:
        """None where the stream has ended."""
        fields: dict[str, str] = {}
        while (line := self.response.readline().decode()) != "\n":
            if not line:
                return None
            name, _, value = line.rstrip("\n").partition(": ")
            fields[name] = value
        self.last_id = fields.get("id", self.last_id)
        if "event" not in fields:
            return Event("heartbeat")
        return Event(fields["event"], json.loads(fields["data"]))

    def until(self, name: str, **data: object) -> list[Event]:
        """The events up to the first with this name and data, which is the last of them."""
        events = []
        while event := self.next():
            events.append(event)
            if event.name == name and all(event.data.get(k) == v for k, v in data.items()):
                return events
        raise AssertionError(f"the stream ended before {name} {data}: {events}")
