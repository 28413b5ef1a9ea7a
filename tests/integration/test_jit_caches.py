"""JIT caches: each commit is measured with the binary that its own sources compile to."""

import json
import os
import subprocess
import sys
import tempfile

import pytest

from support import kbenchd, sanitizer
from support.command import BUILD, environment, wait_until, write_json
from support.gated import HOST, scripted_project
from support.repository import Repository

# As home-made JITs do, it compiles only if its cache has no such file.
JIT = """
import ctypes, hashlib, os, subprocess

def kernel_ns(place, source="k.c"):
    digest = hashlib.sha256(open(source, "rb").read()).hexdigest()
    path = os.path.expanduser(os.path.expandvars(place)).format(digest=digest)
    if not os.path.exists(path):
        os.makedirs(os.path.dirname(path), exist_ok=True)
        subprocess.run(["cc", "-shared", "-o", f"{path}.{os.getpid()}", source], check=True)
        os.rename(f"{path}.{os.getpid()}", path)
    return ctypes.CDLL(path).ns()
"""
SCRIPT = """
import json, os, jit

with open(os.environ["KBENCH_RESULTS"], "a") as results:
    for name, place in json.load(open("places.json")).items():
        print(json.dumps({"operator": name, "median_ns": jit.kernel_ns(place)}), file=results)
"""
# Slows a C impl, since one in Python would make each process import PyTorch.
PLUGIN = """
import json, jit, kbench.host

def prepare(host, request, real=kbench.host.Host.prepare):
    return real(host, request | {"params": {"ns": jit.kernel_ns(*json.load(open("places.json")))}})

kbench.host.Host.prepare = prepare
"""
C_PLUGIN = """
#include <kbench.h>
int ns(void);
int (*uses)(void) = ns;
KB_PLUGIN(NULL, NULL);
"""
GATE = ["gate", "--local", "--device", "host", "--format", "json"]
WRAPPER = BUILD / "lib/kbenchd/python/startup/build-home"
REFUSAL = "was loaded from a cache that commits share"
FAST, SLOW = {"k.c": "int ns(void) { return 10000; }"}, {"k.c": "int ns(void) { return 100000; }"}


def project(folder, places, plugin=False):
    spin = {"operator": "spin", "params": {"ns": 1000}, "sample_time_s": 0.001}
    script = {"name": "bench", "command": ["python3", "bench.py"]}
    files = {"jit.py": JIT, "bench.py": SCRIPT, "plugin.py": PLUGIN, "places.json": places}
    files["kbench.json"] = {"plugins": ["plugin.py"] if plugin else []}
    files["suites/s.json"] = {"benchmarks": [spin if plugin else script]}
    repo = Repository(folder / "lib")
    repo.commit("Start", files | FAST)
    return repo


@pytest.fixture
def env(tmp_path):
    (tmp_path / "home").mkdir()
    python = sanitizer.python("/usr/bin/python3")
    return {"HOME": tmp_path / "home", "XDG_CACHE_HOME": tmp_path / "xdg", "KBENCHD_PYTHON": python}


def gate_slowdown(repo, env, status):
    write_json(repo.folder / "k.c", SLOW["k.c"])
    return kbenchd(*GATE, cwd=repo.folder, env=env, status=status)


def compile_by_hand(repo, env, place):
    command = [sys.executable, "-Bc", f"import jit; jit.kernel_ns({place!r})"]
    subprocess.run(command, cwd=repo.folder, env=environment(env), check=True)


def test_a_slowdown_shows_through_every_cache_under_home(tmp_path, env):
    used = {"used": "~/.cache/used/k.so", "used_dot": "~/.used/sm90/k.so", "file": "~/.cache/k.so"}
    places = used | {
        "cache": "~/.cache/mylib/k.so",
        "dot": "~/.mylib/k.so",
        "xdg": "$XDG_CACHE_HOME/mylib/k.so",
        "temporary": "$TMPDIR/k.so",
        "torch": "$TORCH_EXTENSIONS_DIR/k/k.so",
        "flashinfer": "~/.cache/flashinfer/90a/cached_ops/k/k.so",
        "by_content": f"{tmp_path}/fixed/{{digest}}.so",
    }
    repo = project(tmp_path, places)
    write_json(env["HOME"] / ".cache/flashinfer/flashinfer_jit.log", "")
    for place in used.values():
        compile_by_hand(repo, env, place)
    items = json.loads(gate_slowdown(repo, env, status=1).stdout)["items"]
    assert {item["operator"]: item["ratio"] for item in items} == dict.fromkeys(places, 10)


