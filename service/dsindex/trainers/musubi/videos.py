"""What musubi-tuner's caching makes of each video of a dataset."""

from typing import NamedTuple

from dsindex.buckets import Histogram, Params
from dsindex.errors import Invalid
from dsindex.model import Size
from dsindex_client import Video
from dsindex_client.musubi_clips import FRAMEPACK, TARGET_FPS, Clip

from ..datasets import Dataset, Sources, VideoUse, stem
from . import buckets, files

USUAL = "wan"  # Without source_fps, all but FramePack cut alike.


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


def why_unknown(dataset: Dataset, architecture: str | None) -> str | None:
    """Why the clips can't be told."""
    if architecture is None and dataset.extraction and dataset.extraction.source_fps:
        return f"With source_fps, the clips depend on the model. Give --architecture: one of {', '.join(TARGET_FPS)}."
    if architecture not in (None, *TARGET_FPS):
        return f"dsindex knows how videos are cut for {', '.join(TARGET_FPS)}, but not for {architecture}."
    return None


def cut_all(dataset: Dataset, sources: Sources, architecture: str | None) -> Cuts:
    if why := why_unknown(dataset, architecture):
        raise Invalid(why)
    extraction, model = dataset.extraction, architecture or USUAL
    assert extraction
    # Caching always uses buckets, and always enlarges.
    params = Params(resolution=str(dataset.policy["resolution"]), step=buckets.step_for(model))
    bucketing, found = buckets.build(params, Histogram.of([])), Cuts([], {})
    for path, _ in files.sources_of(dataset, sources):
        video = at(path, sources)
        if isinstance(video, str):
            found.unreadable[path] = video
            continue
        bucket, clips = bucketing.place_one(Size(video.width, video.height))[0], extraction.clips(video.frames, model)
        names = {clip: extraction.latent_names(stem(path), clip, bucket, model) for clip in clips}
        latents = {name: clip.frames for clip in clips for name in names[clip]}
        lacks_sections = model == FRAMEPACK and not all(names.values())
        found.cuts.append(Cut(video, bucket, extraction.kept(video.frames, model), clips, latents, lacks_sections))
    return found


def at(path: str, sources: Sources) -> Video | str:
    """Or else why it is none. A folder of images stands for a video."""
    if not sources.is_folder(path):
        return sources.video(path)
    headers = [sources.header(frame) for frame in sources.listed(path, files.IMAGE_EXTENSIONS)]
    if not (headers and headers[0]):
        return "a folder with no frame that can be read"
    return Video(path, *headers[0].pixel_size, len(headers), None, 0)


def _covered(clips: list[Clip]) -> int:
    covered = end = 0
    for first, frames in sorted(clips):
        covered += max(0, first + frames - max(first, end))
        end = max(end, first + frames)
    return covered
