"""Everything that the client raises. Callers never see a socket or HTTP error."""

# The reason in `misses` for a path that no root holds.
OUTSIDE = "outside every root"


class DsindexError(Exception):
    """The base of all client errors. The text says what happened and what to do. `code` is the daemon's, if any."""

    code: str | None = None


class Unreachable(DsindexError):
    """No daemon answered in time, or its answer was cut short."""


class Unauthorized(DsindexError):
    """The token is missing or wrong, or the daemon's settings don't allow the request."""


class NotFound(DsindexError):
    """The path is unknown, or outside every root."""


class BadRequest(DsindexError):
    """A parameter is wrong, or the request is too large."""


class DataChanged(DsindexError):
    """The dataset changed under a stream, or since the fingerprint was taken. Ask again."""


class Incomplete(DsindexError):
    """The answer would leave out a folder that can't be read, or number classes otherwise than ImageFolder."""


class NotReady(DsindexError):
    """Indexing or a sync had not finished when the wait ran out."""


class Offline(NotReady):
    """The drive is away, so the answer can't be checked or completed."""


class DsindexWarning(UserWarning):
    """The answer is what was last known, or leaves out files that can't be read."""
