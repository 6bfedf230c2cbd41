"""Whose fault an error is: the file's, this process's, or nobody's for long."""

import errno

from dsindex.errors import Unavailable

_OF_THE_NAME = {errno.ENOENT, errno.ENOTDIR, errno.EACCES, errno.EPERM, errno.ELOOP, errno.ENAMETOOLONG}
_SHORTAGES = {errno.EMFILE, errno.ENFILE, errno.ENOMEM, errno.ENOBUFS}


class Shortage(Unavailable):
    """We have run out of something. Nothing is stored on that evidence, and the work is tried again."""

    def __init__(self, error: OSError) -> None:
        super().__init__("not_ready", f"The daemon is short of resources ({error.strerror}), and will try again.")


def is_verdict(error: OSError) -> bool:
    """Whether it will be the same until somebody changes the file, its link or its permissions."""
    return error.errno in _OF_THE_NAME


def is_shortage(error: OSError) -> bool:
    return error.errno in _SHORTAGES
