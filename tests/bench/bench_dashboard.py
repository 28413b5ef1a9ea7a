"""The dashboard's requests and bytes with 10,000 series of 1,000 points each.

It is the browser's budget test with the whole history, which takes minutes to make.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from support import large_history

TEST = Path(__file__).parents[1] / "browser" / "budget.test.mjs"


def main() -> int:
    if not shutil.which("node"):
        print("skipped: there is no node")
        return 0
    environment = os.environ | {
        "KBENCHD_DATABASE": str(large_history.database(large_history.NIGHTS))
    }
    return subprocess.call(["node", "--test", "--test-reporter=spec", TEST], env=environment)


if __name__ == "__main__":
    sys.exit(main())