def test_a_plug_in_has_its_own_cache_too(tmp_path, env):
    repo = project(tmp_path, ["~/.cache/mylib/k.so"], plugin=True)
    [item] = json.loads(gate_slowdown(repo, env, status=1).stdout)["items"]
    assert item["change"] == "regressed"


def test_a_python_plug_in_with_a_binary_at_a_fixed_path_never_passes(tmp_path, env):
    place = f"{tmp_path}/fixed/k.so"
    done = gate_slowdown(project(tmp_path, [place], plugin=True), env, status=3)
    assert f"{place} {REFUSAL}" in done.stdout


def test_a_c_plug_in_that_links_what_the_build_left_at_a_fixed_path_never_passes(tmp_path, env):
    fixed = env["HOME"] / "lib/libk.so"  # Its place alone would pass for an installation.
    fixed.parent.mkdir()
    build = f"cc -shared -o {fixed} k.c && cc -shared -fPIC -I$KBENCH_INCLUDE -o p.so p.c {fixed}"
    repo = Repository(tmp_path / "lib")
    suite = {"benchmarks": [{"operator": "spin", "params": {"ns": 1000}, "sample_time_s": 0.001}]}
    files = {"kbench.json": {"build": build, "plugins": ["p.so"]}, "suites/s.json": suite}
    repo.commit("Start", files | FAST | {"p.c": C_PLUGIN})
    assert f"{fixed} {REFUSAL}" in gate_slowdown(repo, env, status=3).stdout


def test_a_build_fails_if_it_takes_in_another_commits_object(tmp_path, env):
    kept = tmp_path / "k.o"
    repo = scripted_project(tmp_path / "lib")
    build = f"[ -e {kept} ] || cc -c -o {kept} k.c; cc -shared -o k.so {kept}"
    repo.commit("Keep objects", FAST | {"kbench.json": {"build": build}})
    assert f"{kept} {REFUSAL}" in gate_slowdown(repo, env, status=2).stderr


def test_a_script_that_reads_a_binary_left_by_an_earlier_run_never_passes(tmp_path, env):
    place = f"{env['HOME']}/.fixed/k.so"
    repo = project(tmp_path, {"k": place})
    script = {"name": "bench", "command": ["sh", "-c", "LD_PRELOAD=libm.so.6 python3 bench.py"]}
    repo.commit("Replace LD_PRELOAD", {"suites/s.json": {"benchmarks": [script]}})
    compile_by_hand(repo, env, place)
    assert f"{place} {REFUSAL}" in gate_slowdown(repo, env, status=3).stdout


class Commits:
    """Runs lines of shell as kbenchd runs the commands of two commits, which differ in k.c."""

    def __init__(self, folder):
        self.folder, self.home = folder, folder / "home"
        self.home.mkdir()
        for name, files in {"base": FAST, "head": SLOW}.items():
            for file, text in (files | {"same.c": FAST["k.c"], "jit.py": JIT}).items():
                write_json(folder / "builds" / name / file, text)

    def run(self, name, line, *wrapper):
        variables = {"PATH": "/usr/bin:/bin", "HOME": self.home, "AT": self.folder / "fixed"}
        command = [*wrapper, "sh", "-ec", line]
        checkout = self.folder / "builds" / name
        return subprocess.check_output(command, env=variables, cwd=checkout, text=True)

    def refused(self, name, line):
        """The names of the files that were refused."""
        line = f'({line}) >/dev/null; [ ! -e "$KBENCH_REFUSALS" ] || cat "$KBENCH_REFUSALS"'
        lines = self.run(
            name, line, WRAPPER, self.folder / "builds" / name, self.folder / "writers"
        )
        return {os.path.basename(each.split(f" {REFUSAL}")[0]) for each in lines.splitlines()}


@pytest.fixture
def commits(tmp_path):
    (tmp_path / "fixed").mkdir()
    return Commits(tmp_path)


def jit(*places):
    calls = "; ".join(f"jit.kernel_ns({place})" for place in places)
    return f"python3 -SBc 'import jit; {calls}'"


