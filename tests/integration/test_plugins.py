"""C plug-ins as a user builds them: against the one header, with the system's compiler."""

import subprocess

import pytest

from support import ROOT, write_json
from support.runner import Runner, flags

GOOD = """
#include <kbench.h>

static kb_status negate(kb_call *call)
{
    float *values = call->tensors[0].data;
    for (int64_t i = 0; i < kb_element_count(&call->tensors[0]); i++)
        values[i] = -values[i];
    fputs("launched\\n", stderr);
    return KB_OK;
}

static const char *report(kb_call *call)
{
    return "{\\"config\\": {\\"tile\\": 8}, \\"software\\": {\\"mylib\\": \\"1.2\\"}, "
           "\\"flags\\": [{\\"code\\": \\"mine\\", \\"message\\": \\"hi\\"}], \\"median_ns\\": -1}";
}

static const kb_impl mine = {.size = sizeof(kb_impl), .operator_name = "rewrite", .name = "mine",
                             .kinds = KB_HOST, .launch = negate, .report = report};
static const kb_impl *const impls[] = {&mine, NULL};
KB_PLUGIN(NULL, impls);
"""
CASE = {"operator": "rewrite", "impl": "mine", "params": {"bytes": 64}}


def build(folder, text, kind="-shared"):
    source, library = write_json(folder / "mine.c", text), folder / "mine.so"
    command = ["cc", kind, "-fPIC", "-I", ROOT / "kernels/include", source, "-o", library]
    subprocess.run(command, check=True)
    return library


def measure(library):
    with Runner("host", [library]) as runner:
        return runner.result(*CASE.values(), sample_time_s=0.001)


def test_a_plugin_adds_an_impl_and_reports_its_configuration_but_no_figure(tmp_path):
    result = measure(build(tmp_path, GOOD))
    assert (result["verdict"], result["config"]) == ("pass", {"tile": 8})
    assert result["software"]["mylib"] == "1.2"
    assert "mine" in flags(result)
    assert result["median_ns"] > 0


def test_a_plugin_from_before_a_struct_grew_still_works(tmp_path):
    result = measure(build(tmp_path, GOOD.replace("sizeof(kb_impl)", "offsetof(kb_impl, refresh)")))
    assert result["verdict"] == "pass"
    assert "config" not in result


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("KB_PLUGIN(", "#undef KB_ABI_VERSION\n#define KB_ABI_VERSION 7\nKB_PLUGIN(", "version 7"),
        ("KB_PLUGIN(NULL, impls);", "", "no symbol kbench_plugin"),
        ("return KB_OK;", "extern int helper(void); return helper();", "symbol: helper; link"),
        (".size = sizeof(kb_impl), ", "", "set .size = sizeof(kb_impl)"),
        ("sizeof(kb_impl)", "sizeof(kb_impl) + 8", "this release's kbench.h"),
        ('"rewrite"', '"rewrit"', 'unknown operator "rewrit"'),
        ('.name = "mine"', '.name = "simple"', 'has an impl "simple" already'),
        (".kinds = KB_HOST, ", "", "needs .kinds"),
        (".report = report", ".begin_capture = negate", "both begin_capture and end_capture"),
    ],
)
def test_a_bad_plugin_is_refused_with_its_file_and_the_cure(tmp_path, old, new, words):
    library = build(tmp_path, GOOD.replace(old, new))
    with Runner(None) as runner:
        message = runner.ask("hello", protocol=1, plugins=[str(library)])["error"]
    assert str(library) in message
    assert words in message


def test_a_file_that_is_no_library_is_refused(tmp_path):
    for path, words in [(build(tmp_path, GOOD, "-c"), "-shared"), (tmp_path / "no.so", "No such")]:
        with Runner(None) as runner:
            assert words in runner.ask("hello", protocol=1, plugins=[str(path)])["error"]


def test_for_a_profiler_a_case_is_launched_once_and_cannot_be_timed(tmp_path, capfd):
    with Runner("host", [build(tmp_path, GOOD)], use="profiling") as runner:
        assert runner.expect("prepare", **CASE)["ready"]
        assert "no timer" in runner.ask("measure")["error"]
        assert runner.expect("profile")["launched"]
    assert capfd.readouterr().err == "launched\n"
