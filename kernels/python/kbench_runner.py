"""The runner in a Python process. kbenchd starts this file, so the package beside it is used."""

from kbench.host import serve

if __name__ == "__main__":
    serve()
