"""Serves the runner's protocol, adding what only Python can do: `.py` plug-ins, peers, caches."""

import contextlib
import ctypes
import gc
import importlib
import importlib.util
import json
import os
import resource
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

import kbench_imports
import kbench_triton

from . import declare, framework, library, plain
from .errors import Error, explain
from .impl_steps import ImplSteps
from .operator_steps import OperatorSteps

_CACHES = {"TRITON_CACHE_DIR": "triton", "TORCHINDUCTOR_CACHE_DIR": "inductor"}
_MAX_ERROR_BYTES = 900  # what the daemon keeps of a refusal

_IDLE_IMPL = "kbench.idle"  # for a check that is only after the reference's sketch

_operators: dict[str, declare.OperatorDeclaration] = {}
_impls: dict[tuple[str, str], declare.ImplDeclaration] = {}


def _set_up_caches(folder: str | None) -> None:
    os.environ.setdefault("TRITON_CACHE_AUTOTUNING", "1")
    kbench_triton.install()
    if not folder:
        return
    for variable, name in _CACHES.items():
        path = Path(folder, name)
        path.mkdir(parents=True, exist_ok=True)
        os.environ[variable] = str(path)


def _execute(path: Path, name: str) -> None:
    loader = kbench_imports.UncachedLoader(name, str(path))
    spec = importlib.util.spec_from_file_location(name, path, loader=loader)
    assert spec and spec.loader
    sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[name])


def _import_plugin(path: Path) -> None:
    """Under the name that its neighbours import it by, so that it is declared only once."""
    if not path.is_file():
        raise Error("there is no such file")
    root = path.parent
    while (root / "__init__.py").exists():
        root = root.parent
    if guard := kbench_imports.install():
        guard.add_plugin_folder(str(root))
    else:
        sys.path.insert(0, str(root))
    parts = path.relative_to(root).with_suffix("").parts
    name = ".".join(parts).removesuffix(".__init__")
    spec = None
    if all(part.isidentifier() for part in parts):
        with contextlib.suppress(ModuleNotFoundError, ValueError):
            spec = importlib.util.find_spec(name)
    if spec and spec.origin and Path(spec.origin).resolve() == path.resolve():
        importlib.import_module(name)
    else:
        _execute(path, f"kbench_plugin_{len(sys.modules)}")


def _register_new(plugins: Sequence[Path] = (), loading: int = -1) -> None:
    """A plug-in may import another, which then still gets the credit for what it declares."""

    def credit(files: Sequence[str]) -> None:
        paths = (Path(file).resolve() for file in files)
        library.credit(next((plugins.index(path) for path in paths if path in plugins), loading))

    operators, impls = declare.new_operators[:], declare.new_impls[:]
    declare.new_operators.clear()
    declare.new_impls.clear()
    for operator in operators:
        _operators[operator.name] = operator
        credit(operator.files)
        library.add([OperatorSteps(operator).to_abi()], [])
    for impl in impls:
        _impls[impl.operator, impl.name] = impl
        credit(impl.files)
        library.add([], [ImplSteps(impl).to_abi()])


def _declare_on_demand(operator: str, impl: str) -> None:
    """kbenchd's own impls of a Python operator must stay out of `describe`."""
    if operator not in _operators or (operator, impl) in _impls:
        return
    if impl == plain.NAME:
        declare.new_impls.append(plain.declare_impl(_operators[operator]))
    elif impl == _IDLE_IMPL:
        declare.new_impls.append(declare.ImplDeclaration(operator, impl, lambda: None))
    else:
        return
    _register_new()


def _load_plugin(paths: Sequence[str], place: int) -> None:
    path = paths[place]
    if not path.endswith(".py"):
        library.credit(place)
        library.load_plugin(path)
        return
    try:
        _import_plugin(Path(path).absolute())
        _register_new([Path(each).resolve() for each in paths], place)
    except BaseException as error:
        cause = explain(error, _MAX_ERROR_BYTES - len(path))
        raise Error(f"cannot load the plug-in {path}: {cause}") from None


def _has_gpu_context() -> bool:
    """Whether a plug-in has used the GPU while it loaded. Asking does not load the driver."""
    try:
        driver = ctypes.CDLL("libcuda.so.1", mode=os.RTLD_NOLOAD)
    except OSError:
        return False
    active = ctypes.c_int()
    driver.cuDevicePrimaryCtxGetState(0, ctypes.byref(ctypes.c_uint()), ctypes.byref(active))
    return bool(active.value)


def _start_driver() -> None:
    """That creates no context, but keeps the driver from setting the GPU up anew for each round."""
    if os.environ.get("CUDA_VISIBLE_DEVICES", "").startswith(("GPU-", "MIG-")):
        with contextlib.suppress(OSError):  # Opening the device says what is wrong.
            ctypes.CDLL("libcuda.so.1").cuInit(0)


