"""A real git repository to commit to."""

import subprocess
from collections.abc import Mapping
from pathlib import Path

from .command import environment, write_json


class Repository:
    def __init__(self, folder: Path, branch: str = "main") -> None:
        self.folder = folder
        folder.mkdir(parents=True, exist_ok=True)
        self.git("init", "-q", "-b", branch)

    def git(self, *args: object, date: str | None = None) -> str:
        settings = [
            "user.name=Test Author",
            "user.email=a@example.org",
            "protocol.file.allow=always",
        ]
        words = [word for setting in settings for word in ("-c", setting)]
        env = {"GIT_CONFIG_GLOBAL": "/dev/null"} | ({"GIT_COMMITTER_DATE": date} if date else {})
        command = ["git", *words, *map(str, args)]
        return subprocess.check_output(
            command, cwd=self.folder, env=environment(env), text=True
        ).strip()

    def commit(
        self, subject: str, files: Mapping[str, object] | None = None, date: str | None = None
    ) -> str:
        for name, content in (files or {}).items():
            write_json(self.folder / name, content)
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", subject, date=date)
        return self.git("rev-parse", "HEAD")

    def project(self, **settings: object) -> dict[str, object]:
        """Its entry in a configuration's `projects`."""
        return {"name": self.folder.name, "repository": str(self.folder), **settings}
