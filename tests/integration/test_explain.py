"""Why a case got slower: from a runner's replies to the gate, the alert and the SASS diff."""

import base64
import difflib
import itertools
import json
import os
import random
import shutil
import subprocess

import pytest

from support import BUILD, Service, database, json_lines, wait_until, write_json
from support.command import environment
from support.fake_gpu import Installation
from support.fake_nvml import FakeNvml, Gpu
from support.gated import settle
from support.loopback import Loopback
from support.repository import Repository

SUITE = {"benchmarks": [{"operator": "spin", "params": {"ns": 1000}, "sample_time_s": 0.001}]}
SM_LIMITS = {"count": 132, "threads": 2048, "blocks": 32, "registers": 65536}
NARROW = "global loads went from 128 to 32 bits each: they are no longer vectorised"


def replies(narrow, refusal=None):
    """What the runner says of a kernel that loads 128 bits at once, or four times 32."""
    ns, loads, code_hash = (30000, 4, "b" * 16) if narrow else (20000, 1, "a" * 16)
    kernel = {"kind": "kernel", "name": "scale(float*)", "code_hash": code_hash}
    kernel |= {"start_ns": 0, "median_ns": ns, "grid": [4096, 1, 1], "block": [256, 1, 1]}
    measure = {"median_ns": ns, "ci_low_ns": ns, "ci_high_ns": ns, "quantiles_ns": [ns] * 21}
    lines = ["LDG.E R4, [R2]"] * 4 if narrow else ["LDG.E.128 R4, [R2]"]
    listing = "".join(f"  /*00*/  {line} ;\n" for line in [*lines, "@P0 EXIT", "NOP"])
    code = {code_hash: {"arch": "SM90a", "base64": base64.b64encode(listing.encode()).decode()}}
    counters = {"load_requests": loads * 1e5, "load_sectors": 16e5, "sm_cycles": 200 * ns}
    inspect = {"counters_error": refusal} if refusal else {"counters": counters}
    inspect |= {"code": code, "sm_limits": SM_LIMITS}
    measure |= {"kernels": [kernel], "input_hash": "c" * 16}
    return {"replies.json": {"measure": measure, "inspect": inspect}}


@pytest.fixture
def slack():
    server = Loopback()
    yield server
    server.close()


@pytest.fixture
def machine(tmp_path):
    """A kbenchd with a fake GPU, and its environment. Its nvdisasm takes the code for text."""
    installed, nvml = Installation(tmp_path / "prefix", BUILD), FakeNvml(tmp_path)
    nvml.show(Gpu("GPU-a", "NVIDIA Fake"))
    (installed.binary.parent / "nvdisasm").write_text('#!/bin/sh\nexec cat "$2"\n')
    (installed.binary.parent / "nvdisasm").chmod(0o755)
    return installed.binary, nvml.env | {"PATH": f"{installed.binary.parent}:{os.environ['PATH']}"}


@pytest.fixture
def lib(tmp_path):
    repo = Repository(tmp_path / "lib")
    repo.commit("Start", {"kbench.json": {}, "suites/s.json": SUITE} | replies(narrow=False))
    return repo


@pytest.fixture
def gpu_service(tmp_path, machine, lib, slack):
    binary, env = machine
    team = {"name": "team", "kind": "slack", "url": {"env": "SLACK_URL"}}
    config = {"projects": [lib.project()], "notifications": [team], "keep_code": "30d"}
    env = env | {"SLACK_URL": slack.url}
    with Service(tmp_path / "service", config, {}, env=env, binary=binary) as service:
        yield service


def gate(service, lib, files):
    base = lib.git("rev-parse", "HEAD")
    run = service.run("s", project="lib", base=base, commit=lib.commit("Change", files))
    return run, service.get("compare", run=run["id"])


def test_a_gate_names_the_cause_and_keeps_the_code_once_until_it_expires(gpu_service, lib):
    run, report = gate(gpu_service, lib, replies(narrow=True))
    explanation = report["items"][0]["explanation"]
    assert (run["gate"], explanation["summary"]) == ("fail", NARROW)
    assert explanation["causes"][0]["evidence"] == {
        "what": "sass_load_bits",
        "base": 128,
        "head": 32,
    }
    assert explanation["code"][0]["instructions"] == {
        "all": {"base": 2, "head": 5},
        "global_load_128": {"base": 1, "head": 0},
        "global_load_32": {"base": 0, "head": 4},
    }
    assert NARROW in gpu_service.request("GET", f"compare?run={run['id']}&format=markdown").text
    counted = [result for result in gpu_service.results(run["id"]) if "counters" in result]
    assert {r["id"] for r in counted} == {explanation["base_result"], explanation["head_result"]}
    assert "EXIT" not in json.dumps(counted)
    address = f"code/{'b' * 16}?base={'a' * 16}"
    diff = gpu_service.request("GET", address).text.splitlines()[2:]
    assert diff == ["@@ -1,2 +1,5 @@", "-LDG.E.128 R4, [R2]", *["+LDG.E R4, [R2]"] * 4, " @P0 EXIT"]

    aging = f"UPDATE machine_code SET used_time_ms = 0 WHERE hash = '{'a' * 16}'"
    database.query(gpu_service.data / "kbenchd.db", aging)
    gpu_service.restart()
    wait_until(lambda: gpu_service.request("GET", address).status == 404, "the code to expire")
    gpu_service.request("GET", f"code/{'b' * 16}").expect(200)
    assert gpu_service.get("compare", run=run["id"])["items"][0]["explanation"] == explanation


