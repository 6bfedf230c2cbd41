"""Count a video's frames: one for each packet where that is sure to be right, and else by decoding them all.

A file that was cut without re-encoding may start with packets that can't be decoded. So the first few are decoded for
real, which also gives the size and the rotation. The header's own count is often wrong, and is not used.
"""

import threading
from collections.abc import Iterable, Iterator
from itertools import chain, islice, pairwise
from typing import Any, BinaryIO, NamedTuple

import av
from av.container import InputContainer
from av.stream import Discard

from dsindex.errors import BadFile, PutOff
from dsindex.model import Size

from .containers import CUT_SHORT, read_at
from .opening import first_stream

_MAX_REORDERED, _MAX_FIRST_PACKETS = 16, 1000
_NEVER_ALL_ZEROS = ("h264", "hevc", "av1", "vp9", "mpeg4", "prores")  # said of a packet's first bytes
# These give a frame for each packet, unless they were joined or edited, which leaves their times uneven. Others,
# such as MPEG-4, may leave a repeated frame uncoded, and HEVC drops frames at a join that nothing else shows.
_FRAME_PER_PACKET = ("h264", "av1", "vp8", "vp9", "prores", "dnxhd", "mjpeg", "ffv1", "rawvideo")
_ROUNDING_S = 0.002  # Matroska and FLV keep times in milliseconds.
_DECODERS = threading.BoundedSemaphore(2)  # Each may take hundreds of megabytes. None waits for a drive.


class FrameCount(NamedTuple):
    """`is_intra_only` says that each frame is coded by itself, and so perhaps in a fixed length."""

    pixel_size: Size
    rotation: int
    frames: int
    fps: float | None
    is_intra_only: bool


class _Start(NamedTuple):
    """`lost` counts the first packets that should have given a frame, and gave none."""

    pixel_size: Size
    rotation: int
    is_interlaced: bool  # Each field may then be a packet.
    lost: int


def by_index(file: BinaryIO, size_bytes: int) -> FrameCount:
    """Raises PutOff if the index is lost, or is no proof."""
    with first_stream(file, probe=False) as (container, stream):
        if len(stream.index_entries) < 2 and container.format.name == "avi":
            raise PutOff
        _require_last_packet(file, size_bytes, stream)
        start, first_packets = _start(stream, _packets(container, stream))
        entries = [entry for entry in stream.index_entries if entry.size]
        if not _has_frame_per_packet(stream, start, [entry.timestamp for entry in entries]):
            raise PutOff
        shown = sum(not entry.is_discard for entry in entries)
        times = _as_shown([entry.timestamp for entry in entries], first_packets[0].pts)
        return _counted(stream, start, shown, times)


def by_reading(file: BinaryIO, size_bytes: int) -> FrameCount:
    with first_stream(file) as (container, stream):
        packets = _packets(container, stream)
        start, first_packets = _start(stream, packets)
        times = []
        for packet in chain(first_packets, packets):
            if _is_shown(stream, packet):
                times.append(packet.dts if packet.pts is None else packet.pts)
        if packet.is_corrupt:
            raise BadFile(CUT_SHORT)
        if "mov" in container.format.name:
            _require_last_packet(file, size_bytes, stream)
        if None not in times and _has_frame_per_packet(stream, start, sorted(times)):
            return _counted(stream, start, len(times), times)
    with first_stream(file) as (container, stream):
        times = [frame.pts for frame in container.decode(stream)]
        return _counted(stream, start._replace(lost=0), len(times), times)


def _has_frame_per_packet(stream: av.VideoStream, start: _Start, times: list[int]) -> bool:
    steps = {later - earlier for earlier, later in pairwise(times)} or {1}
    is_even = min(steps) > 0 and max(steps) - min(steps) <= (min(steps) > 1)  # A tick may be lost in rounding.
    return is_even and not start.is_interlaced and stream.codec_context.codec.canonical_name in _FRAME_PER_PACKET


def _packets(container: InputContainer, stream: av.VideoStream) -> Iterator[Any]:
    for other in container.streams:
        if other is not stream:
            other.discard = Discard.all
    return (packet for packet in container.demux(stream) if packet.size)


