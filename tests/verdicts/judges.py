"""The real trainers' verdicts on the generated cases, and dsindex's.

`python -m verdicts.judges [TRAINER]...`, in `tests/`, runs the real trainers and records theirs anew.
"""

import sys
import tempfile
from collections.abc import Callable
from contextlib import chdir
from pathlib import Path
from typing import NamedTuple

from dsindex_client import DsindexError
from support.in_process import run_command
from trainers import real

from . import (
    ai_toolkit_cases,
    diffusion_pipe_cases,
    musubi_cases,
    onetrainer_cases,
    sd_scripts_cases,
    simpletuner_cases,
)

STOPS = "stops"


class Judge(NamedTuple):
    generate: Callable
    driver: str
    options: tuple[str, ...] = ()  # that tell dsindex which one it is
    cases: int = 600


JUDGES = {
    "sd_scripts": Judge(sd_scripts_cases.generate, "judge_sd_scripts.py", ("--trainer-version", "0.10")),
    "sd_scripts_0_11": Judge(sd_scripts_cases.generate, "judge_sd_scripts.py", ("--trainer-version", "0.11")),
    "musubi": Judge(musubi_cases.generate, "judge_musubi.py", ("--trainer-version", "0.3.4")),
    "ai_toolkit": Judge(ai_toolkit_cases.generate, "judge_ai_toolkit.py", cases=300),
    "diffusion_pipe": Judge(diffusion_pipe_cases.generate, "judge_diffusion_pipe.py", cases=300),
    "onetrainer": Judge(onetrainer_cases.generate, "judge_onetrainer.py", cases=300),
    "simpletuner": Judge(simpletuner_cases.generate, "judge_simpletuner.py", cases=300),
}


def real_verdicts(trainer, seeds):
    """For each seed, its case and the steps of an epoch, or else the trainer's last words."""
    with real.started(trainer, driver=JUDGES[trainer].driver) as ask:
        for seed in seeds:
            case = JUDGES[trainer].generate(seed)
            with tempfile.TemporaryDirectory(prefix="case") as top:
                case.write(folder := Path(top))
                yield case, ask(folder, model=case.model, arguments=case.arguments)["datasets"]


def as_recorded(case, verdict):
    """The digest shows when the generator no longer makes the case that was judged."""
    return f"{case.digest}:{verdict if isinstance(verdict, int) else STOPS}"


def _record_of(trainer):
    return Path(__file__).with_name("recorded") / f"{trainer}.txt"


def recorded(trainer):
    """By seed."""
    return _record_of(trainer).read_text().split()


def record(trainer):
    words = [as_recorded(*each) for each in real_verdicts(trainer, range(JUDGES[trainer].cases))]
    _record_of(trainer).write_text(
        "".join(" ".join(words[start : start + 10]) + "\n" for start in range(0, len(words), 10))
    )


def own_verdict(case, folder, url, options):
    """The plan's steps if `check` exits 0, and else its first error. The folder must have been indexed."""
    with chdir(folder):
        options = [*case.options, *options, "--url", url, "--sync=none"]
        status, report = run_command("check", *options, *["--deep"] * case.is_deep)
        if status:
            return next(
                "{kind}: {path}: {message}".format_map(p) for p in report["problems"] if p["severity"] == "error"
            )
        try:
            return run_command("buckets", *options)[1]["steps_per_epoch"]
        except DsindexError as error:
            if "nothing to train on" not in str(error):
                raise
            return 0


if __name__ == "__main__":
    for name in sys.argv[1:] or JUDGES:
        record(name)
