"""When an operator's benchmark fails. It is given saved results, so no GPU is needed."""

import json
import runpy
import sys

import pytest

from support import ROOT, ratios

SCRIPT = ROOT / "tests/bench/bench_gdn_fwd_h.py"
SHAPES = range(1, 7)


def result(impl, batch, ns, **fields):
    return {
        "operator": "gdn_fwd_h",
        "impl": impl,
        "params": {"batch": batch},
        "device": "GPU A",
        "timing": "cupti-cold-graph",
        "software": {"driver": "580", "cuda": "13.0"},
        "limits": {"copy_tb_per_s": 4},
        "status": "measured",
        "verdict": "pass",
        "median_ns": ns,
        "tb_per_s": 3e5 * batch / ns,
        "bound": "memory",
    } | fields


def run(tuned=1.0, peer=1.0, shapes=SHAPES, **fields):
    """`tuned` is behind the peer throughout. The factors scale the times at `shapes`."""
    return [
        result(impl, batch, ns * batch * (factor if batch in shapes else 1), **fields)
        for batch in SHAPES
        for impl, ns, factor in [("tuned", 1e5, tuned), ("fla", 9e4, peer)]
    ]


def changed(results, impl, **fields):
    return [each | fields if each["impl"] == impl else each for each in results]


def skipped(results, impl):
    return changed(results, impl, status="skipped", verdict=None, reason="unsupported")


@pytest.fixture
def bench(tmp_path, monkeypatch, capsys):
    def bench(results, *options):
        saved = tmp_path / "results.jsonl"
        saved.write_text("".join(json.dumps(each) + "\n" for each in results))
        words = [SCRIPT, saved, "--ratios", tmp_path / "ratios.jsonl", *options]
        monkeypatch.setattr(sys, "argv", list(map(str, words)))
        with pytest.raises(SystemExit) as ended:
            runpy.run_path(str(SCRIPT), run_name="__main__")
        return ended.value.code, capsys.readouterr().out

    assert bench(run(), "--record")[0] == 0
    return bench


def test_being_behind_noise_a_missing_peer_and_another_gpu_are_no_failures(bench):
    status, text = bench(run(tuned=1.03, peer=0.97))
    assert status == 0
    assert "6 of 6 shapes have recorded ratios" in text
    assert bench(run(peer=0.75, shapes=[2]))[0] == 0
    assert bench(skipped(run(), "fla"))[0] == 0
    assert bench(skipped(run(), "tuned"))[0] == 0
    status, text = bench(run(tuned=2, device="GPU B"))
    assert status == 0
    assert "0 of 6 shapes have recorded ratios" in text


def test_a_loss_fails_and_is_named(bench):
    status, text = bench(run(tuned=1.1, shapes=[2]))
    assert status == 1
    assert 'LOSS: gdn_fwd_h {"batch": 2}: fla 0.90 → 0.82, peak 0.75 → 0.68\n' in text
    assert bench(skipped(run(tuned=1.1, shapes=[2]), "fla"))[0] == 1
    status, text = bench(run(peer=0.8))
    assert status == 1
    assert "LOSS: gdn_fwd_h: the geomean against fla fell by 20%" in text


def test_a_failed_case_fails_unless_it_is_a_peers_that_was_never_recorded(bench):
    crashed = {"status": "error", "verdict": None, "reason": "crash"}
    assert bench(changed(run(device="GPU B"), "tuned", verdict="mismatch"))[0] == 1
    assert bench(changed(run(), "tuned", **crashed))[0] == 1
    assert bench(changed(run(), "fla", verdict="mismatch"))[0] == 1
    assert bench(changed(run(device="GPU B"), "fla", verdict="mismatch"))[0] == 0
    assert bench([])[0] == 1


def test_recording_keeps_other_gpus_and_refuses_a_run_that_failed(bench, tmp_path):
    assert bench(changed(run(tuned=2), "fla", verdict="mismatch"), "--record")[0] == 1
    assert bench(run(tuned=0.5, device="GPU B"), "--record")[0] == 0
    recorded = ratios.read(tmp_path / "ratios.jsonl")
    assert {(case.device, each["fla"]) for case, each in recorded.items()} == {
        ("GPU A", 0.9),
        ("GPU B", 1.8),
    }
