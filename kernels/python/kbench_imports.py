"""Makes a process import the checkout's own code, and reports any other copy that it imports.

The daemon sets these (daemon/exec/runner/python_env.c):

    KBENCH_CHECKOUT       the checkout's folder
    KBENCH_PYTHON_PATH    its `python_path`, relative to that folder and joined with colons
    KBENCH_IMPORT_ERRORS  for a script, a file to append errors to, since it may catch exceptions

Every Python of a build or script loads this, so it imports little and runs on Python 3.7.
"""

from __future__ import annotations

import atexit
import os
import sys
from importlib.machinery import (
    EXTENSION_SUFFIXES,
    ModuleSpec,
    PathFinder,
    SourceFileLoader,
)
from os.path import basename, dirname, isfile, join

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence
    from types import CodeType, ModuleType
    from typing import Any

_OWN_MODULES = ("kbench", "kbench_hooks", "kbench_imports", "kbench_triton")
_KBENCH_FOLDER = dirname(os.path.abspath(__file__))
_MAX_SEARCH_DEPTH = 4
_PROJECT_FILES = {"pyproject.toml", "setup.py", "setup.cfg", ".git"}
_SOURCE_FOLDERS = ("src", "python", "lib")
_INSTALL_FOLDERS = {"site-packages", "dist-packages"}
_UNSEARCHED_FOLDERS = {"build", "dist", "node_modules", "__pycache__", *_INSTALL_FOLDERS}
# Unrelated projects use these names, so an equal name does not show that two modules are copies.
_COMMON_NAMES = {
    *("bench", "benchmark", "benchmarks", "common", "config", "conftest", "doc", "docs"),
    *("example", "examples", "scripts", "setup", "test", "tests", "tools", "util", "utils"),
}


class WrongCopyError(RuntimeError):
    """Not an ImportError, which code with an optional dependency would swallow."""


class UncachedLoader(SourceFileLoader):
    """Bytecode would litter the checkout, and outlive an edit made within the same second."""

    def get_code(self, fullname: str) -> CodeType:
        return self.source_to_code(self.get_data(self.path), self.path)


def _is_within(path: str, folder: str) -> bool:
    return any(
        resolve(path).startswith(join(resolve(folder), ""))
        for resolve in (os.path.abspath, os.path.realpath)
    )


def _is_installed(path: str) -> bool:
    return not _INSTALL_FOLDERS.isdisjoint(path.split(os.sep))


def _is_package(file: str) -> bool:
    return basename(file).startswith("__init__.")


def _file_of(spec: ModuleSpec | None) -> str | None:
    """None for a namespace package, and for a module that is built in or made up."""
    if spec and spec.origin and (spec.has_location or isfile(spec.origin)):
        return spec.origin
    return None


def _loaded_spec(name: str) -> ModuleSpec | None:
    try:
        # getattr() would make a lazy module load.
        spec = object.__getattribute__(sys.modules.get(name), "__spec__")
    except AttributeError:
        return None
    return spec if isinstance(spec, ModuleSpec) else None


def _find_file(name: str, folder: str) -> str | None:
    stem = join(folder, *name.split("."))
    files = (stem + suffix for suffix in ("/__init__.py", *EXTENSION_SUFFIXES, ".py"))
    return next(filter(isfile, files), None)


def _list(folder: str) -> list[str]:
    try:
        return sorted(os.listdir(folder))
    except OSError:
        return []


def _have_same_bytes(first: str, second: str) -> bool:
    if not (isfile(first) and isfile(second)):
        return False
    with open(first, "rb") as one, open(second, "rb") as other:
        return one.read() == other.read()


def _share_most_modules(first: str, second: str) -> bool:
    one, other = (
        {name for name in _list(dirname(file)) if name.endswith(".py")} for file in (first, second)
    )
    # Every package has an __init__.py, so that counts only where neither has anything else.
    shared = (one & other) - {"__init__.py"}
    return one == other == {"__init__.py"} or (bool(shared) and 2 * len(shared) >= len(one | other))


def _normalized(name: str) -> str:
    return name.lower().replace("-", "_").replace(".", "_")


