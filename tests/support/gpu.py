"""Whether this machine has a GPU, asked of the driver and not of the code under test."""

import functools
import shutil
import subprocess


@functools.cache
def has_gpu() -> bool:
    if not shutil.which("nvidia-smi"):
        return False
    listed = subprocess.run(["nvidia-smi", "-L"], capture_output=True, text=True, check=False)
    return listed.returncode == 0 and "GPU " in listed.stdout
