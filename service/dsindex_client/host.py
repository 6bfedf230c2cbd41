"""Tell where this program runs without going by the host's name, which macOS and containers change at will."""

import os
import socket
import sys
from contextlib import suppress
from functools import cache


@cache
def machine() -> str:
    """The same for all containers of one computer. On Linux it lasts until a reboot.

    /etc/machine-id won't do: it is often part of an image, and so the same on each node of a cluster.
    """
    if sys.platform == "darwin":
        import ctypes

        uuid, five_seconds = ctypes.create_string_buffer(16), (ctypes.c_long * 2)(5, 0)
        if ctypes.CDLL(None).gethostuuid(uuid, five_seconds) == 0:
            return uuid.raw.hex()
    with suppress(OSError), open("/proc/sys/kernel/random/boot_id", "rb") as file:
        return file.read().decode().strip()
    return socket.gethostname()


def place() -> str:
    """The machine, a space, and its network. Programs in one place mean the same by 127.0.0.1."""
    with suppress(OSError):
        return f"{machine()} {os.readlink('/proc/self/ns/net')}"
    return f"{machine()} only"
