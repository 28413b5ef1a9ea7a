"""The tutorial's commands, as they are written, in one shell. A service stands for `make run`."""

import re
import subprocess

from support import BUILD, ROOT
from support.command import PATIENCE_S, environment
from support.gated import HOST
from support.runner import torch_python

TUTORIAL = (ROOT / "docs/tutorial.md").read_text()


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", TUTORIAL, re.DOTALL)


def test_the_tutorial_leads_to_a_trend_and_a_failed_gate(serve, tmp_path):
    service = serve(config={"devices": HOST})
    (service.folder / "build").symlink_to(BUILD)
    (service.folder / "configs").symlink_to(ROOT / "configs")
    git_user = tmp_path / "gitconfig"
    git_user.write_text("[user]\nname = A\nemail = a@example.org\n")
    env = {
        "KBENCHD_URL": service.url,
        "KBENCHD_PYTHON": torch_python(),
        "GIT_CONFIG_GLOBAL": git_user,
        "XDG_CACHE_HOME": tmp_path,
        "CUDA_VISIBLE_DEVICES": "",
        "OMP_NUM_THREADS": 1,  # On a loaded machine, threads that wait for each other are noisy.
    }
    script = re.sub(r"# exits with (\d)", r"&& exit 9 || test $? = \1", "".join(blocks("sh")))
    done = subprocess.run(
        ["sh", "-exc", script],
        cwd=service.folder,
        env=environment(env),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=4 * PATIENCE_S,
        check=False,
    )
    assert done.returncode == 0, done.stdout + done.stderr

    table, verdict = blocks("text")
    assert table.split()[:5] == re.search(r"(?m)^operator .*", done.stdout)[0].split()[:5]
    assert verdict in done.stdout
    plugin = (tmp_path / "mylib/operators.py").read_text()
    assert [excerpt in plugin for excerpt in blocks("python")] == [True, True]
    assert "x.double()" in plugin.partition("triton_softmax.softmax")[2]  # what a GPU would run
    assert (
        "kbenchd gate --local smoke"
        in (tmp_path / "mylib/.github/workflows/benchmarks.yml").read_text()
    )
    trends = [series["summary"] for series in service.items("series", project="mylib")]
    assert [(t["points"], t["latest"]["verdict"]) for t in trends] == [(2, "pass")] * 2
