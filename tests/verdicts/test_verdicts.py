"""`check` exits 1 where the real trainer stops, and else the plan has its steps. `judges.py` records what they do."""

import pytest

from trainers import real

from .judges import CASES, JUDGES, STOPS, as_recorded, own_verdict, real_verdicts, recorded

PARTS = 12
in_parts = pytest.mark.parametrize("seeds", [range(part, CASES, PARTS) for part in range(PARTS)], ids=str)


@pytest.fixture
def disagreements(served, folder):
    """disagreements(trainer, seed, expected, options) gives a list with one sentence, or an empty one."""

    def compare(trainer, seed, expected, options):
        case = JUDGES[trainer].generate(seed)
        if not (place := folder / str(seed)).exists():
            case.write(place)
        own = own_verdict(case, place, served.url, options)
        is_same = as_recorded(case, own) == expected
        return [] if is_same else [f"{trainer} {seed} {case.twists}: {expected}, but {case.digest}:{own}"]

    return compare


@in_parts
def test_the_verdict_and_the_steps_are_musubis(disagreements, seeds):
    verdicts = recorded("musubi")
    assert [line for seed in seeds for line in disagreements("musubi", seed, verdicts[seed], ())] == []


@in_parts
def test_the_verdict_and_the_steps_are_those_of_each_version_of_sd_scripts(disagreements, seeds):
    found = []
    for trainer in "sd_scripts", "sd_scripts_0_11":
        verdicts = recorded(trainer)
        found += [
            line for seed in seeds for line in disagreements(trainer, seed, verdicts[seed], JUDGES[trainer].options)
        ]
    assert found == []


def test_with_no_version_given_what_stops_either_is_an_error(disagreements):
    old, new, found = recorded("sd_scripts"), recorded("sd_scripts_0_11"), []
    differing = [seed for seed in range(CASES) if old[seed] != new[seed]]
    for seed in differing:
        shows_its_version = "skip_image_resolution" in repr(JUDGES["sd_scripts"].generate(seed).files)
        expected = old[seed] if old[seed].endswith(STOPS) and not shows_its_version else new[seed]
        found += disagreements("sd_scripts", seed, expected, ())
    assert differing
    assert found == []


@pytest.mark.parametrize("trainer", JUDGES)
def test_the_real_trainer_still_gives_the_recorded_verdicts(trainer):
    if reason := real.missing(trainer):
        pytest.skip(reason)
    seeds = range(0, CASES, 15)
    assert [as_recorded(*each) for each in real_verdicts(trainer, seeds)] == [recorded(trainer)[seed] for seed in seeds]
