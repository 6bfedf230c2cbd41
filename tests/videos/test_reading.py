"""A video's facts equal a full decode's."""

import errno
import io
import json
import random

import pytest
from PIL import Image

from dsindex.errors import BadFile, PutOff
from dsindex.formats import video
from support.videos import FORMATS, decoded_frames, joined, video_bytes, without_first_packets


def read(data, file=None):
    file = file or io.BytesIO(data)
    try:
        facts = video.read("a.mp4", file, len(data))
    except PutOff:
        facts = video.read_whole(file, len(data))
    return facts.width, facts.height, *json.loads(facts.content)


@pytest.mark.parametrize("frames", [1, 2, 31])
@pytest.mark.parametrize("extension", FORMATS)
def test_every_container_gives_size_count_and_rate(extension, frames):
    width, height, count, fps, rotation = read(video_bytes(extension, frames))
    assert (width, height, count, rotation) == (64, 48, frames, 0)
    assert frames < 31 or fps == 25


@pytest.mark.parametrize("flags", ["frag_keyframe", "frag_keyframe+empty_moov", "frag_keyframe+dash"])
def test_an_mp4_in_fragments_is_put_off_and_counted_whole(flags):
    data = video_bytes("mp4", 40, movflags=flags)
    with pytest.raises(PutOff):
        video.read("a.mp4", io.BytesIO(data), len(data))
    assert read(data)[2] == 40


@pytest.mark.parametrize("container", ["mp4", "matroska"])
@pytest.mark.parametrize("skipped", [1, 5, 12])
def test_packets_before_the_first_key_frame_are_not_frames(container, skipped):
    data = without_first_packets(video_bytes("mp4", 40, noisy=True), skipped, container)
    assert read(data)[2] == decoded_frames(data) < 40 - skipped


def test_a_join_that_loses_frames_is_put_off_and_counted_by_decoding():
    data = joined(video_bytes("mp4", 40, noisy=True), 13)
    with pytest.raises(PutOff):
        video.read("a.mp4", io.BytesIO(data), len(data))
    assert read(data)[2] == decoded_frames(data) < 40 + 27


def test_an_animation_under_a_videos_name_has_its_frames():
    first, *others = (Image.new("L", (16, 8), shade) for shade in range(0, 250, 50))
    first.save(buffer := io.BytesIO(), "GIF", save_all=True, append_images=others, duration=40)
    assert read(buffer.getvalue())[:3] == (16, 8, 5)


def test_the_cases_whose_packets_are_not_their_frames(shared):
    for path in (paths := list((shared / "cases/videos").iterdir())):
        assert read(path.read_bytes())[2] == decoded_frames(path.read_bytes()), path.name
    assert paths


def test_rotation_is_given_and_not_applied():
    assert read(video_bytes("mov", 5, rotation=90)) == (64, 48, 5, 25, 90)


@pytest.mark.parametrize("extension", ["mp4", "mkv", "webm", "avi", "flv"])
def test_a_file_that_is_cut_short_is_refused(extension):
    data = video_bytes(extension, 30, noisy=True)
    with pytest.raises(BadFile, match="cut short"):
        read(data[: len(data) * 2 // 3])


def test_a_playlist_opens_nothing_else(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "real.mkv").write_bytes(video_bytes("mkv", 5))
    playlist = b"ffconcat version 1.0\nfile real.mkv\n"
    assert decoded_frames(playlist) == 5
    with pytest.raises(BadFile, match="not a video"):
        read(playlist)


@pytest.mark.parametrize("extension", ["mp4", "mkv"])
def test_an_error_of_the_drive_is_not_taken_for_damage_or_for_the_end(extension):
    data = video_bytes(extension, 100, noisy=True)

    class Failing(io.BytesIO):
        def read(self, size):
            if self.tell() > len(data) // 2:
                raise OSError(errno.EIO, "Input/output error")
            return super().read(size)

    with pytest.raises(OSError, match="Input/output"):
        read(data, Failing(data))


@pytest.mark.parametrize("extension", FORMATS)
def test_any_damage_gives_facts_or_a_verdict(extension):
    chance, outcomes = random.Random(extension), set()
    for _ in range(40):
        data = bytearray(video_bytes(extension, 9))
        for _ in range(chance.choice([1, 20, 200])):
            data[chance.randrange(len(data))] = chance.randrange(256)
        try:
            outcomes.add(read(bytes(data))[2] > 0)
        except BadFile:
            outcomes.add("refused")
    assert outcomes == {True, "refused"}


def test_the_reference_files_give_what_a_full_decode_gave(shared):
    top = shared / "reference/videos"
    for name, expected in json.loads((top / "expected.json").read_text())["files"].items():
        if name.startswith("broken/"):
            with pytest.raises(BadFile):
                read((top / name).read_bytes())
            continue
        width, height, frames, fps, rotation = read((top / name).read_bytes())
        assert [width, height, frames, rotation] == [
            expected[key] for key in ("width", "height", "frames", "rotation")
        ], name
        assert fps == pytest.approx(expected.get("fps", fps), rel=0.04), name
