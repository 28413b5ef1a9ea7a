"""Writes tests/fixtures/gates-N.sql: a database with a finished gate, and a gate that was killed
between the two sides of its second attempt. Point it at the build of a release:

    KBENCHD_BUILD=... PYTHONPATH=tests python3 -m support.old_gates
"""

import os
import tempfile
from pathlib import Path
from unittest import mock

from . import database
from .command import wait_until
from .gated import scripted_project, times
from .old_database import DEVICE, FOLDER
from .repository import Repository
from .service import Service


def slowed_project(folder: Path) -> Repository:
    """Its last commit makes `a` 10% slower. The dates are fixed, and so are the commits' hashes."""
    date = "2026-01-01T00:00:00Z"
    with mock.patch.dict(os.environ, GIT_AUTHOR_DATE=date, GIT_COMMITTER_DATE=date):
        repo = scripted_project(folder)
        repo.commit("Let a test step in", times(a='$(sh -c "$BEFORE_BASE"; echo 1000)'))
        repo.commit("Slow down", times(a=1100))
    return repo


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        calls, arrived, done = folder / "calls", folder / "arrived", folder / "done"
        pause = f": > {arrived}; sleep 30"
        hook = f"if [ -e {done} ]; then [ ! -e {calls} ] || {{ {pause}; }}; : > {calls}; fi"
        project = slowed_project(folder / "lib").project(env={"BEFORE_BASE": hook})
        with Service(folder, {"devices": [DEVICE], "projects": [project]}) as service:
            service.run("s", project="lib", merge_base=True)
            done.touch()
            service.post("runs", {"suite": "s", "project": "lib", "merge_base": True})
            wait_until(arrived.exists, "the base's second attempt")
            service.kill()
        path = service.data / "kbenchd.db"
        name = f"gates-{database.query(path, 'PRAGMA user_version')[0][0]}.sql"
        (FOLDER / name).write_text(database.dump(path).replace(scratch, "/srv/kbenchd"))


if __name__ == "__main__":
    main()
