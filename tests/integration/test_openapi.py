"""Holds openapi.json against the real routes and replies. docs/how-to/development.md says how to
describe a route. Its "example" is what is sent here, with 1 for an id unless `prepare` gives
another."""

import hmac
import json
import re
from datetime import UTC, datetime, timedelta
from urllib.parse import urlencode

import jsonschema
import pytest

from support import Service, kbenchd, nights, wait_until
from support.events import Stream
from support.loopback import Loopback
from support.repository import Repository

METHODS = ["get", "post", "put", "patch", "delete"]  # in the order in which they are tried
FAULTS = ["correct", "leak", "wrong", "nan", "unwritten", "overrun", "crash"]
STARVED = {"when": {"ns": 2000}, "min_free_memory": "900 TB", "why": "it is large"}
BENCHMARKS = [
    {"operator": "spin", "params": {"ns": [1000, 2000]}, "rules": [STARVED]},
    {"operator": "faulty", "impls": FAULTS, "baseline": "correct"},
]
SUITES = {
    "smoke": {"name": "smoke", "description": "every outcome", "benchmarks": BENCHMARKS},
    "typo": {"name": "typo", "benchmark": []},
}
CONFIG = {
    "devices": [{"id": name, "kind": "host", "memory_limit": "2 GiB"} for name in ("host", "lent")],
    "schedules": [{"suite": "smoke", "cron": "@yearly"}],
    "notifications": [{"name": "team", "kind": "slack", "url": {"env": "A_SECRET"}}],
}
SECRET = "no URL, so that deliveries fail"


def level(night, _):
    return 1.5 if night >= 15 else 1


@pytest.fixture(scope="module")
def remote():
    server = Loopback()
    yield server
    server.close()


@pytest.fixture(scope="module")
def filled(tmp_path_factory, remote):
    """A service with something of every kind, so that no list is empty."""
    secret = {"env": "A_SECRET"}
    github = {"repository": "a/b", "suite": "s", "api_url": remote.url}
    github |= {"token": secret, "webhook_secret": secret}
    folder = tmp_path_factory.mktemp("openapi")
    repo = Repository(folder / "mylib")
    repo.commit("Start")
    config = CONFIG | {"projects": [repo.project(github=github, patches=True)]}
    with Service(folder, config=config, suites=SUITES, env={"A_SECRET": SECRET}) as service:
        for commit in ("aaaa", "bbbb"):
            service.run("smoke", device="host", commit=commit)
        start = datetime.now(UTC) - timedelta(days=20)
        peer = {"impl": "cublas", "start": start}
        results = nights.history(range(20), [1, 2], level, baseline="cublas", start=start)
        results += nights.history(range(20), [1, 2], lambda *_: 2, **peer)
        for result in results:
            result["software"] = {"driver": "580" if result["commit"] > "c0015" else "570"}
            kernel = {"kind": "kernel", "name": "k", "median_ns": result["median_ns"]}
            code_hash = f"5e1c0a7d93b2f84{6 if result['commit'] > 'c0015' else 7}"
            local = {"local_load_32": 8} if result["commit"] > "c0015" else {}
            result["kernels"] = [kernel | {"start_ns": 0, "code_hash": code_hash}]
            result["machine_code"] = {code_hash: {"instructions": local, "sass": "EXIT\n"}}
        nights.load(service, results)
        assert nights.alerts(service)
        wait_until(lambda: service.items("deliveries"), "the alert's delivery")
        made = kbenchd("token", "create", "dev", "--scope", "patch", "--data", service.data)
        service.patch_token = made.stdout.strip()
        service.post("notes", {"text": "a note"})
        service.post("devices/lent/hold", {"for": "1h"})
        service.post("runs", {"suite": "smoke", "device": "lent"})
        yield service


@pytest.fixture(scope="module")
def api(filled):
    return filled.get("openapi.json")


def prepare(service, method, path):
    """The id to try a route with."""
    if (method, path) == ("post", "/api/v1/runs/{id}/cancel"):
        return service.post("runs", {"suite": "smoke", "device": "lent"})["id"]
    if path.startswith("/api/v1/series/"):
        return service.items("series", operator="gemm", impl="tuned")[0]["id"]
    return 1


def operations(api):
    return [
        (method, path, item[method])
        for method in METHODS
        for path, item in api["paths"].items()
        if method in item
    ]


