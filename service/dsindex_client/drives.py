"""The rule for whether `dsindex run` answers from the index, or leaves a trainer to read the drive."""

import os
from typing import Literal, cast, get_args

from .errors import DsindexError

Drive = Literal["share", "disk", "fast disk"]  # slowest first
Answer = Literal["auto", "always", "never"]
VARIABLE = "DSINDEX_ANSWER"


def setting() -> Answer | None:
    answer = os.environ.get(VARIABLE, "").strip().lower()
    if answer and answer not in get_args(Answer):
        raise DsindexError(f"{VARIABLE} is {answer!r}. Set it to one of {', '.join(get_args(Answer))}.")
    return cast(Answer, answer) or None


def is_answered(drive: Drive, answer: Answer | None) -> bool:
    return answer == "always" or (answer != "never" and drive != "fast disk")