def _read(file: str) -> str:
    try:
        with open(file, encoding="utf-8", errors="replace") as opened:
            return opened.read()
    except OSError:
        return ""


def _declared_name(project: str) -> tuple[str, str] | None:
    """The distribution's name, and the file that declares it; None if the name is computed."""
    import re

    patterns = {
        "pyproject.toml": r"(?ms)^\s*\[(?:project|tool\.poetry)\].*?^\s*name\s*=\s*[\"']([\w.-]+)",
        "setup.cfg": r"(?m)^name\s*=\s*([\w.-]+)",
        # Skips nested calls, since Extension() takes a name too.
        "setup.py": r"\bsetup\((?:[^()]|\([^()]*\))*?\bname\s*=\s*[\"']?([\w.-]+)",
    }
    for file, pattern in patterns.items():
        text = _read(join(project, file))
        found = re.search(pattern, text)
        if found:
            constant = re.search(rf"(?m)^{re.escape(found[1])}\s*=\s*[\"']([\w.-]+)", text)
            return _normalized((constant or found)[1]), join(project, file)
    return None


def _declared_version(file: str) -> str | None:
    """None if the version is computed."""
    import re

    table = r"(?ms)^\s*\[(?:project|tool\.poetry|metadata)\](?:(?!^\[).)*?"
    found = re.search(table + r"^\s*version\s*=\s*[\"']?(\d[\w.+!-]*)", _read(file))
    return found[1] if found else None


def _home_of(file: str) -> str:
    """The source tree or the site-packages that `file` is in; "/" for neither."""
    folder = dirname(os.path.abspath(file))
    while folder != os.sep and basename(folder) not in _INSTALL_FOLDERS:
        if not _PROJECT_FILES.isdisjoint(_list(folder)):
            break
        folder = dirname(folder)
    return folder


def _installed_files(info: str) -> list[str]:
    """The paths in a .dist-info folder's RECORD."""
    return [line.partition(",")[0] for line in _read(join(info, "RECORD")).splitlines()]


def _has_installed(info: str, path: str) -> bool:
    """Whether a distribution's code includes `path`. Both are named as in site-packages."""
    top = path.partition("/")[0]
    if info.endswith(".egg"):
        return top == basename(info)
    if info.endswith(".egg-info"):
        return top.partition(".")[0] in _read(join(info, "top_level.txt")).split()
    # An editable install puts its import hook there, which every Python loads as it starts.
    is_editable = '"editable":true' in _read(join(info, "direct_url.json")).replace(" ", "")
    is_hook = is_editable and top.endswith(".py")
    return not is_hook and path in _installed_files(info)


def _packages_beside(file: str) -> list[str]:
    """The folders that may be packages of the wheel or source tree that `file` is part of."""
    home = _home_of(file)
    if basename(home) not in _INSTALL_FOLDERS:
        parents = [home, *(join(home, name) for name in _SOURCE_FOLDERS)]
        return [join(parent, name) for parent in parents for name in _list(parent)]
    for info in _list(home):
        paths = _installed_files(join(home, info)) if info.endswith(".dist-info") else []
        if os.path.relpath(file, home) in paths:
            return sorted({join(home, path.partition("/")[0]) for path in paths})
    return []


