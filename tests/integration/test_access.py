"""Who is let in, and that no caller can use up what the others need."""

import contextlib
import select
import socket
from urllib.parse import urlsplit

import pytest

from support import nights
from support.command import PATIENCE_S, kbenchd, wait_until

HOST_ONLY = {"devices": [{"id": "host", "kind": "host"}]}
MAX_CONNECTIONS = 640
READER_WAITERS = 192
REPORT_QUEUE_MAX_WAITING = 128
MIB = 1 << 20


def token(service, *args, status=0):
    return kbenchd("token", *args, "--data", service.data, status=status)


def bearer(secret):
    return {"Authorization": f"Bearer {secret.strip()}"}


@pytest.fixture
def connect():
    """connect(service, text) sends the text on a socket that stays open until the test ends."""
    with contextlib.ExitStack() as sockets:

        def send(service, text):
            address = urlsplit(service.url)
            opened = socket.create_connection((address.hostname, address.port), PATIENCE_S)
            sockets.enter_context(opened).sendall(text.encode())
            return opened

        yield send


def answered(sockets):
    poller = select.poll()
    for one in sockets:
        poller.register(one, select.POLLIN)
    ready = {fd for fd, _ in poller.poll(0)}
    return [one for one in sockets if one.fileno() in ready]


def test_a_token_has_its_scope_until_it_is_revoked_while_the_service_runs(serve):
    service = serve(config=HOST_ONLY, args=["--reads", "private"])
    reader = token(service, "create", "alice").stdout
    writer = token(service, "create", "ci", "--scope", "write").stdout
    service.request("GET", "runs", headers=bearer(reader)).expect(200)
    service.request("POST", "notes", {"text": "a"}, headers=bearer(reader)).expect(403)
    service.request("POST", "notes", {"text": "a"}, headers=bearer(writer)).expect(201)
    token(service, "revoke", "ci")
    service.request("GET", "runs", headers=bearer(writer)).expect(401)
    rows = [line.split() for line in token(service, "list").stdout.splitlines()[1:]]
    assert [(*row[:2], len(row)) for row in rows] == [
        ("alice", "read", 3),
        ("ci", "write", 4),
        ("first", "write", 3),
    ]

    renewed = token(service, "create", "ci").stdout
    service.request("GET", "runs", headers=bearer(renewed)).expect(200)
    service.request("GET", "runs", headers=bearer(writer)).expect(401)
    files = list(service.data.glob("kbenchd.db*"))
    assert {path.stat().st_mode & 0o777 for path in files} == {0o600}
    assert not any(renewed.strip().encode() in path.read_bytes() for path in files)


def test_the_first_token_stays_revoked_over_a_restart(service):
    service.close()
    token(service, "revoke", "first")
    service.start().request("GET", "runs").expect(401)


def test_a_bad_token_command_is_told_its_cause(service, tmp_path):
    token(service, "create", "alice")
    for args, hint in [
        (["create", "alice"], "revoke it first"),
        (["create", "first"], "service's own"),
        (["create", "a b"], "letters"),
        (["create", "bob", "--scope", "admin"], "read, write or patch"),
        (["revoke", "alise"], 'did you mean "alice"'),
        (["list", "--scope", "read"], "say one of"),
    ]:
        refused = token(service, *args, status=2)
        assert hint in refused.stderr and not refused.stdout
    assert "--data" in kbenchd("token", "list", "--data", tmp_path / "typo", status=2).stderr
    assert not (tmp_path / "typo").exists()


def test_a_private_service_gives_nothing_of_its_data_without_a_token(serve):
    service = serve(config=HOST_ONLY | {"reads": "private"})
    let_in = set()
    for path, operations in service.get("openapi.json")["paths"].items():
        for method, operation in operations.items():
            target = path.replace("{id}", "1").replace("{name}", "host")
            refused = service.request(method.upper(), target, signed_in=False).status == 401
            assert refused == (operation["security"] == [{"token": []}]), path
            if not refused:
                let_in.add(path.removeprefix("/api/v1/"))
    assert let_in == {"/", "/healthz", "session", "openapi.json", "github/{name}"}
    service.client("export", status=0)
    assert "KBENCHD_TOKEN" in kbenchd("export", "--url", service.url, status=2).stderr


@pytest.mark.parametrize(
    ("settings", "args", "reads", "status"),
    [
        ({}, [], "public", 200),
        ({}, ["--allow-host", "bench.example"], "private", 401),
        ({"reads": "public"}, ["--allow-host", "bench.example"], "public", 200),
        ({"reads": "public"}, ["--reads", "private"], "private", 401),
    ],
)
def test_reads_are_private_once_shared_unless_set(serve, settings, args, reads, status):
    service = serve(config=HOST_ONLY | settings, args=args)
    assert service.get("session")["reads"] == reads
    service.request("GET", "runs", signed_in=False).expect(status)


