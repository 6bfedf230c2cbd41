"""What musubi-tuner's caching makes of each video of a dataset."""

from typing import NamedTuple

from dsindex.buckets import Histogram, Params
from dsindex.errors import Invalid
from dsindex.formats.video import Motion
from dsindex.model import Kind, Size
from dsindex.names import stem_of
from dsindex_client import Video
from dsindex_client.musubi_clips import FRAMEPACK, TARGET_FPS, Clip

from ..base import DryRun, VideoUse
from . import buckets, files
from .dataset_file import extraction_in

USUAL = "wan"  # Without source_fps, all but FramePack cut alike.
NO_FRAME = "it is a folder with no frame that can be read"


class Cut(NamedTuple):
    """`kept` counts the frames that are left at the model's rate. `latents` maps each one's name to its frames."""

    video: Video
    bucket: Size
    kept: int
    clips: list[Clip]
    latents: dict[str, int]
    lacks_sections: bool  # FramePack stops at a clip that is shorter than one


class Cuts(NamedTuple):
    cuts: list[Cut]
    unreadable: dict[str, str]  # path -> why

    @property
    def use(self) -> VideoUse:
        return VideoUse(
            videos=len(self.cuts),
            too_short=[cut.video.path for cut in self.cuts if not cut.clips],
            frames=sum(cut.kept for cut in self.cuts),
            frames_used=sum(_covered(cut.clips) for cut in self.cuts),
        )


def cut_all(run: DryRun) -> Cuts:
    """Raises Invalid where the clips can't be told."""
    extraction, model = extraction_in(run.dataset.settings), run.model or USUAL
    if run.model is None and extraction.source_fps:
        raise Invalid(
            f"With source_fps, the clips depend on the model. Give --architecture: one of {', '.join(TARGET_FPS)}."
        )
    if model not in TARGET_FPS:
        raise Invalid(f"dsindex knows how videos are cut for {', '.join(TARGET_FPS)}, but not for {model}.")
    # Caching always uses buckets, and always enlarges.
    params = Params(resolution=str(run.dataset.policy["resolution"]), step=buckets.step_for(model))
    bucketing, found = buckets.build(params, Histogram.of([])), Cuts([], {})
    for path, _ in files.sources_of(run):
        video = at(run, path)
        if isinstance(video, str):
            found.unreadable[path] = video
            continue
        bucket, clips = bucketing.place_one(Size(video.width, video.height))[0], extraction.clips(video.frames, model)
        names = {clip: extraction.latent_names(stem_of(path), clip, bucket, model) for clip in clips}
        latents = {name: clip.frames for clip in clips for name in names[clip]}
        lacks_sections = model == FRAMEPACK and not all(names.values())
        found.cuts.append(Cut(video, bucket, extraction.kept(video.frames, model), clips, latents, lacks_sections))
    return found


def at(run: DryRun, path: str) -> Video | str:
    """Or else why it is none. A folder of images stands for a video. Raises Invalid if it has not been read."""
    if run.folders.is_folder(path):
        sizes = [run.read_header(frame).pixel_size for frame in run.folders.ending_in(path, files.IMAGE_EXTENSIONS)]
        return Video(path, *sizes[0], len(sizes), None, 0) if sizes and sizes[0] else NO_FRAME
    file = run.folders.read(path, Kind.VIDEO)
    if file.pixel_size:
        return Video(path, *file.pixel_size, **Motion.of(file)._asdict())
    if not file.error:
        raise Invalid(f"The daemon has not read {path}. It needs its `video` extra, and the file in one of its roots.")
    return file.error


def _covered(clips: list[Clip]) -> int:
    covered = end = 0
    for first, frames in sorted(clips):
        covered += max(0, first + frames - max(first, end))
        end = max(end, first + frames)
    return covered
