"""The errors that every layer shares."""


class BadFile(Exception):
    """The bytes were read, and are not what the name promises."""


class TooLarge(BadFile):
    """A caption or header is past its limit. The file itself may be valid."""


class PutOff(Exception):
    """A file's facts can't be had in passing. See `State.PUT_OFF`."""


class Refusal(Exception):
    """A question that gets no answer. The text says why, and what to do. Programs go by the `code`."""

    status: int
    code: str


class Unknown(Refusal):
    """No such path in the index."""

    status, code = 404, "not_found"


class Invalid(Refusal):
    """The parameters make no sense, or the trainer would reject them."""

    status, code = 422, "bad_parameter"


class Forbidden(Refusal):
    """The daemon's settings don't allow it."""

    status, code = 403, "forbidden"


class Conflict(Refusal):
    """The data is not what the caller's fingerprint describes."""

    status, code = 409, "fingerprint_mismatch"


class WouldMislead(Refusal):
    """An answer would leave something out, or number it otherwise than its caller expects. `code` says what."""

    status = 409

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


class Unavailable(Refusal):
    """No trustworthy answer yet. `code` is `not_ready`, `offline` or `index_unwritable`."""

    status = 503

    def __init__(self, code: str, message: str, sync_id: str | None = None) -> None:
        super().__init__(message)
        self.code, self.sync_id = code, sync_id


class StartupError(Exception):
    """The daemon can't start. The text is one line with a next step."""
