"""The errors that every layer shares."""


class BadFile(Exception):
    """The bytes were read, and are not what the name promises."""


class TooLarge(BadFile):
    """A caption or header is past its limit. The file itself may be sound."""


class PutOff(Exception):
    """A file's facts can't be had in passing. See `State.PUT_OFF`."""


class Refusal(Exception):
    """A question that gets no answer. The text says why, and what to do."""


class Unknown(Refusal):
    """No such path in the index."""


class Invalid(Refusal):
    """The parameters make no sense, or the trainer would reject them."""


class Forbidden(Refusal):
    """The daemon's settings don't allow it."""


class Conflict(Refusal):
    """The data is not what the caller's fingerprint describes."""


class Incomplete(Refusal):
    """An answer would leave something out, or number it otherwise than its caller expects. `code` says what."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


class Unavailable(Refusal):
    """No trustworthy answer yet. `code` is `not_ready`, `offline` or `index_unwritable`."""

    def __init__(self, code: str, message: str, sync_id: str | None = None) -> None:
        super().__init__(message)
        self.code, self.sync_id = code, sync_id


class StartupError(Exception):
    """The daemon can't start. The text is one line with a next step."""
