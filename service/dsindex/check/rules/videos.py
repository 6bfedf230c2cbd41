"""What is wrong with a video, however it is cut into clips."""

from dsindex.catalogue import ProblemKind
from dsindex.formats.video import Motion
from dsindex.model import Kind, State

from ..rule import Case, rule, who

ROTATED_VIDEO = ProblemKind(
    "rotated_video", "warning", "Encode it again with ffmpeg, which turns the pixels themselves."
)


@rule(ROTATED_VIDEO, Kind.VIDEO)
def rotated(case: Case) -> str | None:
    if case.file.state != State.READ or not (degrees := abs(Motion.of(case.file).rotation)):
        return None
    trainers = (each for each in case.context.trainers if Kind.VIDEO in each.extensions and not each.turns_videos)
    ignore, how = who(trainers, "ignore", "ignores"), "upside down" if degrees == 180 else "sideways"
    return f"It is meant to be turned by {degrees} degrees, which {ignore}, so it trains {how}." if ignore else None