def _is_shown(stream: av.VideoStream, packet: Any) -> bool:
    is_hidden = stream.codec_context.name == "vp8" and not memoryview(packet)[0] & 0x10
    return not (packet.is_discard or is_hidden)


def _require_last_packet(file: BinaryIO, size_bytes: int, stream: av.VideoStream) -> None:
    """A download that has stopped leaves a file too short, or of full length and ending in zeros."""
    offset, length = max(((entry.pos, entry.size) for entry in stream.index_entries), default=(0, 0))
    if offset + length > size_bytes:
        raise BadFile(CUT_SHORT)
    if stream.codec_context.codec.canonical_name in _NEVER_ALL_ZEROS and read_at(file, offset, 16) == bytes(16):
        raise BadFile("it ends in zeros, as an unfinished download does")


def _start(stream: av.VideoStream, packets: Iterator[Any]) -> tuple[_Start, list[Any]]:
    """Also gives the packets that this has taken."""
    taken = _through_first_key(packets, has_times=stream.container.format.name != "avi")
    while not (frames := _decode(stream, taken)):
        if all(packet.is_discard for packet in taken):  # An edit list hides them. Copies lack that mark.
            frames = _decode(stream, (av.Packet(bytes(packet)) for packet in taken))
        if frames:
            return _Start(*frames[0], lost=0), taken
        if len(taken) > _MAX_FIRST_PACKETS or not (more := list(islice(packets, len(taken)))):
            raise BadFile("no frame at its start can be decoded")
        taken += more
    return _Start(*frames[0], lost=sum(_is_shown(stream, packet) for packet in taken) - len(frames)), taken


def _through_first_key(packets: Iterator[Any], *, has_times: bool) -> list[Any]:
    """Up to the first key frame, and on past the frames that are stored after it but shown before it."""
    taken = []
    for key in islice(packets, _MAX_FIRST_PACKETS):
        taken.append(key)
        if key.is_keyframe:
            break
    for packet in islice(packets, _MAX_REORDERED):
        taken.append(packet)
        if has_times and None not in (packet.pts, key.pts) and packet.pts > key.pts:
            break
    return taken


def _decode(stream: av.VideoStream, packets: Iterable[Any]) -> list[tuple[Size, int, bool]]:
    """The size and rotation of each frame, and whether it is interlaced."""
    with _DECODERS:
        frames = (frame for packet in (*packets, None) for frame in stream.codec_context.decode(packet))
        found = [(Size(frame.width, frame.height), frame.rotation, frame.interlaced_frame) for frame in frames]
        stream.codec_context.flush_buffers()
    return found


def _counted(stream: av.VideoStream, start: _Start, packets: int, times: list[Any]) -> FrameCount:
    if packets <= start.lost:
        raise BadFile("it has no frames")
    is_intra_only = stream.codec_context.codec.intra_only
    return FrameCount(start.pixel_size, start.rotation, packets - start.lost, _rate(stream, times), is_intra_only)


def _as_shown(times: list[int], first_shown: int | None) -> list[int]:
    """An index has the times of decoding, which run a few frames ahead. So the last few have to be guessed."""
    ahead = sum(time < (first_shown or 0) for time in times[:_MAX_REORDERED])
    if first_shown is None or ahead + 2 > len(times):
        return times
    return [*times[ahead:], *(times[-1] + (times[-1] - times[-2]) * (n + 1) for n in range(ahead))]


def _rate(stream: av.VideoStream, times: list[Any]) -> float | None:
    """The mean rate, by the packets' times. The stated one is only nominal where the rate varies."""
    known, stated = [time for time in times if time is not None], float(stream.average_rate or 0)
    span_s = float((max(known) - min(known)) * (stream.time_base or 0)) if known else 0
    if not span_s or (stated and abs((len(times) - 1) / stated - span_s) <= _ROUNDING_S):
        return round(stated, 3) or None
    return round((len(times) - 1) / span_s, 3)
