"""The catalogue of problems: what would stop a run (an error), or spoil it (a warning).

Each kind is declared once, and joins `CATALOGUE` by that. One that a single rule or trainer finds is declared
there. Those that several find are here.
"""

import difflib
from dataclasses import asdict, dataclass
from enum import Enum, auto
from typing import Literal

Severity = Literal["error", "warning"]
# Whether the files prove a cache bad, or it is of no use only if these are the user's only settings.
Removal = Literal["proved", "unused"]


class ProblemScope(Enum):
    """What a kind is about, which decides where it is reported."""

    ANY_FOLDER = auto()
    TRAINER_FOLDER = auto()  # It means nothing in class folders.
    CLASS_FOLDER = auto()  # It means nothing anywhere else.
    CACHES = auto()  # It is judged with the cache folder, and waits for no image to be read to its end.
    CONFIG = auto()  # A trainer's file or list. An error leaves in doubt what belongs to the dataset.


@dataclass(frozen=True, slots=True)
class Problem:
    """`clean` is set on a cache that `dsindex clean` takes."""

    path: str
    kind: str
    severity: Severity
    message: str
    remedy: str
    clean: Removal | None = None

    @property
    def scope(self) -> ProblemScope:
        return CATALOGUE[self.kind].scope

    def as_json(self) -> dict[str, str]:
        return {name: value for name, value in asdict(self).items() if value is not None}


@dataclass(frozen=True)
class ProblemKind:
    """A trainer may have it otherwise than its usual `severity`. A plan goes on past an error that `is_read_past`."""

    name: str
    severity: Severity
    remedy: str
    scope: ProblemScope = ProblemScope.ANY_FOLDER
    is_read_past: bool = False

    def __post_init__(self) -> None:
        if CATALOGUE.setdefault(self.name, self) is not self:
            raise ValueError(f"The kind of problem {self.name} is declared twice.")

    def at(self, path: str, message: str, remedy: str = "", *, stops: bool | None = None) -> Problem:
        """With `stops`, it is an error or a warning by that."""
        severity: Severity = self.severity if stops is None else "error" if stops else "warning"
        return Problem(path, self.name, severity, message, remedy or self.remedy)

    def to_clean(self, path: str, message: str, removal: Removal, *, stops: bool | None = None) -> Problem:
        """For a cache. The remedy names the command that takes it."""
        remedy = self.remedy if removal == "proved" else _IF_UNUSED[self.remedy]
        return Problem(path, self.name, self.at(path, message, stops=stops).severity, message, remedy, removal)


CATALOGUE: dict[str, ProblemKind] = {}


def why_unknown(kind: str) -> str | None:
    """For a kind that a user has typed."""
    if kind in CATALOGUE:
        return None
    alike = difflib.get_close_matches(kind.lower(), CATALOGUE, n=1)
    hint = f"Did you mean {alike[0]!r}?" if alike else "`dsindex check` names those that the dataset has."
    return f"problem: {kind!r} is no kind of problem. {hint}"


REPLACE = "Replace it with a good copy, or move it away."
CACHE_AGAIN = "Run `dsindex clean`, and then the caching step."
START_AGAIN = "Run `dsindex clean`. The trainer makes it anew at its next start."
REMOVE = "Run `dsindex clean`, or bring its source back."
_IF_UNUSED = {
    CACHE_AGAIN: "Unless another dataset file needs it, run `dsindex clean --unused`, and then the caching step.",
    REMOVE: "Unless another dataset needs it, run `dsindex clean --unused`.",
}
_TRAINER, _CACHES, _CONFIG = ProblemScope.TRAINER_FOLDER, ProblemScope.CACHES, ProblemScope.CONFIG

NOT_CHECKED = ProblemKind("not_checked", "warning", "Check again.")
TOO_LARGE = ProblemKind("too_large", "warning", "It may be valid. See that it is the right file.")

UNREADABLE_IMAGE = ProblemKind("unreadable_image", "error", REPLACE)
TRUNCATED_IMAGE = ProblemKind("truncated_image", "error", REPLACE)
UNREADABLE_VIDEO = ProblemKind("unreadable_video", "error", REPLACE)
NO_BUCKET = ProblemKind("no_bucket", "error", "Move it away, enlarge it, or allow upscaling.")
SHARED_STEM = ProblemKind("shared_stem", "warning", "Rename one of them, or remove the duplicate.", _TRAINER)
SKIPPED_BY_TRAINER = ProblemKind("skipped_by_trainer", "warning", "Convert it to PNG or JPEG.", _TRAINER)
SKIPPED_FOLDER = ProblemKind("skipped_folder", "warning", "Name it in the dataset file, if they should train.")
EMPTY_DATASET = ProblemKind("empty_dataset", "warning", "Correct the path.")
STRAY_FILE = ProblemKind("stray_file", "error", "Rename it, or move it away.", _CACHES)
MISSING_CONTROL = ProblemKind("missing_control", "error", "Add one, or move its source away.")
MIXED_SHAPES = ProblemKind("mixed_shapes", "error", "Set enable_bucket = true.")
CONTROL_SIZE = ProblemKind("control_size", "error", "Give both the same size.")
TOO_SHORT_VIDEO = ProblemKind("too_short_video", "warning", "Add a shorter length to target_frames.")
NEVER_BATCHED = ProblemKind("never_batched", "warning", "Use fewer buckets, smaller batches or more repeats.")
NO_STEP = ProblemKind("no_step", "error", NEVER_BATCHED.remedy, is_read_past=True)

MISSING_CAPTION = ProblemKind("missing_caption", "warning", "Write one beside it.", _TRAINER)
EMPTY_CAPTION = ProblemKind("empty_caption", "warning", "Write the caption.")
CAPTION_LINES = ProblemKind(
    "caption_lines", "warning", "Make it one line, or set enable_wildcard to draw one at random."
)

CORRUPT_CACHE = ProblemKind("corrupt_cache", "error", CACHE_AGAIN, _CACHES)
UNFIT_CACHE = ProblemKind("unfit_cache", "warning", CACHE_AGAIN, _CACHES)

BAD_DATASET_FILE = ProblemKind("bad_dataset_file", "error", "Correct the file.", _CONFIG, is_read_past=True)
BYTE_ORDER_MARK = ProblemKind("byte_order_mark", "error", "Save it as UTF-8 without BOM.", is_read_past=True)
BAD_SETTING = ProblemKind("bad_setting", "error", "Change it in the file.", _CONFIG)
UNUSED_SETTING = ProblemKind("unused_setting", "warning", "Correct it, or remove it.", _CONFIG)
RISKY_SETTING = ProblemKind("risky_setting", "warning", "Turn it off, unless you mean that.", _CONFIG)
BAD_LIST_FILE = ProblemKind("bad_list_file", "error", "Correct the list.", _CONFIG)
