"""What is wrong with a video, however it is cut into clips."""

from dsindex.catalogue import ProblemKind
from dsindex.formats.video import Motion
from dsindex.model import Kind, State

from ..rule import KNOWN_TRAINERS, Case, rule, who

ROTATED_VIDEO = ProblemKind(
    "rotated_video", "warning", "Encode it again with ffmpeg, which turns the pixels themselves."
)
_IGNORE = who((trainer for trainer in KNOWN_TRAINERS if Kind.VIDEO in trainer.extensions), "ignore", "ignores")


@rule(ROTATED_VIDEO, Kind.VIDEO)
def rotated(case: Case) -> str | None:
    if case.file.state != State.READ or not (degrees := abs(Motion.of(case.file).rotation)):
        return None
    how = "upside down" if degrees == 180 else "sideways"
    return f"It is meant to be turned by {degrees} degrees, which {_IGNORE}, so it trains {how}."