class Host:
    def __init__(self) -> None:
        self.plugins: list[str] = []
        self.loaded_peers: set[str] = set()
        self.settings_before: list[object] = []
        self.reply = ctypes.create_string_buffer(1)
        self.guard = kbench_imports.install()
        if self.guard:
            # Plug-ins must load, so that their cases are known and each can carry the error.
            self.guard.raises = False

    def import_error(self) -> dict[str, Any] | None:
        """A refusal, if this process has imported another copy of the checkout's code."""
        if not self.guard:
            return None
        self.guard.check_loaded()
        return {"error": self.guard.errors[0]} if self.guard.errors else None

    def hello(self, request: dict[str, Any]) -> dict[str, Any]:
        reply = library.ask(request | {"plugins": []})
        _set_up_caches(request.get("cache_directory"))
        # Bytecode would litter the checkout, and outlive an edit made within the same second.
        # The guard sees to that, and lets installed packages have theirs: uv installs none, and
        # PyTorch then takes three times as long to import.
        before = sys.dont_write_bytecode
        sys.dont_write_bytecode = before or not self.guard
        paths = self.plugins = request.get("plugins", [])
        for place in range(len(paths)):
            _load_plugin(paths, place)
        sys.dont_write_bytecode = before
        if request.get("cache_directory"):
            kbench_triton.prepare_first_launch()
        if self.guard:  # Now, while runners start side by side, and not during the first case.
            self.guard.check_loaded()
        _start_driver()
        if not _has_gpu_context():
            reply["idle_bytes"] = 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        return reply

    def describe(self, request: dict[str, Any]) -> dict[str, Any]:
        """Adds what the daemon needs to load a reference without the impls."""
        reply = library.ask(request)
        for described in reply.get("operators", []):
            operator = _operators.get(described["name"])
            if not (operator and operator.reference and "plugin" in described):
                continue
            described["python_reference"] = True
            if not (file := self.imported_file(operator.files, described["plugin"])):
                continue
            described["file"] = file
            for each in described["impls"]:
                impl = _impls.get((operator.name, each["name"]))
                if impl and impl.files[:1] == operator.files[:1]:
                    each["file"] = file
        return reply

    def imported_file(self, files: Sequence[str], place: int) -> str | None:
        """The declaring file from the plug-in's folder, if it is the project's but no plug-in."""
        file, plugin = Path(*files[:1]).resolve(), Path(self.plugins[place])
        if file == plugin.resolve() or not file.is_file() or "site-packages" in file.parts:
            return None
        return os.path.relpath(file, plugin.parent.resolve())

    def open(self, request: dict[str, Any]) -> dict[str, Any]:
        # PyTorch must load its CUPTI before the timer looks for one.
        if request.get("kind") == "cuda" and importlib.util.find_spec("torch"):
            with contextlib.suppress(Exception):  # It fails again in the case that needs it.
                importlib.import_module("torch")
        gc.freeze()  # Garbage collection after each case need not visit all of PyTorch.
        return library.ask(request)

    def prepare(self, request: dict[str, Any]) -> dict[str, Any]:
        peers = request.get("peers")
        if peers and peers not in self.loaded_peers:
            if not importlib.util.find_spec("torch"):
                message = f'the Python package "torch" is not installed for {sys.executable}'
                skip = {"status": "skipped", "reason": "unsupported", "message": message}
                return {"result": skip}
            _execute(Path(peers), f"kbench_peers_{Path(peers).stem}")
            _register_new()
            self.loaded_peers.add(peers)
        _declare_on_demand(request.get("operator", ""), request.get("impl", ""))
        self.settings_before = framework.global_settings()
        return library.ask(request)

    def changed_settings(self) -> bool:
        """Unknown, and so taken as no, where the case was the first to import PyTorch."""
        return bool(self.settings_before) and framework.global_settings() != self.settings_before

    def answer(self, line: bytes) -> int:
        handlers = {
            "hello": self.hello,
            "describe": self.describe,
            "open": self.open,
            "prepare": self.prepare,
        }
        name = None
        try:
            request = json.loads(line)
            name = request.get("request")
            reply = handlers.get(name, library.ask)(request)
            if "result" in reply and self.changed_settings():
                reply["restart"] = True
        except Error as error:
            reply = {"error": str(error)}
        except BaseException as error:
            reply = {"error": explain(error, _MAX_ERROR_BYTES)}
        ends_case = name in ("prepare", "measure", "profile", "check") and not reply.get("ready")
        if ends_case or "error" in reply:
            reply = self.import_error() or reply
        sys.stdout.flush()
        self.reply = ctypes.create_string_buffer(json.dumps(reply).encode())
        return ctypes.addressof(self.reply)


def serve() -> NoReturn:
    status = library.load().kb_runner_serve(library.Answer(Host().answer))
    os._exit(status)  # Tearing PyTorch down takes long, and can hang after a GPU fault.
