"""The command `kbenchd` of the wheel, which hands over to the program in this package."""

import os
import signal
import sys


def main() -> None:
    # .venv/bin/kbenchd uses that environment's python3, active or not. The link that pipx makes
    # is in another folder, and its environment has no PyTorch.
    folder = os.path.dirname(sys.executable)
    if os.path.samefile(folder, os.path.dirname(sys.argv[0]) or "."):
        os.environ["PATH"] = os.pathsep.join([folder, *os.get_exec_path()])
    # Python ignores these, and a program inherits that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    program = os.path.join(os.path.dirname(__file__), "bin", "kbenchd")
    os.execv(program, [program, *sys.argv[1:]])
