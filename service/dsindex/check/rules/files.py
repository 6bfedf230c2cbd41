"""What may be wrong with a file of any kind: it can't be read, it is passed over, or it has a twin."""

import os

from dsindex.catalogue import (
    NOT_CHECKED,
    SHARED_STEM,
    SKIPPED_BY_TRAINER,
    TOO_LARGE,
    UNREADABLE_IMAGE,
    UNREADABLE_VIDEO,
    Problem,
    ProblemKind,
)
from dsindex.formats import images, video
from dsindex.kinds import KINDS
from dsindex.model import File, Kind, State
from dsindex.names import extension_of, stem_of
from dsindex.wording import counted

from ..rule import Case, rule, who

SOURCE_KINDS = dict.fromkeys((*images.EXTENSIONS, *images.UNREAD_EXTENSIONS), Kind.IMAGE)
SOURCE_KINDS |= dict.fromkeys(video.EXTENSIONS, Kind.VIDEO)


def unreadable(kind: ProblemKind, path: str, file: File) -> Problem | None:
    """The kind's own remedy is for a file whose content is at fault."""
    if file.state not in (State.BAD, State.DENIED, State.FAILED):
        return None
    noun = KINDS[file.kind].name
    if file.state == State.FAILED:
        return kind.at(path, f"The {noun} was not checked: {file.error}.", "Check again. If it stays, test the drive.")
    remedy = "Give read permission to the daemon and the trainer, or mend the link." * (file.state == State.DENIED)
    return kind.at(path, f"The {noun} can't be used: {file.error}.", remedy)


def partly_read(dir: str, count: int) -> list[Problem]:
    """`count` is of the folder's files whose ends or traits are not known."""
    message = f"{counted(count, 'file in it has', 'files in it have')} not been read in full, and may be cut short."
    remedy = "Check again when its drive is there, and the daemon has finished."
    return [NOT_CHECKED.at(dir, message, remedy)] if count else []


@rule(UNREADABLE_IMAGE, Kind.IMAGE, odd_only=True)
def unreadable_image(case: Case) -> Problem | None:
    return unreadable(UNREADABLE_IMAGE, case.path, case.file) if case.file.error else None


@rule(UNREADABLE_VIDEO, Kind.VIDEO)
def unreadable_video(case: Case) -> Problem | None:
    return unreadable(UNREADABLE_VIDEO, case.path, case.file)


@rule(TOO_LARGE, Kind.IMAGE, Kind.VIDEO, Kind.CAPTION, Kind.CACHE, odd_only=True)
def past_a_limit(case: Case) -> str | None:
    file, name = case.file, case.located.parsed
    if file.state != State.OVERSIZE or (name and name.role == "other"):  # That is a model.
        return None
    return f"The {KINDS[file.kind].name} was not checked: {file.error}."


@rule(SKIPPED_BY_TRAINER, Kind.IMAGE, Kind.VIDEO, Kind.OTHER, odd_only=True)
def skipped(case: Case) -> Problem | None:
    name, run = case.file.name, case.context.run
    if case.use or not (kind := SOURCE_KINDS.get(extension_of(name))) or name.startswith("._"):
        return None
    is_in_question = kind in run.dataset.kinds if run else case.file.kind == kind
    trainers = [trainer for trainer in case.context.trainers if kind in trainer.extensions]
    if not (is_in_question and trainers) or any(trainer.lists(name, kind) for trainer in trainers):
        return None
    if any(stem_of(name).endswith(trainer.companion_marks) for trainer in trainers):
        return None
    what, remedy = f"{os.path.splitext(name)[1]} files", ""
    if name.startswith("."):
        what, remedy = "names that start with a dot", "Rename it."
    elif any(trainer.lists(name.lower(), kind) for trainer in trainers):
        remedy = "Write the extension in lower case."
    return SKIPPED_BY_TRAINER.at(case.path, f"{who(trainers, 'pass', 'passes')} over {what} without a word.", remedy)


@rule(SHARED_STEM, Kind.IMAGE, Kind.VIDEO, odd_only=True)
def twin(case: Case) -> str | None:
    alike, run = case.group.images if case.file.kind == Kind.IMAGE else case.group.videos, case.context.run
    if len(alike) < 2:
        return None
    other = next(each.file.name for each in alike if each is not case.located)
    shares_caches = not run or run.trainer.caches or run.trainer.has_a_latent_per_stem
    shared = "a caption and caches" if shares_caches else "a caption"
    return f"It has the same stem as {other}, so they share {shared}."
