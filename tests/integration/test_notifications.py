"""Slack and webhooks, against servers on loopback."""

import hashlib
import hmac
import time
from datetime import UTC, datetime, timedelta

import pytest

from support import kbenchd, nights, wait_until, write_json
from support.loopback import Answer, Loopback

SLACK_PATH = "/services/T0/B0/NeverToBeShown"
SIGNING_SECRET = "AlsoNeverToBeShown"
SLACK = {"name": "team", "kind": "slack", "url": {"env": "SLACK_URL"}}
SUITES = {"s": {"benchmarks": [{"operator": "spin", "sample_time_s": 0.001}]}}
DEVICES = [{"id": "host", "kind": "host"}, {"id": "dead", "kind": "host", "launcher": ["false"]}]


@pytest.fixture
def remote():
    server = Loopback()
    yield server
    server.close()


@pytest.fixture
def notify(serve, remote):
    started = []

    def start(*notifications):
        config = {"devices": DEVICES, "public_url": "https://bench.example.org/gpu"}
        env = {"SLACK_URL": remote.url + SLACK_PATH, "HOOK_SECRET": SIGNING_SECRET}
        started.append(
            serve(config=config | {"notifications": notifications}, suites=SUITES, env=env)
        )
        return started[-1]

    yield start
    for service in started:
        pages = [service.request("GET", path).text for path in ("deliveries", "/metrics")]
        stored = [path.read_bytes().decode("latin-1") for path in service.data.glob("kbenchd.db*")]
        assert "NeverToBeShown" not in "".join([service.stderr, *pages, *stored])


def fail_a_run(service):
    run = service.run("s", device="dead")
    assert run["state"] == "failed"
    return run


def regress(service, days_ago=20, **more):
    start = datetime.now(UTC) - timedelta(days=days_ago)
    slower = nights.history(
        range(20), [1, 2], lambda night, _: 1 + (night > 14), start=start, **more
    )
    nights.load(service, slower)
    return nights.alerts(service)


def settled(service, count=1):
    def found():
        deliveries = service.items("deliveries")
        done = len(deliveries) >= count and all(each["state"] != "pending" for each in deliveries)
        return done and deliveries[::-1]

    return wait_until(found, "the deliveries to settle")


def test_slack_hears_of_an_alert_once_with_names_as_text_and_a_link(notify, remote):
    service = notify(SLACK)
    (alert,) = regress(service, operator="gemm<float> & <!channel>")
    settled(service)
    settled(service.restart())
    (request,) = remote.requests
    text, link = request.json["text"].rsplit("\n", 1)
    assert request.path == SLACK_PATH
    assert "regression" in text
    assert "gemm&lt;float&gt; &amp; &lt;!channel&gt;" in text
    assert "10.0 µs → 20.0 µs" in text
    assert link == f"<https://bench.example.org/gpu/#/alerts/{alert['id']}|Open in kbenchd>"


def test_slack_hears_of_lost_accuracy_with_both_shares(notify, remote):
    service = notify(SLACK | {"about": ["accuracy"]})
    start = datetime.now(UTC) - timedelta(days=2)
    for night, share in enumerate([0.005, 0.9]):
        accuracy = {"tolerance_used": share}
        nights.load(service, [nights.result(night, 1, 1e4, start, accuracy=accuracy)])
    settled(service)
    (request,) = remote.requests
    assert "accuracy alert" in request.json["text"]
    assert "0.5% → 90% of its tolerance" in request.json["text"]


def test_a_long_message_is_cut_between_entities(notify, remote):
    service = notify(SLACK)
    regress(service, operator="&" * 200, impl="<" * 200, device=">" * 100)
    settled(service)
    text = remote.requests[0].json["text"].rsplit("\n", 1)[0]
    assert len(text) < 3500
    assert text.endswith(";…")


def test_old_history_and_unwanted_topics_notify_nobody(notify, remote):
    service = notify(
        SLACK | {"about": ["regression"]}, SLACK | {"name": "b", "projects": ["builtin"]}
    )
    assert regress(service, days_ago=400)
    fail_a_run(service)
    assert [each["destination"] for each in settled(service)] == ["b"]
    assert len(remote.requests) == 1