class Checkout:
    """Which modules a checkout holds, also outside its `python_path`."""

    def __init__(self, root: str, python_path: Sequence[str]) -> None:
        self.root = root
        self.python_path = [os.path.normpath(join(root, folder)) for folder in python_path]
        self._contains: dict[str, bool] = {}
        self._projects: list[str] = []  # the root, and folders that are packaged by themselves
        self._packages: dict[str, list[str]] = {}  # each top-level package's __init__.py
        self._declared: dict[str, str] | None = None  # the file that declares each distribution
        self._installs: dict[str, list[tuple[str, str]]] = {}  # of those, by site-packages

    def contains(self, file: str) -> bool:
        """Each import asks this of the module's package. Resolving links every time would make
        PyTorch's import a third slower."""
        if file not in self._contains:
            folders = (self.root, *self.python_path)
            self._contains[file] = any(_is_within(file, folder) for folder in folders)
        return self._contains[file]

    def _search(self, folder: str, depth: int) -> None:
        names = _list(folder)
        if depth == 0 or not _PROJECT_FILES.isdisjoint(names):
            self._projects.append(folder)
        elif "__init__.py" in names:
            self._packages.setdefault(basename(folder), []).append(join(folder, "__init__.py"))
            return
        if depth == _MAX_SEARCH_DEPTH or "pyvenv.cfg" in names or "conda-meta" in names:
            return
        for name in names:
            if "." not in name and name not in _UNSEARCHED_FOLDERS | _COMMON_NAMES:
                self._search(join(folder, name), depth + 1)

    def _find_projects(self) -> list[str]:
        if not self._projects:
            self._search(self.root, 0)
        return self._projects

    def _same_file_in_clone(self, file: str) -> str | None:
        """Our file at the same place, where `file` is in another checkout of the project."""
        folder = dirname(os.path.abspath(file))
        while folder != os.sep and basename(folder) not in _INSTALL_FOLDERS:
            if isfile(join(folder, "kbench.json")):
                own = join(self.root, os.path.relpath(file, folder))
                return own if isfile(own) else None
            folder = dirname(folder)
        return None

    def _candidates(self, name: str, file: str) -> Iterator[str | None]:
        yield self._same_file_in_clone(file)
        if name.partition(".")[0] in _COMMON_NAMES:
            return
        for folder in self.python_path:
            yield _find_file(name, folder)
            # A folder that lacks its __init__.py loses to an installed package, wherever that is.
            if _is_package(file) and _share_most_modules(join(folder, name, ""), file):
                yield join(folder, name)
        for project in self._find_projects():
            own = _find_file(name, project)
            # A single file beside setup.py is usually a script.
            yield own if own and (_is_package(own) or "." in name) else None
            for folder in _SOURCE_FOLDERS:
                # Unless that folder is itself a package, whose modules have longer names.
                if not isfile(join(project, folder, "__init__.py")):
                    yield _find_file(name, join(project, folder))
        for own in self._packages.get(name, ()):
            yield own if _is_package(file) and _share_most_modules(own, file) else None

    def own_copy(self, name: str, file: str) -> str | None:
        """The checkout's file for the module `name`, if `file` is a copy of that."""
        return next(filter(None, self._candidates(name, file)), None)

    def declared(self) -> dict[str, str]:
        if self._declared is None:
            names = filter(None, map(_declared_name, reversed(self._find_projects())))
            self._declared = {name: own for name, own in names if name not in _COMMON_NAMES}
        return self._declared

    def declaration_of(self, file: str) -> str | None:
        """Our pyproject.toml or the like, if `file` is from a distribution that it declares.
        This holds however the project maps its folders to packages."""
        declared = self.declared()
        if not declared:
            return None
        home = _home_of(file)
        if basename(home) not in _INSTALL_FOLDERS:
            theirs = _declared_name(home)
            return declared.get(theirs[0]) if theirs else None
        if home not in self._installs:
            self._installs[home] = [
                (join(home, info), declared[name])
                for info in _list(home)
                for name in [_normalized(os.path.splitext(info)[0].partition("-")[0])]
                if name in declared and info.endswith((".dist-info", ".egg-info", ".egg"))
            ]
        path = os.path.relpath(file, home)
        return next((own for info, own in self._installs[home] if _has_installed(info, path)), None)

    def source_of(self, extension: str) -> str | None:
        """For an extension module outside any package: our file that shows it to be built from
        another copy of this project."""
        for folder in _packages_beside(extension):
            init = join(folder, "__init__.py")
            own = isfile(init) and self.own_copy(basename(folder), init)
            if own:
                return own
        return self.declaration_of(extension)


def _built_elsewhere(name: str, file: str, source: str) -> str:
    return (
        f"{name} was imported from {file}, which may come from another version of {source}: "
        'have the build put it in a folder of "python_path"'
    )


