"""What an export or a pack must not pass over in silence."""

from collections.abc import Iterable
from pathlib import Path

from dsindex.catalogue import TRUNCATED_IMAGE
from dsindex.check.rules.images import UNREAD_FORMAT
from dsindex.trainers.registry import TRAINERS
from dsindex.wording import counted
from dsindex_client import Client, Filters, Policy, caveats

from . import JobError
from .check.folder import FolderCheck


class CutShort:
    """The images of a folder that a trainer would stop at. Make it once the folder is up to date."""

    def __init__(self, client: Client, dir: str | Path) -> None:
        problems = FolderCheck(client, "none", str(dir), kind=TRUNCATED_IMAGE.name).problems()
        self._paths = {problem.path for problem in problems}

    def refuse_any(self, paths: Iterable[str]) -> None:
        if found := next(filter(self._paths.__contains__, paths), None):
            others = len(self._paths) - 1
            more = f", as {counted(others, 'other image is', 'other images are')}" if others else ""
            raise JobError(
                f"{found} is cut short{more}, so nothing was written. Replace or remove what `dsindex check` names."
            )


def left_out(
    client: Client, dir: str | Path, policy: Policy | None, filters: Filters | None, *, videos: bool = False
) -> str:
    """Sentences for the end of a summary, each with a space before it."""
    is_a_trainers = bool(policy and policy.get("policy") in TRAINERS)
    summary = client.buckets(dir, policy if is_a_trainers else None, sync="none", filters=filters)
    fields = ["offline", "unread_captions", "unverified"]
    fields += ["unreadable_videos"] if videos else ["unreadable_images", "passed_over"]
    sentences = list(caveats.in_words({field: summary.get(field) for field in fields}))
    if not videos and (unread := client.problems(dir, sync="none", limit=0)["counts"].get(UNREAD_FORMAT.name)):
        sentences.append(
            f"{counted(unread, 'image is', 'images are')} left out as of a format that dsindex can't read."
        )
    return "".join(f" {sentence}" for sentence in sentences)