def test_a_webhook_is_signed_and_keeps_its_id_when_sent_again(notify, remote):
    hook = {"name": "hook", "kind": "webhook", "url": remote.url, "secret": {"env": "HOOK_SECRET"}}
    remote.scripted.append(Answer(503))
    service = notify(hook)
    run = fail_a_run(service)
    assert settled(service)[0]["attempts"] == 2
    first, second = remote.requests
    signature = hmac.new(SIGNING_SECRET.encode(), second.body, hashlib.sha256).hexdigest()
    assert second.headers["X-Kbenchd-Signature-256"] == f"sha256={signature}"
    assert first.json["id"] == second.json["id"]
    assert (second.json["event"], second.json["run"]["id"]) == ("run.failed", run["id"])


def test_retry_after_is_honoured_across_a_restart_and_order_is_kept(notify, remote):
    remote.scripted.append(Answer(429, "rate_limited", {"Retry-After": "3"}))
    service = notify(SLACK)
    runs = [fail_a_run(service), fail_a_run(service)]
    wait_until(lambda: service.get("deliveries")["destinations"][0].get("problem"), "a refusal")
    service.kill()
    assert [each["state"] for each in settled(service.start(), 2)] == ["delivered"] * 2
    refused, first, second = remote.requests
    assert first.time - refused.time >= 2.99
    assert second.time - first.time >= 0.99
    assert f"run {runs[0]['id']} " in first.json["text"]
    assert f"run {runs[1]['id']} " in second.json["text"]


def test_a_permanent_refusal_shows_and_can_be_retried_or_dismissed(notify, remote):
    remote.scripted += [Answer(410, "channel_is_archived"), Answer(404, f"No page {SLACK_PATH}")]
    service = notify(SLACK)
    fail_a_run(service)
    fail_a_run(service)
    first, second = settled(service, 2)
    assert (first["state"], first["error"]) == ("failed", "HTTP 410: channel_is_archived")
    assert 'kbenchd_deliveries{destination="team",state="failed"} 2' in (
        service.request("GET", "/metrics").text
    )
    service.post(f"deliveries/{first['id']}/retry")
    service.post(f"deliveries/{second['id']}/dismiss")
    assert [each["state"] for each in settled(service)] == ["delivered", "dismissed"]
    service.request("POST", f"deliveries/{first['id']}/retry").expect(409)


def test_a_server_that_hangs_holds_up_neither_runs_nor_stopping(notify, remote):
    remote.open.clear()
    service = notify(SLACK)
    fail_a_run(service)
    wait_until(lambda: remote.requests, "the delivery to start")
    assert service.run("s", device="host")["state"] == "done"
    start = time.monotonic()
    assert service.stop() == 0
    assert time.monotonic() - start < 20  # a delivery may take 30 s
    remote.open.set()
    assert settled(service.start())[0]["state"] == "delivered"


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"url": "https://hooks.example.org/NeverToBeShown"}, "a secret cannot be written"),
        ({"url": {"env": "KBENCH_SLACK"}}, "builds and runners inherit"),
        ({"kind": "webhook"}, 'needs a "secret"'),
        ({"about": ["regresion"]}, '"regression"'),
    ],
)
def test_a_bad_notification_is_refused_with_its_place(tmp_path, change, cause):
    config = write_json(tmp_path / "config.json", {"notifications": [SLACK | change]})
    done = kbenchd("check", config, status=2)
    said = done.stdout + done.stderr
    assert cause in said
    assert "notifications[0]" in said
    assert "NeverToBeShown" not in said


def test_the_service_does_not_start_without_its_secrets(tmp_path):
    config = write_json(tmp_path / "config.json", {"notifications": [SLACK]})
    options = ["--config", config, "--data", tmp_path / "data", "--listen", "127.0.0.1:0"]
    assert "SLACK_URL is empty or not set" in kbenchd("serve", *options, status=2).stderr
