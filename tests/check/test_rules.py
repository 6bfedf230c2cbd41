"""The rules over rows that are given by hand, with no daemon."""

import pytest

from dsindex.catalogue import ProblemKind, ProblemScope
from dsindex.check import judge
from dsindex.check.rule import Context
from dsindex.model import File, Kind, State
from dsindex.sidecars import in_groups
from dsindex.trainers.registry import TRAINERS


def image(name, width=64, **facts):
    return File(name, Kind.IMAGE, State.READ, width=width, height=64, **{"format": "PNG", "mtime_ns": 5} | facts)


def caption(name, content=b"a cat"):
    return File(name, Kind.CAPTION, State.READ, content=content, mtime_ns=5)


def cache(name, mtime_ns=9):
    return File(name, Kind.CACHE, State.READ, mtime_ns=mtime_ns)


def problems(*files, trainer=None):
    """As in a trainer's folder. The rules for class folders run too, once anything has imported them."""
    context, groups = Context("/set", True, False, TRAINERS.get(trainer)), in_groups({"/set": files}, None)
    found = *judge.files(groups, context).problems, *judge.caches_in(groups, context)
    return [each for each in found if each.scope is not ProblemScope.CLASS_FOLDER]


@pytest.mark.parametrize(
    ("content", "for_any", "for_musubi"),
    [
        (b"a cat\r\n\r\n", [], []),
        (b"", [("empty_caption", "error")], [("empty_caption", "warning")]),
        (b"\xef\xbb\xbf ", *[[("caption_bom", "warning"), ("empty_caption", "warning")]] * 2),
        (b"one\rtwo", [("caption_lines", "warning")], []),
        ("one\ntwo".encode("utf-16"), *[[("caption_encoding", "error")]] * 2),
    ],
)
def test_a_caption_is_judged_as_its_trainer_reads_it(content, for_any, for_musubi):
    for trainer, expected in (None, for_any), ("musubi", for_musubi):
        found = problems(image("a.png"), caption("a.txt", content), trainer=trainer)
        assert [(each.kind, each.severity) for each in found] == expected


@pytest.mark.parametrize(("trainer", "skipped"), [(None, ["c"]), ("musubi", ["c"]), ("sd-scripts", ["b", "c"])])
def test_each_trainer_passes_over_the_extensions_that_it_does_not_list(trainer, skipped):
    images = image("a.PNG"), image("b.avif", format="AVIF"), image("c.jxl", format="JXL")
    found = problems(*images, *(caption(f"{stem}.txt") for stem in "abc"), trainer=trainer)
    assert [(each.path[5], each.kind) for each in found] == [(stem, "skipped_by_trainer") for stem in skipped]


@pytest.mark.parametrize(
    ("other", "expected"),
    [
        (cache("a_0064x0064_flux.npz"), []),
        (cache("a_0064x0064_flux.npz", mtime_ns=1), [("stale_cache", "proved")]),
        (cache("a_0032x0064_flux.npz"), [("stale_cache", "proved")]),
        (cache("gone_flux_te.npz"), [("orphan_cache", "proved")]),
        (cache("my_lora.safetensors"), []),
        (File("a_flux_te.npz", Kind.CACHE, State.BAD, error="it is empty"), [("corrupt_cache", "proved")]),
        (File("a_flux_te.npz", Kind.CACHE, State.DENIED, error="it is locked"), [("corrupt_cache", None)]),
    ],
)
def test_only_a_cache_that_the_files_prove_bad_is_marked_for_clean(other, expected):
    assert [(each.kind, each.clean) for each in problems(image("a.png"), caption("a.txt"), other)] == expected


def test_a_kind_of_problem_cannot_be_declared_twice():
    with pytest.raises(ValueError, match="twice"):
        ProblemKind("stale_cache", "error", "Another remedy.")
