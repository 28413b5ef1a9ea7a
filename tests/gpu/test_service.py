"""The main job on a real GPU: over HTTP, with a restart."""

from support import ROOT

OVERSIZED = {
    "name": "oversized",
    "benchmarks": [
        {"operator": "gdn_decode", "impls": ["tuned"], "params": {"batch": [1, 60_000, 2]}}
    ],
}


def test_the_service_measures_on_the_gpu_and_keeps_everything_over_a_restart(serve):
    shipped = (ROOT / "suites/gdn-decode.jsonc").read_text()
    service = serve(suites={"gdn-decode": shipped, "oversized": OVERSIZED})
    gpus = [device for device in service.items("devices") if device["kind"] == "cuda"]

    run = service.run("gdn-decode", filter="tuned")
    results = service.results(run["id"])
    assert run["state"] == "done"
    assert len(results) == run["counts"]["cases"] >= 30
    assert {(result["verdict"], result["timing"]) for result in results} == {
        ("pass", "cupti-cold-graph")
    }
    assert {result["device_id"] for result in results} <= {gpu["id"] for gpu in gpus}

    small, huge, after = service.results(service.run("oversized")["id"])[:3]
    assert (small["verdict"], huge["reason"], after["verdict"]) == ("pass", "memory", "pass")
    assert huge["needed_bytes"] > huge["free_bytes"] > 0

    everything = service.items("results"), service.items("runs"), service.items("series")
    service.restart()
    assert (service.items("results"), service.items("runs"), service.items("series")) == everything
    assert service.get(f"series/{small['series']}/points")["total"] == 2
