"""Every installed distribution's version. Results name the list by its digest."""

import contextlib
import functools
import hashlib
import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path

_INSTALL_FOLDERS = {"site-packages", "dist-packages"}
_is_sent = False


def _metadata_folders() -> Iterator[Path]:
    for folder in (Path(str(entry)) for entry in sys.path):
        # setuptools and others put their vendored packages on the path once they are imported.
        if _INSTALL_FOLDERS.isdisjoint(folder.parent.parts):
            with contextlib.suppress(OSError):
                yield from sorted(folder.glob("*.*-info"))


def _name_and_version(info: Path) -> tuple[str, str | None]:
    """The folder's name saves parsing hundreds of files in each process."""
    name, _, rest = info.stem.partition("-")
    name = re.sub(r"[_.]+", "_", name).lower()
    if rest:
        return name, rest.partition("-")[0]
    try:
        text = (info / "PKG-INFO" if info.is_dir() else info).read_text(errors="replace")
    except OSError:
        return name, None
    found = re.search(r"(?m)^Version: *(\S+)", text)
    return name, found[1] if found else None


@functools.cache
def _installed() -> dict[str, str]:
    """Without the project's own, whose version may follow each commit."""
    guard = sys.modules["kbench_imports"].install() if "kbench_imports" in sys.modules else None
    own = guard.checkout.declared() if guard else {}
    found: dict[str, str] = {}
    for name, version in map(_name_and_version, _metadata_folders()):
        if version and name not in own:
            found.setdefault(name.replace("_", "-"), version)
    return dict(sorted(found.items()))


@functools.cache
def digest() -> str:
    return hashlib.sha256(json.dumps(_installed()).encode()).hexdigest()[:16]


def unsent() -> dict[str, str] | None:
    """The list is larger than a result, so only a process's first result carries it."""
    global _is_sent
    was_sent, _is_sent = _is_sent, True
    return None if was_sent else _installed()
