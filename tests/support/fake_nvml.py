"""Builds the stand-in for the NVIDIA driver's library, and sets what it shows."""

import subprocess
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Gpu:
    uuid: str
    model: str = "NVIDIA Fake"
    total_bytes: int = 80 * 10**9
    free_bytes: int = 79 * 10**9
    processes: int = 0
    throttle_bits: int = 0
    load_percent: int = 0
    process_bytes: int = 0  # of each process


class FakeNvml:
    """Give `env` to kbenchd. Until the first show(), the driver does not start."""

    def __init__(self, folder: Path) -> None:
        source = Path(__file__).with_suffix(".c")
        library = folder / "libnvidia-ml.so.1"
        subprocess.run(["cc", "-shared", "-fPIC", source, "-o", library], check=True)
        self.state = folder / "gpus.txt"
        self.env = {
            "LD_LIBRARY_PATH": str(folder),
            "KBENCH_FAKE_NVML": str(self.state),
            "CUDA_VISIBLE_DEVICES": "GPU-",
        }

    def show(self, *gpus: Gpu) -> None:
        draft = self.state.with_suffix(".new")
        draft.write_text(
            "".join(
                f"{g.uuid} {g.total_bytes} {g.free_bytes} {g.processes} {g.throttle_bits} "
                f"{g.load_percent} {g.process_bytes} {g.model}\n"
                for g in gpus
            )
        )
        draft.replace(self.state)
