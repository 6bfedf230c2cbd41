"""`check` exits 1 where the real trainer stops, and else the plan has its steps. `judges.py` records what they do."""

import os
import tempfile
from pathlib import Path

import pytest

from trainers import real

from .judges import JUDGES, STOPS, as_recorded, own_verdict, real_verdicts, recorded

PARTS = 6


@pytest.fixture
def written(polled):
    """written(trainer, seeds) gives {seed: (case, folder)}, all indexed."""

    def write(trainer, seeds):
        top = Path(tempfile.mkdtemp(dir=polled.dir))
        cases = {seed: (JUDGES[trainer].generate(seed), top / str(seed)) for seed in seeds}
        for case, folder in cases.values():
            case.write(folder)
        polled.client.sync(top)
        return cases

    return write


def disagreements(daemon, cases, expected, options):
    """`expected` is by seed."""
    own = {seed: own_verdict(case, folder, daemon.url, options) for seed, (case, folder) in cases.items()}
    return [
        f"{seed} {case.twists} {options}: {expected[seed]}, but {case.digest}:{own[seed]}"
        for seed, (case, _) in cases.items()
        if as_recorded(case, own[seed]) != expected[seed]
    ]


@pytest.mark.parametrize("part", range(PARTS if os.environ.get("ALL_CASES") else PARTS // 2))
@pytest.mark.parametrize("name", [name for name in JUDGES if name != "sd_scripts_0_11"])
def test_the_verdict_and_the_steps_are_the_trainers(polled, written, name, part):
    cases = written(name, range(part, JUDGES[name].cases, PARTS))
    for trainer in (trainer for trainer in JUDGES if trainer.startswith(name)):
        assert disagreements(polled, cases, recorded(trainer), JUDGES[trainer].options) == []


def test_with_no_version_of_sd_scripts_given_what_stops_either_is_an_error(polled, written):
    old, new = recorded("sd_scripts"), recorded("sd_scripts_0_11")
    cases = written("sd_scripts", [seed for seed in range(len(old)) if old[seed] != new[seed]])
    expected = {}
    for seed, (case, _) in cases.items():
        shows_its_version = "skip_image_resolution" in repr(case.files)
        expected[seed] = old[seed] if old[seed].endswith(STOPS) and not shows_its_version else new[seed]
    assert len(cases) > 10
    assert disagreements(polled, cases, expected, ()) == []


@pytest.mark.parametrize("trainer", JUDGES)
def test_the_real_trainer_still_gives_the_recorded_verdicts(trainer):
    if reason := real.missing(trainer):
        pytest.skip(reason)
    seeds = range(0, JUDGES[trainer].cases, 15)
    assert [as_recorded(*each) for each in real_verdicts(trainer, seeds)] == [recorded(trainer)[seed] for seed in seeds]
