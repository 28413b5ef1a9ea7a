"""Turns the output of `make --dry-run` into compile_commands.json. A file's last command wins."""

import json
import re
import shlex
import sys
from pathlib import Path


def main() -> None:
    entries = {}
    for line in sys.stdin.read().replace("\\\n", " ").splitlines():
        compiled = re.search(r" -c (\S+\.c) ", line)
        if compiled and " -x cu " not in line:
            file = compiled[1]
            entries[file] = {
                "directory": str(Path.cwd()),
                "file": file,
                "arguments": shlex.split(line),
            }
    json.dump(list(entries.values()), sys.stdout, indent=1)


if __name__ == "__main__":
    main()
