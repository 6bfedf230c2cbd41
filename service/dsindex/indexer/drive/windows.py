"""What Python's own calls get wrong for us on Windows. Import it only there."""

import ctypes
import msvcrt
import os
import string
import sys
from ctypes import wintypes

assert sys.platform == "win32"

_kernel = ctypes.WinDLL("kernel32", use_last_error=True)
_kernel.CreateFileW.restype = wintypes.HANDLE
_GENERIC_READ, _SHARE_READ_WRITE_DELETE, _OPEN_EXISTING = wintypes.DWORD(0x80000000), 7, 3
_INVALID_HANDLE = wintypes.HANDLE(-1).value
_DRIVE_REMOTE, _FAIL_CRITICAL_ERRORS = 4, 1
_QUERY_PROPERTY, _SEEK_PENALTY = 0x2D1400, 7
UNASKED = "unasked"  # the type of a local drive, until `volume_type` has been called


def open_for_reading(path: str) -> int:
    """Unlike `os.open`, this lets others delete or rename the file meanwhile."""
    handle = _kernel.CreateFileW(path, _GENERIC_READ, _SHARE_READ_WRITE_DELETE, None, _OPEN_EXISTING, 0, None)
    if handle == _INVALID_HANDLE:
        raise ctypes.WinError(ctypes.get_last_error())
    return msvcrt.open_osfhandle(handle, os.O_RDONLY | os.O_NOINHERIT)


def drive_letters() -> list[str]:
    """Each as `C:\\`. Asks no drive."""
    bits = _kernel.GetLogicalDrives()
    return [f"{letter}:\\" for number, letter in enumerate(string.ascii_uppercase) if bits >> number & 1]


def drive_type(letter: str) -> str:
    """Asks no drive."""
    return "remote" if _kernel.GetDriveTypeW(letter) == _DRIVE_REMOTE else UNASKED


def volume_type(letter: str) -> str:
    """This may wake the drive."""
    name = ctypes.create_unicode_buffer(64)
    _kernel.SetThreadErrorMode(_FAIL_CRITICAL_ERRORS, None)  # No dialogue about an empty card reader.
    _kernel.GetVolumeInformationW(letter, None, 0, None, None, None, name, len(name))
    return name.value.lower() or "unknown"


def is_solid(letter: str) -> bool:
    """Whether its driver says that it has no seek penalty."""
    handle = _kernel.CreateFileW(f"\\\\.\\{letter[:2]}", 0, _SHARE_READ_WRITE_DELETE, None, _OPEN_EXISTING, 0, None)
    if handle == _INVALID_HANDLE:
        return False
    volume, length = wintypes.HANDLE(handle), wintypes.DWORD()
    query, answer = (wintypes.DWORD * 3)(_SEEK_PENALTY), (wintypes.BYTE * 12)()
    has_said = _kernel.DeviceIoControl(volume, _QUERY_PROPERTY, query, 12, answer, 12, ctypes.byref(length), None)
    _kernel.CloseHandle(volume)
    return bool(has_said) and length.value > 8 and not answer[8]