def test_reads_are_private_on_an_address_that_is_not_loopback(serve):
    service = serve(config=HOST_ONLY)
    service.args[service.args.index("--listen") + 1] = "0.0.0.0:0"
    service.url = service.restart().url.replace("0.0.0.0", "127.0.0.1")
    service.request("GET", "runs", signed_in=False).expect(401)


def test_a_misspelt_setting_does_not_start_a_public_service(tmp_path):
    refused = kbenchd("serve", "--data", tmp_path / "data", "--reads", "privat", status=2)
    assert "public or private" in refused.stderr


def test_a_page_from_another_site_is_refused(serve):
    service = serve(args=["--allow-host", "bench.example"])
    for headers, status in [
        ({"Origin": service.url}, 200),
        ({"Origin": "https://bench.example"}, 200),
        ({"Origin": "https://proxy.example", "Sec-Fetch-Site": "same-origin"}, 200),
        ({"Origin": "https://bench.example.net", "Sec-Fetch-Site": "cross-site"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
    ]:
        service.request("GET", "runs", headers=headers).expect(status)


def test_slow_clients_make_room_for_new_ones_but_a_stream_and_a_writer_stay(service, connect):
    stream = connect(service, "GET /api/v1/events HTTP/1.1\r\nHost: localhost\r\n\r\n")
    assert b" 200 " in stream.recv(15)
    body = '{"text": "late"}'
    writer = connect(
        service,
        f"POST /api/v1/notes HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n"
        f"Authorization: Bearer {service.token}\r\nExpect: 100-continue\r\n\r\n",
    )
    assert b" 100 " in writer.recv(1000)
    slow = [connect(service, "GET /healthz HT") for _ in range(MAX_CONNECTIONS + 200)]
    wait_until(lambda: len(answered(slow)) >= 200, "the oldest to be closed")
    assert service.get("/healthz") == {"status": "ok"}
    writer.sendall(body.encode())
    assert b" 201 " in writer.recv(1000)
    service.post("devices/host/hold", {"for": "1h"})
    assert b"event: queue\n" in iter(stream.makefile("rb").readline, b"")


def test_readers_that_wait_leave_room_for_a_writer(serve, connect):
    service = serve(config=HOST_ONLY)
    service.post("devices/host/hold", {"for": "1h"})
    run = service.post("runs", {"suite": "smoke"})["id"]
    request = f"GET /api/v1/runs/{run}?wait=300 HTTP/1.1\r\nHost: localhost\r\n\r\n"
    waiting = [connect(service, request) for _ in range(READER_WAITERS + 70)]
    wait_until(lambda: len(answered(waiting)) == 70, "those past the limit to be refused")
    assert all(b" 503 " in one.recv(15) for one in answered(waiting))
    assert service.get(f"runs/{run}", wait=0.1)["state"] == "queued"


def test_overviews_take_turns_up_to_a_limit_and_those_that_wait_hear_of_a_stop(service, connect):
    nights.load(service, nights.history(range(2), range(1500), lambda *_: 1))
    request = "GET /api/v1/overview?limit={} HTTP/1.1\r\nHost: localhost\r\n\r\n"
    waiting = [connect(service, request.format(1 + n)) for n in range(3 * REPORT_QUEUE_MAX_WAITING)]

    def replies(sockets):
        return b"".join(one.recv(MIB, socket.MSG_PEEK) for one in sockets)

    wait_until(lambda: b"waiting already" in replies(answered(waiting)), "one to be refused")
    assert service.get("runs")["items"]
    assert service.stop() == 0
    assert b"is stopping" in replies(waiting)


def test_unfinished_bodies_without_a_token_share_a_bounded_memory(service, connect):
    def status():
        return service.request("GET", "/healthz", "x" * MIB, signed_in=False).status

    head = f"GET /healthz HTTP/1.1\r\nHost: localhost\r\nContent-Length: {MIB}\r\n\r\n"
    unfinished = []

    def one_more_is_refused():
        unfinished.extend(connect(service, head + "x" * (MIB - 1)) for _ in range(8))
        return status() == 503

    assert any(one_more_is_refused() for _ in range(20))
    service.request("GET", "/healthz", "x" * MIB).expect(200)
    for one in unfinished:
        one.close()
    wait_until(lambda: status() == 200, "the memory to be given back")
