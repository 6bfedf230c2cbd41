"""Runs in the real trainers' environment. Importing them is slow, so one process does many set-ups.

Each line of standard input is the keyword arguments for one, and each line of standard output its result.
"""

import json
import logging
import os
import signal
import sys
import time
import traceback

EPOCHS = 12  # that a judge draws, so that any two images of a small bucket meet in a batch
opened = []
results, sys.stdout = sys.stdout, sys.stderr  # before a trainer is imported, since some then print


def _record(event, arguments):
    if event in ("open", "os.scandir", "os.listdir") and isinstance(arguments[0], str | os.PathLike):
        opened.append(os.path.abspath(arguments[0]))


def judging(steps_of):
    """A set-up that gives the steps of an epoch, or else the trainer's last words."""

    def give_up(*_):
        raise TimeoutError("It goes round in circles.")

    def judge(**request):
        signal.signal(signal.SIGALRM, give_up)
        signal.alarm(60)
        try:
            return steps_of(**request)
        except (Exception, SystemExit) as error:
            place = traceback.extract_tb(error.__traceback__)[-1]
            return f"{type(error).__name__} in {place.name}: {error}"
        finally:
            signal.alarm(0)

    return judge


def reds(pixels, darkest=-1):
    """The red, from 0 to 255, in the middle of each of a batch. The stand-in encoders keep some of the pixels."""
    middles = (each[0].flatten()[each[0].numel() // 2 + each.shape[-1] // 2 - 1] for each in pixels)
    return {round((float(value) - darkest) / (1 - darkest) * 255) for value in middles}


def serve(set_up):
    logging.disable(logging.WARNING)
    sys.addaudithook(_record)
    print("{}", file=results, flush=True)
    for line in sys.stdin:
        request = json.loads(line)
        os.chdir(request.pop("cwd"))
        opened.clear()
        started = time.perf_counter()
        datasets = set_up(**request)
        seconds = time.perf_counter() - started
        inside = os.getcwd() + os.sep
        read = sorted({path.removeprefix(inside) for path in opened if path.startswith(inside)})
        print(json.dumps({"datasets": datasets, "seconds": seconds, "read": read}), file=results, flush=True)