def test_faster_cases_get_counters_and_code_only_if_the_gate_does_not_pass(gpu_service, lib):
    two_cases = SUITE["benchmarks"][0] | {"params": {"ns": [1000, 2000]}}
    suite = {"benchmarks": [two_cases, {"name": "script", "command": ["sh", "script.sh"]}]}
    works = {"script.sh": """echo '{"operator": "x", "median_ns": 5}' >"$KBENCH_RESULTS" """}

    def speed_up(script):
        lib.commit("Slow", replies(narrow=True) | works | {"suites/s.json": suite})
        run, report = gate(gpu_service, lib, replies(narrow=False) | script)
        assert [item["change"] for item in report["items"]].count("improved") == 2
        counted = [result for result in gpu_service.results(run["id"]) if "counters" in result]
        found = [(r["side"], r["counters"]["load_requests"], *r["machine_code"]) for r in counted]
        return run["gate"], sorted(found)

    assert speed_up(works) == ("pass", [])
    both_sides = [("base", 4e5, "b" * 16)] * 2 + [("head", 1e5, "a" * 16)] * 2
    assert speed_up({"script.sh": "exit 1"}) == ("fail", both_sides)
    assert speed_up({"script.sh": works["script.sh"].replace('"x"', '"y"')}) == (
        "inconclusive",
        both_sides,
    )


def test_a_gate_of_equal_code_says_so_and_reads_no_counters(gpu_service, lib):
    run, report = gate(gpu_service, lib, {"README": "words"})
    assert (run["gate"], report["items"][0]["same_code"]) == ("pass", True)
    assert any(
        "machine code, the launches and the inputs are the same" in n for n in report["notes"]
    )
    assert not any("counters" in result for result in gpu_service.results(run["id"]))


def test_an_alert_and_its_message_have_the_cause_although_counters_are_refused(
    gpu_service, lib, slack
):
    for files in [{}, replies(narrow=True, refusal="not for you")]:
        lib.commit("A night", files)
        gpu_service.run("s", project="lib")
    (alert,) = wait_until(lambda: settle(gpu_service), "the alert")
    assert alert["explanation"]["summary"] == f"perhaps because {NARROW}"
    assert (
        gpu_service.items(f"alerts/{alert['id']}/series")[0]["explanation"] == alert["explanation"]
    )
    assert (
        f"Why: perhaps because {NARROW}"
        in wait_until(lambda: slack.requests, "the message")[0].json["text"]
    )


def test_run_reads_counters_on_request_and_doctor_says_why_it_cannot(machine, lib):
    def run(*args):
        binary, env = machine
        env = environment(env | {"XDG_CACHE_HOME": lib.folder.parent})
        return subprocess.check_output([binary, *args], cwd=lib.folder, env=env, text=True)

    (result,) = json_lines(run("run", "s", "--json", "--counters"))
    assert result["counters"]["load_requests"] == 1e5
    assert result["machine_code"]["a" * 16]["sass"] == "LDG.E.128 R4, [R2]\n@P0 EXIT\n"
    lib.commit("Refuse", replies(narrow=False, refusal="ask an administrator"))
    assert "note  counters   ask an administrator" in run("doctor", "--suites", "suites")


def with_code(code_hash, lines):
    code = {code_hash: {"instructions": {}, "sass": "".join(f"{line}\n" for line in lines)}}
    return json.dumps({"operator": code_hash, "median_ns": 1, "machine_code": code}) + "\n"


@pytest.mark.skipif(not shutil.which("patch"), reason="needs patch")
def test_a_diff_turns_the_base_into_the_head_and_ignores_registers(service, tmp_path):
    rng = random.Random(2)
    codes = [rng.choices("ABCDE", k=rng.randrange(1, 60)) for _ in range(25)]
    codes += [["A"] * 1500, ["B"] * 1500 + ["A"]]
    renamed = [["@P0 BRA 0x40", "FADD R1, -R2.reuse, UR4"], ["@P1 BRA 0x80", "FADD R10, -R7, UR12"]]
    rows = [with_code(f"h{i}", lines) for i, lines in enumerate(codes + renamed)]
    service.post("imports", "".join(rows))

    def diff(i):
        return service.request("GET", f"code/h{i + 1}?base=h{i}").expect(200).text

    for i, (base, head) in enumerate(itertools.pairwise(codes)):
        file = write_json(tmp_path / "code", "".join(f"{line}\n" for line in base))
        subprocess.run(["patch", "-s", "-F0", file], input=diff(i), text=True, check=True)
        assert file.read_text().split() == head
        if len(head) < 60:
            kept = sum(
                m.size for m in difflib.SequenceMatcher(a=base, b=head).get_matching_blocks()
            )
            assert diff(i).count("\n-") <= len(base) - kept
    assert len(diff(len(codes)).splitlines()) == 2
