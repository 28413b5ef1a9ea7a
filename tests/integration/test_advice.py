"""The errors that a newcomer meets say what to do."""

from support import kbenchd, write_json
from support.repository import Repository


def refusal(*args, **options):
    return kbenchd(*args, status=2, **options).stderr


def test_a_service_says_how_to_ask_for_a_projects_suite(service, repo):
    env = {"KBENCHD_URL": service.url, "KBENCHD_TOKEN": service.token}
    unknown = refusal("trigger", "pr", env=env)
    assert f"add --project {repo.project()['name']}" in unknown
    assert "nearest" not in unknown
    assert '"projects" of its configuration' in refusal("trigger", "pr", "--project=other", env=env)
    assert "--data" in refusal("serve", "--data", service.data, "--listen", "127.0.0.1:0")


def test_a_service_without_projects_says_how_to_add_one_and_then_how_to_start_it(service):
    env = {"KBENCHD_URL": service.url, "KBENCHD_TOKEN": service.token}
    assert 'list its repository under "projects"' in refusal("trigger", "pr", env=env)
    service.close()
    assert "start it with `kbenchd serve`" in refusal("trigger", "smoke", env=env)


def test_run_says_where_suites_and_a_scripts_options_go(tmp_path):
    assert "run this in its folder" in refusal("run", "pr", cwd=tmp_path)
    assert "own options after --" in refusal("run", "bench.py", "--model", "7b", cwd=tmp_path)
    nothing = kbenchd("run", "smoke", "--filter", "nothing", status=3, cwd=tmp_path)
    assert "without --filter" in nothing.stderr


def test_a_local_gate_names_each_step_that_is_still_missing(tmp_path):
    folder = tmp_path / "lib"
    folder.mkdir()

    def gate():
        return refusal("gate", "--local", cwd=folder, env={"XDG_CACHE_HOME": tmp_path})

    assert "run `kbenchd new`" in gate()
    write_json(folder / "kbench.json", {})
    write_json(folder / "suites/one.json", {"benchmarks": [{"operator": "spin"}]})
    assert "run `git init`" in gate()
    repo = Repository(folder)
    assert "commit your files first" in gate()
    repo.git("add", ".")
    repo.commit("Start", {})
    assert "edit a file, then gate again" in gate()
