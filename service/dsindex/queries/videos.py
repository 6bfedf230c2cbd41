"""A scope's videos, as pages of columns."""

from collections.abc import AsyncIterator
from itertools import compress

from dsindex.formats.video import Motion
from dsindex.model import Kind

from .answers import last_line, line
from .selection import Selection


async def stream(selection: Selection) -> AsyncIterator[bytes]:
    videos, caveats = 0, selection.scope.caveats
    async for folder, rows, _, kept in selection.videos():
        if page := list(compress(rows, kept)):
            videos += len(page)
            columns = {"name": [file.name for file in page]}
            sizes = {"width": [file.width for file in page], "height": [file.height for file in page]}
            motions = dict(zip(Motion._fields, zip(*map(Motion.of, page), strict=True), strict=True))
            yield line({"dir": folder.path, **columns, **sizes, **motions})
    for folder in selection.folders:
        if names := await selection.without_sizes(folder, Kind.VIDEO):
            videos += len(names)
            zeros = {column: [0] * len(names) for column in ("width", "height", "frames", "rotation")}
            yield line({"dir": folder.path, "name": names, "fps": [None] * len(names), **zeros})
    yield last_line(selection.scope, caveats, videos=videos, **selection.remarks)
