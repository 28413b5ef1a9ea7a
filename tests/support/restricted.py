"""Runs a program as another user, or as on a machine that refuses some system calls."""

import ctypes
import errno
import os
import platform
import shlex
import struct
import sys
from pathlib import Path

UNSHARE, MOUNT = {"x86_64": (272, 165), "aarch64": (97, 40)}[platform.machine()]
LANDLOCK = 444
PR_SET_SECCOMP, PR_SET_NO_NEW_PRIVS, SECCOMP_MODE_FILTER = 22, 38, 2
LOAD_NUMBER, JUMP_IF_EQUAL, RETURN, ALLOW, FAIL_WITH = 0x20, 0x15, 0x06, 0x7FFF0000, 0x50000


def wrapper(path: Path, program: Path, refused: tuple[int, ...] = (), uid: int = -1) -> Path:
    """Writes a script that stands for `program`."""
    words = [sys.executable, "-IS", __file__, ",".join(map(str, refused)), str(uid), str(program)]
    path.write_text(f'#!/bin/sh\nexec {shlex.join(words)} "$@"\n')
    path.chmod(0o755)
    return path


def refuse(numbers: list[int]) -> None:
    steps = [(LOAD_NUMBER, 0, 0, 0)]
    for number in numbers:
        steps += [(JUMP_IF_EQUAL, 0, 1, number), (RETURN, 0, 0, FAIL_WITH | errno.EPERM)]
    steps.append((RETURN, 0, 0, ALLOW))
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    program = struct.pack("HP", len(steps), ctypes.addressof(code))
    prctl = ctypes.CDLL(None).prctl
    assert prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0
    assert prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, program, 0, 0) == 0


if __name__ == "__main__":
    if sys.argv[1]:
        refuse([int(number) for number in sys.argv[1].split(",")])
    if (user := int(sys.argv[2])) >= 0:
        os.setgroups([])
        os.setgid(user)
        os.setuid(user)
    os.execv(sys.argv[3], sys.argv[3:])
