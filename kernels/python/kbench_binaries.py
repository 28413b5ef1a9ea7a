"""Finds the shared objects that a process has loaded from a JIT cache outside its checkout.

startup/build-home gives each commit its own caches under HOME and TMPDIR. A cache at a fixed path,
such as /tmp/kernel.so, is still shared, so its binary may have been compiled from another commit. A
process that loads a newly compiled binary therefore names its checkout in a file beside that
binary. Once two checkouts are named there, nobody can tell whose code it is, and both are refused.

Every Python of a build or script loads this, so it imports little and runs on Python 3.7.
"""

from __future__ import annotations

import os
import sys
import time
from os.path import basename, dirname, join, realpath

_LOADERS_SUFFIX = ".kbench-loaders"
_SYSTEM_FOLDERS = ("/lib", "/lib64", "/nix", "/usr", "/proc")
_TEMPORARY_FOLDERS = ("/tmp", "/var/tmp", "/dev/shm")
_PACKAGE_FOLDERS = {"site-packages", "dist-packages"}
_LIBRARY_FOLDERS = {"bin", "lib", "lib64"}
# File times come from a clock that advances once a tick.
_CLOCK_TICK_S = 0.02
# Hexadecimal as in most caches, or Triton's base 32.
_DIGEST = r"[0-9a-f]{16}|[A-Z2-7]{52}"


def _is_within(path: str, folders: list[str]) -> bool:
    return any(join(path, "").startswith(join(folder, "")) for folder in folders)


def _folders_in(*variables: str) -> list[str]:
    lists = (os.environ.get(variable, "").split(":") for variable in variables)
    return [realpath(folder) for folders in lists for folder in folders if folder]


def _mapped_code() -> set[str]:
    with open("/proc/self/maps", "rb") as maps:
        rows = [
            rest.partition(b"\n")[0].split(None, 3) for rest in maps.read().split(b" r-xp ")[1:]
        ]
    paths = (os.fsdecode(row[3]) for row in rows if len(row) == 4 and row[3].startswith(b"/"))
    # A binary that has been compiled again since it was loaded is listed as deleted.
    return {path[: -len(" (deleted)")] if path.endswith(" (deleted)") else path for path in paths}


def _is_keyed_by_content(path: str) -> bool:
    import re

    return bool(re.search(_DIGEST, join(basename(dirname(path)), basename(path))))


def _is_in_cache_location(path: str) -> bool:
    """Whether its place alone shows that a binary is JIT output, and no installed library."""
    if basename(dirname(path)) in _LIBRARY_FOLDERS:
        return False
    homes = _folders_in("KBENCH_USUAL_HOME")
    caches = [*map(realpath, _TEMPORARY_FOLDERS), *_folders_in("KBENCH_USUAL_CACHE")]
    return _is_within(path, caches) or any(path.startswith(join(home, ".")) for home in homes)


def _read_loaders(path: str) -> set[str]:
    try:
        with open(path + _LOADERS_SUFFIX, "rb") as file:
            return set(map(os.fsdecode, file.read().splitlines()))
    except OSError:
        return set()


def _add_loader(path: str, checkout: str) -> None:
    try:
        with open(path + _LOADERS_SUFFIX, "ab") as file:
            file.write(os.fsencode(checkout) + b"\n")
    except OSError:
        pass  # Then this process did not compile the binary either, and will not be listed.


class LoadedBinaries:
    def __init__(self, checkout: str) -> None:
        self._checkout = realpath(checkout)
        self._start_s = time.time() - _CLOCK_TICK_S
        self._seen: set[str] = set()
        self._watched: list[str] = []

    def _trusted_folders(self) -> list[str]:
        kbenchd = dirname(dirname(os.path.abspath(__file__)))
        own = (self._checkout, self._checkout + ".home")
        folders = [*own, kbenchd, sys.prefix, sys.base_prefix, *_SYSTEM_FOLDERS]
        named = _folders_in("KBENCH_SHARED_CACHES", "TRITON_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR")
        return [*map(realpath, folders), *named]

    def _is_jit_output(self, path: str) -> bool:
        if not _PACKAGE_FOLDERS.isdisjoint(path.split(os.sep)) or _is_keyed_by_content(path):
            return False
        try:
            is_new = self._start_s <= os.stat(path).st_mtime <= time.time() + _CLOCK_TICK_S
        except OSError:  # a temporary file, which nobody else can load any more
            return False
        loaders = _read_loaders(path)
        if (is_new or loaders) and self._checkout not in loaders:
            _add_loader(path, self._checkout)
        if is_new or loaders:
            return True
        installed = _folders_in("PYTHONPATH", "LD_LIBRARY_PATH", "LD_PRELOAD")
        return _is_in_cache_location(path) and not _is_within(path, installed)

    def errors(self) -> list[str]:
        """One for each loaded binary that may have been compiled from other code."""
        new = sorted(_mapped_code() - self._seen)
        self._seen.update(new)
        trusted = self._trusted_folders() if new else []
        self._watched += [p for p in new if not _is_within(p, trusted) and self._is_jit_output(p)]
        return [
            f"{path} was loaded from a cache that commits share, so it may have been compiled from "
            "another commit: keep that cache in the checkout or under ~/.cache. If it holds none "
            "of the project's code, name its folder in KBENCH_SHARED_CACHES"
            for path in self._watched
            if os.path.exists(path) and _read_loaders(path) != {self._checkout}
        ]