@pytest.mark.parametrize(
    ("name", "make", "use"),
    [
        ("k.cubin", "cc -c -o $f k.c", "cat $f"),
        ("k.bin", r"printf '\120\355\125\272' >$f.new; mv $f.new $f", "sha1sum $f"),
        ("k.ptx", r"printf '.version 9.0\n.target sm_90a\n' >$f", "cat <$f"),
        ("bench", "echo 'int main(void) { return 0; }' | cc -o $f k.c -xc -", "$f"),
        ("moved", "cc -c -o $TMPDIR/k k.c; mv $TMPDIR/k $f", "cat $f"),
        ("k", "mkdir ~/d; cc -c -o ~/d/k k.c; mv ~/d $f", "cat $f/k"),
        ("linked", "cc -c -o made k.c; ln made $f", "cat $f"),
        ("k.o", "mkdir lib; cc -c -o lib/k.o k.c; ln -s $PWD/lib/k.o $f", "cat $f"),
        ("k.pycuda", "cc -c -o $f k.c", "cat $f"),
    ],
)
def test_compiled_code_is_refused_to_both_commits_once_they_share_it(commits, name, make, use):
    line = f"f=$AT/{name}; [ -e $f ] || {{ {make}; }}; {use}"
    found = [commits.refused(side, line) for side in ("head", "head", "base", "head")]
    assert found == [set(), set(), {name}, {name}]


def test_a_digest_in_the_name_counts_only_if_the_sources_are_the_same(commits):
    keyed = jit('"$AT/{digest}.so"', '"$AT/same-{digest}.so", "same.c"')
    assert [commits.refused(side, keyed) for side in ("base", "head", "base")] == [set()] * 3
    assert len(list((commits.folder / "fixed").iterdir())) == 3
    by_name = jit('"$AT/0123456789abcdef.so"')
    assert commits.refused("base", by_name) == set()
    assert commits.refused("head", by_name) == {"0123456789abcdef.so"}


def test_a_binary_from_outside_kbenchd_is_refused_only_if_it_is_no_installation(commits):
    vendor = ["~/vendor/libv.so", "~/.sdk/lib/libv.so", "$AT/venv/site-packages/v.so"]
    commits.run(
        "base",
        "cp k.c ~/v.c; cc -shared -o ~/v.so ~/v.c; mkdir ~/jit; cc -shared -o ~/jit/mine.so k.c;"
        + "".join(f"install -D ~/v.so {place};" for place in [*vendor, "~/.jit/v1.so"])
        + "strip -o ~/jit/k.cubin ~/v.so; cp /bin/true $AT/tool",
    )
    line = f"cat {' '.join(vendor)} ~/jit/* {commits.home}/.jit/*; $AT/tool"
    assert commits.refused("head", line) == {"mine.so", "k.cubin", "v1.so"}


def test_commits_share_what_the_first_one_installs_unless_it_has_their_code(commits):
    (commits.folder / "builds/head/requirements.txt").write_text("ninja")
    line = """touch requirements.txt; cat requirements.txt
    if mkdir $AT/lib $AT/bin; then
        echo 'int d;' >~/dep.c; cc -shared -o $AT/lib/libdep.so ~/dep.c
        cc -shared -o $AT/lib/libsame.so same.c
        cc -s -shared -o libcopy.so same.c; cp libcopy.so $AT/lib
        cp k.c ~/generated.c; cc -shared -o $AT/lib/libgenerated.so ~/generated.c
        ln -s /usr/bin/python3 $AT/bin; cp /bin/true $AT/bin/ninja
    fi 2>/dev/null
    touch libcopy.so; cat $AT/lib/*; $AT/bin/ninja"""
    assert commits.refused("base", line) == set()
    assert commits.refused("head", line) == {"libsame.so", "libcopy.so", "libgenerated.so"}