def closed(schema):
    """The schema, refusing fields that it does not name."""
    if isinstance(schema, list):
        return [closed(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    strict = {key: closed(value) for key, value in schema.items()}
    return {"additionalProperties": False, **strict} if schema.get("type") == "object" else strict


def faults(api, schema, value):
    whole = closed({**schema, "components": api["components"]})
    errors = jsonschema.Draft202012Validator(whole).iter_errors(value)
    return {re.sub(r"\[\d+\]", "[]", e.json_path) + f": {e.message[:200]}" for e in errors}


def reply_faults(api, operation, reply):
    if str(reply.status) not in operation["responses"]:
        return {f"its example got {reply.status}, which is not in its replies: {reply.text[:200]}"}
    content = operation["responses"][str(reply.status)]["content"]
    media_type = reply.headers.get_content_type()
    if media_type not in content:
        return {f"it answered with {media_type}, which is not in its replies"}
    if media_type != "application/json":
        return set()
    return faults(api, content[media_type]["schema"], reply.json)


def target(path, operation, identifier=1, **query):
    given = {p["name"]: p for p in operation.get("parameters", []) if "example" in p}
    examples = {name: p["example"] for name, p in given.items() if p["in"] == "query"}
    name = given.get("name", {}).get("example", "x")
    return f"{path.format(id=identifier, name=name)}?{urlencode(examples | query)}"


def body_of(operation):
    return next(iter(operation["requestBody"]["content"].values()))


def send(service, method, address, body=None, **options):
    if address.startswith("/api/v1/events"):
        method = "HEAD" if method == "get" else method  # its body has no end
    if address.startswith("/api/v1/github/"):
        signature = hmac.new(SECRET.encode(), b"", "sha256").hexdigest()
        options["headers"] = {"X-Hub-Signature-256": f"sha256={signature}"}
    if address.startswith("/api/v1/patches") and options.get("signed_in", True):
        options["headers"] = {"Authorization": f"Bearer {service.patch_token}"}
    return service.request(method.upper(), address, body, **options)


def test_every_route_and_query_field_is_described(api):
    assert not api.get("x-gaps"), "\n".join(api["x-gaps"])


def test_every_schema_is_valid_defined_and_used(api):
    schemas = api["components"]["schemas"]
    used = set(re.findall(r'"#/components/schemas/([^"]+)"', json.dumps(api)))
    assert used == set(schemas)
    for schema in schemas.values():
        jsonschema.Draft202012Validator.check_schema(schema)


def test_the_service_has_just_the_methods_and_fields_that_are_described(filled, api):
    for path, item in api["paths"].items():
        for method in set(METHODS) - set(item):
            reply = send(filled, method, path.format(id=1, name="x")).expect(405)
            assert set(reply.headers["Allow"].lower().split(", ")) == set(item), path
            assert not faults(api, api["components"]["schemas"]["Error"], reply.json)
    for method, path, operation in operations(api):
        if path != "/":
            send(filled, method, target(path, operation, unheard_of=1)).expect(400)
        if operation["security"] == [{"token": []}]:
            send(filled, method, target(path, operation), signed_in=False).expect(401)
        for field in operation.get("parameters", []) if method == "get" else []:
            for choice in field["schema"].get("enum", []):
                reply = send(filled, method, target(path, operation, **{field["name"]: choice}))
                assert not reply_faults(api, operation, reply), (path, field["name"], choice)


def test_a_body_takes_just_the_fields_that_are_described(filled, api):
    for method, path, operation in operations(api):
        media = operation.get("requestBody", {}).get("content", {}).get("application/json")
        if not media or operation["security"] != [{"token": []}]:
            continue
        assert not faults(api, media["schema"], media["example"]), path
        name = media["schema"].get("$ref", "").rpartition("/")[2]
        for field in api["components"]["schemas"].get(name, media["schema"])["properties"]:
            # No field takes this value, so the refusal is of the value or of the name.
            body = {**media["example"], field: [[[]]]}
            reply = send(filled, method, target(path, operation), body).expect(400)
            assert "unknown" not in reply.text, (path, field)


def test_the_stream_sends_the_events_that_are_described(filled, api):
    described = api["paths"]["/api/v1/events"]["get"]["description"]
    with Stream(filled) as stream:
        filled.run("smoke", device="host", filter="spin")
        names = {event.name for event in stream.until("alerts")} - {"heartbeat"}
    assert len(names) > 1
    assert all(f"`{name}`" in described for name in names)


def test_every_example_gets_a_reply_as_described(filled, api):
    """Last, since it deletes things."""
    found = []
    for method, path, operation in operations(api):
        addresses = [target(path, operation, prepare(filled, method, path))]
        if path in ("/api/v1/results", "/api/v1/alerts"):
            addresses.append(f"{path}?limit=1000")
        if path == "/api/v1/compare":
            addresses.append(f"{path}?base=c0001&head=c0019")
        body = body_of(operation).get("example") if "requestBody" in operation else None
        for address in addresses:
            reply = send(filled, method, address, body)
            found += [f"{method.upper()} {path}: {f}" for f in reply_faults(api, operation, reply)]
    assert not found, "daemon/http/openapi/ disagrees with:\n" + "\n".join(sorted(set(found)))
