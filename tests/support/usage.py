"""What a running service costs, as Linux counts it. Its runners are not included."""

import re
import resource
import time
from pathlib import Path

from .command import wait_until
from .service import Service

REST_S = 3  # longer than the service waits before it gives memory back


def _folder(service: Service) -> Path:
    assert service.process
    return Path(f"/proc/{service.process.pid}")


def _schedstat(service: Service, column: int) -> int:
    threads = _folder(service).glob("task/*/schedstat")
    return sum(int(thread.read_text().split()[column]) for thread in threads)


def cpu_s(service: Service) -> float:
    return _schedstat(service, 0) / 1e9


def request_cpu_ms(service: Service, path: str) -> float:
    start = cpu_s(service)
    service.request("GET", path).expect(200)
    return 1e3 * (cpu_s(service) - start)


def children_cpu_s() -> float:
    """Of the commands that this process has run to their end."""
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


def wakeups(service: Service) -> int:
    """How often any of its threads has been given a CPU."""
    return _schedstat(service, 2)


def come_to_rest(service: Service) -> None:
    def is_resting() -> bool:
        before = wakeups(service)
        time.sleep(REST_S)
        return wakeups(service) == before

    wait_until(is_resting, "the service to stop waking")


def wait_until_idle(service: Service) -> None:
    """Until no thread has been running, or waiting for a CPU or the disk, for a moment."""

    def is_idle() -> bool:
        before = wakeups(service)
        time.sleep(0.1)
        stats = [path.read_text() for path in _folder(service).glob("task/*/stat")]
        return wakeups(service) == before and all(") S " in stat for stat in stats)

    wait_until(is_idle, "the service to finish its work")


def memory_mb(service: Service, field: str = "VmRSS") -> float:
    """Resident, with shared libraries. `VmHWM` is the peak."""
    status = (_folder(service) / "status").read_text()
    return int(re.findall(rf"{field}:\s*(\d+)", status)[0]) * 1024 / 1e6


def count(service: Service, what: str) -> int:
    """Its descriptors (`fd`) or threads (`task`)."""
    return len(list((_folder(service) / what).iterdir()))


def children(service: Service) -> set[int]:
    """The supervisors of the commands that it runs."""
    lists = (_folder(service) / "task").glob("*/children")
    return {int(pid) for path in lists for pid in path.read_text().split()}