@pytest.mark.parametrize(
    ("flags", "body"),
    [
        ("-fsanitize=address", "return 0;"),
        ("", 'dlopen("none.so", RTLD_NOW); create(0); return !dlerror();'),
        (
            "",
            """char *pages = mmap(0, 1 << 20, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
            mprotect(pages + (1 << 19), 16384, PROT_READ | PROT_WRITE);
            sigaltstack(&(stack_t){pages + (1 << 19), 0, 16384}, 0);
            struct sigaction action = {.sa_handler = create, .sa_flags = SA_ONSTACK};
            sigaction(SIGUSR1, &action, 0);
            return raise(SIGUSR1);""",
        ),
        (
            "",
            """int status = 0;
            pthread_create(&(pthread_t){0}, 0, hold_loaders_lock, 0);
            while (!is_held) {}
            if (fork() == 0) { alarm(20); exit(0); }
            wait(&status);
            _exit(status != 0);""",
        ),
    ],
    ids=["asan", "dlerror", "signal-stack", "fork"],
)
def test_a_program_runs_as_it_does_without_the_guard(commits, flags, body):
    headers = "dlfcn fcntl link pthread signal stdlib sys/mman sys/wait unistd"
    source = (
        "".join(f"#include <{name}.h>\n" for name in headers.split())
        + """
    _Atomic int is_held;
    int wait_inside(struct dl_phdr_info *a, size_t b, void *c) { is_held = 1; return pause(); }
    void *hold_loaders_lock(void *a) { dl_iterate_phdr(wait_inside, 0); return 0; }
    void create(int a) { creat("../../fixed/log", 0600); }
    """
    )
    (commits.folder / "builds/head/p.c").write_text(f"{source} int main(void) {{ {body} }}")
    line = f"cc -D_GNU_SOURCE -pthread {flags} p.c -ldl; ASAN_OPTIONS=detect_leaks=0 ./a.out"
    assert commits.refused("head", line) == set()


