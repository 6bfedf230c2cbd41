"""dsindex stop"""

from dsindex.own import control

from .common import say


def stop() -> None:
    """End your own daemon. It keeps its roots and its index for the next start."""
    if control.stop():
        say("Stopped your own daemon.")
    else:
        say("Your own daemon is not running. One that `dsindex serve` started ends with Ctrl-C or SIGTERM.")