class _ReportingLoader:
    """Reports when the module is loaded, since find_spec() alone runs none of its code."""

    def __init__(self, guard: Guard, loader: Any, error: str) -> None:
        self._guard, self._loader, self._error = guard, loader, error

    def __getattr__(self, name: str) -> Any:
        if name == "get_code":  # how `python -m` loads a module
            self._guard.refuse(self._error)
        return getattr(self._loader, name)

    def create_module(self, spec: ModuleSpec) -> Any:
        self._guard.refuse(self._error)
        spec.loader = self._loader
        return self._loader.create_module(spec)


class Guard:
    """The first finder on sys.meta_path. It asks the others, and checks what they find."""

    def __init__(self, checkout: Checkout, errors_file: str | None) -> None:
        self.checkout = checkout
        self.errors: list[str] = []
        self.raises = True
        self._errors_file = errors_file
        self._checked: set[str] = set()
        self._finding: set[tuple[int, str]] = set()
        stdlib = dirname(os.__file__)
        self._stdlib = [p for p in sys.path if p == stdlib or basename(p) == "lib-dynload"]

    def go_first(self) -> None:
        """Only kbench and the standard library precede the checkout: a `profile.py` or `types.py`
        at its root would otherwise break every library that uses the standard one."""
        first = [_KBENCH_FOLDER, *self._stdlib, *self.checkout.python_path]
        sys.path[:] = first + [folder for folder in sys.path if folder not in first]
        sys.meta_path[:] = [self, *(finder for finder in sys.meta_path if finder is not self)]

    def add_plugin_folder(self, folder: str) -> None:
        """A plug-in's neighbours come first, as a script's do, but the root does not override
        `python_path`."""
        named = self.checkout.python_path
        if folder == self.checkout.root and folder not in named:
            before = [_KBENCH_FOLDER, *self._stdlib, *named]
            sys.path.insert(max(i for i, p in enumerate(sys.path) if p in before) + 1, folder)
        elif folder not in named:
            sys.path.insert(0, folder)

    def _error_for(self, name: str, file: str) -> str | None:
        top = name.partition(".")[0]
        if top in (*_OWN_MODULES, "sitecustomize", "usercustomize", "__main__"):
            return None
        parent = _file_of(_loaded_spec(name.rpartition(".")[0]))
        if parent and not self.checkout.contains(parent):
            return None  # The parent was checked.
        if _file_of(PathFinder.find_spec(top, self._stdlib)):
            return None
        if self.checkout.contains(file):
            return self._error_for_installed(name, file)
        own = self.checkout.own_copy(name, file)
        if own:
            return (
                f"{name} was imported from {file}, but the checkout has it at {own}: "
                'check "python_path" in kbench.json, and any change to sys.path'
            )
        if parent and not self._is_namespace_portion(name, file):
            return (
                f"{name} was imported from {file}, but its package is the checkout's "
                f"{dirname(parent)}: have the build put it there"
            )
        is_extension = not parent and file.endswith(".so")
        source = (self.checkout.source_of if is_extension else self.checkout.declaration_of)(file)
        return _built_elsewhere(name, file, source) if source else None

    def _error_for_installed(self, name: str, file: str) -> str | None:
        """A virtual environment inside a work tree may hold an earlier version."""
        checkout = self.checkout
        if not _is_installed(os.path.relpath(file, checkout.root)):
            return None
        top = name.partition(".")[0]
        package = _file_of(_loaded_spec(top)) if top != name else None
        source = checkout.own_copy(top, package) if package else None
        if package and not source:
            return None
        is_python = file.endswith(".py")
        own = checkout.own_copy(name, file) if is_python else None
        if own and not _have_same_bytes(own, file):
            return f"{name} was imported from {file}, which differs from the checkout's {own}"
        if own or (is_python and package):
            return None
        # Nothing shows what it was built from, so python_path must vouch for it.
        if any(_is_installed(p) and _is_within(file, p) for p in checkout.python_path):
            return None
        source = source or (checkout.declaration_of if is_python else checkout.source_of)(file)
        return _built_elsewhere(name, file, source) if source else None

    @staticmethod
    def _is_namespace_portion(name: str, file: str) -> bool:
        """With pkgutil.extend_path(), other distributions add their own modules to a package."""
        folder = dirname(dirname(file)) if _is_package(file) else dirname(file)
        parent = sys.modules[name.rpartition(".")[0]]
        return file.endswith(".py") and folder in getattr(parent, "__path__", ())

    def _record(self, error: str) -> None:
        if error in self.errors:
            return
        self.errors.append(error)
        if self._errors_file:
            with open(self._errors_file, "a", encoding="utf-8", errors="replace") as file:
                file.write(error + "\n")

    def refuse(self, error: str) -> None:
        self._record(error)
        if self.raises:
            raise WrongCopyError(error)

    def check_loaded(self) -> None:
        """For what bypassed this finder: an import in a .pth file, or a finder added later."""
        for name in sorted(sys.modules.keys() - self._checked):
            self._checked.add(name)
            spec = _loaded_spec(name)
            file = _file_of(spec) if spec and spec.name == name else None
            # PyTorch's JIT loads extensions from its cache, under any top-level name.
            if file and (file.endswith(".py") or "." in name):
                error = self._error_for(name, file)
                if error:
                    self._record(error)

    def _ask_others(self, name: str, path: Any, target: ModuleType | None) -> ModuleSpec | None:
        # Some finders import from within find_spec(), or ask all the others as this one does.
        key = (sys.modules["_thread"].get_ident(), name)
        if key in self._finding:
            return None
        self._finding.add(key)
        try:
            finders = [finder for finder in sys.meta_path if hasattr(finder, "find_spec")]
            return next(filter(None, (f.find_spec(name, path, target) for f in finders)), None)
        finally:
            self._finding.remove(key)

    def find_distributions(self, context: Any) -> list[Any]:
        """A project may ask importlib.metadata for its own version, though it is not installed."""
        if not context.name or "path" in vars(context):
            return []
        file = self.checkout.declared().get(_normalized(context.name))
        version = _declared_version(file) if file else None
        if not version:
            return []
        from importlib import metadata

        if any(metadata.MetadataPathFinder().find_distributions(context)):
            return []
        root = self.checkout.root

        class Declared(metadata.Distribution):
            def read_text(self, filename: str) -> str | None:
                return (
                    f"Name: {context.name}\nVersion: {version}\n"
                    if filename == "METADATA"
                    else None
                )

            def locate_file(self, path: Any) -> Any:
                return join(root, path)

        return [Declared()]

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = self._ask_others(name, path, target)
        file = _file_of(spec)
        error = self._error_for(name, file) if file else None
        if error:
            # The editable installs of scikit-build-core and meson-python override sys.path.
            on_path = PathFinder.find_spec(name, path, target)
            own = _file_of(on_path)
            if own and not self._error_for(name, own):
                spec, file, error = on_path, own, None
        if not spec or not file:
            return spec
        if error:
            spec.loader = _ReportingLoader(self, spec.loader, error)  # type: ignore[assignment]
        return spec


def _keep_bytecode_out(checkout: Checkout) -> None:
    """Changes the loader itself, since a module that is loaded by its path meets no finder."""
    cached = SourceFileLoader.get_code

    def get_code(loader: Any, fullname: str) -> CodeType | None:
        file = os.path.abspath(loader.path)
        is_own = not _is_installed(file) and checkout.contains(file)
        return (UncachedLoader.get_code if is_own else cached)(loader, fullname)

    SourceFileLoader.get_code = get_code  # type: ignore[method-assign,assignment]


def install() -> Guard | None:
    """The process's one guard, or None outside a project."""
    guard = next((finder for finder in sys.meta_path if isinstance(finder, Guard)), None)
    root = os.environ.get("KBENCH_CHECKOUT")
    if guard or not root:
        return guard
    folders = [folder for folder in os.environ.get("KBENCH_PYTHON_PATH", "").split(":") if folder]
    guard = Guard(Checkout(root, folders), os.environ.get("KBENCH_IMPORT_ERRORS"))
    _keep_bytecode_out(guard.checkout)
    guard.go_first()
    guard.check_loaded()
    atexit.register(guard.check_loaded)
    return guard