def test_a_command_does_not_run_without_the_guard(tmp_path):
    wrapper = write_json(tmp_path / "python/startup/build-home", WRAPPER.read_text())
    command = ["sh", wrapper, tmp_path / "checkout", tmp_path / "writers", "true"]
    done = subprocess.run(
        command,
        env={"PATH": "/usr/bin:/bin", "HOME": tmp_path / "none"},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 127
    assert f"{tmp_path}/libkbench-cache-guard.so is missing" in done.stderr


def test_commits_may_share_data_known_caches_and_a_file_that_each_writes_anew(commits):
    (commits.home / ".triton").mkdir()
    line = """export TRITON_CACHE_DIR=$AT/triton CCACHE_DIR=$AT/ccache
    mkdir -p $TRITON_CACHE_DIR $CCACHE_DIR
    cc -c -o $AT/k.o k.c; cp $AT/k.o .
    for f in $TRITON_CACHE_DIR/k.cubin $CCACHE_DIR/k.o ~/.triton/k.so; do
        [ -e $f ] || cp k.o $f; cat $f
    done
    [ -e $AT/data ] || seq 100 >$AT/data; cat $AT/data"""
    assert [commits.refused(side, line) for side in ("base", "head")] == [set(), set()]


def test_a_program_still_finds_libraries_by_its_own_run_path(commits):
    main = 'int main(void) { return !dlopen("libk.so", RTLD_NOW); }'
    line = f"""cc -shared -o $AT/libk.so k.c
    echo '{main}' | cc -include dlfcn.h -xc - -ldl -Wl,--enable-new-dtags,-rpath,$AT && ./a.out"""
    assert commits.refused("base", line) == set()
    assert commits.refused("head", "../base/a.out") >= {"libk.so"}


def test_a_local_gate_sees_pytorchs_variables_but_shares_no_extensions(tmp_path, env):
    repo = scripted_project(tmp_path / "lib")
    once = 'k=$TORCH_EXTENSIONS_DIR/k; [ -e "$k" ] || install -D source "$k"; cat "$k"'
    files = {"times/a": once, "source": "1000", "times/b": "echo $TORCH_A$PYTORCH_B"}
    repo.commit("Compile once", files)
    write_json(repo.folder / "source", "2000")
    env |= {"TORCH_A": "12", "PYTORCH_B": "34", "TORCH_EXTENSIONS_DIR": tmp_path / "extensions"}
    items = json.loads(kbenchd(*GATE, cwd=repo.folder, env=env, status=1).stdout)["items"]
    assert {item["operator"]: item["head"]["value"] for item in items} == {"a": 2000, "b": 1234}


def test_history_gets_each_commits_own_time_or_an_error(tmp_path, env, serve):
    fixed = tmp_path / "fixed/k.so"
    repo = project(tmp_path, {"k": "~/.cache/mylib/k.so"})
    service = serve(config={"devices": HOST, "projects": [repo.project(bisect=False)]}, env=env)

    def night(files):
        run = service.run("s", project="lib", commit=repo.commit("Change", files))
        return [r.get("median_ns") or r["message"] for r in service.results(run["id"])]

    assert (night({}), night(SLOW)) == ([10000], [100000])
    assert night({"places.json": {"k": str(fixed)}}) == [100000]
    assert REFUSAL in night(FAST)[0]


def test_a_commits_home_has_the_users_files_downloads_and_installations(tmp_path, env):
    home, checkout = env["HOME"], tmp_path / "a checkout"
    kept = [
        *(".netrc", ".aws/credentials", "data sets/k.so", ".cache/my-models/weights.pt"),
        *(".cache/huggingface/hub/k.so", ".pyenv/versions/3/lib/k.so", ".tilelang/cache/k.so"),
        ".cache/vouched/k.so",
    ]
    for name in [*kept, ".deep_gemm/cache/k.cubin", ".mine/k.cubin"]:
        write_json(home / name, "")
    (checkout / "third_party/deep_gemm").mkdir(parents=True)

    def run(line):
        variables = {"PATH": "/usr/bin:/bin", "HOME": home}
        variables["KBENCH_SHARED_CACHES"] = home / ".cache/vouched"
        command = [WRAPPER, checkout, tmp_path / "writers", "sh", "-c", f"cd && {line}"]
        return subprocess.check_output(command, env=variables, text=True).splitlines()

    assert sorted(run("find -L . -type f -printf '%P\\n'")) == sorted(kept)
    write_json(home / ".later", "token")
    assert run("echo > .cache/torch/model.pt; cat .later") == ["token"]
    assert (home / ".cache/torch/model.pt").exists()


def test_a_script_that_is_not_python_has_its_own_temporary_folder(tmp_path, env):
    repo = scripted_project(tmp_path / "lib")
    once = 'k=${TMPDIR:-/tmp}/k.cubin; [ -e "$k" ] || cp source "$k"; cat "$k"'
    # A socket's path has at most 107 bytes, far fewer than a build's folder may have.
    build = "python3 -c 'import multiprocessing; multiprocessing.Manager().shutdown()'"
    repo.commit(
        "Compile once", {"times/a": once, "source": "1000", "kbench.json": {"build": build}}
    )
    write_json(repo.folder / "source", "2000")
    with tempfile.TemporaryDirectory() as usual:
        kbenchd(*GATE, cwd=repo.folder, env=env | {"TMPDIR": usual}, status=1)
        assert not os.listdir(usual)


def test_a_build_that_walks_or_cleans_its_checkout_does_not_meet_the_home(tmp_path, env, serve):
    names = (".netrc", "notes/k.cu", ".cache/huggingface/model")
    files = [write_json(env["HOME"] / name, "mine") for name in names]
    for file in files:
        file.chmod(0o400)
    repo = scripted_project(tmp_path / "lib")
    # setuptools' `global-include` and shutil.copytree() follow links too.
    build = "! find -L . -name k.cu | grep . && git clean -xfdq && cat ~/.netrc"
    project = repo.project(keep_builds=1, bisect=False)
    service = serve(config={"devices": HOST, "projects": [project]}, env=env)
    for number in range(2):
        commit = repo.commit("Change", {"kbench.json": {"build": f"{build} # {number}"}})
        assert service.run("s", project="lib", commit=commit)["state"] == "done"
    builds = service.data / "projects/lib/builds"
    wait_until(lambda: {p.stem for p in builds.iterdir()} == {commit}, "the first build to go")
    assert {(file.read_text(), file.stat().st_mode & 0o777) for file in files} == {("mine", 0o400)}


def test_without_a_home_variable_the_accounts_packages_are_still_found(tmp_path):
    tools = tmp_path / "bin"
    write_json(tools / "getent", f"#!/bin/sh\necho 'me:x:1:1::{tmp_path}/me:/bin/sh'").chmod(0o755)
    command = [
        WRAPPER,
        tmp_path / "checkout",
        tmp_path / "writers",
        "/usr/bin/python3",
        "-m",
        "site",
        "--user-base",
    ]
    found = subprocess.check_output(command, env={"PATH": f"{tools}:/usr/bin:/bin"}, text=True)
    assert found == f"{tmp_path}/me/.local\n"
