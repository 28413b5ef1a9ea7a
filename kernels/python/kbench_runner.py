"""The runner in a Python process. kbenchd starts this file, so the package beside it is used."""

import sys

if __name__ == "__main__":
    if sys.hexversion < 0x030A0000:
        sys.stderr.write("kbench needs Python 3.10 or later\n")
        sys.exit(127)  # As if there were no Python, so that peers are skipped.

    from kbench.host import serve

    serve()
